/* Carries what is new in the recorder's catalog to the writer's copy, so that neither thread ever
 * waits for the other's tables. */
#pragma once

#include "common/model/profile.h"

/* For each table, the first item that the writer lacks or has an old value of. */
typedef struct {
    size_t modules, locations, stacks, spans, origins, processes, threads, marks, warnings,
        failures;
    size_t blind_spots; /* the writer drops all that it has from here on */
} update_marks;

typedef struct update update;

/* Item 0 of each table of the catalog is a placeholder, which the writer has too. */
#define UPDATE_FIRST_MARKS ((update_marks){1, 1, 1, 1, 1, 1, 1, 1, .warnings = 0})

/* Has the next update send an item again, because it was changed in place. */
static inline void update_marks_change(size_t *mark_of_table, size_t id)
{
    if (id < *mark_of_table)
        *mark_of_table = id;
}

/* Copies the items from each mark on, and moves the marks. `live` must outlast the result. */
update *update_take(const profile *live, update_marks *sent);

/* Applies an update, and frees it. */
void update_apply(update *self, profile *saved);
