/* Finds code that can use a module's allocator without passing one of its entry points, because
 * the compiler has inlined or cloned that. */
/* An inlined copy of an entry point leaves a mark: it calls the allocator's slow path, or changes
 * the same variables. The search starts at those marks, and goes from callee to caller. Each chain
 * of callers must end at an entry point, or in an unused function of the allocator itself. */
#include "recorder/patch/module_code.h"

#include "common/base/id_map.h"
#include "common/debuginfo/dwarf_file.h"
#include "common/debuginfo/inlined_calls.h"
#include "common/symbols/debug_file.h"

enum {
    MAX_CALLER_LEVELS = 8, /* no allocator has longer chains of its own, or more such functions */
    MAX_MARKS = 128,
    MAX_INLINED_BYTES = 512, /* a larger function is left as a call */
};

typedef enum {
    MARK_INNER,  /* a function that only the allocator may call */
    MARK_SHARED, /* a variable or helper of an entry point, which other code may use as well */
    MARK_CALLER, /* a function that uses another mark */
} mark_kind;

typedef struct {
    uint64_t address;
    mark_kind kind;
    bool is_used;
} mark;

typedef struct {
    const module_code *module;
    Dwarf *dwarf; /* or NULL */
    ARRAY(mark) marks;
    id_map ids;          /* from an address to its place in `marks`, plus 1 */
    id_map cleared;      /* the functions that use a MARK_SHARED, and have no entry point inlined */
    const char *inliner; /* as the debug information names it, or NULL */
} caller_search;

static void add_mark(caller_search *self, uint64_t address, mark_kind kind)
{
    if (entry_points_at(self->module->entries, address) == NULL &&
        id_map_add(&self->ids, address, (uint32_t)self->marks.count + 1) > self->marks.count)
        *ARRAY_PUSH(self->marks) = (mark){address, kind, false};
}

static bool is_entry_name(const char *name)
{
    allocator_function meaning;
    return allocator_names_find(name, &meaning) && meaning.is_entry;
}

/* Whether the debug information shows that no entry point is inlined in the unit at an address. */
static bool is_cleared(caller_search *self, uint64_t address)
{
    return self->inliner == NULL &&
           inlined_calls_find_caller(self->dwarf, address, is_entry_name, &self->inliner) &&
           self->inliner == NULL;
}

/* Checks a use by decoding the function up to it. The search decodes nothing, so it also finds
 * bytes that only look like a use. */
static bool is_real(const module_code *module, uint64_t function, code_use use)
{
    instruction last = {0};
    for (; function < use.end; function += last.length)
        if (!code_walk_decode(&module->code, function, &last))
            return true;
    return function == use.end &&
           (use.kind != USE_CALLS || (last.flow != FLOW_NEXT && last.target == use.target));
}

/* Whether an entry point may get its blocks from a function. */
static bool is_helper(const module_code *module, uint64_t function)
{
    return module_code_function(module, function) == function &&
           module_code_stub_pointer(module, function) == 0 &&
           entry_points_at(module->entries, function) == NULL &&
           block_source_of(module, function) == SOURCE_OWN;
}

/* Marks the variables that an entry point changes, or the helpers that it calls. Returns whether
 * there are any. */
static bool mark_uses(caller_search *self, const entry_point *point, use_kind kind)
{
    const module_code *module = self->module;
    use_search search = module_code_uses(module, point->address, point->size_bytes);
    bool any = false;
    code_use use;
    while (instructions_next_use(&search, &use)) {
        if (use.kind == kind &&
            (kind == USE_CALLS ? is_helper : module_code_is_variable)(module, use.target) &&
            is_real(module, point->address, use)) {
            add_mark(self, use.target, MARK_SHARED);
            any = true;
        }
    }
    return any;
}

/* For an allocator whose slow path has no known name. Returns false if an inlined copy could not be
 * noticed. A known allocator's variables have too many users to tell anything. */
