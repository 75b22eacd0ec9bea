/* What is where in a running process: its mappings, the C library's functions, and the code in
 * which a thread must not be asked to call dlopen. */
#pragma once

#include "common/trace/tracer.h"

typedef struct {
    struct Dwfl *modules;
    pid_t tid; /* through which /proc is read */
    region_list mappings;
    char *mapping_names;
    ARRAY(address_range) unsafe_code; /* the loader's and the allocators' */
    address_range libc, shim, loader_state;
    address_range syscall_code; /* the function of that name */
    uint64_t stubs;             /* unused room at the end of some code */
    uint64_t errno_location;
    /* From glibc 2.34 on; before that, `dlopen` is 0. The variables are thread-local, so only the
     * distance between them has a meaning. */
    uint64_t dlopen, dlerror, errno_variable, dlerror_variable;
    uint64_t inner_dlopen; /* an older libc's own, which leaves dlerror alone */
    bool may_use_rseq;
} process_survey;

/* Reads symbols, which takes time, so the process should be running. TRY_LATER means that it has
 * no glibc, or none yet. Whatever the result, call survey_free afterwards. */
try_result survey_read(process_survey *out, tracer *process, error *failure);
void survey_free(process_survey *self);

/* Brings `mappings` and `shim` up to date. */
void survey_read_mappings(process_survey *self);

/* Whether a stopped thread shows no sign of being in a signal handler or in the unsafe code. */
bool survey_stack_is_clear(const process_survey *self, const tracer *process, pid_t tid);
