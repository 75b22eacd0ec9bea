#include "analyzer/export/pprof_tables.h"

/* Field numbers, by message. */
enum { MAPPING_ID = 1, MAPPING_LIMIT = 3, MAPPING_PATH = 5, MAPPING_BUILD_ID };
enum { MAPPING_HAS_FUNCTIONS = 7, MAPPING_HAS_INLINED_FRAMES = 10 };
enum { LOCATION_ID = 1, LOCATION_MAPPING, LOCATION_ADDRESS, LOCATION_LINE };
enum { LINE_FUNCTION = 1, LINE_NUMBER };
enum { FUNCTION_ID = 1, FUNCTION_NAME, FUNCTION_FULL_NAME, FUNCTION_FILE };

/* Gives `key` its id in a table, and returns whether that is a new one. */
static bool is_new(id_map *table, uint64_t key, uint32_t *id)
{
    size_t known = table->count;
    return (*id = id_map_number(table, key)) > known;
}

char *pprof_tables_fit_text(const char *text)
{
    char *safe = text_copy_safe(text);
    if (strlen(safe) > PPROF_MAX_TEXT_BYTES) {
        size_t end = PPROF_MAX_TEXT_BYTES - strlen("...");
        while ((safe[end] & 0xc0) == 0x80) /* inside a character */
            end--;
        memcpy(safe + end, "...", sizeof "...");
    }
    return safe;
}

uint32_t pprof_tables_string(pprof_tables *self, const char *text)
{
    uint32_t index = 0;
    if (text == NULL || text[0] == '\0' || !is_new(&self->strings, (uintptr_t)text, &index))
        return index;
    SCOPED char *safe = pprof_tables_fit_text(text);
    protobuf_text(&self->rest, PPROF_STRING, safe);
    return index;
}

static uint32_t mapping_id(pprof_tables *self, uint32_t module_id)
{
    uint32_t id = 0;
    if (module_id == 0 || !is_new(&self->mappings, module_id, &id))
        return id;
    const module *one = &self->whole->profile->catalog.modules.items[module_id];
    protobuf_number(&self->part, MAPPING_ID, id);
    /* A mapping of all memory tells pprof that addresses are already those of the ELF file. */
    protobuf_number(&self->part, MAPPING_LIMIT, UINT64_MAX);
    protobuf_number(&self->part, MAPPING_PATH, pprof_tables_string(self, one->path));
    protobuf_number(&self->part, MAPPING_BUILD_ID, pprof_tables_string(self, one->build_id));
    /* With these flags set, pprof does not open the binary, which may have been rebuilt since. */
    for (unsigned field = MAPPING_HAS_FUNCTIONS; field <= MAPPING_HAS_INLINED_FRAMES; field++)
        protobuf_number(&self->part, field, true);
    protobuf_write(self->file, PPROF_MAPPING, &self->part);
    return id;
}

static uint32_t function_id(pprof_tables *self, const char *name, const frame *source)
{
    uint32_t id, name_index = pprof_tables_string(self, name);
    uint32_t file_index = pprof_tables_string(self, source->file);
    uint32_t full_index = pprof_tables_string(self, source->function);
    if (is_new(&self->functions, id_pair(full_index != 0 ? full_index : name_index, file_index),
               &id)) {
        protobuf_number(&self->part, FUNCTION_ID, id);
        protobuf_number(&self->part, FUNCTION_NAME, name_index);
        /* pprof would cut down a name that equals the full one, by rules of its own. */
        protobuf_number(&self->part, FUNCTION_FULL_NAME, full_index != name_index ? full_index : 0);
        protobuf_number(&self->part, FUNCTION_FILE, file_index);
        protobuf_write(self->file, PPROF_FUNCTION, &self->part);
    }
    return id;
}

static void add_line(pprof_tables *self, uint32_t function, uint32_t line)
{
    protobuf_number(&self->part, LINE_FUNCTION, function);
    protobuf_number(&self->part, LINE_NUMBER, line);
    protobuf_nest(&self->message, LOCATION_LINE, &self->part);
}

uint32_t pprof_tables_location(pprof_tables *self, uint32_t location_id)
{
    uint32_t id;
    if (!is_new(&self->locations, location_id, &id))
        return id;
    const run_catalog *catalog = &self->whole->profile->catalog;
    const location *call = &catalog->locations.items[location_id];
    protobuf_number(&self->message, LOCATION_ID, id);
    protobuf_number(&self->message, LOCATION_MAPPING, mapping_id(self, call->module));
    protobuf_number(&self->message, LOCATION_ADDRESS, call->offset);
    for (uint32_t depth = 0; depth < call->frame_count; depth++) {
        const frame *source = &catalog->frames.items[call->first_frame + depth];
        const char *name = site_index_frame(self->whole->index, location_id, depth).name;
        add_line(self, function_id(self, name, source), source->line);
    }
    protobuf_write(self->file, PPROF_LOCATION, &self->message);
    return id;
}

uint32_t pprof_tables_place(pprof_tables *self, const char *name, const char *file, uint32_t line)
{
    uint32_t id, function = function_id(self, name, &(frame){.file = file});
    /* A function's id is above 0, so this key cannot equal the id of a location in the catalog. */
    if (is_new(&self->locations, id_pair(function, line), &id)) {
        protobuf_number(&self->message, LOCATION_ID, id);
        add_line(self, function, line);
        protobuf_write(self->file, PPROF_LOCATION, &self->message);
    }
    return id;
}

size_t pprof_tables_bytes(const pprof_tables *self)
{
    return protobuf_written_bytes(self->file) + self->rest.count;
}

/* pprof names a profile after its first mapping. So the first mapping is the program, and not a
 * library, on the first stack that has a cost. */
static void map_program(pprof_tables *self)
{
    const profile *run = self->whole->profile;
    const run_catalog *catalog = &run->catalog;
    for (size_t id = 1; id < run->figures.origins.count; id++) {
        uint32_t stack =
            cost_any(&run->figures.origins.items[id]) ? catalog->origins.items[id].stack : 0;
        for (; stack != 0; stack = catalog->stacks.items[stack].parent) {
            uint32_t in = catalog->locations.items[catalog->stacks.items[stack].location].module;
            if (in != 0 && strstr(text_base_name(catalog->modules.items[in].path), ".so") == NULL) {
                mapping_id(self, in);
                return;
            }
        }
    }
}

pprof_tables pprof_tables_open(FILE *out, const report *whole)
{
    pprof_tables self = {.whole = whole, .file = protobuf_open(out)};
    protobuf_text(&self.rest, PPROF_STRING, "");
    map_program(&self);
    return self;
}

void pprof_tables_close(pprof_tables *self)
{
    protobuf_close(self->file, &self->rest);
    ARRAY_FREE(self->message);
    ARRAY_FREE(self->part);
    ARRAY_FREE(self->rest);
    id_map_free(&self->strings);
    id_map_free(&self->mappings);
    id_map_free(&self->functions);
    id_map_free(&self->locations);
}
