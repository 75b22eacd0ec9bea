#include "recorder/patch/module_code.h"

#include "common/debuginfo/dwarf_file.h"

enum { MAX_STUB_BYTES = 24 };

/* A missing section is empty. */
static code_segment section_bytes(const module_code *self, const char *name)
{
    GElf_Shdr header;
    Elf_Scn *section = section_named(self->file->elf, name);
    const Elf_Data *data = gelf_getshdr(section, &header) ? elf_rawdata(section, NULL) : NULL;
    return data != NULL && data->d_buf != NULL
               ? (code_segment){header.sh_addr, data->d_size, data->d_buf, false}
               : (code_segment){0};
}

static void add_start(module_code *self, uint64_t address)
{
    size_t index = SEARCH(0, self->starts.count, at, self->starts.items[at] < address);
    *ARRAY_INSERT(self->starts, index) = address;
}

module_code module_code_read(const elf_file *file, const entry_list *entries)
{
    module_code self = {file, entries, .code = code_walk_segments(file)};
    /* Every linker writes a header of 12 bytes, and then two 32-bit distances for each function. */
    code_segment table = section_bytes(&self, ".eh_frame_hdr");
    int32_t row[2];
    for (size_t at = 12; at + sizeof row <= table.size_bytes; at += sizeof row) {
        memcpy(row, table.bytes + at, sizeof row);
        *ARRAY_PUSH(self.starts) = table.address + (uint64_t)row[0];
    }
    /* Code that has no unwind rules must not pass for a part of an entry point. */
    FOR_EACH (const entry_point, point, entries->points) {
        add_start(&self, point->address);
        add_start(&self, point->address + point->size_bytes);
    }
    return self;
}

void module_code_free(module_code *self)
{
    ARRAY_FREE(self->code);
    ARRAY_FREE(self->starts);
}

uint64_t module_code_function(const module_code *self, uint64_t address)
{
    size_t count = SEARCH(0, self->starts.count, at, self->starts.items[at] <= address);
    return count > 0 ? self->starts.items[count - 1] : 0;
}

use_search module_code_uses(const module_code *self, uint64_t address, size_t size_bytes)
{
    size_t available = 0;
    const uint8_t *bytes = code_walk_bytes(&self->code, address, &available);
    return (use_search){bytes, size_bytes < available ? size_bytes : available, address,
                        .highest = INT64_MAX};
}

bool module_code_is_variable(const module_code *self, uint64_t address)
{
    bool is_writable = false;
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(self->file->elf, i, &segment) != NULL; i++) {
        if (address - segment.p_vaddr >= segment.p_memsz)
            continue;
        if (segment.p_type == PT_GNU_RELRO)
            return false;
        is_writable |= segment.p_type == PT_LOAD && segment.p_flags & PF_W;
    }
    return is_writable;
}

uint64_t module_code_stub_pointer(const module_code *self, uint64_t function)
{
    instruction next;
    uint64_t end = function;
    do {
        if (end - function >= MAX_STUB_BYTES || !code_walk_decode(&self->code, end, &next))
            return 0;
        end += next.length;
    } while (next.flow == FLOW_NEXT);
    if (next.flow != FLOW_IMPORT_JUMP)
        return 0;
    use_search search = module_code_uses(self, function, end - function);
    uint64_t pointer = 0;
    code_use use;
    while (instructions_next_use(&search, &use))
        pointer = use.kind == USE_READS ? use.target : pointer;
    return pointer;
}

static bool find_relocation(code_segment table, uint64_t pointer, Elf64_Rela *out)
{
    for (size_t at = 0; at + sizeof *out <= table.size_bytes; at += sizeof *out) {
        memcpy(out, table.bytes + at, sizeof *out);
        if (out->r_offset == pointer)
            return true;
    }
    return false;
}

uint64_t module_code_follow_pointer(const module_code *self, uint64_t pointer, const char **import)
{
    *import = "";
    Elf64_Rela found;
    if (!find_relocation(section_bytes(self, ".rela.plt"), pointer, &found) &&
        !find_relocation(section_bytes(self, ".rela.dyn"), pointer, &found)) {
        /* It needs no relocation, or a packed one. Either way the file has its value. */
        code_segment table = section_bytes(self, ".got");
        uint64_t value = 0, offset = pointer - table.address;
        if (offset < table.size_bytes && offset + sizeof value <= table.size_bytes)
            memcpy(&value, table.bytes + offset, sizeof value);
        return value;
    }
    elf_symbols symbols;
    elf_file_symbols(self->file, SHT_DYNSYM, &symbols);
    size_t index = ELF64_R_SYM(found.r_info);
    if (index == 0 || index >= symbols.count)
        return (uint64_t)found.r_addend;
    if (symbols.entries[index].st_shndx != SHN_UNDEF)
        return symbols.entries[index].st_value;
    *import = elf_symbols_string(&symbols, symbols.entries[index].st_name);
    return 0;
}
