/* How the launcher starts the shim in a running process. It has a borrowed thread dlopen the shim,
 * and then call the library's ELF entry point with an attach_request, once for each step. All other
 * threads are stopped meanwhile, and none holds a lock of the loader. */
#pragma once

#include "common/wire/spawn.h"

/* The launcher puts this before the shim's path. A shim that finds it there starts no run of its
 * own, and waits to be called at its entry point. */
#define ATTACH_PATH_PREFIX "/./"

typedef enum {
    ATTACH_PREPARE, /* joins the run and plans the patches; the launcher then moves threads */
    ATTACH_APPLY,   /* redirects the program's calls, and starts to count */
} attach_step;

typedef enum {
    ATTACH_DONE,
    ATTACH_LATER, /* a thread is still busy with an earlier run */
    ATTACH_FAILED,
} attach_result;

/* A thread that stands at `from`, inside the bytes that a jump replaces, must go on at `to`. */
typedef struct {
    uint64_t from, to;
} attach_move;

typedef struct {
    uint32_t step;        /* an attach_step */
    bool thread_in_shim;  /* some thread is stopped in the shim's code */
    uint64_t main_thread; /* the first thread's thread pointer, or 0 */
    run_address run;
    char libunwind[64]; /* a path, if the process has no libunwind of its own; or "" */

    uint64_t moves, move_count; /* ATTACH_PREPARE's array of attach_move */
    char failure[512];
} attach_request;
