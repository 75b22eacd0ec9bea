#include "analyzer/compare/diff.h"

#include "analyzer/compare/blame.h"

typedef struct {
    site_change change;
    const char *name; /* what it is matched by */
    const char *place;
    uint64_t excess[3]; /* of `change.line` over its twin: ranking metric, heap, other kinds */
    bool settled;       /* unchanged, or explained as a move */
} row;

typedef ARRAY(row) row_list;

static int compare_keys(const void *left, const void *right)
{
    const row *a = left, *b = right;
    return strcmp(a->name, b->name) ?: strcmp(a->place, b->place);
}

static void add_sites(row_list *rows, const site_list *sites, bool is_after, string_pool *texts)
{
    FOR_EACH (const site, one, *sites) {
        row *next = ARRAY_PUSH(*rows);
        next->change =
            (site_change){.function = one->function, .file = one->file, .line = one->line};
        *(is_after ? &next->change.site_after : &next->change.site_before) = one->id;
        memcpy(is_after ? next->change.after : next->change.before, one->costs, sizeof one->costs);
        next->place = text_base_name(one->file);
        /* Offsets change with every build, so code with no name is matched by its module alone. */
        next->name = one->named ? one->function
                                : string_pool_take(texts, text_format("(no symbols) %s",
                                                                      text_base_name(one->module)));
    }
}

/* Sets `excess` in `rows`, which are those of `after` in order. The sides may be swapped. */
static void weigh_lines(row *rows, const site_list *before, const site_list *after, metric ranking)
{
    for (origin_kind kind = 0; kind < ORIGIN_KINDS; kind++) {
        site_share_list sides[2] = {0};
        for (int side = 0; side < 2; side++)
            FOR_EACH (const site, one, *(side == 0 ? before : after))
                if (cost_any(&one->costs[kind]))
                    *ARRAY_PUSH(sides[side]) = (site_share){one, .spent = one->costs[kind]};
        site_pairs_match(&sides[0], &sides[1]);
        FOR_EACH (const site_share, line, sides[1])
            for (metric which = 0; which < METRIC_KINDS; which++)
                if (metric_describe(which)->kind == kind &&
                    (which != METRIC_PINNED || which == ranking))
                    rows[line->where - after->items].excess[which == ranking      ? 0
                                                            : kind == ORIGIN_HEAP ? 1
                                                                                  : 2] +=
                        number_less(metric_value(which, &line->spent),
                                    metric_value(which, &line->spent_before));
        ARRAY_FREE(sides[0]);
        ARRAY_FREE(sides[1]);
    }
}

static uint32_t first_site(uint32_t a, uint32_t b)
{
    return a == 0 || (b != 0 && b < a) ? b : a;
}

static void absorb(row *kept, const row *other)
{
    site_change *into = &kept->change;
    const site_change *part = &other->change;
    uint32_t after = first_site(into->site_after, part->site_after);
    uint32_t before = first_site(into->site_before, part->site_before);
    bool is_first = after != 0 ? after == part->site_after : before == part->site_before;
    int order = 0;
    for (size_t i = 0; i < COUNT_OF(kept->excess) && order == 0; i++)
        order = number_order(other->excess[i], kept->excess[i]);
    if (order != 0 ? order > 0 : is_first) {
        memcpy(kept->excess, other->excess, sizeof kept->excess);
        into->function = part->function;
        into->file = part->file;
        into->line = part->line;
    }
    into->site_before = before;
    into->site_after = after;
    for (size_t kind = 0; kind < ORIGIN_KINDS; kind++) {
        cost_add(&into->before[kind], &part->before[kind]);
        cost_add(&into->after[kind], &part->after[kind]);
    }
}

static bool came_or_went(const row *one)
{
    return one->change.site_before == 0 || one->change.site_after == 0;
}

static bool same_key(const row *a, const row *b)
{
    return compare_keys(a, b) == 0;
}

/* The same function in another file, or built without line information. */
static bool changed_file(const row *a, const row *b)
{
    return strcmp(a->name, b->name) == 0 && came_or_went(a) && came_or_went(b) &&
           (a->change.site_before == 0) != (b->change.site_before == 0);
}

