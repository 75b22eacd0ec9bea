/* Reduces the graph of all pointers to those that own, so that its dominators are the fields.
 *
 * A block keeps only the strongest claims on it. The stacks come last, and take nothing that is
 * reached by then. A weaker pointer counts only where no stronger one leads to its block. */
#pragma once

#include "recorder/types/heap_types.h"

/* How a node was first reached. */
typedef struct {
    uint32_t source, step;
    uint32_t root;           /* the nearest one */
    uint32_t round : 31;     /* 0 if it was not */
    bool has_other_step : 1; /* from the same source */
} first_owner;

/* Roots are taken in rounds, by their item of `turns`, which counts from the first root. */
typedef enum { TURN_FIRST, TURN_LOCAL, TURN_STACK } root_turn;

/* `owners` has a zeroed item for each node. */
graph owners_find(const heap_types *types, const uint8_t *turns, first_owner *owners);
