/* The names that one process gives to spans, pools and counters. The shim sends the text of each
 * once, and its id from then on. */
#pragma once

#include "recorder/output/draft.h"

/* Stands for all names that did not fit. */
#define NAMES_OTHER "(other)"

typedef struct {
    const char *text;
    uint32_t last_parent, last_path; /* the span path that it made last, and under which parent */
} known_name;

typedef ARRAY(known_name) name_list;

/* The text for any id, as a string of the catalog. */
static inline const char *names_text(const name_list *self, profile_draft *draft, uint64_t id)
{
    const char *name = id < self->count ? self->items[id].text : NULL;
    return name != NULL ? name : draft_text(draft, NAMES_OTHER);
}