static void join_neighbours(row_list *rows, bool (*belong_together)(const row *, const row *))
{
    size_t kept = 0;
    FOR_EACH (row, one, *rows) {
        if (kept > 0 && belong_together(&rows->items[kept - 1], one))
            absorb(&rows->items[kept - 1], one);
        else
            rows->items[kept++] = *one;
    }
    rows->count = kept;
}

/* ---- Moves. A change is reduced to a sum that is linear in it, so that changes which cancel each
 * other have sums that do. */

static uint64_t fingerprint(const site_change *change)
{
    uint64_t sum = 0;
    for (metric which = 0; which < METRIC_KINDS; which++) {
        /* Whether a block was temporary depends on its neighbours, and not on its site alone. */
        uint64_t rise = metric_among(which, change->after) - metric_among(which, change->before);
        sum = sum * UINT64_C(0x9e3779b97f4a7c15) + (which == METRIC_TEMPORARY ? 0 : rise);
    }
    return sum;
}

static bool has_changed(const site_change *change)
{
    for (metric which = 0; which < METRIC_KINDS; which++)
        if (site_change_size(change, which) > 0)
            return true;
    return false;
}

/* Settles, and so hides, each row that came or went together with one other row that changed by
 * just the opposite: a function was renamed, extracted or inlined by hand. */
static void settle_pairs(row_list *rows)
{
    SCOPED id_map groups = {0};
    /* By group, and by row: the next row of the group, as an index plus 1. */
    SCOPED uint32_t *heads = memory_allocate(rows->count + 1, sizeof *heads);
    SCOPED uint32_t *next = memory_allocate(rows->count + 1, sizeof *next);
    /* New and vanished rows are added last, so they head their group and are paired first. */
    for (int pass = 0; pass < 2; pass++) {
        for (uint32_t i = 0; i < rows->count; i++) {
            if (rows->items[i].settled || came_or_went(&rows->items[i]) != pass)
                continue;
            uint32_t group = id_map_number(&groups, fingerprint(&rows->items[i].change));
            next[i + 1] = heads[group];
            heads[group] = i + 1;
        }
    }
    FOR_EACH (row, one, *rows) {
        uint32_t group = id_map_find(&groups, -fingerprint(&one->change));
        if (one->settled || !came_or_went(one) || group == 0)
            continue;
        uint32_t *head = &heads[group];
        while (*head != 0 && rows->items[*head - 1].settled)
            *head = next[*head];
        if (*head != 0)
            one->settled = rows->items[*head - 1].settled = true;
    }
}

/* Functions were split or joined: some came or went, and the rows' changes add up to nothing. */
static void settle_group(row *rows, size_t count)
{
    uint64_t sum = 0;
    bool restructured = false;
    for (size_t i = 0; i < count; i++) {
        sum += rows[i].settled ? 0 : fingerprint(&rows[i].change);
        restructured |= !rows[i].settled && came_or_went(&rows[i]);
    }
    for (size_t i = 0; i < count && sum == 0 && restructured; i++)
        rows[i].settled = true;
}

static int compare_places(const void *left, const void *right)
{
    return strcmp(((const row *)left)->place, ((const row *)right)->place);
}

static void settle_moves(row_list *rows)
{
    settle_pairs(rows);
    ARRAY_SORT(*rows, compare_places);
    for (size_t start = 0, end = 0; start < rows->count; start = end) {
        end = SCAN(start, rows->count, at,
                   compare_places(rows->items + start, rows->items + at) == 0);
        settle_group(rows->items + start, end - start);
    }
    settle_group(rows->items, rows->count);
}

static int compare_changes(const void *left, const void *right, void *first_metric)
{
    const site_change *a = left, *b = right;
    for (int i = -1; i < METRIC_KINDS; i++) {
        metric which = i < 0 ? *(const metric *)first_metric : (metric)i;
        int order = number_order(site_change_size(b, which), site_change_size(a, which));
        if (order != 0)
            return order;
    }
    return strcmp(a->function, b->function);
}

