/* The moments of --inspect-at. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { WIRE_MAX_LEVELS = 16 };

typedef struct {
    uint64_t every_ns; /* or 0 */
    struct {
        uint64_t bytes, percent; /* one of them is 0 */
    } levels[WIRE_MAX_LEVELS];
    uint32_t level_count;
    bool at_peak;
} wire_moments;

static inline bool moments_are_given(const wire_moments *self)
{
    return self->at_peak || self->level_count > 0 || self->every_ns > 0;
}
