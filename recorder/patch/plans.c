#include "recorder/patch/plans.h"

#include <envz.h>

#include "common/base/proc.h"
#include "common/symbols/debug_file.h"

void plans_make_early(plan_table *self, int32_t pid)
{
    struct stat program = {0};
    stat(proc_path(pid, "exe").text, &program);
    SCOPED region_list mappings = {0};
    SCOPED char *names = proc_read(proc_path(pid, "maps").text, NULL);
    proc_parse_regions(names, (uint64_t)getpagesize(), &mappings);
    FOR_EACH (const region, mapping, mappings) {
        const char *path = mapping->name;
        SCOPED_BY(elf_file_close) elf_file file = {0};
        if (!mapping->executable || path[0] != '/' ||
            !elf_file_open(&file, proc_path(pid, "root%s", path).text))
            continue;
        module_study *plan = ARRAY_PUSH(self->early);
        bool is_program = file_is_unchanged(&program, &file.status);
        study_read(plan, &file, path, is_program);
        study_plan(plan, &file, path, is_program);
    }
}

static void take_early_plan(plan_table *self, module_study *plan, const elf_file *file,
                            const char *path)
{
    for (size_t i = 0; i < self->early.count && !plan->is_read; i++) {
        module_study *early = &self->early.items[i];
        SCOPED_BY(elf_file_close) elf_file debug = {0};
        /* The loader may know the file by another path, beside which its debug file lies. */
        if (file_is_unchanged(&early->file, &file->status) &&
            (early->entries.has_symbols || !debug_file_open(&debug, file, path))) {
            *plan = *early;
            *early = (module_study){0};
        }
    }
}

/* Returns the study of the module at an address, and sets `map->recent` to that module. The study
 * stays as it is if the file that was loaded cannot be read. */
static module_study *study_at(plan_table *self, code_map *map, uint64_t address, bool needs_plan)
{
    code_find(map, address);
    ARRAY_EXTEND(self->plans, map->recent.module + 1);
    module_study *plan = &self->plans.items[map->recent.module];
    const module *loaded = &self->draft->profile.catalog.modules.items[map->recent.module];
    bool is_program = map->recent.start == map->program_start;
    SCOPED_BY(elf_file_close) elf_file file = {0};
    if (!(needs_plan ? plan->is_planned : plan->is_read) && map->recent.known != NULL &&
        !map->recent.is_shim &&
        elf_file_adopt(&file, code_open(map, loaded->path, map->recent.start)) &&
        strcmp(file.id.text, loaded->build_id) == 0) {
        take_early_plan(self, plan, &file, loaded->path);
        if (!plan->is_read)
            study_read(plan, &file, loaded->path, is_program);
        if (needs_plan && !plan->is_planned)
            study_plan(plan, &file, loaded->path, is_program);
    }
    return plan;
}

static const char *recent_path(const plan_table *self, const code_map *map)
{
    return self->draft->profile.catalog.modules.items[map->recent.module].path;
}

/* The subject of the recent module's blind spots that patching does not end. The others' is its
 * path. */
static const char *gap_subject(const plan_table *self, const code_map *map)
{
    SCOPED char *text = text_format("the rest of %s", recent_path(self, map));
    return draft_text(self->draft, text);
}

/* Adds a blind spot for the recent module, unless `text` is NULL. */
static void tell(plan_table *self, const code_map *map, const char *subject, const char *text)
{
    if (text != NULL)
        draft_add_blind_spot(self->draft, map->process, BLIND_LINKED_ALLOCATOR, subject, "%s %s",
                             recent_path(self, map), text);
}

/* An ordinary CPython cuts its small objects from mappings of its own, and leaves its mimalloc
 * idle, unless it is told otherwise. Warns of the former, and returns whether the latter is so. */
static bool is_idle_python(profile_draft *draft, const module_study *plan, int32_t pid)
{
    if (plan->entries.python != PYTHON_ORDINARY)
        return false;
    size_t size_bytes = 0;
    SCOPED char *variables = proc_read(proc_path(pid, "environ").text, &size_bytes);
    const char *choice = envz_get(variables, size_bytes, "PYTHONMALLOC");
    bool uses_mimalloc = choice != NULL && text_starts_with(choice, "mimalloc");
    if (size_bytes > 0 && !uses_mimalloc && (choice == NULL || !text_starts_with(choice, "malloc")))
        draft_warn(draft, "Python's objects of up to 512 bytes bypass malloc, so they are missing "
                          "and can hide leaks; PYTHONMALLOC=malloc counts them");
    return !uses_mimalloc && !(plan->entries.held & 1 << ALLOCATOR_LIBC);
}

void plans_note_module(plan_table *self, code_map *map, uint64_t module_start)
{
    const module_study *plan = study_at(self, map, module_start, false);
    const char *path = recent_path(self, map);
    FOR_EACH (const entry_point, import, plan->entries.imports) {
        bool is_libcs = import->meaning.allocator == ALLOCATOR_LIBC;
        /* A malloc that is built on __libc_malloc is seen at its own entry. */
        if (is_libcs && plan->entries.exported & 1 << ALLOCATOR_LIBC)
            continue;
        draft_add_blind_spot(
            self->draft, map->process, BLIND_ALLOCATOR_CALLS,
            known_allocators[import->meaning.allocator].name,
            "%s uses %s, which is not followed; blocks that come from it are missing", path,
            import->name);
    }
    if (!is_idle_python(self->draft, plan, map->pid))
        tell(self, map, path, plan->unpatched);
    tell(self, map, gap_subject(self, map), plan->unfollowed);
}

/* Returns why the request fails, or NULL. */
static const char *write_batch(const module_study *plan, uint64_t bias,
                               const patch_request *request, wire_ring *answer)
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
    const module_study *plan = study_at(self, map, module_start, true);
    const char *failure = plan->failure;
    if (!plan->is_planned && request->flags & PATCH_EXPORTED)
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
    const module_study *plan = study_at(self, map, module_start, false);
    const char *path = recent_path(self, map);
    /* An interposed allocator is seen through the shim. Only a module that imports its own
     * interface misses anything, and that has a blind spot already. */
    if (*failure != '\0' && map->recent.known != NULL && !(flags & PATCH_INTERPOSED) &&
        !is_idle_python(self->draft, plan, map->pid))
        draft_add_blind_spot(self->draft, map->process, BLIND_LINKED_ALLOCATOR, failure,
                             "the allocator in %s cannot be patched, so blocks that come from it "
                             "are missing: %s",
                             path, failure);
    if (*failure != '\0' || map->recent.known == NULL)
        return;
    draft_withdraw_blind_spot(self->draft, map->process, BLIND_LINKED_ALLOCATOR, path);
    const char *subject = gap_subject(self, map);
    if (flags & PATCH_REPORTS)
        draft_withdraw_blind_spot(self->draft, map->process, BLIND_LINKED_ALLOCATOR, subject);
    tell(self, map, subject, plan->gap);
    for (int id = FIRST_NAMED_ALLOCATOR; plan->entries.held >> id != 0; id++)
        if (plan->entries.held >> id & 1)
            draft_withdraw_blind_spot(self->draft, map->process, BLIND_ALLOCATOR_CALLS,
                                      known_allocators[id].name);
}

void plans_free(plan_table *self)
{
    ARRAY_FREE_WITH(self->plans, study_free(item));
    ARRAY_FREE_WITH(self->early, study_free(item));
}
