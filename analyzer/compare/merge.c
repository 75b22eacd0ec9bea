#include "analyzer/compare/merge.h"

/* A build is a merged module's id. Build 0 is unknown, and never matched. */
typedef struct {
    uint32_t function, line, build;
} function_line;

typedef ARRAY(function_line) function_line_list;

typedef struct {
    run_catalog *catalog;
    id_map numbers; /* of pooled strings, from 1 */
    id_map modules, functions, frames, chains, locations, stacks, spans;
    function_line_list known; /* each function's lines, as the first file that had it gave them */
    id_map starts;            /* by function: where its lines start in `known`, plus 1 */
    id_map moves;             /* by function and line, for the latest file: the merged line */
} merger;

/* ---- The source lines of one function, across builds in which they have moved */

DEFINE_ORDER(compare_lines, function_line, item->function, item->line)

static size_t lines_of_function(const function_line_list *lines, size_t start)
{
    uint32_t function = lines->items[start].function;
    return SCAN(start, lines->count, at, lines->items[at].function == function) - start;
}

static void add_function(merger *self, const function_line *lines, size_t count)
{
    size_t start = id_map_add(&self->starts, lines->function, (uint32_t)self->known.count + 1) - 1;
    if (start == self->known.count) {
        for (size_t i = 0; i < count; i++)
            *ARRAY_PUSH(self->known) = lines[i];
        return;
    }
    const function_line *known = &self->known.items[start];
    if (known->build == lines->build || known->build == 0 || lines->build == 0 ||
        lines_of_function(&self->known, start) != count)
        return;
    for (size_t i = 0; i < count; i++)
        if (known[i].line != 0 && known[i].line != lines[i].line)
            id_map_add(&self->moves, id_pair(lines->function, lines[i].line), known[i].line);
}

/* Takes all the lines of the next file, and reorders them. Where an earlier file has a function
 * from another build with just as many lines, they are taken to be the same lines, in order. */
static void match_lines(merger *self, function_line_list *lines)
{
    id_map_free(&self->moves);
    ARRAY_SORT(*lines, compare_lines);
    ARRAY_KEEP(*lines, kept_count == 0 || compare_lines(&lines->items[kept_count - 1], item) != 0);
    for (size_t start = 0, count; start < lines->count; start += count) {
        count = lines_of_function(lines, start);
        add_function(self, &lines->items[start], count);
    }
}

/* ---- Catalogs */

static const char *pooled(merger *self, const char *text)
{
    return string_pool_add(&self->catalog->strings, text);
}

static uint32_t number_text(merger *self, const char *text)
{
    return id_map_number(&self->numbers, (uintptr_t)pooled(self, text));
}

static uint32_t shifted(uint32_t id, uint32_t shift)
{
    return id != 0 ? id + shift : 0;
}

static uint32_t merge_module(merger *self, const module *one)
{
    /* The same build is the same module, wherever it was installed. */
    const char *key = one->build_id != NULL && one->build_id[0] != '\0' ? one->build_id : one->path;
    return INDEX_BY_KEY(self->catalog->modules, self->modules, number_text(self, key),
                        (module){pooled(self, one->path), pooled(self, one->build_id)});
}

/* Returns a merged frame of the same function and file name, whatever its line. So a function keeps
 * the folder that it first had, and builds in other folders match. */
static uint32_t merge_function(merger *self, const frame *one)
{
    const char *base_name = one->file != NULL ? text_base_name(one->file) : NULL;
    uint64_t key = id_pair(number_text(self, one->function), number_text(self, base_name));
    return INDEX_BY_KEY(self->catalog->frames, self->functions, key,
                        (frame){pooled(self, one->function), pooled(self, one->file), 0});
}

