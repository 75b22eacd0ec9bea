/* The data of the HTML report's sites: their figures, their main stacks and their source lines. */
#include "analyzer/html/html.h"

enum {
    SITES_PER_METRIC = 100,
    LEADING_SITES = 20, /* of each metric; these get several stacks, and the others one */
    LEADING_STACKS = 5,
    TIMELINE_STACKS = 3, /* as course_sites_choose counts them */
    MOST_FRAMES = 80,
};

typedef struct {
    origin_kind kind;
    stack_cost cost;
    const site_course *course; /* NULL unless it was chosen for the timeline */
    bool is_sole;              /* its course is the site's, and so is not written again */
} chosen_stack;

typedef struct {
    ARRAY(chosen_stack) stacks;
    size_t stack_counts[METRIC_KINDS]; /* of all its stacks that have any of a metric */
} site_stacks;

typedef struct {
    sheet *out;
    const heap_course *course;
    site_stacks *sites; /* by id */
    id_map frame_numbers;
    stack_frame_list frames, scratch;
} site_writer;

static chosen_stack *add_stack(site_stacks *owner, origin_kind kind, const stack_cost *one)
{
    FOR_EACH (chosen_stack, known, owner->stacks)
        if (known->kind == kind && known->cost.stack == one->stack)
            return known;
    *ARRAY_PUSH(owner->stacks) = (chosen_stack){kind, .cost = *one};
    return &owner->stacks.items[owner->stacks.count - 1];
}

/* Adds the stacks that explain a site at a moment, or over a range of time. */
static void add_timeline_stacks(site_stacks *owner, const course_list *stacks)
{
    SCOPED bool *chosen = memory_allocate(stacks->count, sizeof *chosen);
    course_sites_choose(stacks, TIMELINE_STACKS, chosen);
    for (size_t i = 1; i < stacks->count; i++) {
        if (!chosen[i])
            continue;
        const site_course *one = &stacks->items[i];
        chosen_stack *added = add_stack(owner, ORIGIN_HEAP, &(stack_cost){.stack = one->stack});
        added->course = one;
        added->is_sole = stacks->count == 2; /* with the unused item 0 */
    }
}

/* Marks a metric's top sites, and gives the number of stacks to show for each, by id. */
static uint8_t *choose_sites(sheet *out, metric which)
{
    uint8_t *wanted = memory_allocate(out->whole->sites.count + 1, sizeof *wanted);
    SCOPED ranking best =
        report_rank_sites(out->whole, which, sheet_top(out->whole, SITES_PER_METRIC));
    for (size_t i = 0; i < best.count; i++) {
        out->named_sites[best.items[i].index + 1] = true;
        wanted[best.items[i].index + 1] = i < LEADING_SITES ? LEADING_STACKS : 1;
    }
    return wanted;
}

/* `stacks` are those of the metric's kind. */
static void choose_stacks(site_writer *self, metric which, stack_cost_list stacks)
{
    const report *whole = self->out->whole;
    origin_kind kind = metric_describe(which)->kind;
    SCOPED uint8_t *wanted = choose_sites(self->out, which);
    SCOPED ranking *best = memory_allocate(whole->sites.count + 1, sizeof *best);
    for (size_t i = 0; i < stacks.count; i++) {
        uint32_t id = site_index_find(whole->index, stacks.items[i].stack);
        uint64_t value = metric_value(which, &stacks.items[i].spent);
        self->sites[id].stack_counts[which] += value > 0;
        best[id].limit = wanted[id] ?: self->out->named_sites[id];
        if (value > 0 && best[id].limit > 0)
            ranking_offer(&best[id], i, value);
    }
    for (size_t id = 0; stacks.items != NULL && id <= whole->sites.count; id++) {
        ranking_finish(&best[id]);
        for (size_t i = 0; i < best[id].count; i++)
            add_stack(&self->sites[id], kind, &stacks.items[best[id].items[i].index]);
        ARRAY_FREE(best[id]);
    }
}

static void choose_all_stacks(site_writer *self)
{
    SCOPED stack_cost_list stacks = {0};
    origin_kind summed = ORIGIN_KINDS;
    for (metric which = 0; which < METRIC_KINDS; which++) {
        origin_kind kind = metric_describe(which)->kind;
        if (!html_offers(self->out->whole, which))
            continue;
        if (kind != summed)
            stacks_sum(self->out->whole->profile, kind, &stacks);
        summed = kind;
        choose_stacks(self, which, stacks);
    }
}

