#include "common/symbols/module_reader.h"

#include "common/debuginfo/allocated_type.h"
#include "common/symbols/debug_file.h"
#include "common/symbols/symbol_table.h"
#include "common/wire/arch/arch.h"

struct module_reader {
    elf_file binary, debug;
    string_pool *strings;
    dwarf_index *dwarf;
    symbol_table symbols;
    /* MiniDebugInfo, of a file that has only dynamic symbols. */
    elf_file mini;
    void *mini_image;
    symbol_table mini_symbols;
    dwarf_file unwind_rules;   /* opened when first asked for, if there is no `dwarf` */
    Dwarf_CFI *frames;         /* of .eh_frame, opened when first asked for */
    variable_table *variables; /* made when first asked for */
};

module_reader *module_reader_create(elf_file *file, const char *path, bool with_dwarf,
                                    string_pool *strings)
{
    module_reader *self = memory_allocate(1, sizeof *self);
    self->binary = *file;
    *file = (elf_file){0};
    self->strings = strings;

    const elf_file *described = &self->binary;
    if (!elf_file_has_dwarf(described) && debug_file_open(&self->debug, &self->binary, path))
        described = &self->debug;
    if (with_dwarf && elf_file_has_dwarf(described))
        self->dwarf = dwarf_index_create(described, path, strings);

    if (!symbol_table_load(&self->symbols, &self->binary, SHT_SYMTAB) &&
        !symbol_table_load(&self->symbols, &self->debug, SHT_SYMTAB)) {
        symbol_table_load(&self->symbols, &self->binary, SHT_DYNSYM);
        self->mini.elf = mini_debug_open(self->binary.elf, &self->mini_image);
        symbol_table_load(&self->mini_symbols, &self->mini, SHT_SYMTAB);
    }
    /* The runtime's libraries have many aliases, and are never a site beside the user's code. */
    self->symbols.names_folded = self->mini_symbols.names_folded = with_dwarf;
    return self;
}

void module_reader_destroy(module_reader *self)
{
    if (self == NULL)
        return;
    dwarf_cfi_end(self->frames);
    variables_close(self->variables);
    symbol_table_free(&self->symbols);
    symbol_table_free(&self->mini_symbols);
    elf_end(self->mini.elf);
    free(self->mini_image);
    dwarf_file_close(&self->unwind_rules);
    dwarf_index_destroy(self->dwarf);
    elf_file_close(&self->debug);
    elf_file_close(&self->binary);
    free(self);
}

bool module_reader_is_readable(const module_reader *self)
{
    return elf_file_is_readable(&self->binary) && elf_file_is_readable(&self->debug) &&
           (self->dwarf == NULL || dwarf_index_is_readable(self->dwarf));
}

bool module_reader_has_symbols(const module_reader *self)
{
    GElf_Shdr header;
    return self->dwarf != NULL || self->mini.elf != NULL ||
           elf_file_section(&self->binary, SHT_SYMTAB, &header) != NULL ||
           elf_file_section(&self->debug, SHT_SYMTAB, &header) != NULL;
}

uint64_t module_reader_copied_bytes(const module_reader *self)
{
    return (uint64_t)(self->binary.mapped ? 0 : self->binary.status.st_size) +
           (uint64_t)(self->debug.mapped ? 0 : self->debug.status.st_size);
}

/* With line tables alone, DWARF has "add" for the symbol "app::Store::add". */
static bool says_more(const char *symbol, const char *described)
{
    if (described == NULL || strstr(symbol, FOLDED_SEPARATOR) != NULL)
        return true;
    size_t length = strcspn(described, "<(:");
    if (described[length] == '(' || described[length] == ':')
        return false;
    if (described[0] == '{') /* a closure, which the two spell differently */
        return strstr(symbol, "::{") != NULL;
    for (const char *scope = symbol; (scope = strstr(scope, "::")) != NULL; scope += 2)
        if (strncmp(scope + 2, described, length) == 0 && strchr("<([:", scope[2 + length]))
            return true;
    return false;
}

size_t module_reader_find(module_reader *self, uint64_t address, frame out[MAX_INLINED_FRAMES])
{
    size_t count = self->dwarf != NULL ? dwarf_index_find(self->dwarf, address, out) : 0;
    if (count == 0)
        out[count++] = (frame){0};
    const char *symbol = symbol_table_find(&self->symbols, address, self->strings);
    if (symbol == NULL)
        symbol = symbol_table_find(&self->mini_symbols, address, self->strings);
    if (symbol != NULL && says_more(symbol, out[count - 1].function))
        out[count - 1].function = symbol;
    return count;
}

