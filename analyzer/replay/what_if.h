/* The peak that a run would have had if a site had allocated nothing, for all sites in one pass. */
#pragma once

#include "analyzer/replay/ledger.h"
#include "common/model/profile.h"

typedef struct what_if what_if;

/* `whole` has the figures of the very events that will be given. `site_ids` is by origin, with 0
 * for none and no id above `site_count`. `seeds` were live before the first event. `whole` must
 * outlive the result. */
what_if *what_if_create(const profile *whole, const uint32_t *site_ids, size_t site_count,
                        const live_seed *seeds, size_t seed_count);

/* An event_visitor whose context is the what_if. */
bool what_if_visit(void *context, const event *events, size_t count);

/* Adds each site's answer to `peak_without_bytes[id - 1]`, and destroys `self`. */
void what_if_finish(what_if *self, uint64_t *peak_without_bytes);