static void compare_sites(const site_list *before, const site_list *after, metric which, diff *out)
{
    SCOPED row_list rows = {0};
    SCOPED_BY(string_pool_free) string_pool texts = {0};
    add_sites(&rows, before, false, &texts);
    add_sites(&rows, after, true, &texts);
    if (rows.count == 0)
        return;
    weigh_lines(rows.items, after, before, which);
    weigh_lines(rows.items + before->count, before, after, which);
    ARRAY_SORT(rows, compare_keys);
    join_neighbours(&rows, same_key);
    join_neighbours(&rows, changed_file);

    FOR_EACH (row, one, rows)
        one->settled = !has_changed(&one->change);
    size_t changed_count = ARRAY_SUM(rows, !item->settled);
    settle_moves(&rows);
    FOR_EACH (row, one, rows)
        if (!one->settled)
            *ARRAY_PUSH(out->sites) = one->change;
    out->moved_count = changed_count - out->sites.count;
    ARRAY_SORT_WITH(out->sites, compare_changes, &which);
}

/* ---- Spans */

DEFINE_ORDER(compare_span_changes, span_change,
             DESCENDING(number_distance(item->before->total.allocated_bytes,
                                        item->after->total.allocated_bytes)),
             item->span_after, item->span_before)

static void add_span_change(const profile *before, uint32_t span_before, const profile *after,
                            uint32_t span_after, diff *out)
{
    static const span_figures NONE;
    const span_figures *was = span_before != 0 ? &before->figures.spans.items[span_before] : &NONE;
    const span_figures *is = span_after != 0 ? &after->figures.spans.items[span_after] : &NONE;
    bool changed = was->calls != is->calls ||
                   memcmp(&is->total, &was->total, offsetof(call_cost, duration_ns)) != 0;
    if (was->calls > 0 || is->calls > 0)
        *ARRAY_PUSH(out->spans) = (span_change){span_before, span_after, was, is, changed};
}

static void compare_spans(const profile *before, const profile *after, diff *out)
{
    const run_catalog *old_catalog = &before->catalog, *new_names = &after->catalog;
    SCOPED_BY(string_pool_free) string_pool texts = {0};
    SCOPED id_map children = {0};
    SCOPED uint32_t *twins = memory_allocate(new_names->spans.count, sizeof *twins);
    SCOPED bool *matched = memory_allocate(old_catalog->spans.count, sizeof *matched);
    FOR_EACH_ID (const span_path, one, id, old_catalog->spans)
        id_map_add(&children, id_pair(one->parent, string_pool_number(&texts, one->name)), id);
    FOR_EACH_ID (const span_path, one, id, new_names->spans) {
        if (one->parent == 0 || twins[one->parent] != 0)
            twins[id] = id_map_find(
                &children, id_pair(twins[one->parent], string_pool_number(&texts, one->name)));
        matched[twins[id]] = true;
        add_span_change(before, twins[id], after, id, out);
    }
    for (uint32_t id = 1; id < old_catalog->spans.count; id++)
        if (!matched[id])
            add_span_change(before, id, after, 0, out);
    ARRAY_SORT(out->spans, compare_span_changes);
}

void diff_make(const profile *before, const site_list *sites_before, const profile *after,
               const site_list *sites_after, metric which, diff *out)
{
    *out = (diff){0};
    compare_sites(sites_before, sites_after, which, out);
    compare_spans(before, after, out);
}

void diff_add_programs(program_table *before, program_table *after, metric which, diff *out)
{
    for (program_table *side = after; side != NULL; side = side == after ? before : NULL) {
        for (size_t i = 0; programs_name(side, i) != NULL; i++) {
            const char *name = programs_name(side, i);
            const profile *was = programs_view(before, name), *is = programs_view(after, name);
            site_change next = {name, "", 0, !was->is_absent, !is->is_absent, .is_program = true};
            memcpy(next.before, was->figures.totals, sizeof next.before);
            memcpy(next.after, is->figures.totals, sizeof next.after);
            if (has_changed(&next) && (side == after || is->is_absent))
                *ARRAY_PUSH(out->programs) = next;
        }
    }
    ARRAY_SORT_WITH(out->programs, compare_changes, &which);
}

void diff_free(diff *self)
{
    ARRAY_FREE(self->programs);
    ARRAY_FREE(self->sites);
    ARRAY_FREE(self->spans);
}
