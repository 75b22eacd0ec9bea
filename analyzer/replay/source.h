/* One of a report's files, and the replay of its events through the report's filters. */
#pragma once

#include "analyzer/replay/call_tags.h"
#include "analyzer/replay/event_filter.h"
#include "analyzer/replay/ledger.h"
#include "common/store/store.h"

/* Where a file's ids are among those of several merged files. All zeroes for a file alone. */
typedef struct {
    uint32_t origin_shift, process_shift, thread_shift, mark_shift; /* added to an id above 0 */
    uint32_t *spans;                                                /* by id */
} placement;

typedef struct {
    const char *path;
    store *file;
    profile loaded;
    placement place;

    bool filtered;
    event_criteria criteria;  /* in the file's own ids */
    bool seeded, heap_at_end; /* the second as source_refigure was given it */
    seed_list seeds;          /* those that the filters keep */
} profile_source;

/* `path` must outlive the source. Close it even after a failure. With `will_refigure`, the loaded
 * figures are not whole until source_refigure. */
bool source_open(profile_source *self, const char *path, bool will_refigure, error *failure);
void source_close(profile_source *self);

/* Names stripped modules from debuginfod's cache, and from its servers if DEBUGINFOD_URLS is set.
 * Call it before making a site index of the catalog. A server that fails gives a warning. */
void debuginfod_name_modules(profile *loaded);

/* Keeps what was loaded. No replay can follow. */
void source_close_file(profile_source *self);

/* Sets the filters of later replays. `kept` is in the merged ids and must outlive the source.
 * `from` and `to` are as instant_parse reads them, or NULL. */
bool source_select(profile_source *self, const selection *kept, const char *from, const char *to,
                   error *failure);

/* Fills in `tags`, whatever the filters. */
bool source_find_tags(profile_source *self, call_tags *tags, error *failure);

/* Narrows later replays to the calls with these tags. Sets `*any` if there is such a call. */
bool source_select_tags(profile_source *self, const name_list *tags, bool *any, error *failure);

/* Fills `seeds`, which costs a replay if older events gave way and it was not done before. */
bool source_seed(profile_source *self, error *failure);

/* Gives the events that pass the filters. On a terminal, long work shows progress under `label`. */
bool source_replay(profile_source *self, const char *label, event_visitor *visit, void *context,
                   error *failure);

/* The same, but `visit` may run on another thread, and cannot end the replay. */
bool source_replay_aside(profile_source *self, const char *label, event_visitor *visit,
                         void *context, error *failure);

/* Replaces the loaded figures with those of the events that pass the filters. With `heap_at_end`,
 * the live figures are the heap at the last instant: without what ended processes left behind. */
bool source_refigure(profile_source *self, bool heap_at_end, error *failure);

/* The peak that the file would have had if a site had allocated nothing, for all sites in one
 * replay. `site_ids` is by the file's origin, with 0 for none and no id above `site_count`. Adds
 * each site's answer to `peak_without_bytes[id - 1]`. */
bool what_if_find(profile_source *file, const uint32_t *site_ids, size_t site_count,
                  uint64_t *peak_without_bytes, error *failure);

/* The period that the filters and the stored events cover. */
uint64_t source_from_ns(const profile_source *self);
uint64_t source_to_ns(const profile_source *self);
