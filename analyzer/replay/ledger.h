/* What each origin holds as a replay goes on. Does no I/O.
 *
 * A ledger turns events into rises and falls of live memory, so that its user need not know about
 * sample weights, unmatched frees or the end of a process (which frees all that it held). The user
 * puts each origin of interest into a group, such as its site, and is told of changes by group. */
#pragma once

#include "common/model/counting.h"

/* The group of an origin that is not followed, or whose process has ended. */
#define LEDGER_NO_GROUP UINT32_MAX

/* What an origin held before the first event that is still stored. */
typedef struct {
    uint32_t origin;
    uint64_t live_bytes, live_blocks;
} live_seed;

typedef ARRAY(live_seed) seed_list;

typedef struct {
    sample_weight held;
    uint32_t group;
    uint32_t next_origin; /* the next followed one of the same process, or 0 */
} ledger_entry;

typedef struct {
    const run_catalog *catalog;
    uint64_t sample_bytes;   /* of the file being replayed */
    ledger_entry *entries;   /* by origin */
    uint32_t *first_origins; /* by process: the first followed one, or 0 */
} ledger;

/* Is told that what a group holds has risen, or fallen, by `amount`. */
typedef void ledger_listener(void *context, uint32_t group, sample_weight amount, uint64_t time_ns);

/* Follows no origin at first. `catalog` must outlive the ledger, and must not grow. */
void ledger_init(ledger *self, const run_catalog *catalog);
void ledger_free(ledger *self);

/* Puts an origin into a group, once. An origin that has no process is never followed. */
void ledger_follow(ledger *self, uint32_t origin_id, uint32_t group);

/* Call it before the events of each file. Each seed is a rise at `time_ns`. */
void ledger_begin_file(ledger *self, uint64_t sample_bytes, const seed_list *seeds,
                       uint64_t time_ns, ledger_listener *rise, void *context);

/* Frees all that a process holds. Its later events are ignored. */
void ledger_end_process(ledger *self, uint32_t process_id, uint64_t time_ns, ledger_listener *fall,
                        void *context);

static inline uint32_t ledger_group(const ledger *self, uint32_t origin_id)
{
    assert(origin_id < self->catalog->origins.count);
    return self->entries[origin_id].group;
}

/* These two are inlined so that the listeners, which run for nearly every event, can be too. */
#define LEDGER_INLINE static inline __attribute__((always_inline))

/* Applies an allocation or a free to its origin's entry. Only ledger_add calls it. */
LEDGER_INLINE void ledger_add_block(ledger_entry *entry, const event *next, sample_weight weight,
                                    ledger_listener *rise, ledger_listener *fall, void *context)
{
    if (next->kind == EVENT_ALLOC) {
        entry->held.count += weight.count;
        entry->held.bytes += weight.bytes;
        rise(context, entry->group, weight, next->time_ns);
    } else if (!counting_is_unmatched(entry->held, weight)) {
        entry->held.count -= weight.count;
        entry->held.bytes -= weight.bytes;
        fall(context, entry->group, weight, next->time_ns);
    }
}

/* Takes an event of any kind. */
LEDGER_INLINE void ledger_add(ledger *self, const event *next, ledger_listener *rise,
                              ledger_listener *fall, void *context)
{
    if (next->kind != EVENT_ALLOC && next->kind != EVENT_FREE) {
        if (next->kind == EVENT_PROCESS_END)
            ledger_end_process(self, next->process, next->time_ns, fall, context);
        return;
    }
    if (ledger_group(self, next->origin) == LEDGER_NO_GROUP)
        return;
    ledger_entry *entry = &self->entries[next->origin];
    /* An exact run gets its own copy of the code, which needs no look at the catalog. */
    if (__builtin_expect(self->sample_bytes == 0, 1)) {
        ledger_add_block(entry, next, (sample_weight){1, next->size}, rise, fall, context);
        return;
    }
    origin_kind kind = self->catalog->origins.items[next->origin].kind;
    ledger_add_block(entry, next, counting_weigh(next, kind, self->sample_bytes), rise, fall,
                     context);
}
