#include "recorder/patch/plans.h"

#include <stdio.h>
#include <unistd.h>

#include "common/base/proc.h"
#include "common/debuginfo/inlined_calls.h"
#include "common/symbols/debug_file.h"
#include "common/symbols/runtime.h"
#include "recorder/patch/planner.h"

typedef enum { STAGE_UNREAD, STAGE_STUDIED, STAGE_PLANNED } plan_stage;

typedef struct module_plan {
    plan_stage stage;
    struct stat file; /* when it was read */
    entry_list exports, entries;
    planned_sites sites;
    char *failure; /* or NULL */
    char *inliner; /* who allocates with no call to patch, or NULL */
} module_plan;

static void clear_plan(module_plan *plan)
{
    entry_points_free(&plan->exports);
    entry_points_free(&plan->entries);
    ARRAY_FREE(plan->sites);
    free(plan->failure);
    free(plan->inliner);
    *plan = (module_plan){0};
}

static bool is_entry_name(const char *name)
{
    allocator_function meaning;
    return allocator_names_find(name, &meaning) && meaning.allocator < FIRST_NAMED_ALLOCATOR;
}

static void advance(module_plan *plan, const elf_file *file, const char *path, plan_stage wanted)
{
    if (plan->stage == STAGE_UNREAD)
        entry_points_find(&plan->exports, file, NULL);
    if (plan->stage == STAGE_PLANNED || (plan->stage = wanted) == STAGE_STUDIED)
        return;
    entry_list *entries = &plan->entries;
    entry_points_find(entries, file, path);
    if (entries->points.count == 0)
        return;
    machine_code code = code_walk_segments(file);
    error failure;
    if (!planner_plan(&plan->sites, entries, &code, &failure))
        plan->failure = memory_copy_text(failure.text);
    if (planner_finds_inlining(entries, &code))
        plan->inliner = memory_copy_text("its callers");
    /* A program's own malloc may share a source file with its callers. */
    else if (entries->held >> FIRST_NAMED_ALLOCATOR == 0 && !runtime_has_module(path))
        plan->inliner =
            inlined_calls_find_caller(file->elf, entries->points.items[0].address, is_entry_name);
    ARRAY_FREE(code);
}

void plans_make_early(plan_table *self, int32_t pid)
{
    region_list mappings = {0};
    char *names = proc_read(proc_path(pid, "maps").text, NULL);
    proc_parse_regions(names, (uint64_t)getpagesize(), &mappings);
    for (size_t i = 0; i < mappings.count; i++) {
        const char *path = mappings.items[i].name;
        elf_file file;
        if (!mappings.items[i].executable || path[0] != '/' ||
            !elf_file_open(&file, proc_path(pid, "root%s", path).text))
            continue;
        module_plan *plan = ARRAY_PUSH(self->early);
        plan->file = file.status;
        advance(plan, &file, path, STAGE_PLANNED);
        elf_file_close(&file);
    }
    ARRAY_FREE(mappings);
    free(names);
}

static void take_early_plan(plan_table *self, module_plan *plan, const elf_file *file,
                            const char *path)
{
    for (size_t i = 0; i < self->early.count && plan->stage == STAGE_UNREAD; i++) {
        module_plan *early = &self->early.items[i];
        elf_file debug = {0};
        /* The loader may know the file by another path, beside which its debug file lies. */
        if (file_is_unchanged(&early->file, &file->status) &&
            (early->entries.has_symbols || !debug_file_open(&debug, file, path))) {
            *plan = *early;
            *early = (module_plan){0};
        }
        elf_file_close(&debug);
    }
}

/* Returns the plan for the module at an address, and sets `map->recent` to that module. The plan
 * stays short of the `wanted` stage if the file that was loaded cannot be read. */
static module_plan *plan_at(plan_table *self, code_map *map, uint64_t address, plan_stage wanted)
{
    code_find(map, address);
    ARRAY_EXTEND(self->plans, map->recent.module + 1);
    module_plan *plan = &self->plans.items[map->recent.module];
    const module *loaded = &self->draft->profile.catalog.modules.items[map->recent.module];
    elf_file file = {0};
    if (plan->stage < wanted && map->recent.known != NULL && !map->recent.is_shim &&
        elf_file_adopt(&file, code_open(map, loaded->path, map->recent.start)) &&
        strcmp(file.id.text, loaded->build_id) == 0) {
        take_early_plan(self, plan, &file, loaded->path);
        advance(plan, &file, loaded->path, wanted);
    }
    elf_file_close(&file);
    return plan;
}

static const char *recent_path(const plan_table *self, const code_map *map)
{
    return self->draft->profile.catalog.modules.items[map->recent.module].path;
}

