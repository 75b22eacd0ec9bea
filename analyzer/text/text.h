/* The text report, and what the command line needs to know of it. */
#pragma once

#include "analyzer/render/renderer.h"
#include "analyzer/render/sheet.h"

renderer render_text, render_markdown;

/* All that the report's options ask for. */
bool text_write_report(sheet settings, error *failure);

/* The name of a section for --show, or NULL after the last. */
const char *text_section_name(size_t index);

/* The verdicts on budgets and on --max-increase, if there are any. */
void render_text_verdicts(FILE *out, const report *whole);

/* What the launcher prints when its program has ended: warnings, totals, leaks, the top sites, what
 * grows, and the command that tells more about `path`. */
void render_summary(FILE *out, profile *loaded, const char *path);
