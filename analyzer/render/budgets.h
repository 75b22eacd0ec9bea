/* Verdicts on budgets as text, and a budget file made from a run. */
#pragma once

#include "analyzer/compare/budgets.h"

/* The BUDGETS section of a report: each failure with its sites, then at most `most_held` of the
 * limits that held (0 for all). Writes nothing for an empty list. */
void render_verdicts(FILE *out, const verdict_list *verdicts, size_t most_held);

/* What a limit is on, as "[test_json] parse: ". Both may be NULL. */
void render_limit_lead(FILE *out, const char *program, const char *span);

/* The parts of a verdict, for a terminal. Neither ends with a line break. */
void render_verdict_limit(FILE *out, const verdict *shown);   /* "parse: peak <= 1 MiB" */
void render_verdict_outcome(FILE *out, const verdict *shown); /* the figure, or the reason */

enum { USUAL_HEADROOM_PERCENT = 10 };

/* Writes budgets that this run passes with `percent` to spare. Fails, having written nothing, when
 * the run as a whole is unmeasured. For `replayed`, see analyzer/compare/budgets.h. */
bool render_budget_file(FILE *out, const profile *whole, bool replayed, unsigned percent,
                        error *failure);
