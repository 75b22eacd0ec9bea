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
