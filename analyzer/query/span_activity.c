#include "analyzer/query/span_activity.h"

void span_activity_init(span_activity *self, const profile *spans, size_t most_paths, period whole)
{
    *self = (span_activity){
        .whole = whole, .cell_ns = number_less(whole.end_ns, whole.start_ns) / ACTIVITY_CELLS + 1};
    groups_span_tree(spans, most_paths, &self->rows);
    self->cells = memory_allocate(self->rows.count, sizeof *self->cells);
    self->row_of_span = memory_allocate(spans->catalog.spans.count, sizeof *self->row_of_span);
    for (size_t row = 0; row < self->rows.count; row++)
        self->row_of_span[self->rows.items[row].span] = (uint32_t)row + 1;
}

void span_activity_free(span_activity *self)
{
    ARRAY_FREE(self->rows);
    ARRAY_FREE(self->calls);
    free(self->cells);
    free(self->row_of_span);
}

/* Most calls begin in the same cell as the one before, which spares a division. */
static uint64_t find_cell(span_activity *self, uint64_t time_ns)
{
    uint64_t offset_ns = time_ns - self->whole.start_ns;
    if (offset_ns - self->recent_cell * self->cell_ns >= self->cell_ns)
        self->recent_cell = offset_ns / self->cell_ns;
    return self->recent_cell;
}

static void end_call(span_activity *self, followed_call *call, uint64_t end_ns)
{
    uint64_t start_ns = number_max(call->start_ns, self->whole.start_ns);
    uint64_t place = find_cell(self, start_ns);
    if (call->row != 0 && place < ACTIVITY_CELLS) {
        period *cell = &self->cells[call->row - 1][place];
        cell->start_ns = cell->end_ns == 0 ? start_ns : number_min(cell->start_ns, start_ns);
        cell->end_ns = number_max(cell->end_ns, number_max(end_ns, start_ns + 1));
    }
    call->row = 0;
}

void span_activity_add(span_activity *self, const event *next)
{
    assert(next->kind == EVENT_SPAN_BEGIN || next->kind == EVENT_SPAN_END);
    if (next->call >= self->calls.count)
        ARRAY_EXTEND(self->calls, (size_t)next->call + 1);
    followed_call *call = &self->calls.items[next->call];
    if (next->kind == EVENT_SPAN_BEGIN)
        *call = (followed_call){self->row_of_span[next->span], next->time_ns};
    else
        end_call(self, call, number_min(next->time_ns, self->whole.end_ns));
}

void span_activity_end_calls(span_activity *self)
{
    for (size_t number = 0; number < self->calls.count; number++)
        end_call(self, &self->calls.items[number], self->whole.end_ns);
}

size_t span_activity_periods(const span_activity *self, size_t row, period out[ACTIVITY_CELLS])
{
    size_t count = 0;
    for (const period *cell = self->cells[row]; cell < self->cells[row] + ACTIVITY_CELLS; cell++) {
        if (cell->end_ns == 0)
            continue;
        if (count > 0 && number_less(cell->start_ns, out[count - 1].end_ns) < self->cell_ns / 2)
            out[count - 1].end_ns = number_max(out[count - 1].end_ns, cell->end_ns);
        else
            out[count++] = *cell;
    }
    return count;
}
