#include "common/symbols/elf_traits.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "common/base/memory.h"
#include "common/base/text.h"
#include "common/symbols/elf_file.h"
#include "common/wire/arch/arch.h"

static const char *const unfollowed_calls[] = {
    "mallocx",           "rallocx",         "je_malloc",
    "je_calloc",         "je_realloc",      "je_mallocx",
    "tc_malloc",         "tc_calloc",       "tc_realloc",
    "tc_memalign",       "tc_new",          "tc_newarray",
    "tc_posix_memalign", "mi_malloc",       "mi_calloc",
    "mi_zalloc",         "mi_realloc",      "mi_malloc_aligned",
    "mi_heap_malloc",    "mi_new",          "mi_mallocn",
    "mi_malloc_small",   "mi_zalloc_small", "mi_zalloc_aligned",
    "mi_calloc_aligned", "mi_strdup",       "mi_new_n",
    "mi_new_aligned",    "mi_heap_new",     "mi_heap_get_default",
    "scalable_malloc",   "scalable_calloc", "scalable_aligned_malloc",
    "rpmalloc",          "GC_malloc",
};
/* A module that defines malloc may be built on these, and is then seen at its own. */
static const char *const libc_aliases[] = {"__libc_malloc", "__libc_calloc", "__libc_realloc",
                                           "__libc_memalign"};
static const char *const sanitizer_symbols[] = {"__asan_init", "__hwasan_init", "__lsan_init",
                                                "__msan_init", "__tsan_init"};
static const char *const sanitizer_libraries[] = {"libasan.so", "libhwasan.so", "liblsan.so",
                                                  "libtsan.so"};

/* What each allocator's own messages start with. The halves are apart so that no program of ours
 * holds the whole text. */
static const struct {
    const char *name, *before, *after;
} signatures[] = {
    {"jemalloc", "<", ">: "},
    {"mimalloc", "", ": warning: "},
    {"tcmalloc", "", ": large alloc"},
    {"tcmalloc", "src/", ".cc"},
};

static const char *find_name(const char *name, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (name[0] == names[i][0] && name[1] == names[i][1] && strcmp(name, names[i]) == 0)
            return names[i];
    return NULL;
}

/* Returns whether the file may hold an allocator that goes by other names than malloc: whether it
 * imports madvise, as each known one does, and exports no allocator's interface. */
static bool inspect_symbols(const elf_symbols *symbols, elf_traits *out)
{
    bool imports_madvise = false, exports_interface = false;
    const char *libc_alias = NULL;
    for (size_t i = 0; i < symbols->count; i++) {
        const Elf64_Sym *symbol = &symbols->entries[i];
        const char *name = elf_symbols_string(symbols, symbol->st_name);
        bool defined = symbol->st_shndx != SHN_UNDEF;
        /* A weak import only asks whether something is there. */
        if (!defined && ELF64_ST_BIND(symbol->st_info) == STB_WEAK)
            continue;
        if (find_name(name, sanitizer_symbols, COUNT_OF(sanitizer_symbols)) != NULL)
            out->address_sanitizer = true;
        else if (defined && strcmp(name, "malloc") == 0)
            out->defines_malloc = true;
        else if (defined)
            exports_interface |=
                find_name(name, unfollowed_calls, COUNT_OF(unfollowed_calls)) != NULL;
        else if (strcmp(name, "madvise") == 0)
            imports_madvise = true;
        else if (libc_alias == NULL && text_starts_with(name, "__libc_"))
            libc_alias = find_name(name, libc_aliases, COUNT_OF(libc_aliases));
        else if (out->unfollowed_call == NULL)
            out->unfollowed_call = find_name(name, unfollowed_calls, COUNT_OF(unfollowed_calls));
    }
    if (out->unfollowed_call == NULL && !out->defines_malloc)
        out->unfollowed_call = libc_alias;
    return imports_madvise && !out->defines_malloc && !exports_interface;
}

static const char *find_signature(const Elf_Data *constants)
{
    for (size_t i = 0; i < COUNT_OF(signatures); i++) {
        char text[64];
        snprintf(text, sizeof text, "%s%s%s", signatures[i].before, signatures[i].name,
                 signatures[i].after);
        if (memmem(constants->d_buf, constants->d_size, text, strlen(text)) != NULL)
            return signatures[i].name;
    }
    return NULL;
}

static const char *find_allocator(Elf *elf)
{
    size_t names = 0;
    elf_getshdrstrndx(elf, &names);
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section)) != NULL;) {
        const char *name =
            gelf_getshdr(section, &header) != NULL ? elf_strptr(elf, names, header.sh_name) : NULL;
        const Elf_Data *constants =
            name != NULL && strcmp(name, ".rodata") == 0 ? elf_rawdata(section, NULL) : NULL;
        if (constants != NULL && constants->d_buf != NULL)
            return find_signature(constants);
    }
    return NULL;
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

static bool names_musl(const Elf_Data *path)
{
    return path != NULL && path->d_buf != NULL &&
           memmem(path->d_buf, path->d_size, "ld-musl", strlen("ld-musl")) != NULL;
}

static void inspect_segments(Elf *elf, bool is_program, const elf_symbols *symbols, elf_traits *out)
{
    bool has_interpreter = false;
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment) != NULL; i++) {
        has_interpreter |= segment.p_type == PT_INTERP;
        if (segment.p_type == PT_INTERP)
            out->uses_musl = names_musl(
                elf_getdata_rawchunk(elf, (int64_t)segment.p_offset, segment.p_filesz, ELF_T_BYTE));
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
    elf_file file;
    if (!elf_file_adopt(&file, fcntl(descriptor, F_DUPFD_CLOEXEC, 0)))
        return false;
    GElf_Ehdr header;
    bool readable = gelf_getehdr(file.elf, &header) != NULL;
    if (readable) {
        out->foreign =
            header.e_machine != ARCH_ELF_MACHINE || header.e_ident[EI_CLASS] != ELFCLASS64;
        elf_symbols symbols;
        elf_file_symbols(&file, SHT_DYNSYM, &symbols);
        if (inspect_symbols(&symbols, out))
            out->hidden_allocator = find_allocator(file.elf);
        inspect_segments(file.elf, header.e_type == ET_EXEC, &symbols, out);
    }
    elf_file_close(&file);
    return readable;
}
