#include "recorder/processes/rss.h"

#include "common/base/clock.h"
#include "common/base/proc.h"

void rss_free(rss_monitor *self)
{
    if (self->is_reading)
        pthread_join(self->reader, NULL);
    ARRAY_FREE(self->shares);
    ARRAY_FREE(self->peak_bytes);
}

enum {
    PAUSE_PER_COST = 50, /* so readings take a fiftieth of a core at most */
    STACK_BYTES = 256 << 10,
};

static void *read_shares(void *argument)
{
    rss_monitor *self = argument;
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
static void take_reading(rss_monitor *self, const image_table *images)
{
    const process *rows = images->draft->profile.catalog.processes.items;
    uint64_t sum_bytes =
        ARRAY_SUM(self->shares, rows[item->process].end == END_NONE ? item->bytes : 0);
    images->draft->changed |= sum_bytes > self->peak_pss_bytes;
    self->peak_pss_bytes = number_max(self->peak_pss_bytes, sum_bytes);
    self->next_ns = images->clock->now_ns + PAUSE_PER_COST * self->cost_ns;
    self->is_reading = false;
}

static void start_reading(rss_monitor *self, const image_table *images)
{
    self->shares.count = 0;
    FOR_EACH_POINTER (owner, images->all)
        if (!owner->ended && !owner->execing)
            *ARRAY_PUSH(self->shares) = (pss_share){owner->id, owner->pid, owner->rss_bytes};
    if (self->shares.count < 2 || ARRAY_SUM(self->shares, item->bytes) <= self->peak_pss_bytes)
        return;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    self->is_reading = pthread_create(&self->reader, &attributes, read_shares, self) == 0;
    pthread_attr_destroy(&attributes);
}

static void report(rss_monitor *self, image *owner, uint64_t rss_bytes)
{
    /* A process whose first thread has ended reports none. */
    if (rss_bytes == 0 || rss_bytes == owner->rss_bytes)
        return;
    owner->rss_bytes = rss_bytes;
    self->draft->changed = true;
    sink_emit(self->sink, (event){.kind = EVENT_RSS, .process = owner->id, .size = rss_bytes});
}

void rss_sample(rss_monitor *self, const image_table *images)
{
    FOR_EACH_POINTER (owner, images->all) {
        if (owner->ended || owner->execing)
            continue;
        SCOPED char *sizes = proc_read(proc_path(owner->pid, "statm").text, NULL);
        const char *resident = sizes != NULL ? strchr(sizes, ' ') : NULL;
        if (resident != NULL)
            report(self, owner, strtoull(resident, NULL, 10) * arch_page_bytes());
    }
    if (self->is_reading && pthread_tryjoin_np(self->reader, NULL) == 0)
        take_reading(self, images);
    if (!self->is_reading && images->clock->now_ns >= self->next_ns)
        start_reading(self, images);
}

void rss_read_final(rss_monitor *self, image *owner)
{
    report(self, owner, proc_status_bytes(owner->pid, "VmRSS:"));
    ARRAY_EXTEND(self->peak_bytes, owner->id + 1);
    self->peak_bytes.items[owner->id] = proc_status_bytes(owner->pid, "VmHWM:");
}

void rss_raise_peaks(const rss_monitor *self, figures *sums)
{
    for (size_t id = 0; id < self->peak_bytes.count; id++) {
        uint64_t peak_bytes = self->peak_bytes.items[id];
        process_figures *own = &sums->processes.items[id];
        own->peak_rss_bytes = number_max(own->peak_rss_bytes, peak_bytes);
        sums->peak_rss_bytes = number_max(sums->peak_rss_bytes, peak_bytes);
    }
    /* The run's PSS is at least the RSS of any one process, whoever shares its pages. */
    uint64_t pss_bytes = self->peak_pss_bytes;
    for (size_t id = 1; id < sums->processes.count; id++)
        pss_bytes = number_max(pss_bytes, sums->processes.items[id].peak_rss_bytes);
    sums->peak_pss_bytes = number_min(pss_bytes, sums->peak_rss_bytes);
}

uint64_t rss_own_peak_bytes(void)
{
    /* Not getrusage, whose peak includes the program's from before the exec. */
    return proc_status_bytes(getpid(), "VmHWM:");
}
