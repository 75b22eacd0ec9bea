#include "common/model/history.h"

#include "common/base/varint.h"

void history_free(history *self)
{
    for (size_t i = 0; i < self->count; i++)
        free(self->snapshots[i].bytes);
}

static void thin(history *self)
{
    for (size_t i = 0; i < self->count; i++) {
        if (i % 2 == 0)
            free(self->snapshots[i].bytes);
        else
            self->snapshots[i / 2] = self->snapshots[i];
    }
    self->count /= 2;
    self->interval_ns *= 2;
}

static packed_snapshot take(history_source *look, void *context)
{
    snapshot now = {0};
    look(context, &now);
    packed_snapshot taken = {
        .holding_count = now.holdings.count, .allocations = now.allocations, .fingerprint = 1};
    taken.bytes = memory_resize(NULL, now.holdings.count + 1, (size_t)2 * VARINT_MAX_BYTES);
    uint8_t *end = taken.bytes;
    uint32_t previous = 0;
    FOR_EACH (const holding, held, now.holdings) {
        end = varint_put(varint_put(end, held->origin - previous), held->live_bytes);
        previous = held->origin;
        taken.fingerprint =
            number_scramble(number_scramble(taken.fingerprint + held->origin) + held->live_bytes);
    }
    ARRAY_FREE(now.holdings);
    *end++ = 0; /* varint_get looks one byte ahead */
    taken.bytes = memory_resize(taken.bytes, (size_t)(end - taken.bytes), 1);
    return taken;
}

uint64_t history_advance(history *self, uint64_t now_ns, history_source *look, void *context)
{
    uint64_t elapsed_ns = number_less(now_ns, self->from_ns);
    while (elapsed_ns / self->interval_ns > HISTORY_SNAPSHOTS)
        thin(self);
    while (self->count < elapsed_ns / self->interval_ns)
        self->snapshots[self->count++] = take(look, context);
    return number_plus(self->from_ns + self->count * self->interval_ns, self->interval_ns);
}

void history_read(const history *self, figures *out)
{
    while (out->history.count > self->count)
        free(out->history.items[--out->history.count].holdings.items);
    ARRAY_EXTEND(out->history, self->count);
    for (size_t i = 0; i < self->count; i++) {
        snapshot *unpacked = &out->history.items[i];
        size_t count = self->snapshots[i].holding_count;
        unpacked->time_ns = self->from_ns + (i + 1) * self->interval_ns;
        unpacked->allocations = self->snapshots[i].allocations;
        if (unpacked->fingerprint == self->snapshots[i].fingerprint)
            continue;
        unpacked->fingerprint = self->snapshots[i].fingerprint;
        ARRAY_EXTEND(unpacked->holdings, count);
        unpacked->holdings.count = count;

        const uint8_t *cursor = self->snapshots[i].bytes;
        uint32_t id = 0;
        FOR_EACH (holding, held, unpacked->holdings) {
            held->origin = id += (uint32_t)varint_get(&cursor);
            held->live_bytes = varint_get(&cursor);
        }
    }
}
