/* Turns the shim's ticks into nanoseconds since the start of the run. */
#ifndef RECORD_CLOCK_H
#define RECORD_CLOCK_H

#include "preload/wire.h"

typedef struct {
    bool cycles;
    double ns_per_tick;
    uint64_t base_ticks, base_ns;   /* the conversion is a line through this point */
    uint64_t first_ticks, first_ns; /* the first reading of both clocks */
    uint64_t measured_ticks;        /* the span over which `ns_per_tick` was measured */
    uint64_t now_ticks, now_ns;     /* as of the last update */
} run_clock;

void clock_init(run_clock *self, const wire_control *control);

/* Reads the time, and refines the rate as the run gets longer. */
void clock_update(run_clock *self);

uint64_t clock_ticks(const run_clock *self);

/* Any ticks give a time that is not negative, and not far past the last update. */
static inline uint64_t clock_to_ns(const run_clock *self, uint64_t ticks)
{
    double ns = (double)(int64_t)self->base_ns +
                (double)(int64_t)(ticks - self->base_ticks) * self->ns_per_tick;
    double latest_ns = (double)(int64_t)self->now_ns + 60e9;
    return ns < 0 ? 0 : ns > latest_ns ? self->now_ns : (uint64_t)(int64_t)ns;
}

#endif
