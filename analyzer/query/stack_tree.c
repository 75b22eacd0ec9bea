#include "analyzer/query/stack_tree.h"

#include "common/sites/block_types.h"
#include "common/sites/stacks.h"
#include "common/symbols/runtime.h"

#define GENERATED_MODULE_NAME "[generated]"

typedef struct {
    uint32_t name;
    bool own;
} named_frame;

typedef struct {
    stack_tree *tree;
    id_map numbers;  /* of a pooled name */
    id_map children; /* of a call and a name; not its first child, which is most often the only */

    const report *side;
    ARRAY(named_frame) frames; /* of each location, outermost first, and then a name of 0 */
    uint32_t *first_frames;    /* by location; 0 until it is named */
    const char **module_names;
} tree_maker;

static uint32_t add_name(tree_maker *self, call_name name)
{
    stack_tree *tree = self->tree;
    name.text = string_pool_add(&tree->whole->profile->catalog.strings, name.text);
    uint32_t number = INDEX_BY_KEY(tree->names, self->numbers, (uintptr_t)name.text, name);
    tree->names.items[number].own |= name.own;
    return number;
}

static const char *name_module(const run_catalog *catalog, uint32_t module_id)
{
    const char *path = catalog->modules.items[module_id].path;
    if (runtime_is_generated(path))
        return GENERATED_MODULE_NAME;
    FOR_EACH_ID (const module, other, id, catalog->modules)
        if (other->path != path && strcmp(text_base_name(other->path), text_base_name(path)) == 0)
            return path;
    return text_base_name(path);
}

static void name_location(tree_maker *self, uint32_t location_id)
{
    const run_catalog *catalog = &self->side->profile->catalog;
    const location *call = &catalog->locations.items[location_id];
    bool by_module = self->tree->key == BY_MODULE;
    if (by_module && self->module_names[call->module] == NULL)
        self->module_names[call->module] = name_module(catalog, call->module);
    self->first_frames[location_id] = (uint32_t)self->frames.count;
    for (uint32_t depth = by_module ? 1 : call->frame_count,
                  last = by_module ? 0 : stack_innermost_shown(catalog, call);
         depth-- > last;) {
        call_name name = {
            .text = by_module ? self->module_names[call->module]
                              : site_index_frame(self->side->index, location_id, depth).name,
            .path = call->module != 0 ? catalog->modules.items[call->module].path : "",
            .location = self->side == self->tree->whole ? location_id : 0,
            .frame_depth = depth,
            .own = site_index_frame(self->side->index, location_id, depth).is_own};
        *ARRAY_PUSH(self->frames) = (named_frame){add_name(self, name), name.own};
    }
    *ARRAY_PUSH(self->frames) = (named_frame){0};
}

static uint32_t enter(tree_maker *self, uint32_t parent, named_frame callee)
{
    stack_tree *tree = self->tree;
    named_call *caller = &tree->calls.items[parent];
    uint32_t first = caller->first_child, id = (uint32_t)tree->calls.count, sibling = 0;
    if (self->tree->key == BY_MODULE && caller->name == callee.name)
        return parent;
    if (first == 0) {
        caller->first_child = id;
    } else if (tree->calls.items[first].name == callee.name) {
        return first;
    } else {
        uint32_t known = id_map_add(&self->children, id_pair(parent, callee.name), id);
        if (known != id)
            return known;
        sibling = tree->calls.items[first].next_sibling;
        tree->calls.items[first].next_sibling = id;
    }
    named_call call = {parent, 0, sibling, callee.name, caller->depth + 1U, callee.own, false};
    *ARRAY_PUSH(tree->calls) = call;
    return id;
}

/* Replaces each stack's mark in `calls`, and those of its callers, with the call it ends in. */
static void enter_stacks(tree_maker *self, uint32_t *calls)
{
    const run_catalog *catalog = &self->side->profile->catalog;
    const stack_node *stacks = catalog->stacks.items;
    bool has_empty_stack = calls[0] != 0;
    for (size_t id = catalog->stacks.count; id-- > 1;)
        calls[stacks[id].parent] |= calls[id];
    calls[0] = 0;
    for (size_t id = 1; id < catalog->stacks.count; id++) {
        if (calls[id] == 0)
            continue;
        if (self->first_frames[stacks[id].location] == 0)
            name_location(self, stacks[id].location);
        calls[id] = calls[stacks[id].parent];
        for (uint32_t at = self->first_frames[stacks[id].location];
             self->frames.items[at].name != 0; at++)
            calls[id] = enter(self, calls[id], self->frames.items[at]);
    }
    if (has_empty_stack) {
        uint32_t name = add_name(self, (call_name){.text = UNKNOWN_STACK_NAME, .path = ""});
        calls[0] = enter(self, 0, (named_frame){name, false});
    }
}

static bool has_metric(const origin *from, const cost *spent, metric which)
{
    if (which == METRIC_KINDS)
        return from->kind != ORIGIN_PROGRESS && cost_any(spent);
    return from->kind == metric_describe(which)->kind && metric_value(which, spent) > 0;
}

/* Replaces each origin's mark in `ends` with a call below the root that is named for its type. */
static void enter_types(tree_maker *self, const report *side, uint32_t *ends)
{
    SCOPED const char **types = block_types_find(side->profile, side->index);
    for (size_t id = 1; id < side->profile->figures.origins.count; id++) {
        if (ends[id] == 0)
            continue;
        uint32_t name = add_name(self, (call_name){.text = types[id], .path = ""});
        ends[id] = enter(self, 0, (named_frame){name, false});
    }
}

