#include "common/symbols/elf_traits.h"

#include "common/debuginfo/dwarf_file.h"
#include "common/symbols/elf_file.h"
#include "common/wire/arch/arch.h"

static const char *const sanitizer_libraries[] = {"libasan.so", "libhwasan.so", "liblsan.so",
                                                  "libtsan.so"};

static bool names_sanitizer(const elf_symbols *symbols)
{
    for (size_t i = 0; i < symbols->count; i++) {
        const Elf64_Sym *symbol = &symbols->entries[i];
        const char *name = elf_symbols_string(symbols, symbol->st_name);
        /* A weak import only tests whether a sanitizer is present, and does not need one. */
        if (symbol->st_shndx == SHN_UNDEF && ELF64_ST_BIND(symbol->st_info) == STB_WEAK)
            continue;
        if (text_starts_with(name, "__") &&
            TEXT_IS_ONE_OF(name, "__asan_init", "__hwasan_init", "__lsan_init", "__msan_init",
                           "__tsan_init"))
            return true;
    }
    return false;
}

/* Returns whether the file is marked as a position-independent program. */
static bool inspect_dynamic(Elf_Data *entries, const elf_symbols *symbols, elf_traits *out)
{
    bool is_program = false;
    GElf_Dyn entry;
    for (int i = 0; gelf_getdyn(entries, i, &entry) != NULL && entry.d_tag != DT_NULL; i++) {
        if (entry.d_tag == DT_FLAGS_1)
            is_program = (entry.d_un.d_val & DF_1_PIE) != 0;
        for (size_t k = 0; entry.d_tag == DT_NEEDED && k < COUNT_OF(sanitizer_libraries); k++)
            if (text_starts_with(elf_symbols_string(symbols, entry.d_un.d_val),
                                 sanitizer_libraries[k]))
                out->address_sanitizer = true;
    }
    return is_program;
}

static bool holds_text(const Elf_Data *data, const char *text)
{
    return data != NULL && data->d_buf != NULL &&
           memmem(data->d_buf, data->d_size, text, strlen(text)) != NULL;
}

static void inspect_segments(Elf *elf, bool is_program, const elf_symbols *symbols, elf_traits *out)
{
    bool has_interpreter = false;
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment) != NULL; i++) {
        has_interpreter |= segment.p_type == PT_INTERP;
        if (segment.p_type == PT_INTERP)
            out->uses_musl = holds_text(
                elf_getdata_rawchunk(elf, (int64_t)segment.p_offset, segment.p_filesz, ELF_T_BYTE),
                "ld-musl");
        if (segment.p_type == PT_DYNAMIC)
            is_program |= inspect_dynamic(
                elf_getdata_rawchunk(elf, (int64_t)segment.p_offset, segment.p_filesz, ELF_T_DYN),
                symbols, out);
    }
    out->is_static = is_program && !has_interpreter;
}

bool elf_inspect(int descriptor, elf_traits *out)
{
    *out = (elf_traits){0};
    SCOPED_BY(elf_file_close) elf_file file = {0};
    GElf_Ehdr header;
    if (!elf_file_adopt(&file, fcntl(descriptor, F_DUPFD_CLOEXEC, 0)) ||
        gelf_getehdr(file.elf, &header) == NULL)
        return false;
    out->foreign = header.e_machine != ARCH_ELF_MACHINE || header.e_ident[EI_CLASS] != ELFCLASS64;
    elf_symbols symbols;
    elf_file_symbols(&file, SHT_DYNSYM, &symbols);
    out->address_sanitizer = names_sanitizer(&symbols);
    inspect_segments(file.elf, header.e_type == ET_EXEC, &symbols, out);
    return true;
}

static bool has_symbol(const elf_file *file, uint32_t table, const char *name)
{
    elf_symbols symbols;
    elf_file_symbols(file, table, &symbols);
    for (size_t i = 0; i < symbols.count; i++)
        if (strcmp(elf_symbols_string(&symbols, symbols.entries[i].st_name), name) == 0)
            return true;
    return false;
}

bool elf_has_lost_api(int descriptor)
{
    SCOPED_BY(elf_file_close) elf_file file = {0};
    if (!elf_file_adopt(&file, fcntl(descriptor, F_DUPFD_CLOEXEC, 0)))
        return false;
    /* mold names each slot of the global offset table, and itself among the comments. */
    const Elf_Data *comments = elf_rawdata(section_named(file.elf, ".comment"), NULL);
    return holds_text(comments, "mold ") && has_symbol(&file, SHT_SYMTAB, "heapprof_api$got") &&
           !has_symbol(&file, SHT_DYNSYM, "heapprof_api");
}