/* Returns merge_function of each frame. */
static uint32_t *merge_functions(merger *self, const run_catalog *from, const uint32_t *modules)
{
    uint32_t *functions = memory_allocate(from->frames.count, sizeof *functions);
    SCOPED function_line_list lines = {0};
    FOR_EACH_ID (const location, one, id, from->locations) {
        const char *build_id = from->modules.items[one->module].build_id;
        uint32_t build = build_id != NULL && build_id[0] != '\0' ? modules[one->module] : 0;
        for (uint32_t i = one->first_frame; i < one->first_frame + one->frame_count; i++) {
            functions[i] = merge_function(self, &from->frames.items[i]);
            *ARRAY_PUSH(lines) = (function_line){functions[i], from->frames.items[i].line, build};
        }
    }
    match_lines(self, &lines);
    return functions;
}

static uint32_t merge_location(merger *self, const run_catalog *from, const location *one,
                               uint32_t module_id, const uint32_t *functions)
{
    run_catalog *catalog = self->catalog;
    SCOPED ARRAY(frame) frames = {0};
    uint32_t chain =
        id_map_number(&self->chains, id_pair(UINT32_MAX, number_text(self, one->type)));
    for (uint32_t depth = 0; depth < one->frame_count; depth++) {
        const frame *next = &from->frames.items[one->first_frame + depth];
        uint32_t function = functions[one->first_frame + depth];
        frame merged = catalog->frames.items[function];
        merged.line = id_map_find(&self->moves, id_pair(function, next->line)) ?: next->line;
        *ARRAY_PUSH(frames) = merged;
        uint32_t number = id_map_number(&self->frames, id_pair(function, merged.line));
        chain = id_map_number(&self->chains, id_pair(chain, number));
        if (next->function == NULL) {
            chain = id_map_number(&self->chains, id_pair(chain, module_id));
            chain = id_map_number(&self->chains, id_pair(chain, (uint32_t)one->offset));
            chain = id_map_number(&self->chains, id_pair(chain, (uint32_t)(one->offset >> 32)));
        }
    }
    uint32_t id = id_map_number(&self->locations, chain);
    if (id == catalog->locations.count) {
        *ARRAY_PUSH(catalog->locations) =
            (location){module_id,   (uint32_t)catalog->frames.count, one->frame_count,
                       one->offset, pooled(self, one->type),         one->unit_bytes};
        ARRAY_APPEND(catalog->frames, frames);
    }
    return id;
}

/* Returns the merged id of each stack. */
static uint32_t *merge_code(merger *self, const run_catalog *from)
{
    SCOPED uint32_t *modules = memory_allocate(from->modules.count, sizeof *modules);
    SCOPED uint32_t *locations = memory_allocate(from->locations.count, sizeof *locations);
    uint32_t *stacks = memory_allocate(from->stacks.count, sizeof *stacks);
    for (size_t id = 1; id < from->modules.count; id++)
        modules[id] = merge_module(self, &from->modules.items[id]);
    SCOPED uint32_t *functions = merge_functions(self, from, modules);
    FOR_EACH_ID (const location, one, id, from->locations)
        locations[id] = merge_location(self, from, one, modules[one->module], functions);
    FOR_EACH_ID (const stack_node, one, id, from->stacks) {
        stack_node node = {stacks[one->parent], locations[one->location]};
        stacks[id] = INDEX_BY_KEY(self->catalog->stacks, self->stacks,
                                  id_pair(node.parent, node.location), node);
    }
    return stacks;
}

static placement merge_catalog(merger *self, const run_catalog *from)
{
    run_catalog *catalog = self->catalog;
    placement place = {.origin_shift = (uint32_t)catalog->origins.count - 1,
                       .process_shift = (uint32_t)catalog->processes.count - 1,
                       .thread_shift = (uint32_t)catalog->threads.count - 1,
                       .mark_shift = (uint32_t)catalog->marks.count - 1,
                       .spans = memory_allocate(from->spans.count, sizeof(uint32_t))};
    FOR_EACH_ID (const span_path, original, id, from->spans) {
        span_path one = {place.spans[original->parent], pooled(self, original->name)};
        place.spans[id] = INDEX_BY_KEY(catalog->spans, self->spans,
                                       id_pair(one.parent, number_text(self, one.name)), one);
    }
    SCOPED uint32_t *stacks = merge_code(self, from);
    FOR_EACH_ID (const origin, one, id, from->origins)
        *ARRAY_PUSH(catalog->origins) =
            (origin){shifted(one->process, place.process_shift), stacks[one->stack],
                     place.spans[one->span], one->kind, pooled(self, one->name)};
    FOR_EACH_ID (const process, original, id, from->processes) {
        process *one = ARRAY_PUSH(catalog->processes);
        *one = *original;
        one->parent = shifted(one->parent, place.process_shift);
        STRING_POOL_ADOPT(&catalog->strings, &one->command, &one->program, &one->title, &one->rank);
    }
    FOR_EACH_ID (const thread, one, id, from->threads)
        *ARRAY_PUSH(catalog->threads) =
            (thread){shifted(one->process, place.process_shift), one->tid, pooled(self, one->name),
                     place.spans[one->span]};
    FOR_EACH_ID (const mark, one, id, from->marks)
        *ARRAY_PUSH(catalog->marks) = (mark){shifted(one->process, place.process_shift),
                                             one->time_ns, pooled(self, one->name)};
    return place;
}

