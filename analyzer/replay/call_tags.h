/* The tag with one key that each span call of a file has: its own last one, or else that of the
 * call around it. A tag may come after the call's allocations, so this takes a replay of its own.
 */
#pragma once

#include "common/store/chunk.h"

typedef struct {
    uint32_t parent, text;
} tagged_call;

/* Start one as `call_tags tags = {.key = "route"}`. */
typedef struct {
    const char *key;   /* or a whole tag */
    string_pool texts; /* each "key=value" */
    /* By ordinal: the calls count from 1, in the order of their begins. */
    ARRAY(tagged_call) calls;
    ARRAY(uint32_t) ordinals; /* by the number that events give a call */
} call_tags;

/* An event_visitor for all events of the file. */
bool call_tags_visit(void *tags, const event *events, size_t count);

/* Returns the number of a call's tag in `texts`, or 0. */
uint32_t call_tags_of(call_tags *self, uint64_t ordinal);

void call_tags_free(call_tags *self);
