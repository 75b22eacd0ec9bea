/* Each site's stacks are split by caller, frame after frame, until the part that grows stands apart
 * from the rest. Then parts that only take over memory from a shrinking neighbour are dropped. */
#include "query/growth.h"

#include <string.h>

#include "base/ranking.h"
#include "query/stacks.h"
#include "query/trend.h"

enum { MOST_CALLERS = 32, MOST_PARTS = 48 };

/* A stack that held memory, with a cursor that moves outwards over its frames. */
typedef struct {
    uint32_t stack, site;
    uint32_t live;         /* index of its series */
    uint32_t node, depth;  /* the cursor; node 0 is past the root */
    stack_frame frame;     /* under the cursor */
    uint64_t highest_rise; /* that any window could show */
    bool gave_memory_away; /* accounted for as the source of a move */
} holder;

typedef struct {
    trend window;
    uint32_t site, stack;
    uint64_t live_bytes;
    stack_frame apart; /* the caller that sets it apart; `function` is NULL for a whole site */
} growing_part;

typedef struct {
    const catalog *names;
    site_index *index;
    trend_period period;
    ARRAY(series) lives;
    ARRAY(holder) holders;
    ARRAY(growing_part) parts;
    uint64_t negligible_bytes;
} search;

static void gather_holders(search *self)
{
    uint32_t *places = memory_allocate(self->names->stacks.count, sizeof *places);
    size_t end = self->period.count - 1;
    for (size_t point = 0; point <= end; point++) {
        const snapshot *moment = &self->period.snapshots[point];
        for (size_t i = 0; i < moment->holdings.count; i++) {
            uint32_t stack = self->names->origins.items[moment->holdings.items[i].origin].stack;
            if (places[stack] == 0) {
                *ARRAY_PUSH(self->holders) = (holder){.stack = stack,
                                                      .site = site_index_find(self->index, stack),
                                                      .live = (uint32_t)self->lives.count};
                ARRAY_EXTEND(self->lives, self->lives.count + 1);
                places[stack] = (uint32_t)self->lives.count;
            }
            self->lives.items[places[stack] - 1].at[point] += moment->holdings.items[i].live_bytes;
        }
    }
    for (size_t i = 0; i < self->holders.count; i++) {
        const uint64_t *live = self->lives.items[i].at;
        uint64_t lowest = live[end];
        for (size_t point = 0; point < end; point++)
            lowest = live[point] < lowest ? live[point] : lowest;
        self->holders.items[i].highest_rise = live[end] - lowest;
    }
    free(places);
}

/* ---- Splitting by caller */

static void read_cursor(const search *self, holder *one)
{
    const catalog *names = self->names;
    while (one->node != 0 &&
           one->depth >=
               names->locations.items[names->stacks.items[one->node].location].frame_count) {
        one->node = names->stacks.items[one->node].parent;
        one->depth = 0;
    }
    one->frame = one->node == 0
                     ? (stack_frame){0}
                     : stack_frame_at(names, self->index, names->stacks.items[one->node].location,
                                      one->depth);
}

/* Moves on to the first frame of the user's own code, from the cursor outwards. */
static void seek_own_frame(const search *self, holder *one)
{
    for (read_cursor(self, one); one->node != 0 && !one->frame.own; read_cursor(self, one))
        one->depth++;
}

static int compare_names(const char *a, const char *b)
{
    return a == b ? 0 : a == NULL ? -1 : b == NULL ? 1 : strcmp(a, b);
}

static int compare_frames(const void *left, const void *right)
{
    const stack_frame *a = &((const holder *)left)->frame, *b = &((const holder *)right)->frame;
    int order = compare_names(a->function, b->function);
    return order != 0 ? order : (a->line > b->line) - (a->line < b->line);
}

static int compare_sites(const void *left, const void *right)
{
    const holder *a = left, *b = right;
    return (a->site > b->site) - (a->site < b->site);
}

static size_t run_length(const holder *group, size_t count,
                         int (*compare)(const void *, const void *))
{
    size_t length = 1;
    while (length < count && compare(group, group + length) == 0)
        length++;
    return length;
}

static uint64_t highest_rise(const holder *group, size_t count)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += group[i].highest_rise;
    return sum;
}

