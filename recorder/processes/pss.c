#include "recorder/processes/pss.h"

#include "common/base/clock.h"
#include "common/base/proc.h"

enum {
    PAUSE_PER_COST = 50, /* so readings take a fiftieth of a core at most */
    STACK_BYTES = 256 << 10,
};

static void *read_shares(void *argument)
{
    pss_monitor *self = argument;
    FOR_EACH (pss_share, share, self->shares) {
        int64_t kibibytes = proc_number(proc_path(share->pid, "smaps_rollup").text, "Pss:");
        /* A process whose PSS may not be read counts with its RSS, unless it has died. */
        if (kibibytes != PROC_UNKNOWN)
            share->bytes = (uint64_t)kibibytes * 1024;
        else if (!proc_is_alive(share->pid))
            share->bytes = 0;
    }
    self->cost_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    return NULL;
}

/* A process that ended meanwhile is left out, since its share may have passed to the others. */
static void take_reading(pss_monitor *self, const image_table *images)
{
    const process *rows = images->draft->profile.catalog.processes.items;
    uint64_t sum_bytes = 0;
    for (size_t i = 0; i < self->shares.count; i++)
        if (rows[self->shares.items[i].process].end == END_NONE)
            sum_bytes += self->shares.items[i].bytes;
    images->draft->changed |= sum_bytes > self->peak_bytes;
    self->peak_bytes = number_max(self->peak_bytes, sum_bytes);
    self->next_ns = images->clock->now_ns + PAUSE_PER_COST * self->cost_ns;
    self->is_reading = false;
}

static void start_reading(pss_monitor *self, const image_table *images)
{
    uint64_t rss_bytes = 0;
    self->shares.count = 0;
    FOR_EACH_POINTER (owner, images->all) {
        if (owner->ended || owner->execing)
            continue;
        *ARRAY_PUSH(self->shares) = (pss_share){owner->id, owner->pid, owner->rss_bytes};
        rss_bytes += owner->rss_bytes;
    }
    if (self->shares.count < 2 || rss_bytes <= self->peak_bytes)
        return;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    self->is_reading = pthread_create(&self->reader, &attributes, read_shares, self) == 0;
    pthread_attr_destroy(&attributes);
}

void pss_sample(pss_monitor *self, const image_table *images)
{
    if (self->is_reading && pthread_tryjoin_np(self->reader, NULL) == 0)
        take_reading(self, images);
    if (!self->is_reading && images->clock->now_ns >= self->next_ns)
        start_reading(self, images);
}

void pss_free(pss_monitor *self)
{
    if (self->is_reading)
        pthread_join(self->reader, NULL);
    ARRAY_FREE(self->shares);
}
