#include "recorder/processes/rss.h"

#include "common/base/proc.h"

void rss_free(rss_monitor *self)
{
    pss_free(&self->shared);
    ARRAY_FREE(self->peak_bytes);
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
    pss_sample(&self->shared, images);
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
    uint64_t pss_bytes = self->shared.peak_bytes;
    for (size_t id = 1; id < sums->processes.count; id++)
        pss_bytes = number_max(pss_bytes, sums->processes.items[id].peak_rss_bytes);
    sums->peak_pss_bytes = number_min(pss_bytes, sums->peak_rss_bytes);
}

uint64_t rss_own_peak_bytes(void)
{
    /* Not getrusage, whose peak includes the program's from before the exec. */
    return proc_status_bytes(getpid(), "VmHWM:");
}