/* The constructor of a `new` is inlined or called soon after, once its arguments are ready. */
static bool find_constructed(module_reader *self, uint64_t address, Dwarf_Die *out)
{
    uint8_t code[512];
    ssize_t size = 0;
    GElf_Phdr part;
    for (int i = 0; gelf_getphdr(self->binary.elf, i, &part) != NULL; i++)
        if (part.p_type == PT_LOAD && address + 1 - part.p_vaddr < part.p_filesz)
            size = pread(self->binary.descriptor, code, sizeof code,
                         (off_t)(address + 1 - part.p_vaddr + part.p_offset));
    for (ssize_t at = 0; at + ARCH_CALL_BYTES <= size; at++) {
        uint64_t site = address + 1 + (uint64_t)at, target = arch_call_target(code + at, site);
        if (target != 0 && dwarf_index_constructed(self->dwarf, address, site, target, out))
            return true;
    }
    return dwarf_index_constructed(self->dwarf, address, 0, 0, out);
}

bool module_reader_allocated(module_reader *self, uint64_t address, size_t depth, bool is_generic,
                             Dwarf_Die *out)
{
    Dwarf_Die function;
    return self->dwarf != NULL && dwarf_index_function(self->dwarf, address, depth, &function) &&
           (is_generic ? allocated_type_of_generic(function, out)
                       : find_constructed(self, address, out));
}

void module_reader_type_call(module_reader *self, location *call, size_t depth, bool is_generic)
{
    Dwarf_Die type;
    if (!module_reader_allocated(self, call->offset, depth, is_generic, &type) ||
        dwarf_aggregate_size(&type, &call->unit_bytes) != 0)
        return;
    allocated_type_unwrap(&type);
    call->type = dwarf_index_type_name(self->dwarf, type);
}

static bool has_section(const elf_file *file, const char *name)
{
    return section_named(file->elf, name) != NULL;
}

wire_unwind_answer module_reader_unwind(module_reader *self, uint64_t address, int frame_pointer,
                                        frame_rule *out)
{
    if (has_section(&self->binary, ".go.buildinfo"))
        return WIRE_GO_CODE;
    const elf_file *holder =
        has_section(&self->debug, ".debug_frame") ? &self->debug : &self->binary;
    if (!has_section(holder, ".debug_frame") && !has_section(holder, ".zdebug_frame"))
        return WIRE_NO_RULES;
    if (self->dwarf == NULL && self->unwind_rules.dwarf == NULL &&
        !dwarf_file_open(&self->unwind_rules, holder->elf))
        return WIRE_NO_RULES;
    Dwarf *dwarf = self->dwarf != NULL ? dwarf_index_dwarf(self->dwarf) : self->unwind_rules.dwarf;
    if (!frame_rule_find(dwarf, address, frame_pointer, out))
        return WIRE_NO_RULE;
    return out->is_outermost ? WIRE_OUTERMOST : WIRE_RULE;
}

lines_lack module_reader_lack(const module_reader *self)
{
    GElf_Shdr header;
    if (self->dwarf != NULL)
        return dwarf_index_lacks_split_unit(self->dwarf) ? LACK_SPLIT_DWARF : LACK_IN_PART;
    if (elf_file_has_dwarf(&self->binary) || elf_file_has_dwarf(&self->debug))
        return LACK_READABLE_DWARF;
    if (self->debug.elf == NULL && has_section(&self->binary, ".gnu_debuglink"))
        return LACK_DEBUG_FILE;
    bool has_table =
        self->debug.elf != NULL || elf_file_section(&self->binary, SHT_SYMTAB, &header);
    return has_table ? LACK_DWARF : LACK_SYMBOLS;
}

const variable_table *module_reader_variables(module_reader *self)
{
    if (self->variables == NULL)
        self->variables = variables_create(&self->symbols.symbols);
    return self->variables;
}

Dwarf_CFI *module_reader_frames(module_reader *self)
{
    return self->frames = self->frames ?: dwarf_getcfi_elf(self->binary.elf);
}

dwarf_index *module_reader_dwarf(module_reader *self)
{
    return self->dwarf;
}

void location_set_frames(run_catalog *catalog, location *call, const frame *frames, size_t count)
{
    call->first_frame = (uint32_t)catalog->frames.count;
    call->frame_count = (uint32_t)count;
    for (size_t i = 0; i < count; i++)
        *ARRAY_PUSH(catalog->frames) = frames[i];
}
