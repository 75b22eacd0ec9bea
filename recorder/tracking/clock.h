/* Turns the shim's ticks into nanoseconds since the start of the run. */
#pragma once

#include "common/wire/wire.h"

typedef struct {
    bool cycles; /* ticks are processor cycles rather than nanoseconds */
    int64_t ns_per_2_32_ticks;
    uint64_t base_ticks, base_ns;   /* one instant in both units; others are measured from it */
    uint64_t first_ticks, first_ns; /* the first reading of both clocks */
    uint64_t measured_ticks;        /* the interval over which the rate was measured */
    uint64_t now_ticks, now_ns;     /* as of the last update */
} run_clock;

void clock_init(run_clock *self, const wire_control *control);

/* Reads the time, and refines the rate as the run gets longer. */
void clock_update(run_clock *self);

uint64_t clock_ticks(const run_clock *self);

static inline uint64_t clock_duration_ns(const run_clock *self, uint64_t ticks)
{
    return (uint64_t)((__int128)ticks * self->ns_per_2_32_ticks >> 32);
}

/* `ticks` come from a ring and may be garbage. If they lie before the run or over an hour ahead,
 * the result is the time of the last update. */
static inline uint64_t clock_to_ns(const run_clock *self, uint64_t ticks)
{
    const uint64_t far_ns = (uint64_t)3600 * 1000000000;
    __int128 scaled = (__int128)(int64_t)(ticks - self->base_ticks) * self->ns_per_2_32_ticks;
    uint64_t ns = self->base_ns + (uint64_t)(scaled >> 32);
    return ns < self->now_ns + far_ns ? ns : self->now_ns;
}
