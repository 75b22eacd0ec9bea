/* The launcher's --budget, --budgets and --suppress: read before the run, and checked after it. */
#ifndef LAUNCHER_VERDICT_H
#define LAUNCHER_VERDICT_H

#include "common/budget/budget_list.h"

/* Reads the value of one of those options, and ignores any other. Sets HEAPPROF_SUPPRESS, and for a
 * limit on leaks HEAPPROF_INSPECT. */
bool verdict_read_option(budget_list *budgets, const char *option, const char *value,
                         error *failure);

/* Returns whether all budgets held in the profile at `path`, which is NULL if the run left none.
 * The verdicts go to stderr; with `quiet`, only if one did not hold. */
bool verdict_check(const budget_list *budgets, const char *path, bool quiet);

#endif
