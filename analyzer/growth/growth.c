#include "analyzer/growth/growth.h"

#include "analyzer/growth/growth_search.h"

enum { MOST_PARTS = 48, TINY_BYTES = 16 << 10, SMALL_BYTES = 64 << 10 };

DEFINE_ORDER(compare_parts, growing_part, DESCENDING(item->window.grown_bytes), item->stack)

DEFINE_ORDER(compare_growths, growth, DESCENDING(item->bytes_per_second), item->stack)

/* A part that stopped growing is reported only if the whole program fell idle then. A busy start
 * can make all later work look idle, though. So if another part grew for longer, the program was
 * still working, and the part that stopped is a cache that filled: it is dropped. So is a
 * part that was only the working memory of one phase. */
static void drop_filled(growth_search *self)
{
    size_t latest = ARRAY_MAX(self->parts, item->window.last);
    ARRAY_KEEP(self->parts, !item->was_working_memory &&
                                (!item->window.stopped ||
                                 latest - item->window.last <= self->period.count / 10));
}

/* A bare address means nothing to the reader, so a frame with no name is replaced by a named caller
 * in the same module: a close one that is itself growing, or else the nearest. */
static size_t find_named_frame(const growth_search *self, const stack_frame_list *frames,
                               size_t start)
{
    enum { CLOSE_BY = 3 };
    const location *locations = self->catalog->locations.items;
    size_t nearest = start, passed = 0;
    for (size_t i = start + 1; i < frames->count && passed < CLOSE_BY; i++) {
        const stack_frame *one = &frames->items[i];
        if (!one->named || one->own != frames->items[start].own ||
            locations[one->location].module != locations[frames->items[start].location].module)
            continue;
        const site *sites = self->sites->items;
        if (ARRAY_FIND(
                self->parts,
                strcmp(one->function, item->apart.function ?: sites[item->site - 1].function) == 0))
            return i;
        nearest = passed++ == 0 ? i : nearest;
    }
    return nearest;
}

/* Finds a row's function on its stack, to give it a name if it lacks one, and its caller. */
static void place_on_stack(const growth_search *self, growth *row)
{
    SCOPED stack_frame_list frames = {0};
    stack_frames(self->catalog, self->index, row->stack, &frames);
    size_t place = SCAN(0, frames.count, at, strcmp(frames.items[at].function, row->function) != 0);
    if (place < frames.count && !frames.items[place].named) {
        place = find_named_frame(self, &frames, place);
        row->function = frames.items[place].function;
        row->file = frames.items[place].file;
        row->line = frames.items[place].line;
    }
    for (size_t i = place + 1; i < frames.count && row->caller[0] == '\0'; i++) {
        const stack_frame *one = &frames.items[i];
        if (one->named && (one->own || !frames.items[place].own) &&
            strcmp(one->function, row->function) != 0)
            row->caller = one->function;
    }
}

static growth describe(const growth_search *self, const growing_part *part)
{
    const site *place = &self->sites->items[part->site - 1];
    growth result = {.function = place->function,
                     .file = place->file,
                     .line = place->line,
                     .caller = "",
                     .via = place->via,
                     .site = part->site,
                     .stack = part->stack,
                     .grown_bytes = part->window.grown_bytes,
                     .live_bytes = part->live_bytes,
                     .still_held_bytes = part->still_held_bytes,
                     .from_ns = self->period.snapshots[part->window.first].time_ns,
                     .to_ns = self->period.snapshots[part->window.last].time_ns};
    if (part->apart.function != NULL) {
        result.function = part->apart.function;
        result.file = part->apart.file;
        result.line = part->apart.line;
        result.via = place->function;
    }
    place_on_stack(self, &result);
    if (result.to_ns > result.from_ns) {
        double rate = (double)result.grown_bytes * 1e9 / (double)(result.to_ns - result.from_ns);
        result.bytes_per_second = rate < 1e19 ? (uint64_t)rate : UINT64_MAX;
    }
    return result;
}

/* Adds a row, or sums it into the one with the same site, function, file and line. */
static void add_row(growth_list *out, const growth *next)
{
    growth *row = ARRAY_FIND(*out, item->site == next->site && item->line == next->line &&
                                       strcmp(item->function, next->function) == 0 &&
                                       strcmp(item->file, next->file) == 0);
    if (row == NULL) {
        *ARRAY_PUSH(*out) = *next;
        return;
    }
    row->bytes_per_second += next->bytes_per_second;
    row->grown_bytes += next->grown_bytes;
    row->live_bytes += next->live_bytes;
    row->still_held_bytes += next->still_held_bytes;
    row->from_ns = number_min(row->from_ns, next->from_ns);
    row->to_ns = number_max(row->to_ns, next->to_ns);
}

/* Whether growth is too small to report. It is compared with a fixed size, with the largest row and
 * with the heap. It must be tiny beside the heap and in one other comparison, or small in all
 * three. */
static bool is_small(uint64_t bytes, uint64_t largest_bytes, uint64_t heap_bytes)
{
    if (bytes < heap_bytes / 1000 && (bytes < TINY_BYTES || bytes < largest_bytes / 200))
        return true;
    return bytes < SMALL_BYTES && bytes < largest_bytes / 20 && bytes < heap_bytes / 100;
}

void growth_find(const profile *whole, site_index *index, const site_list *sites, uint64_t from_ns,
                 growth_list *out)
{
    growth_search self = {whole, &whole->catalog, .index = index, .sites = sites};
    *out = (growth_list){.judged = trend_period_find(whole, from_ns, &self.period)};
    if (out->judged)
        growth_find_parts(&self);
    drop_filled(&self);
    ARRAY_SORT(self.parts, compare_parts);
    self.parts.count = number_min(self.parts.count, MOST_PARTS);
    growth_drop_moves(&self);

    for (size_t i = 0; i < self.parts.count; i++) {
        growth row = describe(&self, &self.parts.items[i]);
        add_row(out, &row);
    }
    uint64_t largest_bytes = ARRAY_MAX(*out, item->grown_bytes);
    ARRAY_KEEP(*out, !is_small(item->grown_bytes, largest_bytes,
                               self.period.heap.at[self.period.count - 1]));
    ARRAY_SORT(*out, compare_growths);
    ARRAY_FREE(self.lives);
    ARRAY_FREE(self.holders);
    ARRAY_FREE(self.parts);
}
