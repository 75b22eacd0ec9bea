/* Decides whether a stopped process can be worked on now, and on which thread. */
#pragma once

#include "launcher/attach/survey.h"

/* Whether no thread holds a lock of the loader. One that does is first given a moment to finish.
 * That moment grows with `earlier_tries`. */
bool safe_point_free_loader(tracer *process, const process_survey *survey, unsigned earlier_tries);

enum { STACK_ROOM_BYTES = 48 * 1024 };

typedef struct {
    traced_thread *thread; /* NULL if none can be borrowed now */
    uint64_t room;         /* the start of STACK_ROOM_BYTES on its stack that nothing uses */
} safe_point;

/* Finds a thread that can call the shim, or `for_dlopen` the loader too. Also takes every thread
 * out of the restartable sequence (rseq) that it is in, as the kernel would. */
safe_point safe_point_find(tracer *process, const process_survey *survey, bool for_dlopen);

/* Leaves the room as it was found, so that the next attach can use it too. */
void safe_point_clear_room(const tracer *process, safe_point used);
