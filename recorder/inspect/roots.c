#include "recorder/inspect/roots.h"

#include "common/symbols/runtime.h"

typedef struct opened_module {
    bool was_tried;
    module_reader *reader;
} opened_module;

module_reader *roots_reader(root_table *self, const loaded_module *owner)
{
    ARRAY_EXTEND(self->modules, self->capture->modules.count);
    opened_module *known = &self->modules.items[owner - self->capture->modules.items];
    elf_file file;
    if (!known->was_tried && owner->range.module != 0 &&
        elf_file_open(&file, owner->readable_path)) {
        bool with_dwarf = self->reads_dwarf && !runtime_has_module(owner->file.path);
        if (strcmp(file.id.text, owner->file.build_id) == 0)
            known->reader =
                module_reader_create(&file, owner->file.path, with_dwarf, self->strings);
        elf_file_close(&file);
    }
    known->was_tried = true;
    return known->reader;
}

const variable_table *roots_symbols(root_table *self, const loaded_module *owner)
{
    module_reader *reader = roots_reader(self, owner);
    return reader != NULL ? module_reader_variables(reader) : NULL;
}

static uint32_t add_root(root_table *self, uint64_t key, root added)
{
    self->recent = INDEX_BY_KEY(self->all, self->numbers, key, added) + 1;
    return self->recent - 1;
}

uint32_t roots_named(root_table *self, holder_kind kind, const char *description)
{
    description = string_pool_add(self->strings, description);
    return add_root(self, (uintptr_t)description, (root){.kind = kind, .description = description});
}

static uint32_t described(root_table *self, holder_kind kind, const char *what, const char *whose)
{
    char text[320];
    const char *slash = kind == HOLDER_GLOBAL ? strrchr(whose, '/') : NULL;
    snprintf(text, sizeof text, "%s %s", what, slash != NULL ? slash + 1 : whose);
    return roots_named(self, kind, text);
}

/* `offset` is that of `address` in the module's file or thread-local block. A thread-local variable
 * is one root for all threads. */
static bool add_variable(root_table *self, holder_kind kind, const loaded_module *owner,
                         uint64_t offset, uint64_t address)
{
    uint64_t start, size;
    bool is_thread_local = kind == HOLDER_THREAD_LOCAL;
    if (owner == NULL || self->is_nameless ||
        !variables_find(roots_symbols(self, owner), offset, is_thread_local, &start, &size))
        return false;
    /* The top bits set a variable's key apart from a named root's, which is a string's address. */
    uint64_t key = (uint64_t)(2 + is_thread_local) << 62 | (owner->range.bias + start);
    address_range extent = {address - (offset - start), size};
    uint32_t index =
        add_root(self, key, (root){kind, "a variable", .variable = {owner->range.module, start}});
    if (self->all.items[index].extent.start != extent.start)
        *ARRAY_PUSH(self->copies) = (variable_copy){index, extent.start, owner};
    self->all.items[index].extent = extent;
    return true;
}

static bool add_thread_local(root_table *self, const wire_thread *owner, uint64_t address)
{
    const wire_window *window = self->capture->process.window;
    int64_t offset = (int64_t)(address - owner->thread_pointer);
    wire_tls_module nearest = {0, INT64_MIN};
    for (size_t i = 0; i < number_min(window->tls_module_count, WINDOW_TLS_MODULES); i++)
        if (window->tls_modules[i].offset <= offset &&
            window->tls_modules[i].offset > nearest.offset)
            nearest = window->tls_modules[i];
    return add_variable(self, HOLDER_THREAD_LOCAL,
                        capture_module_at(self->capture, nearest.module_address),
                        (uint64_t)offset - (uint64_t)nearest.offset, address);
}

uint32_t roots_at(root_table *self, area place, uint64_t address)
{
    const process_capture *capture = self->capture;
    if (self->recent != 0 && range_holds(self->all.items[self->recent - 1].extent, address))
        return self->recent - 1;
    if (place.use == USE_STACK || place.use == USE_THREAD_LOCAL) {
        const wire_thread *owner = &capture->threads.items[place.thread];
        const char *name = owner->tid == capture->own_pid ? "the main thread" : owner->name;
        if (place.use == USE_STACK)
            return described(self, HOLDER_STACK, "stack of", name);
        return add_thread_local(self, owner, address)
                   ? self->recent - 1
                   : described(self, HOLDER_THREAD_LOCAL, "thread-local data of", name);
    }
    const loaded_module *owner =
        place.use == USE_GLOBAL ? capture_module_at(capture, address) : NULL;
    if (owner != NULL)
        return add_variable(self, HOLDER_GLOBAL, owner, address - owner->range.bias, address)
                   ? self->recent - 1
                   : described(self, HOLDER_GLOBAL, "data of",
                               owner->range.module != 0 ? owner->file.path : "a module");
    const region *holder = regions_find(&capture->map.regions, address);
    return holder != NULL && holder->name[0] != '\0'
               ? described(self, HOLDER_MAPPING, "mapping of", holder->name)
               : roots_named(self, HOLDER_MAPPING, "anonymous mappings");
}

void roots_free(root_table *self)
{
    ARRAY_FREE_WITH(self->modules, module_reader_destroy(item->reader));
    ARRAY_FREE(self->all);
    ARRAY_FREE(self->copies);
    id_map_free(&self->numbers);
}
