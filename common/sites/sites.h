/* Charges each stack to its site: the innermost line of the user's own code on it. */
#pragma once

#include "common/sites/metric.h"

typedef struct {
    const char *const *wrappers; /* further functions to treat as allocators */
    size_t wrapper_count;
    bool no_fold;                 /* the innermost frame is the site, whoever wrote it */
    const char *const *libraries; /* further dependencies; see common/sites/frame_roles.h */
    size_t library_count;
} fold_options;

typedef struct site_index site_index;

/* `catalog` must outlive the index. It may grow, and its string pool is added to. `options` may be
 * NULL for the defaults. */
site_index *site_index_create(run_catalog *catalog, const fold_options *options);
void site_index_destroy(site_index *self);

/* Folds the stacks that are new, which is the first and largest step of site_index_sum. It changes
 * nothing but the index and the catalog's strings, so it can run beside a replay. */
void site_index_fold(site_index *self);

/* Replaces `*out` with the sites that have any cost, in order of id: site N is item N - 1.
 * `costs` is indexed by origin and has `origin_count` items. Progress belongs to no site.
 * Every location must be resolved. Stacks that an earlier call has folded are not folded again. */
void site_index_sum(site_index *self, const cost *costs, size_t origin_count, site_list *out);

/* For costs that keep changing. The first adds the changes of some origins (see cost_subtract) to
 * standing sums, which site_index_sum leaves alone. The second is a site_index_sum of those. */
void site_index_add(site_index *self, const origin *origins, const cost *changes, size_t count);
void site_index_list(site_index *self, site_list *out);

/* Gives each site the caller and via that have most of a metric, where the site has any of it.
 * The arguments are those of the last site_index_sum, though `sites` may be a copy. */
void site_index_describe(const site_index *self, const cost *costs, size_t origin_count,
                         metric which, site_list *sites);

/* The id that the last site_index_sum gave to the site of a stack, or 0 if it had no cost. */
uint32_t site_index_find(const site_index *self, uint32_t stack);

/* The site of a stack that need have no cost, without `id` and `via`. */
site site_index_name(site_index *self, uint32_t stack);

/* A location that is in a site of the last site_index_sum; 0 for the site with no stack. */
uint32_t site_index_location(const site_index *self, uint32_t site_id);

typedef struct {
    const char *name; /* short, as a site would have it */
    bool is_own;      /* the user's own code */
    bool explains;    /* what memory is for: it has a name, and is no wrapper or runtime */
} frame_verdict;

/* On one frame of a location. `depth` 0 is innermost. */
frame_verdict site_index_frame(site_index *self, uint32_t location_id, uint32_t depth);

/* Whether a pattern of `libraries` matches any frame of the catalog. */
bool site_index_has_library(site_index *self, size_t library);
