/* Starts a run: its control segment and its recorder. The shim and the launcher both do this. */
#pragma once

#include "common/wire/chars.h"
#include "common/wire/wire.h"

#define RUN_VARIABLE "HEAPPROF_RUN="

typedef struct {
    const char *library_path; /* the recorder is beside it */
    const char *program;
    char *const *environment; /* with the HEAPPROF_ settings */
    int32_t first_pid, launcher_pid;
    bool keep_file, attached;
} run_plan;

/* The value of HEAPPROF_RUN. A token of 0 stands for a run that failed to start. */
typedef struct {
    uint64_t segment, token, output_hash;
} run_address;

/* Returns the control segment once the recorder is ready. On failure, returns NULL and adds the
 * reason to `failure`. Fills `*address` either way. The recorder is no child that wait can see. */
wire_control *spawn_run(const run_plan *plan, run_address *address, line *failure);

/* The address of a run that has not started, which keeps its children from trying again. */
run_address run_address_unstarted(char *const *environment);

/* Writes "HEAPPROF_RUN=...". */
void run_address_write(const run_address *self, line *out);

/* Finds the run that a program with this environment belongs to: none, if HEAPPROF_OUT has been
 * changed since HEAPPROF_RUN was set. */
bool run_address_find(char *const *environment, run_address *out);

/* Sets the token of HEAPPROF_RUN to 0, in place, so that the shim of a new program does nothing. */
void run_address_revoke(char *const *environment);

/* Closes every descriptor from `first` up. */
void spawn_close_from(unsigned first);

/* Raises the soft limits that a shell may have set for a program, as far as the hard ones. */
void spawn_lift_limits(void);

/* In a new process: sheds the descriptors, session and soft limits that were the program's. */
void spawn_leave_program(void);
