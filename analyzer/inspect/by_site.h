/* An inspection's leaks and pages by site, largest first. Site ids are those of the last sum of the
 * index. `only` is one inspection, or NULL for all that are chosen. */
#pragma once

#include "common/sites/sites.h"

typedef struct {
    const profile *whole;
    const site_index *index;
} site_finder;

/* Loops over `only`, or else over the chosen inspections. */
#define FOR_EACH_CHOSEN(found, whole, only)                                                        \
    for (const inspection *(found) = NULL; ((found) = chosen_after(whole, only, found)) != NULL;)
const inspection *chosen_after(const profile *whole, const inspection *only,
                               const inspection *previous);

/* The site that an origin is charged to, or 0. */
uint32_t site_finder_find(site_finder self, uint32_t origin_id);

typedef struct {
    uint32_t site;
    uint64_t bytes, blocks;
    uint64_t direct_bytes, direct_blocks; /* of leaks: the heads among them */
    uint64_t kept_bytes, kept_blocks;     /* of leaks: the other blocks that those heads lead to */
    uint32_t kept_site;                   /* the site that allocated most of those */
    bool keeps_other_sites;
    uint64_t cycles; /* of leaks, as in a leak_group */
    const char *cycle;
    uint64_t block_bytes; /* of pins: the size of the blocks themselves */
} site_finding;

typedef ARRAY(site_finding) finding_list;

/* The caller frees each list. Suppressed leaks are left out. With `of_heads`, only the sites that
 * have heads of lost structures are listed, by the size of those structures. */
finding_list by_site_leaks(site_finder sites, const inspection *only, bool of_heads);

/* The free memory that each site's blocks pin, or else their pages that were never touched. */
finding_list by_site_pages(site_finder sites, const inspection *found, bool pins);

/* Who allocated what a holder, given by its number, keeps alive. */
finding_list by_site_shares(site_finder sites, const inspection *found, uint32_t holder);

typedef struct {
    uint32_t span;
    uint64_t bytes, blocks;
} span_leak;

typedef ARRAY(span_leak) span_leak_list;

/* Leaks by the innermost span that they were allocated in. Those outside all are left out. */
span_leak_list by_span_leaks(const profile *whole, const inspection *only);