static bool mark_entries(caller_search *self, bool is_known)
{
    const entry_list *entries = self->module->entries;
    bool has_own_source = false, leaves_marks = false;
    FOR_EACH (const entry_point, point, entries->points) {
        block_source source = point->meaning.is_main_entry
                                  ? block_source_of(self->module, point->address)
                                  : SOURCE_FOLLOWED;
        bool is_clear = source == SOURCE_FOLLOWED || is_known || is_cleared(self, point->address);
        if (source != SOURCE_OWN)
            continue;
        has_own_source = true;
        leaves_marks |= point->size_bytes > MAX_INLINED_BYTES ||
                        (!is_known && mark_uses(self, point, USE_CHANGES)) ||
                        mark_uses(self, point, USE_CALLS) || is_clear;
    }
    return leaves_marks || !has_own_source;
}

static void mark_user(caller_search *self, mark *used, code_use use)
{
    uint64_t user = module_code_function(self->module, use.end - 1);
    bool is_shared = used->kind == MARK_SHARED;
    if (user == used->address || (used->is_used && id_map_find(&self->ids, user) != 0) ||
        (is_shared && id_map_find(&self->cleared, user) != 0) || !is_real(self->module, user, use))
        return;
    used->is_used = true;
    if (is_shared && is_cleared(self, use.end - 1))
        id_map_add(&self->cleared, user, 1);
    else
        add_mark(self, user, MARK_CALLER);
}

/* Marks the functions that use the marks from `first` on. */
static void mark_callers(caller_search *self, size_t first)
{
    size_t end = self->marks.count;
    uint64_t lowest = UINT64_MAX, highest = 0;
    for (const mark *one = self->marks.items + first; one < self->marks.items + end; one++) {
        lowest = one->address < lowest ? one->address : lowest;
        highest = one->address > highest ? one->address : highest;
    }
    FOR_EACH (const code_segment, part, self->module->code) {
        use_search search = {part->bytes, part->size_bytes, part->address, lowest, highest, 0};
        code_use use;
        while (self->marks.count <= MAX_MARKS && instructions_next_use(&search, &use)) {
            uint32_t id = use.kind != USE_READS ? id_map_find(&self->ids, use.target) : 0;
            if (id > first && id <= end)
                mark_user(self, &self->marks.items[id - 1], use);
        }
    }
}

/* A function that nothing calls directly, such as main, is called through a pointer. */
static bool has_outside_caller(caller_search *self)
{
    for (size_t first = 0, level = 0; first < self->marks.count; level++) {
        size_t end = self->marks.count;
        mark_callers(self, first);
        if (level == MAX_CALLER_LEVELS || self->marks.count > MAX_MARKS)
            return true;
        for (const mark *last = self->marks.items + first; first < end; first++, last++)
            if (last->kind == MARK_CALLER && !last->is_used &&
                !ARRAY_FIND(self->module->entries->others, item->address == last->address))
                return true;
    }
    return false;
}

char *ways_in_find(const module_code *module, const char *path)
{
    const entry_list *entries = module->entries;
    caller_search search = {.module = module};
    bool has_slow_path = false;
    FOR_EACH (const entry_point, other, entries->others) {
        has_slow_path |= other->meaning.role == ROLE_SLOW_PATH;
        bool allocates = other->meaning.is_entry && other->meaning.shape.size != 0;
        if (entries->held >> other->meaning.allocator & 1 && strstr(other->name, ".cold") == NULL &&
            (allocates || other->meaning.role == ROLE_SLOW_PATH))
            add_mark(&search, other->address, MARK_INNER);
    }
    SCOPED_BY(elf_file_close) elf_file debug = {0};
    SCOPED_BY(dwarf_file_close) dwarf_file information = {0};
    bool is_own = entries->held >> FIRST_NAMED_ALLOCATOR == 0;
    if (is_own && !dwarf_file_open(&information, module->file->elf) &&
        debug_file_open(&debug, module->file, path))
        dwarf_file_open(&information, debug.elf);
    search.dwarf = information.dwarf;
    bool is_noticeable = has_slow_path || mark_entries(&search, !is_own);
    bool has_caller = search.inliner == NULL && has_outside_caller(&search);
    char *finding = NULL;
    if (search.inliner != NULL)
        finding = text_format("is inlined into %s", search.inliner);
    else if (is_own && (has_caller || !is_noticeable))
        finding =
            memory_copy_text("may be inlined into its callers (with -g, heapprof could tell)");
    else if (has_caller)
        finding = memory_copy_text("is inlined into its callers");
    ARRAY_FREE(search.marks);
    id_map_free(&search.ids);
    id_map_free(&search.cleared);
    return finding;
}
