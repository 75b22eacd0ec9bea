#include "recorder/inspect/fields.h"

#include "common/sites/block_types.h"
#include "common/sites/frame_roles.h"
#include "common/symbols/type_names.h"
#include "recorder/inspect/contents.h"
#include "recorder/types/cycles.h"
#include "recorder/types/locals.h"
#include "recorder/types/owners.h"

enum { MOST_SHARED_STEPS = 12 };

static uint64_t read_word(void *context, uint64_t address)
{
    return contents_word(((field_search *)context)->capture, address);
}

static uint64_t hole_bytes(void *context, uint64_t address)
{
    const memory_map *map = &((field_search *)context)->capture->map;
    size_t next = SEARCH_UP_TO(map->runs, end, address);
    return next < map->runs.count ? number_less(map->runs.items[next].start, address) : 0;
}

static module_reader *find_module(void *context, uint64_t address, uint64_t *bias)
{
    field_search *self = context;
    const loaded_module *owner = capture_module_at(self->capture, address);
    *bias = owner != NULL ? owner->range.bias : 0;
    return owner != NULL ? roots_reader(self->roots, owner) : NULL;
}

void fields_begin(field_search *out, root_table *roots, bool with_types)
{
    *out = (field_search){roots, roots->capture, with_types,
                          .view = {&roots->capture->census, .strings = roots->strings, out,
                                   read_word, hole_bytes, find_module}};
}

/* A thread that the tracer did not stop has left its registers on its stack. */
static void find_locals(field_search *self, const wire_thread *owner, local_list *out)
{
    uint64_t registers[ARCH_REGISTERS] = {0};
    bool is_spilled = owner->registers[ARCH_CONTEXT_PLACE(ARCH_REGISTER_IP)] == 0;
    for (size_t i = 0; i < ARCH_REGISTERS; i++)
        if (!is_spilled)
            registers[i] = owner->registers[ARCH_CONTEXT_PLACE(i)];
        else if (i == ARCH_REGISTER_IP || ((uint64_t)ARCH_KEPT_REGISTERS >> i & 1))
            registers[i] =
                read_word(self, owner->stack_start + ARCH_SPILLED_PLACE(i) * sizeof *registers);
    bool is_in_call = is_spilled || registers[ARCH_REGISTER_SP] == owner->stack_start;
    if (is_spilled)
        registers[ARCH_REGISTER_SP] = owner->stack_start + ARCH_SPILLED_BYTES;
    if (owner->stopped)
        locals_find(&self->view, registers, is_in_call, out);
}

/* The oldest variable that leads to a structure names it, so it gets the first root. But a value
 * that was moved is in the newest one, so that is typed first. The user's go before a library's. */
static void add_locals(field_search *self, const local_list *locals, bool of_libraries)
{
    size_t first = self->variables.count;
    FOR_EACH (const local_variable, local, *locals) {
        if (local->is_librarys != of_libraries)
            continue;
        view_root *added = ARRAY_PUSH(self->variables);
        *added = local->found;
        uint32_t index = roots_named(self->roots, HOLDER_STACK, local->name);
        added->node = (uint32_t)self->capture->census.blocks.count + index;
        self->roots->all.items[index].declared = local->place;
    }
    ARRAY_REVERSE(self->variables, first);
}

void fields_find_variables(field_search *self)
{
    uint32_t block_count = (uint32_t)self->capture->census.blocks.count;
    FOR_EACH (const variable_copy, copy, self->roots->copies) {
        root *named = &self->roots->all.items[copy->root];
        bool is_thread_local = named->kind == HOLDER_THREAD_LOCAL;
        uint64_t start = named->variable.offset;
        SCOPED char *symbol =
            variables_name(roots_symbols(self->roots, copy->owner), start, is_thread_local);
        named->description = string_pool_take(self->view.strings, variable_name_simplify(symbol));
        view_root found = {roots_reader(self->roots, copy->owner), .address = copy->address,
                           block_count + copy->root};
        dwarf_index *dwarf = self->with_types ? module_reader_dwarf(found.reader) : NULL;
        if (dwarf != NULL && dwarf_index_variable(dwarf, start, is_thread_local, &found.entry)) {
            named->declared = dwarf_index_declared(dwarf, &found.entry);
            *ARRAY_PUSH(self->variables) = found;
        }
    }
    SCOPED local_list locals = {0};
    for (int is_main = 1; is_main >= 0 && self->with_types; is_main--)
        FOR_EACH (const wire_thread, owner, self->capture->threads)
            if ((owner->tid == self->capture->own_pid) == is_main)
                find_locals(self, owner, &locals);
    add_locals(self, &locals, false);
    add_locals(self, &locals, true);
}

