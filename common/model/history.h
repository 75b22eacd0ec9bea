/* Evenly spaced snapshots of who holds the heap. When there would be more than HISTORY_SNAPSHOTS,
 * the interval doubles and every other one goes. */
#pragma once

#include "common/model/figures.h"

enum { HISTORY_SNAPSHOTS = 64, HISTORY_FIRST_INTERVAL_NS = 100000000 };

/* Varints, a quarter the size of a `snapshot`: for each holding, its origin's distance from the
 * one before, and its bytes. */
typedef struct {
    uint8_t *bytes;
    size_t holding_count;
    uint64_t allocations;
    uint64_t fingerprint;
} packed_snapshot;

/* Start one with an interval of HISTORY_FIRST_INTERVAL_NS. */
typedef struct {
    uint64_t from_ns, interval_ns; /* snapshot i is of the time from_ns + (i + 1) * interval_ns */
    size_t count;
    packed_snapshot snapshots[HISTORY_SNAPSHOTS];
} history;

/* Fills in the holdings and the allocations of an empty snapshot, as they are now. */
typedef void history_source(void *context, snapshot *out);

void history_free(history *self);

/* Takes the snapshots that are due by `now_ns`. Returns when the next one is. */
uint64_t history_advance(history *self, uint64_t now_ns, history_source *look, void *context);

/* Replaces `out->history`. */
void history_read(const history *self, figures *out);
