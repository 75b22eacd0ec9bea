#include "recorder/commit_times.h"

#define MILLISECOND_NS ((uint64_t)1000000)
/* No record for this long is a pause. A server may pause after each request, so pauses get one
 * commit in PAUSE_SHARE_NS, and can save up for a few. */
#define PAUSE_NS (30 * MILLISECOND_NS)
#define PAUSE_SHARE_NS (500 * MILLISECOND_NS)
#define PAUSE_SAVINGS_NS (4 * PAUSE_SHARE_NS)
/* Early commits stay this far apart for each origin, which is about ten times their cost. */
#define ORIGIN_NS ((uint64_t)4000)

enum { JUMP_BYTES = 4 << 20, LEAP_BYTES = 64 << 20 };

static bool has_paused(const commit_times *self, const run_progress *run)
{
    return run->active_ns > self->last_ns && run->now_ns - run->active_ns >= PAUSE_NS;
}

bool commit_is_due(const commit_times *self, const run_progress *run)
{
    uint64_t waited_ns = run->now_ns - self->last_ns;
    uint64_t gain_bytes = run->peak_bytes - self->last_peak_bytes;
    /* Each jump is by a share of the peak, so a run has few of them however far it grows. */
    if (waited_ns >= run->usual_ns ||
        gain_bytes >= number_max(LEAP_BYTES, self->last_peak_bytes / 2))
        return true;
    return waited_ns >= run->origin_count * ORIGIN_NS &&
           (gain_bytes >= number_max(JUMP_BYTES, self->last_peak_bytes / 8) ||
            (has_paused(self, run) && self->pauses_paid_ns < run->now_ns + PAUSE_SAVINGS_NS));
}

void commit_note(commit_times *self, const run_progress *run)
{
    if (has_paused(self, run))
        self->pauses_paid_ns = number_max(self->pauses_paid_ns, run->now_ns) + PAUSE_SHARE_NS;
    self->last_ns = run->now_ns;
    self->last_peak_bytes = run->peak_bytes;
}
