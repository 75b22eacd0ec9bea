/* A site can grow for only one of its callers, and hide that among the others. So its stacks are
 * split by caller, and each group is tested for growth. A group that grows is a "part". */

#include "analyzer/growth/growth_search.h"
#include "common/base/ranking.h"

enum { MOST_CALLERS = 32, MOST_PARTS_OF_A_GROUP = 16 };

/* The period ends before the program frees its heap. This finds what each stack held after that.
 * `places` is by stack: the index of its holder, plus one. */
static void find_outcomes(growth_search *self, const uint32_t *places)
{
    const figures *sums = &self->whole->figures;
    FOR_EACH_ID (const cost, spent, id, sums->origins) {
        const origin *from = &self->catalog->origins.items[id];
        bool gone = self->whole->run.state == STATE_RUNNING &&
                    self->catalog->processes.items[from->process].end != END_NONE;
        if (from->kind == ORIGIN_HEAP && places[from->stack] != 0 && !gone)
            self->holders.items[places[from->stack] - 1].held_bytes += spent->live_bytes;
    }
    const snapshot *lately = &sums->history.items[sums->history.count * 9 / 10 - 1];
    FOR_EACH (const holding, held, lately->holdings) {
        uint32_t place = places[self->catalog->origins.items[held->origin].stack];
        if (place != 0)
            self->holders.items[place - 1].lately_bytes += held->live_bytes;
    }
}

/* Returns, by stack, the index of its holder plus one. */
static uint32_t *find_holders(growth_search *self)
{
    uint32_t *places = memory_allocate(self->catalog->stacks.count, sizeof *places);
    for (size_t point = 0; point < self->period.count; point++) {
        FOR_EACH (const holding, held, self->period.snapshots[point].holdings) {
            uint32_t stack = self->catalog->origins.items[held->origin].stack;
            if (places[stack] == 0) {
                holder added = {.stack = stack,
                                .site = site_index_find(self->index, stack),
                                .live = (uint32_t)self->holders.count};
                *ARRAY_PUSH(self->holders) = added;
                ARRAY_EXTEND(self->lives, self->holders.count * self->period.count);
                places[stack] = (uint32_t)self->holders.count;
            }
            holder *one = &self->holders.items[places[stack] - 1];
            growth_series(self, one)[point] += held->live_bytes;
            one->held_points |= (uint64_t)1 << point;
        }
    }
    return places;
}

static void gather_holders(growth_search *self)
{
    SCOPED uint32_t *places = find_holders(self);
    size_t end = self->period.count - 1;
    FOR_EACH (holder, one, self->holders) {
        const uint64_t *live = growth_series(self, one);
        for (size_t point = 0; point < end; point++)
            one->highest_rise = number_max(one->highest_rise, number_less(live[end], live[point]));
    }
    find_outcomes(self, places);
}

static void read_cursor(const growth_search *self, holder *one)
{
    const run_catalog *catalog = self->catalog;
    while (one->node != 0 &&
           one->depth >=
               catalog->locations.items[catalog->stacks.items[one->node].location].frame_count) {
        one->node = catalog->stacks.items[one->node].parent;
        one->depth = 0;
    }
    one->frame = one->node == 0
                     ? (stack_frame){0}
                     : stack_frame_at(catalog, self->index,
                                      catalog->stacks.items[one->node].location, one->depth);
}

static void seek_site(const growth_search *self, holder *one)
{
    const site *place = &self->sites->items[one->site - 1];
    one->node = one->stack;
    for (read_cursor(self, one); one->node != 0; read_cursor(self, one)) {
        if (one->frame.line == place->line && strcmp(one->frame.function, place->function) == 0)
            return;
        one->depth++;
    }
}

/* Moves the cursor out to the next caller worth naming. From the user's own code, that is the next
 * frame of the user's own. From other code, as in an installed program, any named frame will do. */
static void seek_caller(const growth_search *self, holder *one)
{
    bool from_own = one->frame.own;
    do {
        one->depth++;
        read_cursor(self, one);
    } while (one->node != 0 && !one->frame.own && (from_own || !one->frame.named));
}

static int compare_names(const char *a, const char *b)
{
    return a == b ? 0 : a == NULL ? -1 : b == NULL ? 1 : strcmp(a, b);
}

static int compare_frames(const void *left, const void *right)
{
    const stack_frame *a = &((const holder *)left)->frame, *b = &((const holder *)right)->frame;
    return compare_names(a->function, b->function) ?: number_order(a->line, b->line);
}

DEFINE_ORDER(compare_sites, holder, item->site)

static size_t run_length(const holder *group, size_t count,
                         int (*compare)(const void *, const void *))
{
    return SCAN(1, count, at, compare(group, group + at) == 0);
}

static uint64_t highest_rise(const holder *group, size_t count)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += group[i].highest_rise;
    return sum;
}

static uint64_t rise_in(const growth_search *self, const holder *one, const trend *window)
{
    const uint64_t *live = growth_series(self, one);
    return live[window->last] > live[window->first] ? live[window->last] - live[window->first] : 0;
}

