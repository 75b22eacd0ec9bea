/* One event of a run, as the recorder makes it and as a replay gives it back.
 *
 * An event describes itself: a free carries the origin and size of its block. So a replay needs no
 * table of live blocks, any subset of blocks can be replayed, and so can any tail of the run. */
#pragma once

#include "common/base/base.h"

/* Fields that a kind does not name are zero, but for `time_ns` and `thread`.
 *
 * Files hold these numbers, so a new kind goes last. It has a `process` and may use `call`,
 * `flags`, `size` and `count`; the store needs only its name, in unpacked.c. A file from a later
 * release can hold kinds from EVENT_KINDS on, which a replay must ignore. */
typedef enum {
    EVENT_ALLOC,       /* origin (heap, mapping or pool), block, size, call, flags */
    EVENT_FREE,        /* origin and size of the allocation; block, call, flags */
    EVENT_AMOUNT,      /* origin (copy, count or progress), count, size (their sum), call */
    EVENT_SPAN_BEGIN,  /* call, parent_call, span */
    EVENT_SPAN_END,    /* call, flags */
    EVENT_SPAN_TAG,    /* call, text ("key=value") */
    EVENT_SPAN_SIZE,   /* call, size (added to the call's work) */
    EVENT_MARK,        /* mark */
    EVENT_RSS,         /* process, size; thread is 0 */
    EVENT_PROCESS_END, /* process; thread is 0. Its open calls have been ended before it. */
    EVENT_KINDS
} event_kind;

enum {
    /* EVENT_FREE: freed by its thread before that thread's next allocation. */
    EVENT_TEMPORARY = 1,
    /* EVENT_FREE: replaced by a larger block, through realloc or as a growing vector does it. */
    EVENT_OUTGROWN = 2,
    /* EVENT_ALLOC: what a partial munmap left. It is live, but is no new call and no new bytes. */
    EVENT_REMAINDER = 1,
    /* EVENT_SPAN_END: recording was stopped, or events were lost, for a part of the call. */
    EVENT_INTERRUPTED = 1,
    /* EVENT_SPAN_END: recording was stopped throughout. It counts as unmeasured, and as no call. */
    EVENT_UNRECORDED = 2,
    /* EVENT_SPAN_END: never ended, and closed with its process. */
    EVENT_UNFINISHED = 4,
};

enum {
    EVENT_MAX_CALLS = 1 << 22, /* `call` is below this */
    EVENT_MAX_TEXT = 1024,     /* bytes of `text`, without its NUL */
};

typedef struct {
    uint8_t kind; /* an event_kind */
    uint8_t flags;
    uint32_t thread;
    union {
        uint32_t origin, span, mark, process;
    };
    /* The innermost open span call that owns the event, or 0. For a free it is the innermost one
     * still open that owns the block. The number is used again once its call has ended. */
    uint32_t call;
    /* Since the start of the run. Exact for a span's begin and end. For all other kinds it
     * advances in steps of 0.1 ms or more, and never goes back. */
    uint64_t time_ns;
    uint64_t size; /* as requested, never weighted for sampling */
    union {
        uint64_t block; /* allocations are numbered 1, 2, 3... in the order of their events */
        uint64_t count;
        uint64_t parent_call; /* may end before this call does */
        const char *text;     /* valid as long as the event is */
    };
} event;

/* For a call on a rare path. If its own address goes to no function, an event that is made and used
 * in inlined code never has to be stored. */
#define EVENT_COPY(from)                                                                           \
    (&(const event){.kind = (from)->kind,                                                          \
                    .flags = (from)->flags,                                                        \
                    .thread = (from)->thread,                                                      \
                    .origin = (from)->origin,                                                      \
                    .call = (from)->call,                                                          \
                    .time_ns = (from)->time_ns,                                                    \
                    .size = (from)->size,                                                          \
                    .block = (from)->block})
