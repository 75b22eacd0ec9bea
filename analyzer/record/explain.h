/* Finds the lines behind a broken budget, by replaying the call that broke it. So budgets that hold
 * cost nothing beyond their sums. */
#ifndef RECORD_EXPLAIN_H
#define RECORD_EXPLAIN_H

#include "model/budget.h"
#include "query/sites.h"
#include "store/store.h"

typedef struct {
    limit_kind limit; /* the sites are ranked by this */
    uint32_t call;
    uint64_t begin_ns, first_chunk;
    char *text; /* where to write them */
    size_t text_bytes;
} broken_budget;

void explain_budget(const broken_budget *budget, store *file, const catalog *names,
                    site_index *folding);

#endif
