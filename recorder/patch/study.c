#include "recorder/patch/study.h"

#include "common/symbols/runtime.h"
#include "recorder/patch/module_code.h"

#define MISSING "so blocks that come from it are missing; "

static bool holds_only_operators(const entry_list *entries)
{
    return entries->held == 1 << ALLOCATOR_OPERATORS;
}

/* Where a function gets its blocks. If the decoder cannot be loaded, that is judged from the
 * module's imports. */
static block_source source_of(const module_code *module, const entry_point *point)
{
    if (instructions_start(&(error){0}))
        return block_source_of(module, point->address);
    return module->entries->imports_blocks ? SOURCE_FOLLOWED : SOURCE_OWN;
}

/* Returns a function like malloc or operator new that does more than wrap another, or NULL. */
static const entry_point *find_own_entry(const module_code *module, bool counts_imported)
{
    const entry_list *entries = module->entries;
    FOR_EACH (const entry_point, point, entries->points) {
        block_source source =
            point->meaning.is_main_entry ? source_of(module, point) : SOURCE_FOLLOWED;
        if (source == SOURCE_OWN || (source == SOURCE_IMPORTED && counts_imported))
            return point;
    }
    return NULL;
}

/* Whether a function allocates and will not be patched, unless it only wraps one that is. */
static bool may_be_unfollowed(const entry_list *entries, const entry_point *other)
{
    if (other->meaning.role == ROLE_RUST_GLOBAL)
        return entry_points_other(entries, ROLE_RUST_DEFAULT) == 0;
    /* Link-time optimization may leave only clones of an operator new. */
    if (other->meaning.role == ROLE_THROWING_NEW)
        return entries->points.count == 0 && strstr(other->name, ".cold") == NULL;
    return other->meaning.role == ROLE_UNFOLLOWED && !(entries->held & 1 << ALLOCATOR_LIBC);
}

static char *describe_unfollowed(const entry_point *other)
{
    if (other->meaning.role == ROLE_RUST_GLOBAL)
        return memory_copy_text("has a global allocator that is not followed, " MISSING
                                "wrap it in heapprof::Profiled");
    return text_format("has an allocator that is not followed (%s), " MISSING
                       "have it report its calls",
                       other->name);
}

static char *describe_hidden(uint32_t allocators)
{
    return text_format("has %s linked in, which is not followed, " MISSING
                       "keep its symbols, under their usual names",
                       known_allocators[__builtin_ctz(allocators)].name);
}

static char *describe_unpatched(const entry_point *own)
{
    if (own->meaning.allocator == ALLOCATOR_OPERATORS)
        return memory_copy_text("has an operator new with an arena, which was not patched, " MISSING
                                "export it, as with -rdynamic");
    return text_format("has an allocator that was not patched (%s), " MISSING
                       "export it, and build without -pg and -nostartfiles",
                       own->name);
}

void study_read(module_study *self, const elf_file *file, const char *path, bool is_program)
{
    *self = (module_study){.is_read = true, .file = file->status};
    entry_list *entries = &self->entries;
    bool is_runtime = runtime_has_module(path);
    entry_points_find(entries, file, path,
                      is_program   ? READ_ALL
                      : is_runtime ? READ_EXPORTS
                                   : READ_IF_QUICK);
    /* The shim itself knows whether an exported malloc is followed. */
    bool checks_points = entries->points.count > 0 && !(entries->exported & 1 << ALLOCATOR_LIBC) &&
                         !(is_runtime && holds_only_operators(entries));
    bool checks_others = ARRAY_FIND(entries->others, may_be_unfollowed(entries, item));
    SCOPED_BY(module_code_free)
    module_code module = checks_points || checks_others ? module_code_read(file, entries)
                                                        : (module_code){.entries = entries};
    const entry_point *own = checks_points ? find_own_entry(&module, false) : NULL;
    self->unpatched = entries->hidden != 0 ? describe_hidden(entries->hidden)
                      : own != NULL        ? describe_unpatched(own)
                                           : NULL;
    const entry_point *other =
        ARRAY_FIND(entries->others,
                   may_be_unfollowed(entries, item) && source_of(&module, item) == SOURCE_OWN);
    self->unfollowed = other != NULL ? describe_unfollowed(other) : NULL;
}

static char *find_gap(const module_code *module, const char *path, bool is_program)
{
    const entry_list *entries = module->entries;
    uint32_t missed = entries->held & 1 << ALLOCATOR_LIBC ? 0 : entries->hidden & ~entries->held;
    if (missed != 0)
        return describe_hidden(missed);
    if (is_program && !entries->has_symbols && !holds_only_operators(entries) &&
        find_own_entry(module, true) != NULL)
        return memory_copy_text(
            "has an allocator that comes before the profiler's, and no symbols "
            "to show that all its calls are seen; keep them, or its debug file");
    /* A library that is only an allocator has no callers inside it. An ordinary CPython reaches its
     * mimalloc only through pointers to entry points. */
    bool is_only_allocator =
        entries->exported == 1 << ALLOCATOR_LIBC ||
        (entries->exported != 0 && strstr(text_base_name(path), "alloc") != NULL);
    if ((is_only_allocator && !is_program) || entries->python == PYTHON_ORDINARY)
        return NULL;
    SCOPED char *finding = ways_in_find(module, path);
    return finding == NULL
               ? NULL
               : text_format("has an allocator that %s, and such calls are missing; build "
                             "it apart and without -flto, or mark its functions noinline",
                             finding);
}

/* What an operator new's arena takes from malloc must not count beside the blocks cut from it. */
static void mark_arena(entry_list *entries)
{
    FOR_EACH (entry_point, point, entries->points)
        if (point->meaning.shape.action == PATCH_ALLOCATES_OR_THROWS)
            point->meaning.shape.action = PATCH_ALLOCATES_IN_ARENA;
}

void study_plan(module_study *self, const elf_file *file, const char *path, bool is_program)
{
    entry_list *entries = &self->entries;
    self->is_planned = true;
    if (!entries->has_symbols && !is_program) {
        entry_points_free(entries);
        entry_points_find(entries, file, path, READ_ALL);
    }
    if (entries->points.count == 0)
        return;
    SCOPED_BY(module_code_free) module_code module = module_code_read(file, entries);
    if (holds_only_operators(entries) && find_own_entry(&module, true) == NULL)
        return;
    if (holds_only_operators(entries) && entries->imports_blocks)
        mark_arena(entries);
    error failure;
    if (planner_plan(&self->sites, entries, &module.code, &failure))
        self->gap = find_gap(&module, path, is_program);
    else
        self->failure = memory_copy_text(failure.text);
}

void study_free(module_study *self)
{
    entry_points_free(&self->entries);
    ARRAY_FREE(self->sites);
    free(self->unpatched);
    free(self->unfollowed);
    free(self->failure);
    free(self->gap);
}
