/* The command line of heapprof. An option that is a setting sets its HEAPPROF_ variable. */
#pragma once

#include "common/budget/budget_list.h"
#include "common/wire/moments.h"

typedef struct {
    char **command;       /* ends with NULL; empty only with `help` or `version` */
    const char *control;  /* the profile whose run `command` steers, or NULL */
    int pid;              /* the process to attach to, or 0 */
    uint64_t duration_ns; /* until the detach, or 0 */
    int snapshot_pid;     /* the process to inspect, or 0 */
    const char *core;     /* the core file to inspect, or NULL */
    const char *output;
    budget_list budgets;
    ARRAY(const char *) budget_words; /* the options that gave them, with their values */
    ARRAY(const char *) excluded_processes;
    bool each_program, no_file, quiet, help, version;
#define SETTING(type, field, ...) type field; /* only to check the value: the recorder reads it */
#include "common/wire/setting_list.h"
} launcher_options;

/* Sets the variables that the options stand for. `*out` starts as zeroes. */
bool launcher_options_apply(int count, char **arguments, launcher_options *out, error *failure);

void launcher_write_help(FILE *out);