static void merge_run(run_facts *sum, const run_facts *part)
{
    if (part->state == STATE_TRUNCATED || sum->state == STATE_COMPLETE)
        sum->state = part->state;
    sum->started_unix_ns = number_min(sum->started_unix_ns, part->started_unix_ns);
    sum->duration_ns = number_max(sum->duration_ns, part->duration_ns);
    sum->recorded_ns = number_max(sum->recorded_ns, part->recorded_ns);
    sum->stopped_ns = number_max(sum->stopped_ns, part->stopped_ns);
    sum->events_from_ns = number_max(sum->events_from_ns, part->events_from_ns);
    sum->lost_events += part->lost_events;
    sum->attached = sum->attached || part->attached;
#define STORED(type, field, combine, ...) sum->field = (type)combine(sum->field, part->field);
#include "common/wire/setting_list.h"
    sum->recorder_bytes += part->recorder_bytes;
    sum->ring_bytes += part->ring_bytes;
    sum->waited_ns += part->waited_ns;
    sum->verified_stacks += part->verified_stacks;
    sum->wrong_stacks += part->wrong_stacks;
}

void merge_catalogs(profile_source *sources, size_t count, profile *out)
{
    merger self = {.catalog = &out->catalog};
    out->run = sources[0].loaded.run;
    for (size_t i = 0; i < count; i++) {
        const profile *part = &sources[i].loaded;
        sources[i].place = merge_catalog(&self, &part->catalog);
        if (i > 0)
            merge_run(&out->run, &part->run);
        for (size_t warning = 0; warning < part->warnings.count; warning++)
            profile_warn(out, "%s: %s", sources[i].path, part->warnings.items[warning]);
        FOR_EACH (const failed_allocation, one, part->failures)
            *ARRAY_PUSH(out->failures) = (failed_allocation){
                one->origin + sources[i].place.origin_shift, one->calls, one->largest_bytes};
        FOR_EACH (const blind_spot, spot, part->blind_spots)
            *ARRAY_PUSH(out->blind_spots) =
                (blind_spot){shifted(spot->process, sources[i].place.process_shift), spot->kind,
                             pooled(&self, spot->reason), spot->has_spans};
    }
    id_map *maps[] = {&self.numbers,   &self.modules, &self.functions, &self.frames, &self.chains,
                      &self.locations, &self.stacks,  &self.spans,     &self.starts, &self.moves};
    for (size_t i = 0; i < COUNT_OF(maps); i++)
        id_map_free(maps[i]);
    ARRAY_FREE(self.known);
}

void merge_place_event(const placement *place, event *moved)
{
    moved->thread = shifted(moved->thread, place->thread_shift);
    if (moved->kind <= EVENT_AMOUNT)
        moved->origin = shifted(moved->origin, place->origin_shift);
    else if (moved->kind == EVENT_SPAN_BEGIN)
        moved->span = place->spans[moved->span];
    else if (moved->kind == EVENT_MARK)
        moved->mark = shifted(moved->mark, place->mark_shift);
    else /* the other events of spans have 0 here, which stays 0 */
        moved->process = shifted(moved->process, place->process_shift);
}
