#include "common/symbols/symbols.h"

#include <sys/resource.h>

#include "common/symbols/runtime.h"

/* A process tree may run thousands of programs. Beyond these bounds, the module that was used
 * longest ago is let go, and is opened again by its path if it is needed again. */
enum { MOST_HELD_MODULES = 1024, MOST_COPIED_BYTES = 256 << 20 };

/* A module holds up to four descriptors, and the rest of the recorder needs its share. */
enum { DESCRIPTORS_PER_HELD_MODULE = 6 };

typedef struct {
    bool adopted, identified, missing;
    bool retired;         /* no process has it mapped */
    int descriptor;       /* while `adopted` */
    struct stat identity; /* once `identified`: stands in for a build id where there is none */
    module_reader *reader;
    uint64_t last_use, checked_batch;
} module_state;

struct symbolizer {
    ARRAY(module_state) modules; /* by id */
    ARRAY(uint32_t) held;        /* ids of those with a descriptor or a reader */
    size_t most_held, resolved_count;
    uint64_t copied_bytes, clock, batch;
    bool lacked_descriptors;
};

symbolizer *symbolizer_create(void)
{
    symbolizer *self = memory_allocate(1, sizeof *self);
    self->resolved_count = 1;
    struct rlimit descriptors = {RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(RLIMIT_NOFILE, &descriptors);
    self->most_held =
        number_min(MOST_HELD_MODULES, descriptors.rlim_cur / DESCRIPTORS_PER_HELD_MODULE);
    return self;
}

static void release(symbolizer *self, uint32_t module_id)
{
    module_state *state = &self->modules.items[module_id];
    if (state->adopted)
        close(state->descriptor);
    if (state->reader != NULL)
        self->copied_bytes -= module_reader_copied_bytes(state->reader);
    module_reader_destroy(state->reader);
    state->adopted = false;
    state->reader = NULL;
    for (size_t i = 0; i < self->held.count; i++)
        if (self->held.items[i] == module_id)
            self->held.items[i] = self->held.items[--self->held.count];
}

void symbolizer_destroy(symbolizer *self)
{
    if (self == NULL)
        return;
    while (self->held.count > 0)
        release(self, self->held.items[0]);
    ARRAY_FREE(self->held);
    ARRAY_FREE(self->modules);
    free(self);
}

/* Returns the held module that was used longest ago, or 0. */
static uint32_t find_idlest(const symbolizer *self, bool with_reader)
{
    const module_state *states = self->modules.items;
    uint32_t idlest = 0;
    FOR_EACH (const uint32_t, id, self->held)
        if ((!with_reader || states[*id].reader != NULL) &&
            (idlest == 0 || states[*id].last_use < states[idlest].last_use))
            idlest = *id;
    return idlest;
}

static void hold(symbolizer *self, uint32_t module_id)
{
    if (self->held.count > 0 && self->held.count >= self->most_held)
        release(self, find_idlest(self, false));
    while (self->copied_bytes > MOST_COPIED_BYTES)
        release(self, find_idlest(self, true));
    *ARRAY_PUSH(self->held) = module_id;
    self->modules.items[module_id].last_use = ++self->clock;
}

void symbolizer_adopt(symbolizer *self, uint32_t module_id, int descriptor)
{
    assert(descriptor >= 0);
    if (descriptor < 0)
        return;
    ARRAY_EXTEND(self->modules, (size_t)module_id + 1);
    module_state *state = &self->modules.items[module_id];
    state->retired = false;
    if (module_id == 0 || state->reader != NULL) {
        close(descriptor);
        return;
    }
    release(self, module_id);
    hold(self, module_id);
    state->adopted = true;
    state->missing = false;
    state->descriptor = descriptor;
    state->identified = fstat(descriptor, &state->identity) == 0;
}

void symbolizer_retire(symbolizer *self, uint32_t module_id, bool may_return)
{
    ARRAY_EXTEND(self->modules, (size_t)module_id + 1);
    self->modules.items[module_id].retired = true;
    if (!may_return)
        release(self, module_id);
}

void symbolizer_close_deleted(symbolizer *self, const run_catalog *catalog)
{
    for (size_t i = self->held.count; i-- > 0;) {
        uint32_t id = self->held.items[i];
        const module_state *state = &self->modules.items[id];
        struct stat now;
        if (state->retired && id < catalog->modules.count &&
            (stat(catalog->modules.items[id].path, &now) != 0 ||
             !file_is_unchanged(&state->identity, &now)))
            release(self, id);
    }
}

static void check_descriptors(symbolizer *self)
{
    SCOPED_DESCRIPTOR spare = open("/", O_PATH | O_CLOEXEC);
    self->lacked_descriptors |= spare < 0 && (errno == EMFILE || errno == ENFILE);
}

bool symbolizer_lacked_descriptors(const symbolizer *self)
{
    return self->lacked_descriptors;
}

/* Closes `file` unless it is the one that the program ran. */
static bool keep_if_same(module_state *state, const module *wanted, elf_file *file)
{
    if (strcmp(file->id.text, wanted->build_id) == 0 &&
        (*wanted->build_id != '\0' || !state->identified ||
         file_is_unchanged(&state->identity, &file->status))) {
        state->identity = file->status;
        state->identified = true;
        return true;
    }
    elf_file_close(file);
    return false;
}

static void load(symbolizer *self, run_catalog *catalog, uint32_t module_id)
{
    module_state *state = &self->modules.items[module_id];
    const module *wanted = &catalog->modules.items[module_id];
    int descriptor = state->adopted ? state->descriptor : -1;
    state->adopted = false;
    release(self, module_id);

    elf_file file;
    state->missing = !(elf_file_adopt(&file, descriptor) && keep_if_same(state, wanted, &file)) &&
                     !(elf_file_open(&file, wanted->path) && keep_if_same(state, wanted, &file));
    check_descriptors(self);
    if (state->missing)
        return;
    hold(self, module_id);
    /* The runtime's DWARF is not read: sites are in the user's code, and unpacking libc's would
     * take longer than many runs do. */
    state->reader = module_reader_create(&file, wanted->path, !runtime_has_module(wanted->path),
                                         &catalog->strings);
    self->copied_bytes += module_reader_copied_bytes(state->reader);
}

static module_reader *reader_of(symbolizer *self, run_catalog *catalog, uint32_t module_id)
{
    module_state *state = &self->modules.items[module_id];
    if (state->reader != NULL && state->checked_batch != self->batch &&
        !module_reader_is_readable(state->reader))
        release(self, module_id);
    if (state->reader == NULL && !state->missing && module_id != 0)
        load(self, catalog, module_id);
    state->checked_batch = self->batch;
    state->last_use = ++self->clock;
    return state->reader;
}

module_reader *symbolizer_reader(symbolizer *self, run_catalog *catalog, uint32_t module_id)
{
    ARRAY_EXTEND(self->modules, catalog->modules.count);
    self->batch++;
    return reader_of(self, catalog, module_id);
}

void symbolizer_resolve(symbolizer *self, run_catalog *catalog)
{
    ARRAY_EXTEND(self->modules, catalog->modules.count);
    self->batch++;
    frame frames[MAX_INLINED_FRAMES];
    for (; self->resolved_count < catalog->locations.count; self->resolved_count++) {
        location *call = &catalog->locations.items[self->resolved_count];
        module_reader *reader = reader_of(self, catalog, call->module);
        frames[0] = (frame){0};
        size_t count = reader != NULL ? module_reader_find(reader, call->offset, frames) : 1;
        location_set_frames(catalog, call, frames, count);
    }
}
