/* Without site S, the heap at any instant would be the total less what S holds. What S holds is
 * constant between two of its events, so at each of them it is enough to ask for the highest total
 * since the one before. To answer that, a list keeps the "summits": the totals that no later total
 * has reached. They fall as time goes on, so the first summit after a time is the highest since.
 *
 * The answer for S is at least the real peak less S's part of that peak. So only the sites that
 * have a part, the "contenders", need any work, and a total below all their bounds is not listed.
 */
#include "analyzer/replay/source.h"

typedef struct {
    uint64_t live_bytes;
    uint64_t since;      /* the clock at its last event */
    uint64_t best_bytes; /* the highest heap without it so far */
} contender;

typedef struct {
    uint64_t clock, total_bytes;
} summit;

typedef struct {
    ledger live; /* a group is the index of a contender, or 0 for all other sites */
    uint64_t total_bytes, peak_bytes;
    uint64_t floor_bytes; /* a total up to this can improve no contender's answer */
    uint64_t clock;       /* counts summits */
    ARRAY(contender) contenders;
    ARRAY(summit) summits;
} what_if;

/* The first summit at or after `clock`, which is the highest since then. There must be one. */
static size_t summit_since(const what_if *self, uint64_t clock)
{
    assert(self->summits.count > 0);
    const summit *summits = self->summits.items;
    size_t high = self->summits.count - 1, reach = 1;
    /* Most sites were last seen a moment ago, so the search starts from the newest. */
    while (reach <= high && summits[high - reach].clock >= clock) {
        high -= reach;
        reach *= 2;
    }
    return SEARCH(reach <= high ? high - reach + 1 : 0, high, at, summits[at].clock < clock);
}

/* Accounts for the time since a site's last event, before its holding changes. */
static inline void catch_up(what_if *self, contender *one)
{
    if (one->since != self->clock && one->best_bytes + one->live_bytes < self->peak_bytes) {
        uint64_t highest = self->summits.items[summit_since(self, one->since)].total_bytes;
        one->best_bytes = number_max(one->best_bytes, number_less(highest, one->live_bytes));
    }
    one->since = self->clock;
}

static inline void add_summit(what_if *self)
{
    enum { SPARE_SUMMITS = 4096 };
    size_t count = self->summits.count;
    while (count > 0 && self->summits.items[count - 1].total_bytes <= self->total_bytes)
        count--;
    if (count == self->summits.capacity) {
        if (count < 2 * self->contenders.count + SPARE_SUMMITS) {
            ARRAY_EXTEND(self->summits, count + 1);
        } else {
            /* The list is full. Bring every contender up to date, and then drop the old summits. */
            for (size_t i = 1; i < self->contenders.count; i++)
                catch_up(self, &self->contenders.items[i]);
            count = 0;
        }
    }
    self->summits.items[count] = (summit){self->clock++, self->total_bytes};
    self->summits.count = count + 1;
}

/* A fall is given as a negative change, which wraps around. */
static inline void change_holding(what_if *self, uint32_t group, uint64_t change_bytes)
{
    if (group != 0) {
        contender *one = &self->contenders.items[group];
        catch_up(self, one);
        one->live_bytes += change_bytes;
    }
    self->total_bytes += change_bytes;
}

static inline void rise(void *context, uint32_t group, sample_weight amount, uint64_t time_ns)
{
    (void)time_ns;
    what_if *self = context;
    change_holding(self, group, amount.bytes);
    if (self->total_bytes > self->floor_bytes)
        add_summit(self);
}

static inline void fall(void *context, uint32_t group, sample_weight amount, uint64_t time_ns)
{
    (void)time_ns;
    change_holding(context, group, -amount.bytes);
}

static bool follow_events(void *context, const event *events, size_t count)
{
    what_if *self = context;
    for (const event *next = events; next < events + count; next++)
        ledger_add(&self->live, next, rise, fall, self);
    return true;
}

/* Returns each site's contender, or 0, by id. */
static uint32_t *find_contenders(what_if *self, const profile *whole, const uint32_t *site_ids,
                                 size_t site_count)
{
    uint32_t *numbers = memory_allocate(site_count + 1, sizeof *numbers);
    ARRAY_PUSH(self->contenders)->best_bytes = self->peak_bytes;

    for (size_t id = 1; id < whole->figures.origins.count; id++) {
        uint64_t part_bytes = whole->figures.origins.items[id].peak_bytes;
        if (whole->catalog.origins.items[id].kind != ORIGIN_HEAP || part_bytes == 0 ||
            site_ids[id] == 0)
            continue;
        assert(site_ids[id] <= site_count);
        uint32_t *number = &numbers[site_ids[id]];
        if (*number == 0) {
            *number = (uint32_t)self->contenders.count;
            ARRAY_PUSH(self->contenders)->best_bytes = self->peak_bytes;
        }
        contender *one = &self->contenders.items[*number];
        one->best_bytes = number_less(one->best_bytes, part_bytes);
        self->floor_bytes = number_min(self->floor_bytes, one->best_bytes);
    }
    return numbers;
}

bool what_if_find(profile_source *file, const uint32_t *site_ids, size_t site_count,
                  uint64_t *peak_without_bytes, error *failure)
{
    const profile *whole = &file->loaded;
    uint64_t peak_bytes = whole->figures.totals[ORIGIN_HEAP].peak_bytes;
    what_if self = {.peak_bytes = peak_bytes, .floor_bytes = peak_bytes};
    SCOPED uint32_t *numbers = find_contenders(&self, whole, site_ids, site_count);
    ledger_init(&self.live, &whole->catalog);
    FOR_EACH_ID (const origin, from, id, whole->catalog.origins)
        if (from->kind == ORIGIN_HEAP)
            ledger_follow(&self.live, id, numbers[site_ids[id]]);
    ledger_begin_file(&self.live, whole->run.sample_bytes, &file->seeds, 0, rise, &self);
    bool done =
        source_replay_aside(file, "Replaying without each site", follow_events, &self, failure);
    FOR_EACH_ID (contender, one, number, self.contenders)
        catch_up(&self, one);
    for (size_t id = 1; id <= site_count; id++)
        peak_without_bytes[id - 1] += self.contenders.items[numbers[id]].best_bytes;
    ledger_free(&self.live);
    ARRAY_FREE(self.contenders);
    ARRAY_FREE(self.summits);
    return done;
}
