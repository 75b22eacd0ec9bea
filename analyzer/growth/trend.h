/* Tells steady growth from the other shapes of live bytes over time: a cache that fills and levels
 * off, a working set that rises and falls, a single jump. */
#pragma once

#include "common/model/profile.h"

enum { TREND_MAX_POINTS = 64, TREND_MIN_BYTES = 1024 };

/* Live bytes at each snapshot of a period. */
typedef struct {
    uint64_t at[TREND_MAX_POINTS];
} series;

/* The snapshots that trends are judged on: without the end of a program that frees its heap. */
typedef struct {
    const snapshot *snapshots;
    size_t count;
    series heap;
    bool has_died; /* a process crashed or was killed, so an idle end may be a stall */
} trend_period;

typedef struct {
    size_t first, last; /* snapshots */
    uint64_t grown_bytes;
    bool stopped; /* well before the end, and then the program all but fell idle */
} trend;

/* Takes the history from `from_ns` on. Returns false when that is too short to judge. */
bool trend_period_find(const profile *run, uint64_t from_ns, trend_period *out);

/* Whether `live` grows steadily, and was still growing when the program ended or fell idle. */
bool trend_find(const trend_period *period, const series *live, trend *out);