void plans_note_module(plan_table *self, code_map *map, uint64_t module_start)
{
    const entry_list *exports = &plan_at(self, map, module_start, STAGE_STUDIED)->exports;
    const char *path = recent_path(self, map);
    const entry_point *import = &exports->import;
    bool may_be_patched = import->meaning.is_entry && import->meaning.allocator != ALLOCATOR_LIBC;
    if (import->name[0] != '\0')
        draft_add_blind_spot(
            self->draft, map->process, BLIND_ALLOCATOR_CALLS,
            may_be_patched ? known_allocators[import->meaning.allocator].name : import->name,
            "%s uses %s, which is not followed; blocks that come from it are missing", path,
            import->name);
    /* CPython holds mimalloc, but by default only a free-threaded build ("python3.13t") uses it. */
    if (exports->hidden != 0 && !(runtime_is_python(path) && strrchr(path, 't')[1] == 'h'))
        draft_add_blind_spot(self->draft, map->process, BLIND_LINKED_ALLOCATOR, path,
                             "%s has %s linked in, which is not followed; blocks that come from "
                             "it are missing",
                             path, known_allocators[__builtin_ctz(exports->hidden)].name);
}

/* Returns why the request fails, or NULL. */
static const char *write_batch(const module_plan *plan, uint64_t bias, const patch_request *request,
                               wire_ring *answer)
{
    answer->figures[PATCH_REPLY_SITES] = plan->sites.count;
    for (size_t i = 0; request->area != 0 && i < PATCH_BATCH_SITES; i++) {
        size_t index = request->first_site + i;
        patch_site placed;
        if (index >= plan->sites.count)
            break;
        if (!planner_place(&plan->sites.items[index], bias, request->area + index * sizeof placed,
                           &placed))
            return "no memory is free near it";
        memcpy(answer->text + i * sizeof placed, &placed, sizeof placed);
    }
    return NULL;
}

void plans_answer(plan_table *self, code_map *map, uint64_t module_start,
                  const patch_request *request, wire_ring *answer)
{
    const module_plan *plan = plan_at(self, map, module_start, STAGE_PLANNED);
    const char *failure = plan->failure;
    if (plan->stage != STAGE_PLANNED && request->flags & PATCH_EXPORTED)
        failure = "the file that was loaded cannot be read";
    if (failure == NULL)
        failure = write_batch(plan, map->recent.bias, request, answer);
    answer->success = failure == NULL;
    if (failure != NULL)
        snprintf(answer->text, sizeof answer->text, "%s", failure);
}

void plans_note_outcome(plan_table *self, code_map *map, uint64_t module_start, uint64_t flags,
                        const char *failure)
{
    const module_plan *plan = plan_at(self, map, module_start, STAGE_UNREAD);
    const char *path = recent_path(self, map);
    /* An interposed allocator is seen through the shim. Only a module that imports its own
     * interface misses anything, and that has a blind spot already. */
    if (*failure != '\0' && map->recent.known != NULL && !(flags & PATCH_INTERPOSED))
        draft_add_blind_spot(self->draft, map->process, BLIND_LINKED_ALLOCATOR, failure,
                             "the allocator in %s cannot be patched, so blocks that come from it "
                             "are missing: %s",
                             path, failure);
    if (*failure != '\0' || map->recent.known == NULL)
        return;
    if (module_start == map->program_start && !plan->entries.has_symbols &&
        plan->entries.held & 1 << ALLOCATOR_LIBC)
        draft_warn(self->draft,
                   "%s has its own malloc and no symbols, so only the allocator's functions that "
                   "it exports are followed",
                   path);
    if (plan->inliner != NULL)
        draft_add_blind_spot(self->draft, map->process, BLIND_LINKED_ALLOCATOR, plan->inliner,
                             "the allocator of %s is inlined into %s, and such calls are missing; "
                             "build it apart and without -flto, or mark its functions noinline",
                             path, plan->inliner);
    draft_withdraw_blind_spot(self->draft, map->process, BLIND_LINKED_ALLOCATOR, path);
    for (int id = FIRST_NAMED_ALLOCATOR; plan->entries.held >> id != 0; id++)
        if (plan->entries.held >> id & 1)
            draft_withdraw_blind_spot(self->draft, map->process, BLIND_ALLOCATOR_CALLS,
                                      known_allocators[id].name);
}

void plans_free(plan_table *self)
{
    for (size_t i = 0; i < self->plans.count; i++)
        clear_plan(&self->plans.items[i]);
    for (size_t i = 0; i < self->early.count; i++)
        clear_plan(&self->early.items[i]);
    ARRAY_FREE(self->plans);
    ARRAY_FREE(self->early);
}
