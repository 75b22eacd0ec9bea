#include "recorder/tracking/code.h"

#include <glob.h>

#include "common/base/hash.h"
#include "common/base/proc.h"
#include "common/symbols/elf_file.h"
#include "common/symbols/elf_traits.h"
#include "common/symbols/runtime.h"

typedef struct {
    const char *path, *build_id;
    uint64_t inode, size_bytes, changed_ns; /* of a file with no build id; otherwise 0 */
} module_key;

typedef struct known_module {
    module_key key;
    uint32_t id;
    uint32_t mappings; /* in all processes */
    bool has_lost_api; /* see elf_has_lost_api */
    UT_hash_handle hh;
} known_module;

int code_open(const code_map *map, const char *path, uint64_t start)
{
    const char *own = "/proc/self/";
    int descriptor = open_regular_file(text_starts_with(path, own)
                                           ? proc_path(map->pid, "%s", path + strlen(own)).text
                                           : proc_path(map->pid, "root/%s", path).text);
    if (descriptor < 0 && !text_starts_with(path, own))
        descriptor = open_regular_file(path);
    if (descriptor >= 0 || path[0] != '/')
        return descriptor;

    glob_t found;
    if (glob(proc_path(map->pid, "map_files/%" PRIx64 "-*", start).text, 0, NULL, &found) == 0)
        descriptor = open_regular_file(found.gl_pathv[0]);
    globfree(&found);
    /* Opening map_files takes privileges. The program itself can be opened without them. */
    if (descriptor < 0 && start == map->program_start)
        return open_regular_file(proc_path(map->pid, "exe").text);
    return descriptor;
}

/* With no build id, only the file tells a rebuilt module from the one that was at its path. */
static module_key key_of(module_table *self, const code_map *map, const code_range *range,
                         const char *id_text, const char *path)
{
    module_key key = {.path = draft_text(self->draft, path),
                      .build_id = draft_text(self->draft, id_text)};
    SCOPED_DESCRIPTOR descriptor = *id_text == '\0' ? code_open(map, path, range->start) : -1;
    struct stat status;
    if (descriptor >= 0 && fstat(descriptor, &status) == 0) {
        key.inode = status.st_ino;
        key.size_bytes = (uint64_t)status.st_size;
        key.changed_ns =
            (uint64_t)status.st_mtim.tv_sec * 1000000000 + (uint64_t)status.st_mtim.tv_nsec;
    }
    return key;
}

/* Returns NULL when the catalog is full. */
static known_module *find_module(module_table *self, module_key key)
{
    known_module *known;
    /* NOLINTNEXTLINE(clang-analyzer-core.*): it cannot follow a pointer that is read as bytes. */
    HASH_FIND(hh, self->known, &key, sizeof key, known);
    if (known != NULL || self->draft->profile.catalog.modules.count == INTERNER_MAX_MODULES)
        return known;
    known = memory_allocate(1, sizeof *known);
    known->key = key;
    known->id = (uint32_t)self->draft->profile.catalog.modules.count;
    *ARRAY_PUSH(self->draft->profile.catalog.modules) = (module){key.path, key.build_id};
    HASH_ADD(hh, self->known, key, sizeof key, known);
    return known;
}

/* The file is opened now, since the program may delete or rebuild it before it is read. */
static void add_mapping(const code_map *map, const code_range *range)
{
    known_module *known = range->known;
    writer *output = map->table->draft->writer;
    if (known->mappings++ > 0 || output == NULL || range->is_shim)
        return;
    int descriptor = code_open(map, known->key.path, range->start);
    if (descriptor < 0)
        return;
    known->has_lost_api = range->start == map->program_start && elf_has_lost_api(descriptor);
    writer_submit(output, (writer_job){JOB_MODULE, known->id, .descriptor = descriptor});
}

static void drop_mapping(const code_map *map, known_module *known, bool may_return)
{
    if (known == NULL || --known->mappings > 0 || map->table->draft->writer == NULL)
        return;
    draft_send(map->table->draft); /* its addresses are named while the file is still open */
    writer_submit(map->table->draft->writer,
                  (writer_job){JOB_RETIRE, known->id, .may_return = may_return});
}

