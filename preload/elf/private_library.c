#include "preload/elf/private_library.h"

#include "common/wire/system.h"

enum { MAX_HEADERS = 24, RELR_TABLE = 36, RELR_SIZE = 35 };

typedef struct {
    ElfW(Ehdr) file;
    ElfW(Phdr) segments[MAX_HEADERS];
} elf_headers;

static uintptr_t page_start(uintptr_t address)
{
    return address & -arch_page_bytes();
}

static bool map_segment(long file, const ElfW(Phdr) * segment, uintptr_t bias)
{
    uintptr_t start = bias + segment->p_vaddr, end = start + segment->p_filesz;
    int protection = PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) |
                     (segment->p_flags & PF_X ? PROT_EXEC : 0);
    if (SYSCALL(mmap, page_start(start), end - page_start(start), protection,
                MAP_PRIVATE | MAP_FIXED, file, page_start(segment->p_offset)) < 0)
        return false;
    /* Zeroed data starts within the file's last page. The reservation supplies the rest. */
    for (; segment->p_memsz > segment->p_filesz && end != page_start(end); end++)
        *(char *)end = 0;
    return true;
}

static bool map_library(long file, loaded_object *out, size_t *size_bytes)
{
    elf_headers headers = {0};
    if (SYSCALL(pread64, file, &headers, sizeof headers, 0) != sizeof headers ||
        headers.file.e_ident[EI_CLASS] != ELFCLASS64 || headers.file.e_type != ET_DYN ||
        headers.file.e_phoff != sizeof headers.file || headers.file.e_phnum > MAX_HEADERS)
        return false;
    const ElfW(Phdr) * segment, *end = headers.segments + headers.file.e_phnum;
    for (segment = headers.segments; segment < end; segment++)
        if (segment->p_type == PT_LOAD)
            *size_bytes = segment->p_vaddr + segment->p_memsz;
    *out = (loaded_object){.bias = (uintptr_t)system_map(*size_bytes)};
    for (segment = headers.segments; out->bias != 0 && segment < end; segment++) {
        if (segment->p_type == PT_LOAD && !map_segment(file, segment, out->bias))
            return false;
        if (segment->p_type == PT_DYNAMIC)
            out->dynamic = (const ElfW(Dyn) *)(out->bias + segment->p_vaddr);
    }
    return out->dynamic != NULL;
}

static bool relocate(loaded_object library, ElfW(Sxword) table_tag, ElfW(Sxword) size_tag,
                     void *(*bind)(const char *name), line *unbound)
{
    const ElfW(Rela) *table = lookup_dynamic_table(library, table_tag);
    const ElfW(Sym) *symbols = lookup_dynamic_table(library, DT_SYMTAB);
    const char *names = lookup_dynamic_table(library, DT_STRTAB);
    size_t count = lookup_dynamic_value(library, size_tag) / sizeof *table;
    for (size_t i = 0; i < count; i++) {
        const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(table[i].r_info)];
        uintptr_t *target = (uintptr_t *)(library.bias + table[i].r_offset);
        uint32_t type = ELF64_R_TYPE(table[i].r_info);
        if (type == ARCH_RELOCATION_RELATIVE)
            *target = library.bias + (uintptr_t)table[i].r_addend;
        if (type != ARCH_RELOCATION_ABSOLUTE && type != ARCH_RELOCATION_DATA &&
            type != ARCH_RELOCATION_CALL)
            continue;
        uintptr_t address = symbol->st_shndx != SHN_UNDEF
                                ? library.bias + symbol->st_value
                                : (uintptr_t)bind(names + symbol->st_name);
        if (address == 0 && ELF64_ST_BIND(symbol->st_info) != STB_WEAK) {
            line_add(unbound, names + symbol->st_name);
            return false;
        }
        *target = address + (uintptr_t)table[i].r_addend;
    }
    return true;
}

/* Packed relative relocations: an even word is an address, an odd one a bitmap of the next 63. */
static void relocate_packed(loaded_object library)
{
    const uint64_t *table = lookup_dynamic_table(library, RELR_TABLE);
    size_t count = lookup_dynamic_value(library, RELR_SIZE) / sizeof *table;
    uintptr_t *next = (uintptr_t *)library.bias;
    for (size_t i = 0; i < count; i++) {
        bool is_bitmap = table[i] & 1;
        if (!is_bitmap)
            next = (uintptr_t *)(library.bias + table[i]);
        for (uint64_t bits = is_bitmap ? table[i] >> 1 : 1; bits != 0; bits &= bits - 1)
            next[__builtin_ctzll(bits)] += library.bias;
        next += is_bitmap ? 63 : 1;
    }
}

bool private_library_load(const char *path, void *(*bind)(const char *name), loaded_object *out,
                          line *unbound)
{
    long file = SYSCALL(openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    size_t size_bytes = 0;
    *out = (loaded_object){0};
    bool mapped = map_library(file, out, &size_bytes);
    SYSCALL(close, file);
    if (mapped && relocate(*out, DT_RELA, DT_RELASZ, bind, unbound) &&
        relocate(*out, DT_JMPREL, DT_PLTRELSZ, bind, unbound)) {
        relocate_packed(*out);
        return true;
    }
    if (out->bias != 0)
        system_unmap((void *)out->bias, size_bytes);
    return false;
}
