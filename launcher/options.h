/* The command line of heapprof. Each option stands for a HEAPPROF_ variable. */
#ifndef LAUNCHER_OPTIONS_H
#define LAUNCHER_OPTIONS_H

#include <stdint.h>
#include <stdio.h>

#include "common/budget/budget_list.h"

typedef struct {
    char **command;       /* ends with NULL; empty only with `help` or `version` */
    const char *control;  /* the profile whose run `command` steers, or NULL */
    int pid;              /* the process to attach to, or 0 */
    uint64_t duration_ns; /* until the detach, or 0 */
    budget_list budgets;
    bool no_file, quiet, help, version;
} launcher_options;

/* Sets the variables that the options stand for. */
bool launcher_options_apply(char **arguments, launcher_options *out, error *failure);

void launcher_write_help(FILE *out);

#endif
