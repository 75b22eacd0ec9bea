/* The highest few of many scored items, without sorting them all. */
#pragma once

#include "common/base/base.h"

typedef struct {
    uint64_t score;
    size_t index; /* the caller's own number for the item */
} ranked;

/* Start one as `SCOPED ranking best = {.limit = 10}`. */
typedef struct {
    ranked *items;
    size_t count, capacity;
    size_t limit;   /* 0 keeps every item */
    size_t offered; /* how many items there were */
    uint64_t floor; /* lower scores can no longer be among the highest */
} ranking;

void ranking_offer(ranking *self, size_t index, uint64_t score);

/* Leaves the highest in `items`, highest first, and among equals the lowest index first. */
void ranking_finish(ranking *self);

/* Gives a finished ranking of the places in an ARRAY at which `condition` holds. The condition and
 * the score are expressions in `place`, and in `item`, which points at what is there. */
#define ARRAY_RANK(array, most, condition, score)                                                  \
    __extension__({                                                                                \
        ranking made_ranking = {.limit = (most)};                                                  \
        for (size_t place = 0; place < (array).count; place++) {                                   \
            UNUSED __auto_type item = &(array).items[place];                                       \
            if (condition)                                                                         \
                ranking_offer(&made_ranking, place, score);                                        \
        }                                                                                          \
        ranking_finish(&made_ranking);                                                             \
        made_ranking;                                                                              \
    })

/* Finishes and frees the ranking, and sets the flag at the index of each item that it kept. */
void ranking_mark(ranking *self, bool *flags);
