/* Finds the lines behind a broken budget, by replaying the call that broke it. No costs by line
 * are kept for a call, so a budget that holds pays only for its totals. */
#pragma once

#include "common/budget/budget.h"
#include "common/sites/sites.h"
#include "common/store/store.h"

typedef struct {
    limit_kind limit; /* the sites are ranked by this */
    uint32_t call;
    uint64_t begin_ns, first_chunk;
    char *text; /* where to write them */
    size_t text_bytes;
} broken_budget;

void explain_budget(const broken_budget *budget, store *file, const run_catalog *catalog,
                    site_index *folding);

/* Writes the sites of the leaks that are not suppressed. */
void explain_leaks(const inspection *found, const run_catalog *catalog, site_index *folding,
                   char *text, size_t text_bytes);