void fields_find_types(field_search *self, const graph *edges)
{
    self->view.edges = edges;
    heap_types_begin(&self->types, &self->view);
    if (self->with_types)
        heap_types_find(&self->types, &self->variables);
}

typedef struct origin_type {
    bool was_tried;
    module_reader *reader; /* NULL unless the origin's stack asks for one object of a known type */
    Dwarf_Die entry;
} origin_type;

static origin_type find_origin_type(field_search *self, const stack_start *start)
{
    origin_type found = {.was_tried = true};
    call_request request = ASKS_FOR_CALLER;
    for (size_t i = 0; i < COUNT_OF(start->calls) && request == ASKS_FOR_CALLER; i++) {
        found.reader = NULL;
        FOR_EACH (const loaded_module, owner, self->capture->modules)
            if (owner->range.module == start->calls[i].module)
                found.reader = roots_reader(self->roots, owner);
        request = found.reader != NULL
                      ? block_types_of_call(found.reader, start->calls[i].offset, &found.entry)
                      : ASKS_FOR_OTHER;
    }
    return request == ASKS_FOR_OBJECT ? found : (origin_type){.was_tried = true};
}

/* No variable leads to a lost block, so one without a vtable takes the type of its stack. */
const char *fields_name_cycle(void *context, const node_list *members)
{
    field_search *self = context;
    const process_capture *capture = self->capture;
    if (!self->with_types && members->count == 1)
        return NULL;
    ARRAY_EXTEND(self->origin_types, capture->starts.count);
    FOR_EACH (const uint32_t, member, *members) {
        if (!self->with_types)
            heap_types_read_vtable(&self->types, *member);
        uint32_t number =
            id_map_find(&capture->start_numbers, capture->census.blocks.items[*member].origin);
        if (number == 0 || self->types.nodes[*member].is_whole)
            continue;
        origin_type *known = &self->origin_types.items[number - 1];
        if (!known->was_tried)
            *known = find_origin_type(self, &capture->starts.items[number - 1]);
        if (known->reader != NULL)
            heap_types_assume(&self->types, *member, known->reader, known->entry);
    }
    return cycles_name(&self->types, members);
}

typedef struct {
    field_search *fields;
    const first_owner *owners;
    uint32_t block_count, top; /* the second is the node above all roots */
} naming;

/* The steps from a block's dominator down to it, the last one first. Several if it is shared. */
typedef struct {
    uint32_t steps[MOST_SHARED_STEPS], count; /* none if any is not known */
    uint32_t root;                            /* where they start, if that is a root; or 0 */
    bool is_shared;
} route;

static route find_route(const naming *self, uint32_t index, uint32_t dominator)
{
    const first_owner *owner = &self->owners[index];
    route found = {.is_shared = owner->source != dominator || owner->has_other_step};
    for (; owner->step != 0 && found.count < MOST_SHARED_STEPS;
         owner = &self->owners[owner->source]) {
        found.steps[found.count++] = owner->step;
        found.root = owner->source >= self->block_count ? owner->source : 0;
        if (owner->source == dominator || found.root != 0 ||
            member_stands_alone(self->fields->types.steps.items[owner->step].text))
            return found;
    }
    return (route){.is_shared = found.is_shared};
}

static block_role describe_block(void *context, uint32_t index, uint32_t dominator)
{
    const naming *self = context;
    const heap_types *types = &self->fields->types;
    const typed_node *node = &types->nodes[index];
    route way = find_route(self, index, dominator);
    const typed_step *last = &types->steps.items[way.steps[0]];
    block_role role = {.elements = node->is_storage ? node->objects : 0, last->container != NULL};
    /* A container that fills an object goes by that object's name. */
    role.is_part =
        !way.is_shared && dominator < self->block_count &&
        (way.steps[0] == STEP_WITHIN ||
         (last->container != NULL && *last->text == '\0' && types->nodes[dominator].is_whole));
    if (way.count > 0)
        role.way = number_hash_bytes(id_pair(way.root, way.is_shared), way.steps,
                                     way.count * sizeof *way.steps);
    else if (dominator == self->top &&
             !census_is_recorded(types->view->census, &types->view->census->blocks.items[index]))
        role.way =
            self->owners[index].root; /* it has no site to set it apart from other shared blocks */
    if (node->type != NULL)
        role.sort = node->is_storage || node->is_array || node->type->kind == TYPE_PLAIN
                        ? role.way + (uintptr_t)node->type
                        : (uintptr_t)node->type + !node->is_whole;
    return role;
}

