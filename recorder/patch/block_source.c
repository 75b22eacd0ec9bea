/* Tells a function that only wraps malloc, as most operators new do, from one with an arena. */
#include "recorder/patch/module_code.h"

#include "common/base/id_map.h"

enum { MAX_CALL_DEPTH = 12 };

typedef struct {
    const module_code *module;
    bool trusts_imports;     /* those of SOURCE_IMPORTED */
    id_map begun, returning; /* the functions whose search has begun, and has found a way back */
    uint64_t function;       /* the innermost that is being searched */
    int depth;
} way_search;

static bool returns_unseen(way_search *self, uint64_t function);

/* Whether a call can come back without having passed an entry point. */
static bool call_returns_unseen(way_search *self, uint64_t function)
{
    const entry_point *point = entry_points_at(self->module->entries, function);
    return (point == NULL || point->meaning.shape.size == 0) && returns_unseen(self, function);
}

/* The same, for a call through the pointer at an address. */
static bool pointer_returns_unseen(way_search *self, uint64_t pointer)
{
    const char *import;
    uint64_t function = module_code_follow_pointer(self->module, pointer, &import);
    allocator_function meaning;
    if (function != 0 && module_code_function(self->module, function) == function)
        return call_returns_unseen(self, function);
    if (allocator_names_find(import, &meaning))
        return !meaning.is_entry || meaning.shape.size == 0;
    return !self->trusts_imports || strcasestr(import, "alloc") == NULL;
}

static bool starts_function(const way_search *self, uint64_t address)
{
    return address != self->function && (module_code_function(self->module, address) == address ||
                                         module_code_stub_pointer(self->module, address) != 0);
}

/* Follows only the ways that have passed no entry point, and ends at the first that returns. */
static walk_choice seek_return(void *context, uint64_t address, const instruction *found)
{
    way_search *self = context;
    bool jumps = found->flow == FLOW_JUMP || found->flow == FLOW_BRANCH;
    /* The walk has run into another function. Either that is a tail call, which was judged at its
     * jump, or the last call never returns. */
    if (address != self->function && module_code_function(self->module, address) == address)
        return WALK_TURN_BACK;
    if (jumps && starts_function(self, found->target))
        return call_returns_unseen(self, found->target) ? WALK_END
               : found->flow == FLOW_JUMP               ? WALK_TURN_BACK
                                                        : WALK_ON;
    if (found->flow == FLOW_CALL && !call_returns_unseen(self, found->target))
        return WALK_TURN_BACK;
    /* Rust calls through pointers, and may load one into a register first. */
    if (found->relative_at != 0 && !module_code_is_variable(self->module, found->target) &&
        !pointer_returns_unseen(self, found->target))
        return WALK_TURN_BACK;
    return (found->flow == FLOW_END && !found->is_trap) || found->flow == FLOW_IMPORT_JUMP
               ? WALK_END
               : WALK_ON;
}

static bool returns_unseen(way_search *self, uint64_t function)
{
    if (self->depth == MAX_CALL_DEPTH || id_map_find(&self->begun, function) != 0)
        return self->depth == MAX_CALL_DEPTH || id_map_find(&self->returning, function) != 0;
    id_map_add(&self->begun, function, 1);
    uint64_t caller = self->function, pointer = module_code_stub_pointer(self->module, function);
    self->function = function;
    self->depth++;
    bool returns = pointer != 0
                       ? pointer_returns_unseen(self, pointer)
                       : code_walk(&self->module->code, function, false, seek_return, self);
    self->depth--;
    self->function = caller;
    if (returns)
        id_map_add(&self->returning, function, 1);
    return returns;
}

static bool can_return_unseen(const module_code *module, uint64_t function, bool trusts_imports)
{
    way_search search = {module, .trusts_imports = trusts_imports};
    bool returns = returns_unseen(&search, function);
    id_map_free(&search.begun);
    id_map_free(&search.returning);
    return returns;
}

block_source block_source_of(const module_code *module, uint64_t function)
{
    if (!can_return_unseen(module, function, false))
        return SOURCE_FOLLOWED;
    return can_return_unseen(module, function, true) ? SOURCE_OWN : SOURCE_IMPORTED;
}
