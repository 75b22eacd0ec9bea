#include "analyzer/export/pprof.h"

#include "analyzer/export/pprof_tables.h"

/* Field numbers, by message. */
enum { TYPE_NAME = 1, TYPE_UNIT };
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUES, SAMPLE_LABEL };
enum { LABEL_KEY = 1, LABEL_TEXT, LABEL_NUMBER };

/* Pyroscope takes 16,000 samples. Whole stacks may fill three quarters of those and of the room,
 * and the sums by site most of the rest. */
typedef struct {
    size_t samples, sixteenths_of_room;
} room;

static const room FOR_STACKS = {12000, 12}, FOR_SITES = {15999, 15}, FOR_NOTES = {SIZE_MAX, 15};

typedef struct {
    const report *whole;
    const pprof_content *content;
    const cost_figure *types[COST_FIGURES];
    size_t type_count;
    pprof_tables tables;
    protobuf message, part;
    id_map labels; /* of a LABELS_ kind and an id, the index of its text */
    size_t sample_count;
} pprof_writer;

enum { LABELS_SPAN, LABELS_SITE };

static bool fits(const pprof_writer *self, room most)
{
    size_t most_bytes = self->content->room_bytes / 16 * most.sixteenths_of_room;
    return self->whole->options->has_top ||
           (self->sample_count < most.samples && pprof_tables_bytes(&self->tables) < most_bytes);
}

static void choose_types(pprof_writer *self)
{
    const pprof_content *content = self->content;
    const profile *run = self->whole->profile;
    bool is_heap = content->kind == ORIGIN_HEAP;
    origin_kind named_as = content->kind == ORIGIN_MAPPING || content->kind == ORIGIN_POOL
                               ? ORIGIN_HEAP
                               : content->kind;
    size_t last =
        content->type_count > 0 ? content->first_type + content->type_count : COST_FIGURES;
    for (size_t place = content->first_type + 1; place <= last; place++) {
        for (const cost_figure *each = cost_figures; each < cost_figures + COST_FIGURES; each++) {
            bool is_known =
                each->source == COST_ADDED
                    ? cost_at(&run->figures.totals[content->kind], each->offset) > 0
                    : each->source == COST_TALLIED || (is_heap && run->inspections.count > 0);
            if (each->kind == named_as && each->pprof_place == place && is_known)
                self->types[self->type_count++] = each;
        }
    }
}

static void write_type(pprof_writer *self, unsigned field, const char *name, const char *unit)
{
    protobuf_number(&self->message, TYPE_NAME, pprof_tables_string(&self->tables, name));
    protobuf_number(&self->message, TYPE_UNIT, pprof_tables_string(&self->tables, unit));
    protobuf_write(self->tables.file, field, &self->message);
}

static void write_comment(pprof_writer *self, const char *text)
{
    protobuf_number(&self->tables.rest, PPROF_COMMENT, pprof_tables_string(&self->tables, text));
}

static void write_heading(pprof_writer *self)
{
    const pprof_content *content = self->content;
    protobuf *rest = &self->tables.rest;
    for (size_t i = 0; i < self->type_count; i++) {
        const cost_figure *type = self->types[i];
        write_type(self, PPROF_SAMPLE_TYPE, type->pprof_type,
                   type->unit == COST_UNIT_BYTES ? "bytes" : "count");
        if (type->offset == metric_describe(self->whole->metric)->offset)
            protobuf_number(rest, PPROF_DEFAULT_SAMPLE_TYPE,
                            pprof_tables_string(&self->tables, type->pprof_type));
    }
    write_type(self, PPROF_PERIOD_TYPE, "space", "bytes");
    protobuf_number(rest, PPROF_PERIOD, number_max(self->whole->profile->run.sample_bytes, 1));
    protobuf_number(rest, PPROF_TIME_NS, content->time_unix_ns);
    protobuf_number(rest, PPROF_DURATION_NS, content->duration_ns);
}

/* ---- One sample */

static uint32_t label_index(pprof_writer *self, uint32_t kind, uint32_t id)
{
    uint32_t index = id_map_find(&self->labels, id_pair(kind, id));
    if (index != 0 || id == 0)
        return index;
    run_catalog *catalog = &self->whole->profile->catalog;
    const site *where = kind == LABELS_SITE ? &self->whole->sites.items[id - 1] : NULL;
    char *text = where == NULL            ? catalog_span_path(catalog, id)
                 : where->file[0] == '\0' ? memory_copy_text(where->function)
                                          : text_format("%s %s:%" PRIu32, where->function,
                                                        text_base_name(where->file), where->line);
    index = pprof_tables_string(&self->tables, string_pool_take(&catalog->strings, text));
    return index != 0 ? id_map_add(&self->labels, id_pair(kind, id), index) : 0;
}

