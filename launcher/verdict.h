/* Checks the launcher's --budget and --budgets after the run. */
#pragma once

#include "launcher/options.h"

/* Returns whether all budgets held in the profile at `path`, which is NULL if the run left none.
 * The verdicts go to stderr; with --quiet, only if one did not hold. */
bool verdict_check(const launcher_options *asked, const char *path);
