#include "analyzer/query/lifetimes.h"

typedef struct {
    sample_weight live, highest; /* in the file being replayed */
    size_t file_number;          /* of that file, from 1 */
} watched_group;

typedef struct {
    const report *whole;
    const profile_source *file;
    size_t file_number;
    ledger live;
    watched_group *groups;
    lifetimes *out;
    uint64_t now_ns, live_bytes, peak_bytes, peak_time_ns;
} watch;

/* The lifetimes add up to the times of the frees less those of the allocations. The sum may wrap
 * around meanwhile, and is right again once every block has been released. */
static inline void hold(void *context, uint32_t group_id, sample_weight amount, uint64_t time_ns)
{
    watch *self = context;
    self->now_ns = number_max(self->now_ns, time_ns);
    watched_group *group = &self->groups[group_id];
    lifetimes *sum = &self->out[group_id];
    if (group->file_number != self->file_number)
        *group = (watched_group){.file_number = self->file_number};
    group->live.bytes += amount.bytes;
    group->live.count += amount.count;
    sum->blocks += amount.count;
    sum->total_us -= amount.count * (self->now_ns / 1000);
    if (group->live.bytes > group->highest.bytes || group->highest.count == 0) {
        sum->max_bytes += group->live.bytes - group->highest.bytes;
        sum->max_blocks += group->live.count - group->highest.count;
        group->highest = group->live;
    }
    self->live_bytes += amount.bytes;
    if (self->live_bytes > self->peak_bytes) {
        self->peak_bytes = self->live_bytes;
        self->peak_time_ns = self->now_ns;
    }
}

static inline void release(void *context, uint32_t group_id, sample_weight amount, uint64_t time_ns)
{
    watch *self = context;
    self->now_ns = number_max(self->now_ns, time_ns);
    self->groups[group_id].live.bytes -= amount.bytes;
    self->groups[group_id].live.count -= amount.count;
    self->out[group_id].total_us += amount.count * (self->now_ns / 1000);
    self->live_bytes -= amount.bytes;
}

static void end_file(watch *self)
{
    if (self->file == NULL)
        return;
    for (uint32_t id = 1; id < self->file->loaded.catalog.processes.count; id++)
        ledger_end_process(&self->live, id + self->file->place.process_shift,
                           source_to_ns(self->file), release, self);
}

static void begin_file(void *context, size_t file_index, const seed_list *seeds)
{
    watch *self = context;
    end_file(self);
    self->file = &self->whole->sources.items[file_index];
    self->file_number = file_index + 1;
    self->now_ns = self->file->loaded.run.events_from_ns;
    ledger_begin_file(&self->live, self->file->loaded.run.sample_bytes, seeds, self->now_ns, hold,
                      self);
}

static bool watch_events(void *context, const event *events, size_t count)
{
    watch *self = context;
    for (const event *next = events; next < events + count; next++)
        ledger_add(&self->live, next, hold, release, self);
    return true;
}

bool lifetimes_find(const report *whole, const uint32_t *group_ids, size_t group_count,
                    lifetimes *out, uint64_t *peak_time_ns, error *failure)
{
    const run_catalog *catalog = &whole->profile->catalog;
    SCOPED watched_group *groups = memory_allocate(group_count, sizeof *groups);
    watch self = {whole, .groups = groups, .out = out};
    ledger_init(&self.live, catalog);
    for (uint32_t id = 1; id < catalog->origins.count; id++) {
        assert(group_ids[id] < group_count);
        if (group_ids[id] != 0)
            ledger_follow(&self.live, id, group_ids[id]);
    }
    bool done = report_replay(whole, &(replay_sink){begin_file, watch_events, &self}, failure);
    end_file(&self);
    *peak_time_ns = self.peak_time_ns;
    ledger_free(&self.live);
    return done;
}
