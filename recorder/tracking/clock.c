#include "recorder/tracking/clock.h"

#include "common/base/clock.h"
#include "common/wire/arch/arch.h"

enum { READINGS = 4, FIRST_MEASUREMENT_NS = 20000 };

uint64_t clock_ticks(const run_clock *self)
{
    return self->cycles ? arch_cycles() : clock_read_ns(CLOCK_MONOTONIC);
}

/* Reads ticks and nanoseconds at one instant. Of a few tries it keeps the quickest, which is the
 * least likely to have been preempted between the two clocks. */
static void read_both(const run_clock *self, uint64_t *ticks, uint64_t *ns)
{
    uint64_t best_ticks = UINT64_MAX;
    for (int i = 0; i < READINGS; i++) {
        uint64_t before = clock_ticks(self), now_ns = clock_read_ns(CLOCK_MONOTONIC),
                 after = clock_ticks(self);
        if (i == 0 || after - before < best_ticks) {
            best_ticks = after - before;
            *ticks = before + best_ticks / 2;
            *ns = now_ns;
        }
    }
}

static void measure_rate(run_clock *self)
{
    uint64_t ticks, ns;
    do
        read_both(self, &ticks, &ns);
    while (ns - self->first_ns < FIRST_MEASUREMENT_NS);
    self->measured_ticks = ticks - self->first_ticks;
    self->ns_per_2_32_ticks =
        (int64_t)(((__int128)(ns - self->first_ns) << 32) / self->measured_ticks);
}

void clock_init(run_clock *self, const wire_control *control)
{
    *self = (run_clock){.cycles = control->cycle_clock,
                        .ns_per_2_32_ticks = (int64_t)1 << 32,
                        .base_ticks = control->start_ticks,
                        .now_ticks = control->start_ticks};
    read_both(self, &self->first_ticks, &self->first_ns);
}

void clock_update(run_clock *self)
{
    uint64_t ticks = clock_ticks(self);
    if (self->cycles && ticks - self->first_ticks > 2 * self->measured_ticks) {
        /* A new rate applies only from the last update on. Applied from the start of the run,
         * it would make the time jump. */
        self->base_ticks = self->now_ticks;
        self->base_ns = self->now_ns;
        measure_rate(self);
    }
    if ((int64_t)(ticks - self->now_ticks) > 0) {
        self->now_ticks = ticks;
        self->now_ns = self->base_ns + clock_duration_ns(self, ticks - self->base_ticks);
    }
}
