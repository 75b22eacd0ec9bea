/* Walks over a profile's stacks. Nothing here recurses, since a stack can be thousands deep. */
#pragma once

#include "common/sites/sites.h"

/* The name of the one frame that stands for an empty stack. */
#define UNKNOWN_STACK_NAME "[unknown]"

typedef struct {
    uint32_t stack;
    cost spent; /* summed over processes and spans */
} stack_cost;

typedef ARRAY(stack_cost) stack_cost_list;

/* Replaces `*out` with each stack that has any cost of that kind, in order of id. */
void stacks_sum(const profile *whole, origin_kind kind, stack_cost_list *out);

typedef struct {
    const char *function; /* short, as a site would have it */
    const char *file;     /* "" when unknown */
    uint32_t line;
    uint32_t location, depth; /* depth 0 is the location's innermost frame */
    bool own;                 /* the user's own code */
    bool named;               /* false when `function` is a module and an offset */
} stack_frame;

typedef ARRAY(stack_frame) stack_frame_list;

stack_frame stack_frame_at(const run_catalog *catalog, site_index *index, uint32_t location_id,
                           uint32_t depth);

/* Replaces `*out` with the frames of a stack, inlined ones included, innermost first. */
void stack_frames(const run_catalog *catalog, site_index *index, uint32_t stack,
                  stack_frame_list *out);

/* Sums the stacks that read the same, such as two calls on one line, into the first of them. With
 * `folded`, the frames that stack_frame_shows leaves out make no difference. */
void stacks_merge_alike(const run_catalog *catalog, site_index *index, bool folded,
                        stack_cost_list *stacks);

/* On a stack that has code of the user's own, a library's frame shows only where that calls it. */
static inline bool stack_frame_shows(const stack_frame *one, bool caller_is_own)
{
    return one->own || caller_is_own;
}

/* The depth of a location's innermost frame that is shown. The calls of heapprof.h are inlined, and
 * so would end the stacks of counts and pools. */
uint32_t stack_innermost_shown(const run_catalog *catalog, const location *call);