static void name_blocks(const naming *self, const holder_group *group, route way, holder_node *out)
{
    const heap_types *types = &self->fields->types;
    string_pool *strings = self->fields->view.strings;
    text_builder text;
    text_begin(&text);
    for (size_t i = way.count; i-- > 0;) {
        const typed_step *step = &types->steps.items[way.steps[i]];
        fputs(step->text, text.out);
        if (step->declared.file != NULL && frame_role_of_file(step->declared.file) == ROLE_OWN) {
            out->file = step->declared.file;
            out->line = step->declared.line;
        }
    }
    const char *member = string_pool_take(strings, text_finish(&text));
    out->member = way.count > 0 ? member : NULL;
    out->kind = way.is_shared ? HOLDER_SHARED : out->kind;
    out->type = heap_types_name(types, group->node);
    if (out->type != NULL && types->nodes[group->node].is_array)
        out->type = string_pool_take(strings, text_format("%s[]", out->type));
    const container *known = types->steps.items[self->owners[group->contents].step].container;
    if (known != NULL) {
        out->container = known->name;
        out->type = container_element_name(known);
    }
}

/* Gives a group its path, and fills in its holder_node. */
static void name_group(const naming *self, uint32_t id, holder_node *out)
{
    field_search *fields = self->fields;
    const holder_group *group = &fields->groups.all.items[id];
    field_path *path = &fields->paths[id];
    route way = {0};
    *path = fields->paths[group->parent];
    if (group->node < self->block_count && fields->with_types)
        name_blocks(self, group, way = find_route(self, group->node, group->dominator), out);
    if (group->parent == 0) {
        uint32_t first = fields->with_types ? self->owners[group->node].root : group->root;
        const root *top = &fields->roots->all.items[first - self->block_count];
        path->expression = out->root = top->description;
        out->kind = group->node == group->root ? top->kind : HOLDER_SHARED;
        out->variable = top->variable;
        if (out->file == NULL && !member_stands_alone(out->member)) {
            out->file = top->declared.file;
            out->line = top->declared.line;
        }
    }
    if (member_stands_alone(out->member))
        *path = (field_path){"", false};
    path->is_indirect |= group->node < self->block_count && way.count == 0;
    if (!path->is_indirect && way.count > 0)
        path->expression = string_pool_take(fields->view.strings,
                                            text_format("%s%s", path->expression, out->member));
}

void fields_find_holders(field_search *self, graph *edges, inspection *out)
{
    const block_census *census = &self->capture->census;
    SCOPED uint8_t *turns = memory_allocate(self->roots->all.count, 1);
    /* Thread-local data without a name waits: jemalloc's has numbers that look like pointers. */
    FOR_EACH (const root, top, self->roots->all)
        turns[top - self->roots->all.items] =
            top->kind == HOLDER_STACK                                   ? TURN_STACK
            : top->kind == HOLDER_THREAD_LOCAL && top->extent.size == 0 ? TURN_LOCAL
                                                                        : TURN_FIRST;
    FOR_EACH (const view_root, variable, self->variables)
        if (variable->is_on_stack)
            turns[variable->node - census->blocks.count] = TURN_LOCAL;
    SCOPED first_owner *owners =
        memory_allocate(graph_node_count(self->view.edges), sizeof *owners);
    naming job = {self, owners, (uint32_t)census->blocks.count, graph_node_count(edges) - 1};
    if (self->with_types) {
        graph owning = owners_find(&self->types, turns, owners);
        graph_free(edges);
        *edges = owning;
    }
    graph reversed = graph_reverse(edges);
    dominator_tree tree = graph_dominators(edges, &reversed);
    graph_free(&reversed);
    self->groups = (holder_groups){
        .likeness = self->capture->likeness.items, self->with_types ? describe_block : NULL, &job};
    holders_find(census, &tree, &self->groups, out);
    dominator_tree_free(&tree);
    self->paths = memory_allocate(self->groups.all.count, sizeof *self->paths);
    for (uint32_t id = 1; id < self->groups.all.count; id++) {
        uint32_t kept = self->groups.all.items[id].kept;
        name_group(&job, id, kept != 0 ? &out->holders.items[kept - 1] : &(holder_node){0});
    }
}

void fields_free(field_search *self)
{
    heap_types_free(&self->types);
    holder_groups_free(&self->groups);
    process_view_free(&self->view);
    ARRAY_FREE(self->variables);
    ARRAY_FREE(self->origin_types);
    free(self->paths);
}