static uint64_t rise_in(const search *self, const holder *one, const trend *window)
{
    const uint64_t *live = self->lives.items[one->live].at;
    return live[window->last] > live[window->first] ? live[window->last] - live[window->first] : 0;
}

static bool grows_as_one(const search *self, const holder *group, size_t count, growing_part *out)
{
    series sum = {0};
    for (size_t i = 0; i < count; i++)
        for (size_t point = 0; point < TREND_MAX_POINTS; point++)
            sum.at[point] += self->lives.items[group[i].live].at[point];
    *out = (growing_part){.site = group->site};
    if (!trend_find(&self->period, &sum, &out->window))
        return false;
    const holder *most = group;
    for (size_t i = 1; i < count; i++)
        if (rise_in(self, &group[i], &out->window) > rise_in(self, most, &out->window))
            most = &group[i];
    out->stack = most->stack;
    out->live_bytes = sum.at[out->window.last];
    return true;
}

/* The most that a group's stacks held, leaving out those whose cursor is in `function`. */
static uint64_t held_elsewhere(const search *self, const holder *group, size_t count,
                               const char *function)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < count; i++) {
        const uint64_t *live = self->lives.items[group[i].live].at;
        size_t end = self->period.count - 1;
        if (compare_names(group[i].frame.function, function) != 0)
            sum += live[end] > live[end / 2] ? live[end] : live[end / 2];
    }
    return sum;
}

/* Moves the cursors out to the first caller that differs. Returns the levels that are left. */
static int seek_fork(const search *self, holder *group, size_t count, int levels)
{
    while (count > 1 && levels-- > 0 && group->node != 0) {
        for (size_t i = 0; i < count; i++) {
            group[i].depth++;
            seek_own_frame(self, &group[i]);
        }
        if (run_length(group, count, compare_frames) < count)
            return levels;
    }
    return -1;
}

/* Appends the growing parts of a group of stacks. Recursion is bounded by `levels`. */
// NOLINTNEXTLINE(misc-no-recursion)
static void find_parts(search *self, holder *group, size_t count, int levels)
{
    if (highest_rise(group, count) < self->negligible_bytes)
        return;
    growing_part whole;
    bool whole_grows = grows_as_one(self, group, count, &whole);
    size_t first_part = self->parts.count;

    levels = seek_fork(self, group, count, levels);
    if (levels >= 0)
        qsort(group, count, sizeof *group, compare_frames);
    for (size_t start = 0, length; levels >= 0 && start < count; start += length) {
        length = run_length(group + start, count - start, compare_frames);
        stack_frame fork = group[start].frame;
        size_t first_below = self->parts.count;
        find_parts(self, group + start, length, levels);
        for (size_t i = start; i < start + length; i++)
            group[i].frame = fork;
        if (first_below == self->parts.count || fork.function == NULL)
            continue;
        uint64_t others = held_elsewhere(self, group, count, fork.function);
        for (growing_part *part = &self->parts.items[first_below];
             part < self->parts.items + self->parts.count; part++)
            if (part->apart.function == NULL && others >= part->window.grown_bytes / 20)
                part->apart = fork;
    }

    /* The whole is the better answer when the parts miss much of it, or leave nothing out. */
    uint64_t grown_bytes = 0, live_bytes = 0;
    for (size_t i = first_part; i < self->parts.count; i++) {
        grown_bytes += self->parts.items[i].window.grown_bytes;
        live_bytes += self->parts.items[i].live_bytes;
    }
    if (whole_grows && (grown_bytes < whole.window.grown_bytes / 2 ||
                        live_bytes + whole.window.grown_bytes / 20 >= whole.live_bytes)) {
        self->parts.count = first_part;
        *ARRAY_PUSH(self->parts) = whole;
    }
}

