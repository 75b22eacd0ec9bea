#include "recorder/output/generated.h"

#include "common/base/proc.h"
#include "common/debuginfo/perf_map.h"

typedef struct {
    uint64_t address;
    uint32_t location;
} unnamed_call;

typedef struct generated_code {
    uint32_t module, process;
    ARRAY(unnamed_call) waiting;
    bool has_new_calls;
    off_t read_bytes; /* the size of the map when it was last read */
} generated_code;

void generated_add_module(generated_names *self, uint32_t module_id, uint32_t process_id)
{
    *ARRAY_PUSH(self->maps) = (generated_code){.module = module_id, .process = process_id};
    id_map_add(&self->by_module, module_id, (uint32_t)self->maps.count);
    id_map_add(&self->by_process, process_id, (uint32_t)self->maps.count);
}

void generated_free(generated_names *self)
{
    ARRAY_FREE_WITH(self->maps, ARRAY_FREE(item->waiting));
    id_map_free(&self->by_module);
    id_map_free(&self->by_process);
}

/* The folder is everyone's, and keeps the maps of earlier processes with the same pid. */
static bool can_be_ours(const generated_names *self, const struct stat *status)
{
    enum { CLOCK_SLACK_SECONDS = 2 };
    return S_ISREG(status->st_mode) &&
           (geteuid() == 0 || status->st_uid == geteuid() || status->st_uid == 0) &&
           status->st_mtime + CLOCK_SLACK_SECONDS >= self->started;
}

/* Returns NULL if there is none. The process may have a temporary folder of its own. */
static FILE *open_map(const generated_names *self, const profile *saved, const generated_code *code,
                      struct stat *status)
{
    const char *path = saved->catalog.modules.items[code->module].path;
    proc_name inside = proc_path(saved->catalog.processes.items[code->process].pid, "root%s", path);
    const char *place = lstat(inside.text, status) == 0 ? inside.text : path;
    int descriptor = lstat(place, status) == 0 && can_be_ours(self, status)
                         ? open(place, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)
                         : -1;
    return descriptor >= 0 ? fdopen(descriptor, "r") : NULL;
}

DEFINE_ORDER(by_address, unnamed_call, item->address)

static frame *frame_of(run_catalog *catalog, const unnamed_call *call)
{
    return &catalog->frames.items[catalog->locations.items[call->location].first_frame];
}

static void name_calls(run_catalog *catalog, const generated_code *code,
                       const perf_map_entry *entry)
{
    const unnamed_call *call = code->waiting.items, *end = call + code->waiting.count;
    call += SEARCH(0, code->waiting.count, at, call[at].address < entry->start);
    for (; call < end && call->address - entry->start < entry->size; call++)
        *frame_of(catalog, call) = (frame){string_pool_add(&catalog->strings, entry->function),
                                           string_pool_add(&catalog->strings, entry->file), 0};
}

/* A later line replaces an earlier one. Closes the map, and returns the lowest location that got a
 * name, or UINT32_MAX. */
static uint32_t read_map(run_catalog *catalog, generated_code *code, FILE *map)
{
    SCOPED char *line = NULL;
    size_t capacity = 0;
    perf_map_entry entry;
    ARRAY_SORT(code->waiting, by_address);
    while (getline(&line, &capacity, map) > 0)
        if (perf_map_parse(line, &entry))
            name_calls(catalog, code, &entry);
    fclose(map);

    uint32_t lowest = UINT32_MAX;
    FOR_EACH (const unnamed_call, call, code->waiting)
        if (frame_of(catalog, call)->function != NULL && call->location < lowest)
            lowest = call->location;
    ARRAY_KEEP(code->waiting, frame_of(catalog, item)->function == NULL);
    return lowest;
}

/* A forked child runs code that only the map of its parent names. */
static const generated_code *forked_from(const generated_names *self, const run_catalog *catalog,
                                         const generated_code *code)
{
    const process *child = &catalog->processes.items[code->process];
    uint32_t number = id_map_find(&self->by_process, child->parent);
    const process *parent = &catalog->processes.items[child->parent];
    return number != 0 && parent->pid != child->pid && parent->command == child->command
               ? &self->maps.items[number - 1]
               : NULL;
}

static uint32_t resolve_process(const generated_names *self, profile *saved, generated_code *code)
{
    uint32_t lowest = UINT32_MAX;
    for (const generated_code *owner = code; owner != NULL && code->waiting.count > 0;
         owner = code->has_new_calls ? forked_from(self, &saved->catalog, owner) : NULL) {
        struct stat status;
        FILE *map = open_map(self, saved, owner, &status);
        if (map == NULL)
            continue;
        if (!code->has_new_calls && status.st_size == code->read_bytes) {
            fclose(map);
            break;
        }
        code->read_bytes = owner == code ? status.st_size : code->read_bytes;
        lowest = (uint32_t)number_min(lowest, read_map(&saved->catalog, code, map));
    }
    code->has_new_calls = false;
    if (saved->catalog.processes.items[code->process].end != END_NONE)
        ARRAY_FREE(code->waiting);
    return lowest;
}

bool generated_resolve(generated_names *self, profile *saved)
{
    const run_catalog *catalog = &saved->catalog;
    size_t first_new = self->seen_locations;
    self->seen_locations = catalog->locations.count;
    for (size_t id = first_new; id < catalog->locations.count && self->maps.count > 0; id++) {
        const location *call = &catalog->locations.items[id];
        uint32_t number = id_map_find(&self->by_module, call->module);
        if (number != 0) {
            generated_code *code = &self->maps.items[number - 1];
            *ARRAY_PUSH(code->waiting) = (unnamed_call){call->offset, (uint32_t)id};
            code->has_new_calls = true;
        }
    }
    bool renamed = false;
    for (size_t i = 0; i < self->maps.count; i++)
        if (self->maps.items[i].waiting.count > 0)
            renamed |= resolve_process(self, saved, &self->maps.items[i]) < first_new;
    return renamed;
}
