/* Names an inspection's holders: variables from symbols, classes from vtables, and members and
 * other types by following DWARF's types down from each variable. */
#include "common/symbols/symbols.h"

#include "common/symbols/module_reader.h"

/* What is known of the type of a node's variable, or of its blocks. */
typedef struct {
    bool is_known;
    Dwarf_Die type;
    uint64_t start_bytes;  /* added to a child's slot */
    uint64_t stride_bytes; /* above 0 for an array of that type */
} node_type;

static void name_class(module_reader *reader, run_catalog *catalog, holder_node *node)
{
    static const char prefix[] = "vtable for ";
    SCOPED char *name =
        variables_name(module_reader_variables(reader), node->first_word.offset, false);
    if (name != NULL && text_starts_with(name, prefix))
        node->type = string_pool_add(&catalog->strings, name + strlen(prefix));
}

static node_type name_root(module_reader *reader, run_catalog *catalog, holder_node *node)
{
    bool is_thread_local = node->root_kind == HOLDER_THREAD_LOCAL;
    const variable_table *variables = reader != NULL ? module_reader_variables(reader) : NULL;
    uint64_t address = node->variable.offset, start, size_bytes;
    node_type found = {0};
    if (!variables_find(variables, address, is_thread_local, &start, &size_bytes)) {
        const char *file = text_base_name(catalog->modules.items[node->variable.module].path);
        node->root = string_pool_take(
            &catalog->strings,
            text_format("%s%s+0x%" PRIx64, file, is_thread_local ? " TLS" : "", address));
        return found;
    }
    node->root =
        string_pool_take(&catalog->strings, variables_name(variables, address, is_thread_local));
    dwarf_index *dwarf = module_reader_dwarf(reader);
    Dwarf_Die entry;
    frame declared;
    if (dwarf == NULL || !dwarf_index_variable(dwarf, start, is_thread_local, &entry, &declared))
        return found;
    node->file = declared.file;
    node->line = declared.line;
    found.start_bytes = address - start;
    found.is_known = node->kind != HOLDER_SHARED && dwarf_type_of(&entry, &found.type);
    return found;
}

static node_type name_step(const node_type *parent, run_catalog *catalog, holder_node *node)
{
    uint64_t offset = parent->start_bytes + node->slot;
    text_builder member;
    FILE *out = text_begin(&member);
    if (parent->stride_bytes > 0) {
        offset %= parent->stride_bytes;
        fputs("[]", out);
    }
    node_type found = {0};
    found.is_known = dwarf_type_follow(parent->type, offset, out, &found.type) &&
                     dwarf_type_fits(found.type, node->bytes, node->blocks, &found.stride_bytes);
    const char *path = string_pool_take(&catalog->strings, text_finish(&member));
    node->member = *path != '\0' ? path : NULL;
    const char *type = found.is_known ? dwarf_type_name(found.type) : NULL;
    if (type != NULL && node->type == NULL)
        node->type = string_pool_take(
            &catalog->strings, text_format("%s%s", type, found.stride_bytes > 0 ? "[]" : ""));
    return found;
}

/* Types last only as long as their reader, so one module's holders are finished before the next. */
static void name_holders_in(symbolizer *self, run_catalog *catalog, uint32_t module_id,
                            inspection *found)
{
    module_reader *reader = symbolizer_reader(self, catalog, module_id);
    SCOPED node_type *types =
        memory_allocate(found->holders.count + 1, sizeof *types); /* by number */
    for (size_t i = 0; i < found->holders.count; i++) {
        holder_node *node = &found->holders.items[i];
        if (reader != NULL && node->first_word.module == module_id)
            name_class(reader, catalog, node);
        if (node->parent == 0 && node->variable.module == module_id)
            types[i + 1] = name_root(reader, catalog, node);
        else if (types[node->parent].is_known && node->slot != HOLDER_NO_SLOT)
            types[i + 1] = name_step(&types[node->parent], catalog, node);
    }
}

void symbolizer_name_holders(symbolizer *self, run_catalog *catalog, inspection *found)
{
    SCOPED bool *is_used = memory_allocate(catalog->modules.count, sizeof *is_used);
    FOR_EACH (const holder_node, node, found->holders) {
        is_used[node->variable.module] = true;
        is_used[node->first_word.module] = true;
    }
    for (uint32_t id = 1; id < catalog->modules.count; id++)
        if (is_used[id])
            name_holders_in(self, catalog, id, found);
}