static void search_sites(search *self)
{
    holder *holders = self->holders.items;
    size_t count = self->holders.count;
    qsort(holders, count, sizeof *holders, compare_sites);
    ranking sites = {0};
    for (size_t start = 0, length; start < count; start += length) {
        length = run_length(holders + start, count - start, compare_sites);
        if (holders[start].site != 0)
            ranking_offer(&sites, start, highest_rise(holders + start, length));
    }
    ranking_finish(&sites);

    /* Once something large is known to grow, trifles are not worth the search. */
    self->negligible_bytes = TREND_MIN_BYTES;
    for (size_t i = 0; i < sites.count && sites.items[i].score >= self->negligible_bytes; i++) {
        holder *group = holders + sites.items[i].index;
        size_t length = run_length(group, count - sites.items[i].index, compare_sites);
        for (holder *one = group; one < group + length; one++) {
            one->node = one->stack;
            seek_own_frame(self, one);
        }
        size_t first_part = self->parts.count;
        find_parts(self, group, length, MOST_CALLERS);
        for (size_t part = first_part; part < self->parts.count; part++)
            if (self->parts.items[part].window.grown_bytes / 2000 > self->negligible_bytes)
                self->negligible_bytes = self->parts.items[part].window.grown_bytes / 2000;
    }
    ranking_free(&sites);
}

/* ---- Memory that only moves */

static uint32_t common_caller(const catalog *names, uint32_t a, uint32_t b)
{
    while (a != b) {
        if (a > b)
            a = names->stacks.items[a].parent;
        else
            b = names->stacks.items[b].parent;
    }
    return a;
}

/* What a stack gave up little by little during a window. */
static uint64_t gradual_fall(const search *self, const holder *one, const trend *window)
{
    const uint64_t *live = self->lives.items[one->live].at;
    /* It may have been filled only during the window's first step. */
    size_t first = window->first + (live[window->first + 1] > live[window->first]);
    uint64_t start = live[first], middle = live[(first + window->last) / 2];
    uint64_t end = live[window->last];
    if (one->gave_memory_away || start <= end)
        return 0;
    return middle >= end + (start - end) / 5 && middle <= start - (start - end) / 5 ? start - end
                                                                                    : 0;
}

typedef struct {
    size_t part;
    uint32_t caller;
    bool shared; /* among all the parts under the caller */
    double mismatch;
} move;

static double mismatch(uint64_t grown_bytes, uint64_t fallen_bytes)
{
    double ratio = (double)fallen_bytes / (double)grown_bytes;
    return ratio < 1 ? 1 - ratio : (ratio - 1) / 2;
}

/* Looks for the nearest caller under which other stacks shrink as much as a part grows. */
static bool find_move(const search *self, size_t part_index, move *out)
{
    const growing_part *part = &self->parts.items[part_index];
    ranking falls = {0}; /* by common caller: a higher id is nearer */
    for (size_t i = 0; i < self->holders.count; i++) {
        const holder *one = &self->holders.items[i];
        if (gradual_fall(self, one, &part->window) > 0)
            ranking_offer(&falls, i, common_caller(self->names, one->stack, part->stack));
    }
    ranking_finish(&falls);

    uint64_t fallen_bytes = 0;
    bool found = false;
    for (size_t i = 0; i < falls.count && !found; i++) {
        uint32_t caller = (uint32_t)falls.items[i].score;
        fallen_bytes +=
            gradual_fall(self, &self->holders.items[falls.items[i].index], &part->window);
        if (i + 1 < falls.count && falls.items[i + 1].score == caller)
            continue;
        uint64_t all_grown_bytes = 0;
        for (size_t other = 0; other < self->parts.count; other++)
            if (common_caller(self->names, self->parts.items[other].stack, caller) == caller)
                all_grown_bytes += self->parts.items[other].window.grown_bytes;
        double alone = mismatch(part->window.grown_bytes, fallen_bytes);
        double shared = mismatch(all_grown_bytes, fallen_bytes);
        *out = (move){part_index, caller, shared < alone, shared < alone ? shared : alone};
        found = out->mismatch <= 0.25;
    }
    ranking_free(&falls);
    return found;
}

static void drop_moves(search *self)
{
    for (;;) {
        move best = {.mismatch = 1}, next;
        for (size_t i = 0; i < self->parts.count; i++)
            if (find_move(self, i, &next) && next.mismatch < best.mismatch)
                best = next;
        if (best.mismatch >= 1)
            return;

        trend window = self->parts.items[best.part].window;
        for (holder *one = self->holders.items; one < self->holders.items + self->holders.count;
             one++)
            if (gradual_fall(self, one, &window) > 0 &&
                common_caller(self->names, one->stack, best.caller) == best.caller)
                one->gave_memory_away = true;
        size_t kept = 0;
        for (size_t i = 0; i < self->parts.count; i++) {
            growing_part part = self->parts.items[i];
            bool under = common_caller(self->names, part.stack, best.caller) == best.caller;
            if (i != best.part && !(best.shared && under))
                self->parts.items[kept++] = part;
        }
        self->parts.count = kept;
    }
}

