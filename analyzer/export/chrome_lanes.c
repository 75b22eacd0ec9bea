#include "analyzer/export/chrome_lanes.h"

typedef struct {
    const listed_call *around; /* the call that it is drawn inside, or NULL */
    uint32_t lane;
    bool placed;
} seat;

typedef struct {
    const listed_call *innermost; /* of the last call placed, and perhaps ended since */
    uint64_t busy_until_ns;
} lane;

typedef struct {
    const call_list *calls;
    seat *seats;            /* like `calls` */
    lane lanes[MOST_LANES]; /* of the thread at hand */
    uint32_t lane_count;
} layout;

static uint64_t end_ns(const listed_call *call)
{
    return number_plus(call->start_ns, call->cost.duration_ns);
}

DEFINE_ORDER(compare_starts, placed_call, item->call->thread, item->call->start_ns,
             item->call->serial)

static seat *seat_of(const layout *self, const listed_call *call)
{
    return &self->seats[call - self->calls->items];
}

/* Whether `call` can be drawn directly inside `outer`: `outer` lasts at least as long, and no other
 * call inside `outer` is still open. */
static bool has_room(layout *self, const listed_call *outer, const listed_call *call)
{
    if (outer->thread != call->thread || !seat_of(self, outer)->placed ||
        end_ns(outer) < end_ns(call))
        return false;
    const listed_call **innermost = &self->lanes[seat_of(self, outer)->lane].innermost;
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a placed call has a lane. */
    while (*innermost != NULL && *innermost != outer && end_ns(*innermost) <= call->start_ns)
        *innermost = seat_of(self, *innermost)->around;
    return *innermost == outer;
}

static seat find_seat(layout *self, const listed_call *call)
{
    enum { MOST_ANCESTORS = 512 }; /* bounds the work that a forged file can ask for */
    const listed_call *outer = span_calls_lookup(self->calls, call->parent_serial);
    for (size_t i = 0; outer != NULL && i < MOST_ANCESTORS; i++) {
        if (has_room(self, outer, call))
            return (seat){outer, seat_of(self, outer)->lane, true};
        outer = span_calls_lookup(self->calls, outer->parent_serial);
    }
    uint32_t free_lane =
        SCAN(0, self->lane_count, at, self->lanes[at].busy_until_ns > call->start_ns);
    if (free_lane == MOST_LANES)
        return (seat){0};
    self->lane_count += free_lane == self->lane_count;
    self->lanes[free_lane].busy_until_ns = end_ns(call);
    return (seat){NULL, free_lane, true};
}

placed_list chrome_place_calls(const call_list *calls)
{
    placed_list placed = {0};
    FOR_EACH (const listed_call, call, *calls)
        ARRAY_PUSH(placed)->call = call;
    ARRAY_SORT(placed, compare_starts);

    SCOPED seat *seats = memory_allocate(calls->count, sizeof *seats);
    layout self = {.calls = calls, .seats = seats};
    size_t kept = 0;
    for (size_t i = 0; i < placed.count; i++) {
        const listed_call *call = placed.items[i].call;
        if (kept > 0 && placed.items[kept - 1].call->thread != call->thread)
            self.lane_count = 0;
        seat found = *seat_of(&self, call) = find_seat(&self, call);
        if (found.placed) {
            self.lanes[found.lane].innermost = call;
            placed.items[kept++] = (placed_call){call, found.lane};
        }
    }
    placed.count = kept;
    return placed;
}