void code_free_modules(module_table *self)
{
    HASH_FREE_ALL(self->known);
    id_map_free(&self->early_ends);
}

/* Returns the module that stands for a process's generated code. Each process has its own, since
 * two may have different code at one address. */
static uint32_t generated_module(code_map *map)
{
    profile_draft *draft = map->table != NULL ? map->table->draft : NULL;
    if (map->generated_module != 0 || draft == NULL || draft->writer == NULL ||
        draft->profile.catalog.modules.count >= INTERNER_MAX_MODULES / 2)
        return map->generated_module;
    char path[48];
    snprintf(path, sizeof path, PERF_MAP_PREFIX "%d.map", map->own_pid);
    map->generated_module = (uint32_t)draft->profile.catalog.modules.count;
    module added = {draft_text(draft, path), draft_text(draft, "")};
    *ARRAY_PUSH(draft->profile.catalog.modules) = added;
    writer_submit(draft->writer,
                  (writer_job){JOB_GENERATED, map->generated_module, .process = map->process});
    return map->generated_module;
}

void code_find(code_map *map, uint64_t address)
{
    size_t count = SEARCH_UP_TO(map->ranges, start, address);
    const code_range *range = count > 0 ? &map->ranges.items[count - 1] : NULL;
    if (range != NULL && address - range->start < range->size)
        map->recent = *range;
    else
        map->recent = (code_range){.start = address, .size = 1, .module = generated_module(map)};
}

void code_unwind(code_map *map, uint64_t return_address, int frame_pointer, uint64_t *figures_out,
                 reply answer)
{
    code_find(map, return_address - 1);
    if (map->recent.module == 0 || map->table->draft->writer == NULL) {
        figures_out[WIRE_UNWIND_ANSWER] = WIRE_NO_RULES;
        reply_give(answer);
        return;
    }
    draft_send(map->table->draft);
    uint64_t offset = return_address - 1 - map->recent.bias;
    writer_submit(map->table->draft->writer,
                  (writer_job){JOB_UNWIND, map->recent.module,
                               .unwind = {offset, frame_pointer, figures_out}, &answer, 1});
}

void code_note_early_end(code_map *map, uint32_t stack)
{
    if (stack == 0 || map->table == NULL || map->table->draft->writer == NULL)
        return;
    uint32_t location_id = map->table->draft->profile.catalog.stacks.items[stack].location;
    size_t known = map->table->early_ends.count;
    if (id_map_number(&map->table->early_ends, location_id) > known)
        writer_submit(map->table->draft->writer,
                      (writer_job){JOB_EARLY_END, .location = location_id});
}

void code_unload(code_map *map, uint64_t start)
{
    size_t count = SEARCH_UP_TO(map->ranges, start, start);
    map->recent = (code_range){0};
    if (count == 0 || map->ranges.items[count - 1].start != start)
        return;
    drop_mapping(map, map->ranges.items[count - 1].known, false);
    ARRAY_REMOVE(map->ranges, count - 1);
}

void code_unload_all(code_map *map)
{
    ARRAY_FREE_WITH(map->ranges, drop_mapping(map, item->known, true));
    map->recent = (code_range){0};
}

void code_load(module_table *self, code_map *map, code_range range, const char *id_text,
               const char *path)
{
    map->table = self;
    if (map->ranges.count == 0) /* a process reports its program first */
        map->program_start = range.start;
    range.is_shim = map->shim_address - range.start < range.size;
    const known_module *loaded = range.known =
        find_module(self, key_of(self, map, &range, id_text, path));
    range.module = loaded != NULL ? loaded->id : 0;
    if (loaded != NULL)
        add_mapping(map, &range);
    if (loaded != NULL && loaded->has_lost_api) {
        blind_table_note_spans(&self->draft->blind, map->process);
        draft_add_blind_spot(self->draft, map->process, BLIND_SPAN_CALLS, path,
                             "the spans of %s are missing: mold linked it with an earlier "
                             "release's heapprof.h or crate; rebuild it with this release's",
                             path);
    }
    code_unload(map, range.start);
    size_t index = SEARCH_UP_TO(map->ranges, start, range.start);
    *ARRAY_INSERT(map->ranges, index) = range;
}