static void write_stack(site_writer *self, const chosen_stack *one)
{
    const report *whole = self->out->whole;
    json_writer *json = self->out->json;
    cost costs[ORIGIN_KINDS] = {0};
    costs[one->kind] = one->cost.spent;
    stack_frames(&whole->profile->catalog, whole->index, one->cost.stack, &self->scratch);
    json_begin_object(json, NULL);
    if (cost_any(&one->cost.spent))
        section_cost_fields(&(sheet){whole, .json = json}, costs);
    if (one->is_sole)
        json_bool(json, "is_sole", true);
    else if (one->course != NULL)
        html_write_tracks(json, self->course, one->course);
    json_unsigned(json, "depth", self->scratch.count);
    json_begin_array(json, "frames");
    for (size_t i = 0; i < number_min(self->scratch.count, MOST_FRAMES); i++) {
        const stack_frame *call = &self->scratch.items[i];
        uint64_t key = id_pair(call->location, call->depth);
        json_unsigned(json, NULL, INDEX_BY_KEY(self->frames, self->frame_numbers, key, *call));
    }
    json_end_array(json);
    json_end_object(json);
}

/* What the page has of a site beyond the JSON report's row. */
static void write_detail(site_writer *self, const site *one)
{
    json_writer *json = self->out->json;
    site_stacks *chosen = &self->sites[one->id];
    if (self->course->sites.items[one->id].is_on_timeline)
        add_timeline_stacks(chosen, &self->course->sites.items[one->id].stacks);
    json_begin_object(json, "detail");
    sheet_write_source(json, one->file, one->line);
    json_begin_object(json, "stack_counts");
    for (metric which = 0; which < METRIC_KINDS; which++)
        if (chosen->stack_counts[which] > 0)
            json_unsigned(json, metric_describe(which)->name, chosen->stack_counts[which]);
    json_end_object(json);
    json_begin_array(json, "stacks");
    for (size_t i = 0; i < chosen->stacks.count; i++)
        write_stack(self, &chosen->stacks.items[i]);
    json_end_array(json);
    json_end_object(json);
}

static void write_frames(site_writer *self)
{
    json_writer *json = self->out->json;
    json_begin_array(json, "frames");
    FOR_EACH (const stack_frame, call, self->frames) {
        json_begin_array(json, NULL);
        json_string(json, NULL, call->function);
        json_string(json, NULL, text_base_name(call->file));
        json_unsigned(json, NULL, call->line);
        json_unsigned(json, NULL, call->own);
        json_end_array(json);
    }
    json_end_array(json);
}

/* A row for each site that the page names, with a column for each metric. */
static void list_sites(site_writer *self)
{
    sheet *out = self->out;
    const report *whole = out->whole;
    list_form form = {"sites", "Sites", .cut = CUT_NEVER, COLUMNS({"", "id"}, {"site", "place"}),
                      HTML_COLUMNS({"peak falls by", "saving"})};
    _Static_assert(METRIC_KINDS < COUNT_OF(form.html_columns), "each metric needs a column");
    quantity keys[METRIC_KINDS];
    for (metric which = 0; which < METRIC_KINDS; which++) {
        keys[which] = section_metric_key(which);
        form.html_columns[1 + which] =
            (list_column){metric_describe(which)->name, keys[which].text};
    }
    out->section = "sites";
    out->tab = "Sites";
    list_begin(out, &form);
    for (uint32_t id = 1; id <= whole->sites.count; id++) {
        if (!out->named_sites[id] || !list_row(out))
            continue;
        section_site_fields(out, report_site(whole, id));
        write_detail(self, report_site(whole, id));
    }
    list_end(out, whole->sites.count);
}

void html_site_fields(sheet *out, const heap_course *course)
{
    const report *whole = out->whole;
    site_writer writer = {out, course,
                          .sites = memory_allocate(whole->sites.count + 1, sizeof(site_stacks))};
    out->named_sites[whole->options->site] = true;
    choose_all_stacks(&writer);
    list_sites(&writer);
    write_frames(&writer);

    for (size_t id = 0; id <= whole->sites.count; id++)
        ARRAY_FREE(writer.sites[id].stacks);
    free(writer.sites);
    id_map_free(&writer.frame_numbers);
    ARRAY_FREE(writer.frames);
    ARRAY_FREE(writer.scratch);
}
