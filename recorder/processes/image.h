/* A process image, and the rings that its threads write to. An image is one program in one process:
 * an exec ends one and starts the next. Its tables belong to the modules of recorder/tracking. */
#pragma once

#include "recorder/tracking/blocks.h"
#include "recorder/tracking/mappings.h"
#include "recorder/tracking/pools.h"

typedef struct image image;

/* The recorder's side of a ring. ingest/decode.c keeps all that changes here. */
typedef struct {
    /* The stretch that is being read: the records that start from `next` to before `pause`. None
     * may reach past `end`. All are NULL if there is no stretch. */
    const volatile uint64_t *next, *pause, *end;
    uint64_t stamp;            /* of the next record */
    uint64_t place;            /* in its round's order: the stamp, or if that is timed its ticks */
    thread_view *thread;       /* the `own_thread` of its thread's first ring */
    ARRAY(known_stack) stacks; /* by the shim's stack id */
    thread_view own_thread;

    wire_ring *shared;
    uint32_t capacity_words;
    uint32_t tail;           /* as of the start of the stretch, if there is one */
    uint32_t head;           /* as of the start of the round */
    uint32_t published_tail; /* the tail that the shim was last given */
    image *image;
    ARRAY(uint32_t) frames; /* of its last stack, outermost first, as stacks of the catalog */
    ended_call judged;
    inspection span_leaks; /* of the call that is judged next, if `process` is not 0 */
} ring;

struct image {
    process_blocks blocks;
    process_spans spans;
    code_map code;
    mapping_list mappings;
    pool_list pools;
    annotation_set annotations;

    uint32_t id;          /* of its process row in the catalog */
    int32_t pid, own_pid; /* as the recorder sees it, and as it sees itself */
    bool foreign_pids; /* it is in another pid namespace, so the pids that it names are not ours */
    bool began, ended;
    bool is_forked, was_stopped;
    bool knows_inherited; /* it is forked, and tracking/forks.h has all of its older blocks */
    bool was_inspected;
    bool execing;       /* it has announced an exec, which has not failed */
    uint64_t rss_bytes; /* as last emitted */

    uint32_t owed_causes;             /* a bit for each inspection_cause that was knocked for */
    uint64_t knock_ns, next_knock_ns; /* when that was, and when a thread is next borrowed */
    uint64_t inspected_peak_bytes, timer_ns; /* these and the bits below belong to moments.c */
    uint32_t passed_levels;

    int first_segment;
    _Atomic uint32_t owed_replies; /* they keep its segments attached; see reply_give */
    ARRAY(void *) segments;
    ARRAY(ring *) rings;
};

/* Prepares the reply to a request. The ring stays mapped until reply_give is called with it. */
static inline reply ring_owe_reply(ring *source, uint64_t ticket)
{
    atomic_fetch_add_explicit(&source->image->owed_replies, 1, memory_order_relaxed);
    return (reply){&source->shared->ticket, (uint32_t)ticket, &source->image->owed_replies};
}
