#include "common/sites/block_types.h"

#include "common/sites/short_name.h"
#include "common/sites/wrappers.h"

typedef enum {
    CALL_OTHER = 1, /* tells a type only if it has a `new` */
    CALL_PASSES_ON,
    CALL_GENERIC, /* allocates for its type argument */
    CALL_CPP_STRING,
    CALL_RUST_STRING,
} call_role;

/* By short name; the first match decides. Rust's compiler merges the functions that grow a buffer
 * for types of one size, so only their callers know the type. */
static const struct {
    call_role role;
    const char *patterns[11];
} ROLES[] = {
    {CALL_PASSES_ON,
     {"std::__libcpp_*", "alloc::alloc::*", "alloc::raw_vec::*", "alloc::boxed::box_new*",
      "hashbrown::raw::*", "alloc::*::VecDeque::grow", "std::sys::*alloc*", "std::alloc::*"}},
    {CALL_CPP_STRING, {"std::string::*"}},
    {CALL_RUST_STRING, {"alloc::string::*", "<alloc::string::*", "<str as To*", "alloc::fmt::*"}},
    {CALL_GENERIC,
     {"std::*allocate", "__gnu_cxx::*::allocate", "std::make_unique*", "alloc::vec::*",
      "<alloc::vec::*", "alloc::boxed::Box::*", "alloc::*::VecDeque::*", "hashbrown::map::*",
      "*to_vec*", "<[T] as ToOwned>::*", "<* as SpecFromElem>::*"}}};

static call_role judge(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(ROLES) * COUNT_OF(ROLES->patterns); i++) {
        size_t row = i / COUNT_OF(ROLES->patterns);
        const char *pattern = ROLES[row].patterns[i % COUNT_OF(ROLES->patterns)];
        if (pattern != NULL && text_matches(name, pattern, strlen(pattern), true, true))
            return ROLES[row].role;
    }
    return wrapper_likeness_of(name) == WRAPPER_YES ? CALL_PASSES_ON : CALL_OTHER;
}

call_request block_types_of_call(module_reader *reader, uint64_t address, Dwarf_Die *out)
{
    frame frames[MAX_INLINED_FRAMES];
    size_t count = module_reader_find(reader, address, frames);
    for (size_t depth = 0; depth < count; depth++) {
        SCOPED char *name = shorten_name(frames[depth].function ?: "?").text;
        call_role role = judge(name);
        if (role == CALL_PASSES_ON)
            continue;
        bool is_box =
            text_starts_with(name, "alloc::boxed::") || text_starts_with(name, "std::make_unique");
        return (is_box || role == CALL_OTHER) &&
                       module_reader_allocated(reader, address, depth, is_box, out)
                   ? ASKS_FOR_OBJECT
                   : ASKS_FOR_OTHER;
    }
    return ASKS_FOR_CALLER;
}

/* A frame of a stack. Its location is 0 once the stack has ended. */
typedef struct {
    uint32_t stack, location, depth;
    call_role role;
} stack_place;

/* Returns the first frame, from that one outwards, that neither passes a request on nor has that
 * role. */
static stack_place skip(block_typer *self, stack_place at, call_role skipped)
{
    const run_catalog *catalog = self->catalog;
    for (; at.stack != 0; at = (stack_place){.stack = catalog->stacks.items[at.stack].parent}) {
        at.location = catalog->stacks.items[at.stack].location;
        for (; at.depth < catalog->locations.items[at.location].frame_count; at.depth++) {
            const char *name = site_index_frame(self->index, at.location, at.depth).name;
            at.role = id_map_find(&self->roles, (uintptr_t)name)
                          ?: id_map_add(&self->roles, (uintptr_t)name, judge(name));
            if (at.role != CALL_PASSES_ON && at.role != skipped)
                return at;
        }
    }
    return at;
}

static stack_place find_asker(block_typer *self, uint32_t origin_id)
{
    const origin *from = &self->catalog->origins.items[origin_id];
    stack_place innermost = {.stack = from->kind == ORIGIN_HEAP ? from->stack : 0};
    return skip(self, innermost, CALL_PASSES_ON);
}