/* ---- The answer */

static int compare_parts(const void *left, const void *right)
{
    const growing_part *a = left, *b = right;
    if (a->window.grown_bytes != b->window.grown_bytes)
        return a->window.grown_bytes > b->window.grown_bytes ? -1 : 1;
    return (a->stack > b->stack) - (a->stack < b->stack);
}

static int compare_growths(const void *left, const void *right)
{
    const growth *a = left, *b = right;
    if (a->bytes_per_second != b->bytes_per_second)
        return a->bytes_per_second > b->bytes_per_second ? -1 : 1;
    return (a->stack > b->stack) - (a->stack < b->stack);
}

/* The nearest named function of the user's own that called `function` on a stack. */
static const char *caller_of(const search *self, uint32_t stack, const char *function)
{
    holder cursor = {.node = stack};
    bool passed = false;
    for (seek_own_frame(self, &cursor); cursor.node != 0; seek_own_frame(self, &cursor)) {
        if (strcmp(cursor.frame.function, function) == 0)
            passed = true;
        else if (passed && cursor.frame.named)
            return cursor.frame.function;
        cursor.depth++;
    }
    return "";
}

static growth describe(const search *self, const site_list *sites, const growing_part *part)
{
    const site *place = &sites->items[part->site - 1];
    growth result = {.function = place->function,
                     .file = place->file,
                     .line = place->line,
                     .via = place->via,
                     .site = part->site,
                     .stack = part->stack,
                     .grown_bytes = part->window.grown_bytes,
                     .live_bytes = part->live_bytes,
                     .from_ns = self->period.snapshots[part->window.first].time_ns,
                     .to_ns = self->period.snapshots[part->window.last].time_ns};
    if (part->apart.function != NULL) {
        result.function = part->apart.function;
        result.file = part->apart.file;
        result.line = part->apart.line;
        result.via = place->function;
    }
    result.caller = caller_of(self, part->stack, result.function);
    if (result.to_ns > result.from_ns) {
        double rate = (double)result.grown_bytes * 1e9 / (double)(result.to_ns - result.from_ns);
        result.bytes_per_second = rate < 1e19 ? (uint64_t)rate : UINT64_MAX;
    }
    return result;
}

/* Parts that would read the same make one row. */
static void add_row(growth_list *out, const growth *next)
{
    for (growth *row = out->items; row != NULL && row < out->items + out->count; row++) {
        if (row->line == next->line && strcmp(row->function, next->function) == 0 &&
            strcmp(row->file, next->file) == 0) {
            row->bytes_per_second += next->bytes_per_second;
            row->grown_bytes += next->grown_bytes;
            row->live_bytes += next->live_bytes;
            return;
        }
    }
    *ARRAY_PUSH(*out) = *next;
}

void growth_find(const profile *whole, site_index *index, const site_list *sites, uint64_t from_ns,
                 growth_list *out)
{
    search self = {.names = &whole->catalog, .index = index};
    *out = (growth_list){.judged = trend_period_find(&whole->figures, from_ns, &self.period)};
    if (out->judged)
        gather_holders(&self);
    if (self.holders.count > 0)
        search_sites(&self);
    if (self.parts.count > 0)
        qsort(self.parts.items, self.parts.count, sizeof *self.parts.items, compare_parts);
    if (self.parts.count > MOST_PARTS)
        self.parts.count = MOST_PARTS;
    drop_moves(&self);

    for (size_t i = 0; i < self.parts.count; i++) {
        growth row = describe(&self, sites, &self.parts.items[i]);
        add_row(out, &row);
    }
    if (out->count > 0)
        qsort(out->items, out->count, sizeof *out->items, compare_growths);
    ARRAY_FREE(self.lives);
    ARRAY_FREE(self.holders);
    ARRAY_FREE(self.parts);
}
