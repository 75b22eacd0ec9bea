/* The few lines that the launcher prints when its program has ended. */
#ifndef RENDER_SUMMARY_H
#define RENDER_SUMMARY_H

#include <stdio.h>

#include "model/profile.h"

/* Warnings, totals, the top sites, what grows, and the command that tells more about `path`. */
void render_summary(FILE *out, profile *loaded, const char *path);

#endif