/* Returns, by origin, the call that its stack ends in, or 0. */
static uint32_t *add_side(tree_maker *self, const report *side, metric which, uint32_t only_site)
{
    const run_catalog *catalog = &side->profile->catalog;
    const origin *origins = catalog->origins.items;
    size_t origin_count = side->profile->figures.origins.count;
    uint32_t *ends = memory_allocate(origin_count, sizeof *ends);
    SCOPED uint32_t *calls = memory_allocate(catalog->stacks.count, sizeof *calls);
    for (size_t id = 1; id < origin_count; id++)
        if (has_metric(&origins[id], &side->profile->figures.origins.items[id], which) &&
            (only_site == 0 || site_index_find(side->index, origins[id].stack) == only_site))
            ends[id] = calls[origins[id].stack] = 1;
    if (self->tree->key == BY_TYPE) {
        enter_types(self, side, ends);
        return ends;
    }

    self->side = side;
    self->first_frames = memory_allocate(catalog->locations.count, sizeof *self->first_frames);
    self->module_names = memory_allocate(catalog->modules.count, sizeof *self->module_names);
    enter_stacks(self, calls);
    for (size_t id = 1; id < origin_count; id++)
        ends[id] = ends[id] != 0 ? calls[origins[id].stack] : 0;
    free(self->first_frames);
    free(self->module_names);
    return ends;
}

/* Returns the base's site in the same function, on the same line if possible. Returns UINT32_MAX,
 * which matches no site, if the base lacks the function. */
static uint32_t find_in_base(const report *whole, uint32_t only_site)
{
    if (only_site == 0)
        return 0;
    const site *wanted = &whole->sites.items[only_site - 1];
    uint32_t found = UINT32_MAX;
    for (size_t i = whole->base->sites.count; i-- > 0;) {
        const site *one = &whole->base->sites.items[i];
        if (strcmp(one->function, wanted->function) != 0)
            continue;
        found = one->id;
        if (one->line == wanted->line)
            break;
    }
    return found;
}

/* Lists the distinct calls of `origin_ends` in `stacks`, and replaces each with its index there
 * plus 1. */
static void number_stacks(stack_tree *self)
{
    uint64_t *numbers = self->sums;
    for (const report *side = self->whole; side != NULL; side = side->base) {
        uint32_t *ends = self->origin_ends[side != self->whole];
        for (size_t id = 1; id < side->profile->figures.origins.count; id++) {
            if (ends[id] != 0 && numbers[ends[id]] == 0) {
                *ARRAY_PUSH(self->stacks) = ends[id];
                numbers[ends[id]] = self->stacks.count;
            }
            ends[id] = (uint32_t)numbers[ends[id]];
        }
    }
}

/* Walks depth first, counting how often each name is on the way down. */
static void find_outermost(stack_tree *self)
{
    named_call *calls = self->calls.items;
    SCOPED uint32_t *open_calls = memory_allocate(self->names.count, sizeof *open_calls);
    for (uint32_t id = calls[0].first_child; id != 0;) {
        calls[id].outermost = open_calls[calls[id].name]++ == 0;
        uint32_t next = calls[id].first_child;
        for (; next == 0 && id != 0; id = calls[id].parent) {
            open_calls[calls[id].name]--;
            next = calls[id].next_sibling;
        }
        id = next;
    }
}

stack_tree stack_tree_build(const report *whole, breakdown_key key, metric which,
                            uint32_t only_site)
{
    stack_tree tree = {.whole = whole, .key = key};
    tree_maker maker = {.tree = &tree};
    *ARRAY_PUSH(tree.names) = (call_name){.text = "", .path = ""};
    ARRAY_EXTEND(tree.calls, 1);
    ARRAY_EXTEND(maker.frames, 1);
    tree.origin_ends[0] = add_side(&maker, whole, which, only_site);
    if (whole->base != NULL)
        tree.origin_ends[1] = add_side(&maker, whole->base, which, find_in_base(whole, only_site));
    id_map_free(&maker.numbers);
    id_map_free(&maker.children);
    ARRAY_FREE(maker.frames);

    tree.sums = memory_allocate(tree.calls.count, sizeof *tree.sums);
    number_stacks(&tree);
    find_outermost(&tree);
    if (which != METRIC_KINDS)
        stack_tree_weigh(&tree, which);
    return tree;
}

void stack_tree_free(stack_tree *self)
{
    ARRAY_FREE(self->names);
    ARRAY_FREE(self->calls);
    ARRAY_FREE(self->stacks);
    free(self->origin_ends[0]);
    free(self->origin_ends[1]);
    free(self->amounts);
    free(self->sums);
}

void stack_tree_weigh(stack_tree *self, metric which)
{
    free(self->amounts);
    self->amounts = memory_allocate(self->stacks.count + 1, sizeof *self->amounts);
    origin_kind kind = metric_describe(which)->kind;
    for (const report *side = self->whole; side != NULL; side = side->base) {
        const profile *one = side->profile;
        const uint32_t *ends = self->origin_ends[side != self->whole];
        for (size_t id = 1; id < one->figures.origins.count; id++) {
            if (ends[id] == 0 || one->catalog.origins.items[id].kind != kind)
                continue;
            stack_amount *amount = &self->amounts[ends[id] - 1];
            *(side == self->whole ? &amount->value : &amount->before) +=
                metric_value(which, &one->figures.origins.items[id]);
            amount->width = number_max(amount->value, amount->before);
        }
    }
}

void stack_tree_sum(stack_tree *self, size_t field_offset)
{
    uint64_t *sums = memset(self->sums, 0, self->calls.count * sizeof *self->sums);
    for (size_t i = 0; i < self->stacks.count; i++)
        memcpy(&sums[self->stacks.items[i]], (const char *)&self->amounts[i] + field_offset,
               sizeof *sums);
    for (size_t id = self->calls.count; id-- > 1;)
        if (sums[id] != 0)
            sums[self->calls.items[id].parent] += sums[id];
}