void block_types_resolve(block_typer *self, symbolizer *symbols)
{
    size_t old_locations = self->known_locations;
    self->known_locations = self->catalog->locations.count;
    for (; self->resolved_origins < self->catalog->origins.count; self->resolved_origins++) {
        stack_place asker = find_asker(self, (uint32_t)self->resolved_origins);
        if (asker.location == 0 || id_map_find(&self->resolved, asker.location) != 0)
            continue;
        id_map_add(&self->resolved, asker.location, 1);
        location *call = &self->catalog->locations.items[asker.location];
        module_reader *reader = symbolizer_reader(symbols, self->catalog, call->module);
        if (reader != NULL)
            module_reader_type_call(reader, call, asker.depth, asker.role == CALL_GENERIC);
        if (text_starts_with(site_index_frame(self->index, asker.location, asker.depth).name,
                             "hashbrown::"))
            call->unit_bytes = 1; /* a table has keys and control bytes too, so any size fits */
        self->catalog->renamings += call->type != NULL && asker.location < old_locations;
    }
}

static bool fits(uint64_t bytes, uint64_t blocks, uint64_t unit_bytes, bool may_be_array)
{
    return bytes == blocks * unit_bytes ||
           (may_be_array && bytes % unit_bytes == 0 && bytes > blocks * unit_bytes);
}

static const char *type_of(block_typer *self, uint32_t origin_id, const cost *spent,
                           bool is_sampled)
{
    stack_place asker = find_asker(self, origin_id);
    const location *call = &self->catalog->locations.items[asker.location];
    uint64_t unit = call->unit_bytes;
    call_role owner = skip(self, asker, CALL_GENERIC).role;
    if (unit <= 1 && (owner == CALL_CPP_STRING || owner == CALL_RUST_STRING))
        return owner == CALL_CPP_STRING ? "string" : "String";
    bool is_generic = asker.role == CALL_GENERIC;
    /* A sampled run's figures are estimates, so only their ratio can be checked, and roughly. */
    bool do_fit = is_sampled ? is_generic || number_distance(spent->bytes, spent->calls * unit) <=
                                                 spent->bytes / 64
                             : unit > 0 && fits(spent->bytes, spent->calls, unit, is_generic) &&
                                   fits(spent->live_bytes, spent->live_blocks, unit, is_generic);
    return do_fit ? call->type : NULL;
}

void block_types_complete(block_typer *self, inspection *found)
{
    FOR_EACH (block_use, use, found->uses)
        if (use->type == NULL)
            use->type = type_of(self, use->origin,
                                &(cost){.calls = use->blocks, .bytes = use->bytes}, false);
}

const char **block_types_find(profile *whole, site_index *index)
{
    SCOPED_BY(block_types_free) block_typer self = {&whole->catalog, .index = index};
    ARRAY_EXTEND(whole->figures.origins, whole->catalog.origins.count);
    const char **types = memory_allocate(whole->catalog.origins.count, sizeof *types);
    /* Inspections speak for an origin if they agree. Blocks that they could not type disagree,
     * unless they have the origin's usual size. */
    FOR_EACH (const inspection, found, whole->inspections) {
        FOR_EACH (const block_use, use, found->uses) {
            const cost *spent = &whole->figures.origins.items[use->origin];
            const char **known = &types[use->origin];
            if (use->type != NULL || use->bytes * spent->calls != use->blocks * spent->bytes)
                *known = use->type != NULL && (*known ?: use->type) == use->type ? use->type
                                                                                 : UNKNOWN_TYPE;
        }
    }
    for (uint32_t id = 1; id < whole->figures.origins.count; id++)
        types[id] =
            type_of(&self, id, &whole->figures.origins.items[id], whole->run.sample_bytes > 0) ?: types[id] ?: UNKNOWN_TYPE;
    return types;
}

void block_types_free(block_typer *self)
{
    id_map_free(&self->roles);
    id_map_free(&self->resolved);
}
