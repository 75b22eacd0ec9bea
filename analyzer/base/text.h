/* The user's text, made safe to show. */
#ifndef BASE_TEXT_H
#define BASE_TEXT_H

#include <stdio.h>

/* Writes `text` for a terminal: control characters and invalid UTF-8 become visible escapes. */
void text_write_safe(FILE *out, const char *text);

#endif
