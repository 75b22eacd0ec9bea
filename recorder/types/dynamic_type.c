#include "recorder/types/dynamic_type.h"

#include "common/symbols/type_names.h"

void dynamic_types_free(dynamic_types *self)
{
    ARRAY_FREE(self->known);
    id_map_free(&self->numbers);
}

/* Reads what stands at one of a module's own addresses. */
typedef dynamic_object table_reader(dynamic_types *self, module_reader *reader, uint64_t address);

static dynamic_object look_up(dynamic_types *self, uint64_t address, table_reader *read)
{
    uint64_t bias;
    module_reader *reader = self->view->find_module(self->view->context, address, &bias);
    return reader != NULL
               ? *ITEM_BY_KEY(self->known, self->numbers, address ^ (uintptr_t)read << 32,
                              read(self, reader, address - bias))
               : (dynamic_object){0};
}

static dynamic_object read_class(dynamic_types *self, module_reader *reader, uint64_t address)
{
    static const char PREFIX[] = "vtable for ";
    SCOPED char *symbol = variables_name(module_reader_variables(reader), address, false);
    if (symbol == NULL || !text_starts_with(symbol, PREFIX))
        return (dynamic_object){0};
    const char *name = symbol + strlen(PREFIX);
    SCOPED char *simple = type_name_simplify(name);
    bool is_llvm = text_starts_with(simple, "__shared_ptr_emplace<");
    bool is_control = is_llvm || text_starts_with(simple, "_Sp_counted_ptr_inplace<");
    if (!is_control && type_name_is_library(name) && simple[0] == '_')
        return (dynamic_object){0};
    SCOPED char *inner = is_control ? type_name_first_argument(name) : NULL;
    data_type *type = type_table_named(self->table, reader, inner ?: name)
                          ?: type_table_add(self->table, inner ?: name);
    return (dynamic_object){type, is_control ? dynamic_control_bytes(type, is_llvm) : 0};
}

dynamic_object dynamic_type_at(dynamic_types *self, uint64_t address)
{
    return look_up(self, view_word(self->view, address), read_class);
}

/* rustc describes each vtable as a variable, whose type names the type that it serves. */
static dynamic_object read_trait(dynamic_types *self, module_reader *reader, uint64_t address)
{
    dwarf_index *dwarf = module_reader_dwarf(reader);
    Dwarf_Attribute served;
    Dwarf_Die entry;
    bool is_found = dwarf != NULL && dwarf_index_variable(dwarf, address, false, &entry) &&
                    dwarf_type_of(&entry, &entry) &&
                    dwarf_formref_die(dwarf_attr(&entry, DW_AT_containing_type, &served), &entry);
    return (dynamic_object){.type = is_found ? type_table_at(self->table, reader, entry) : NULL};
}

data_type *dynamic_trait_object(dynamic_types *self, uint64_t vtable)
{
    return look_up(self, vtable, read_trait).type;
}

/* The function poll<Future, Scheduler> runs a Cell<Future, Scheduler>. */
static dynamic_object read_task(dynamic_types *self, module_reader *reader, uint64_t address)
{
    dwarf_index *dwarf = module_reader_dwarf(reader);
    Dwarf_Die function;
    size_t depth = 0;
    while (dwarf != NULL && dwarf_index_function(dwarf, address, depth, &function))
        depth++;
    const char *name = depth > 0 ? dwarf_diename(&function) : NULL;
    if (name == NULL || !text_starts_with(name, "poll<"))
        return (dynamic_object){0};
    SCOPED char *cell = text_format("tokio::runtime::task::core::Cell%s", strchr(name, '<'));
    return (dynamic_object){.type = type_table_named(self->table, reader, cell)};
}

data_type *dynamic_task(dynamic_types *self, data_type *header, uint64_t address)
{
    uint64_t vtable = 0, poll = 0;
    if (header == NULL || strcmp(header->qualified, "tokio::runtime::task::core::Header") != 0)
        return header;
    data_type *table = data_type_find(header, "vtable", &vtable);
    if (table == NULL || data_type_find(data_type_target(table), "poll", &poll) == NULL)
        return header;
    uint64_t function = view_word(self->view, view_word(self->view, address + vtable) + poll);
    return look_up(self, function, read_task).type ?: header;
}