static void add_label(pprof_writer *self, const char *key, unsigned field, uint64_t value)
{
    if (value == 0)
        return;
    protobuf_number(&self->part, LABEL_KEY, pprof_tables_string(&self->tables, key));
    protobuf_number(&self->part, field, value);
    protobuf_nest(&self->message, SAMPLE_LABEL, &self->part);
}

static void add_stand_in(pprof_writer *self, const char *name)
{
    protobuf_item(&self->part, pprof_tables_place(&self->tables, name, NULL, 0));
}

/* Ends a sample whose locations are in `part`. `source` has what is known of its origins. */
static void finish_sample(pprof_writer *self, const origin *source, const cost *spent)
{
    const pprof_content *content = self->content;
    protobuf_nest(&self->message, SAMPLE_LOCATIONS, &self->part);
    for (size_t i = 0; i < self->type_count; i++)
        protobuf_item(&self->part, number_min(cost_at(spent, self->types[i]->offset), INT64_MAX));
    protobuf_nest(&self->message, SAMPLE_VALUES, &self->part);

    add_label(self, "span", LABEL_TEXT, label_index(self, LABELS_SPAN, source->span));
    if (!content->labels_span_alone && source->kind != ORIGIN_KINDS) {
        const process *owner = &self->whole->profile->catalog.processes.items[source->process];
        uint32_t site_id = site_index_find(self->whole->index, source->stack);
        add_label(self, "site", LABEL_TEXT, label_index(self, LABELS_SITE, site_id));
        if (source->kind != ORIGIN_HEAP)
            add_label(self, "name", LABEL_TEXT, pprof_tables_string(&self->tables, source->name));
        add_label(self, "process", LABEL_TEXT, pprof_tables_string(&self->tables, owner->command));
        add_label(self, "pid", LABEL_NUMBER, (uint32_t)owner->pid);
    }
    protobuf_write(self->tables.file, PPROF_SAMPLE, &self->message);
    self->sample_count++;
}

static void write_stack(pprof_writer *self, const origin *source, const cost *spent)
{
    const stack_node *stacks = self->whole->profile->catalog.stacks.items;
    uint32_t stack = source->stack;
    size_t frames = 1; /* one frame is reserved for OTHER_STACKS_NAME */
    for (; stack != 0 && fits(self, FOR_SITES); stack = stacks[stack].parent) {
        if (frames++ == self->content->most_frames)
            break;
        protobuf_item(&self->part, pprof_tables_location(&self->tables, stacks[stack].location));
    }
    if (stack != 0 || source->stack == 0)
        add_stand_in(self, stack != 0 ? OTHER_STACKS_NAME : UNKNOWN_STACK_NAME);
    finish_sample(self, source, spent);
}

/* ---- All samples */

/* The id of the next origin to write, or 0 after the last. `*place` starts at 0. */
static size_t next_origin(const pprof_writer *self, size_t *place)
{
    const pprof_content *content = self->content;
    const profile *run = self->whole->profile;
    if (content->only_origins != NULL)
        return *place < content->only_count ? content->only_origins[(*place)++].index : 0;
    while (++*place < run->figures.origins.count)
        if (run->catalog.origins.items[*place].kind == content->kind)
            return *place;
    return 0;
}

/* The origins that have any value, by the metric for --top. Otherwise they go by their largest
 * share of any type, so that every type keeps its own large stacks whole. */
static ranking rank_origins(const pprof_writer *self)
{
    const pprof_content *content = self->content;
    cost total = {0};
    for (size_t place = 0, id; (id = next_origin(self, &place)) != 0;)
        cost_add(&total, &content->costs[id]);
    ranking order = {0};
    for (size_t place = 0, id; (id = next_origin(self, &place)) != 0;) {
        uint64_t share = 0;
        for (size_t i = 0; i < self->type_count; i++) {
            double value = (double)cost_at(&content->costs[id], self->types[i]->offset);
            double sum = (double)cost_at(&total, self->types[i]->offset);
            if (value > 0)
                share =
                    number_max(share, 1 + (uint64_t)(value / (sum > value ? sum : value) * 1e18));
        }
        if (share > 0)
            ranking_offer(&order, id,
                          self->whole->options->top > 0
                              ? metric_value(self->whole->metric, &content->costs[id])
                              : share);
    }
    ranking_finish(&order);
    return order;
}