static bool grows_as_one(const growth_search *self, const holder *group, size_t count,
                         growing_part *out)
{
    series sum = {0};
    for (size_t i = 0, point_count = self->period.count; i < count; i++) {
        const uint64_t *live = growth_series(self, &group[i]);
        for (size_t point = 0; point < point_count; point++)
            sum.at[point] += live[point];
    }
    *out = (growing_part){.site = group->site};
    if (!trend_find(&self->period, &sum, &out->window))
        return false;
    const holder *most = group;
    for (size_t i = 1; i < count; i++)
        if (rise_in(self, &group[i], &out->window) > rise_in(self, most, &out->window))
            most = &group[i];
    out->stack = most->stack;
    out->live_bytes = sum.at[out->window.last];

    uint64_t held_bytes = 0, lately_bytes = 0, grown_bytes = out->window.grown_bytes;
    for (size_t i = 0; i < count; i++) {
        held_bytes += group[i].held_bytes;
        lately_bytes += group[i].lately_bytes;
    }
    uint64_t base_bytes = number_min(sum.at[out->window.first], out->live_bytes - grown_bytes);
    out->still_held_bytes = number_min(number_less(held_bytes, base_bytes), grown_bytes);
    /* Freed memory counts only as a global container's would: it grew for much of the run, and
     * was freed as the program ended. */
    uint64_t freed_level_bytes = base_bytes + grown_bytes / 100;
    bool was_brief = 5 * (out->window.last - out->window.first) < 2 * self->period.count;
    out->was_working_memory =
        held_bytes <= freed_level_bytes && (was_brief || lately_bytes <= freed_level_bytes);
    return true;
}

/* The most that a group's stacks held, leaving out those whose cursor is in `function`. */
static uint64_t held_elsewhere(const growth_search *self, const holder *group, size_t count,
                               const char *function)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < count; i++) {
        const uint64_t *live = growth_series(self, &group[i]);
        size_t end = self->period.count - 1;
        if (compare_names(group[i].frame.function, function) != 0)
            sum += live[end] > live[end / 2] ? live[end] : live[end / 2];
    }
    return sum;
}

/* Moves the cursors out to the first caller that differs. Returns the levels that are left. */
static int seek_fork(const growth_search *self, holder *group, size_t count, int levels)
{
    while (count > 1 && levels-- > 0 && group->node != 0) {
        for (size_t i = 0; i < count; i++)
            seek_caller(self, &group[i]);
        if (run_length(group, count, compare_frames) < count)
            return levels;
    }
    return -1;
}

/* Whether a group is better reported as one than as the parts from `first_part` on: if they are
 * too many, explain too little of its growth, or hold nearly all of its memory anyway. Parts that
 * take turns to grow, as the branches of a recursion do, count only while they last. */
static bool is_better_whole(const growth_search *self, const growing_part *whole, size_t first_part)
{
    uint64_t grown_bytes = 0, live_bytes = 0;
    for (size_t i = first_part; i < self->parts.count; i++) {
        const growing_part *part = &self->parts.items[i];
        if (!part->window.stopped || whole->window.stopped)
            grown_bytes += part->window.grown_bytes;
        live_bytes += part->live_bytes;
    }
    return self->parts.count - first_part > MOST_PARTS_OF_A_GROUP ||
           grown_bytes < whole->window.grown_bytes / 10 * 9 ||
           live_bytes + whole->window.grown_bytes / 20 >= whole->live_bytes;
}

/* Appends the growing parts of a group of stacks. Recursion is bounded by `levels`. */
// NOLINTNEXTLINE(misc-no-recursion)
static void find_parts(growth_search *self, holder *group, size_t count, int levels)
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

    if (whole_grows && is_better_whole(self, &whole, first_part)) {
        self->parts.count = first_part;
        *ARRAY_PUSH(self->parts) = whole;
    }
}

void growth_find_parts(growth_search *self)
{
    gather_holders(self);
    ARRAY_SORT(self->holders, compare_sites);
    holder *holders = self->holders.items;
    size_t count = self->holders.count;
    SCOPED ranking sites = {0};
    for (size_t start = 0, length; start < count; start += length) {
        length = run_length(holders + start, count - start, compare_sites);
        if (holders[start].site != 0)
            ranking_offer(&sites, start, highest_rise(holders + start, length));
    }
    ranking_finish(&sites);

    /* The sites come largest first. Growth below 1/2000 of what was found already is not searched
     * for. */
    self->negligible_bytes = TREND_MIN_BYTES;
    for (size_t i = 0; i < sites.count && sites.items[i].score >= self->negligible_bytes; i++) {
        holder *group = holders + sites.items[i].index;
        size_t length = run_length(group, count - sites.items[i].index, compare_sites);
        for (holder *one = group; one < group + length; one++)
            seek_site(self, one);
        size_t first_part = self->parts.count;
        find_parts(self, group, length, MOST_CALLERS);
        for (size_t part = first_part; part < self->parts.count; part++) {
            const trend *window = &self->parts.items[part].window;
            if (!window->stopped)
                self->negligible_bytes =
                    number_max(self->negligible_bytes, window->grown_bytes / 2000);
        }
    }
}
