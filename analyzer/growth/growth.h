/* What keeps growing. Reads the figures' history, and no events. */
#pragma once

#include "common/sites/sites.h"

/* When only a part of a site grows, as behind a wrapper that was not recognised, `function` is the
 * caller that sets that part apart, and `via` is the site's function. */
typedef struct {
    const char *function, *file; /* `file` is "" when unknown */
    uint32_t line;
    const char *caller, *via; /* or "" */
    uint32_t site;
    uint32_t stack; /* the one that grew most */
    uint64_t bytes_per_second, grown_bytes;
    uint64_t live_bytes;       /* at `to_ns` */
    uint64_t still_held_bytes; /* of what it grew by: live now, or never freed */
    uint64_t from_ns, to_ns;   /* when it was growing */
} growth;

typedef struct {
    growth *items; /* fastest first */
    size_t count, capacity;
    bool judged; /* false when the run is too short to tell */
} growth_list;

/* `sites` must be the last sum of `index`. Free `*out` with ARRAY_FREE. */
void growth_find(const profile *whole, site_index *index, const site_list *sites, uint64_t from_ns,
                 growth_list *out);