typedef struct {
    origin source; /* only the stack and span, of the first origin in the sum */
    cost spent;
} site_sum;

/* Writes a sample for each site and span of some origins. Adds what does not fit to `*others`. */
static void write_by_site(pprof_writer *self, const ranked *origins, size_t count, cost *others)
{
    SCOPED ARRAY(site_sum) sums = {0};
    SCOPED id_map places = {0};
    for (const ranked *one = origins; one < origins + count; one++) {
        const origin *source = &self->whole->profile->catalog.origins.items[one->index];
        uint64_t key = id_pair(site_index_find(self->whole->index, source->stack), source->span);
        site_sum *sum =
            ITEM_BY_KEY(sums, places, key,
                        (site_sum){.source = {.stack = source->stack, .span = source->span}});
        cost_add(&sum->spent, &self->content->costs[one->index]);
    }
    for (size_t i = 0; i < sums.count; i++) {
        uint32_t site_id = site_index_find(self->whole->index, sums.items[i].source.stack);
        if (site_id == 0 || !fits(self, FOR_SITES)) {
            cost_add(others, &sums.items[i].spent);
            continue;
        }
        const site *where = &self->whole->sites.items[site_id - 1];
        protobuf_item(&self->part,
                      pprof_tables_place(&self->tables, where->function, where->file, where->line));
        add_stand_in(self, OTHER_STACKS_NAME);
        finish_sample(self, &sums.items[i].source, &sums.items[i].spent);
    }
}

/* Returns whether some stacks had no room. */
static bool write_samples(pprof_writer *self)
{
    const origin *origins = self->whole->profile->catalog.origins.items;
    const cost *costs = self->content->costs;
    size_t top = self->whole->options->top, next = 0;
    SCOPED ranking order = rank_origins(self);
    for (; next < order.count && (top == 0 || next < top) && fits(self, FOR_STACKS); next++)
        write_stack(self, &origins[order.items[next].index], &costs[order.items[next].index]);

    cost others = {0};
    bool crowded = top == 0 && next < order.count;
    if (crowded)
        write_by_site(self, order.items + next, order.count - next, &others);
    for (; !crowded && next < order.count; next++)
        cost_add(&others, &costs[order.items[next].index]);
    if (cost_any(&others)) {
        add_stand_in(self, OTHER_STACKS_NAME);
        finish_sample(self, &(origin){.kind = ORIGIN_KINDS}, &others);
    }
    return crowded;
}

size_t pprof_write(FILE *out, const report *whole, const pprof_content *content)
{
    pprof_writer self = {whole, content, .tables = pprof_tables_open(out, whole)};
    choose_types(&self);
    write_heading(&self);
    SCOPED name_list notes = export_notes(whole);
    if (content->kind == ORIGIN_MAPPING || content->kind == ORIGIN_POOL)
        export_add_note(whole, &notes, "the objects are %s, and not heap blocks",
                        content->kind == ORIGIN_POOL ? "blocks of pools" : "anonymous mappings");
    for (size_t i = 0; i < notes.count && fits(&self, FOR_NOTES); i++)
        write_comment(&self, notes.items[i]);
    if (write_samples(&self))
        write_comment(&self, "the smallest stacks are summed by site, under " OTHER_STACKS_NAME
                             "; --top 0 keeps them all");
    size_t unpacked_bytes = pprof_tables_bytes(&self.tables);
    pprof_tables_close(&self.tables);
    ARRAY_FREE(self.message);
    ARRAY_FREE(self.part);
    id_map_free(&self.labels);
    return unpacked_bytes;
}

bool render_pprof(FILE *out, const report *whole, UNUSED error *failure)
{
    const profile *run = whole->profile;
    /* As Go's own heap profiles do, it has the time of its live figures, and no duration. */
    pprof_content content = {.kind = metric_describe(whole->metric)->kind,
                             .room_bytes = PPROF_ROOM_BYTES,
                             .costs = run->figures.origins.items,
                             .time_unix_ns = run->run.started_unix_ns + whole->to_ns};
    pprof_write(out, whole, &content);
    return true;
}
