#include "common/debuginfo/dwarf_file.h"

#include <gelf.h>
#include <lzma.h>
#include <zstd.h>

enum { COMPRESSED_WITH_ZSTD = 2, NAMES_BYTES = 512, MOST_SECTIONS = 20 };

/* What naming and unwinding read. Location lists and macros, which are large, stay packed. */
static const char *const WANTED[] = {
    ".debug_info",         ".debug_abbrev",          ".debug_str",        ".debug_str_offsets",
    ".debug_line",         ".debug_line_str",        ".debug_addr",       ".debug_ranges",
    ".debug_rnglists",     ".debug_types",           ".debug_frame",      ".gnu_debugaltlink",
    ".debug_cu_index",     ".debug_info.dwo",        ".debug_abbrev.dwo", ".debug_str.dwo",
    ".debug_rnglists.dwo", ".debug_str_offsets.dwo",
};

typedef struct {
    Elf64_Ehdr header;
    Elf64_Shdr sections[2 + MOST_SECTIONS]; /* after the null section and that of the names */
    char names[NAMES_BYTES];
} elf_image;

Elf_Scn *section_named(Elf *elf, const char *wanted)
{
    size_t names;
    if (elf_getshdrstrndx(elf, &names) != 0)
        return NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section)) != NULL;) {
        GElf_Shdr header;
        if (gelf_getshdr(section, &header) == NULL || header.sh_type == SHT_NOBITS)
            continue;
        const char *name = elf_strptr(elf, names, header.sh_name);
        if (name != NULL && strcmp(name, wanted) == 0)
            return section;
    }
    return NULL;
}

static bool uses_zstd(Elf_Scn *section)
{
    GElf_Chdr header;
    return section != NULL && gelf_getchdr(section, &header) != NULL &&
           header.ch_type == COMPRESSED_WITH_ZSTD;
}

static debug_section read_section(Elf_Scn *section, const char *name)
{
    GElf_Shdr header;
    bool plain = gelf_getshdr(section, &header) != NULL &&
                 ((header.sh_flags & SHF_COMPRESSED) == 0 || elf_compress(section, 0, 0) > 0);
    const Elf_Data *data = plain ? elf_getdata(section, NULL) : NULL;
    return data != NULL && data->d_buf != NULL ? (debug_section){name, data->d_buf, data->d_size}
                                               : (debug_section){.name = name};
}

static debug_section unpack_section(dwarf_file *self, Elf_Scn *section, const char *name)
{
    /* No debug data packs nearly so well: such a size is a damaged one. */
    enum { MOST_RATIO = 4096 };
    GElf_Chdr header;
    const Elf_Data *packed = elf_rawdata(section, NULL);
    if (packed == NULL || packed->d_size < sizeof header ||
        gelf_getchdr(section, &header) == NULL || header.ch_size / MOST_RATIO > packed->d_size)
        return (debug_section){.name = name};
    void *plain = *ARRAY_PUSH(self->blocks) = malloc(header.ch_size + 1);
    bool whole = plain != NULL &&
                 ZSTD_decompress(plain, header.ch_size, (char *)packed->d_buf + sizeof header,
                                 packed->d_size - sizeof header) == header.ch_size;
    return (debug_section){name, plain, whole ? header.ch_size : 0};
}

debug_section dwarf_file_section(const dwarf_file *self, const char *name)
{
    return read_section(section_named(self->elf, name), name);
}

/* libdw 0.188 reads past the end of a damaged section of strings. */
static bool strings_end(const dwarf_file *self, const char *name)
{
    debug_section strings = dwarf_file_section(self, name);
    return strings.size == 0 || strings.bytes[strings.size - 1] == '\0';
}

static bool begin(dwarf_file *self)
{
    self->dwarf = dwarf_begin_elf(self->elf, DWARF_C_READ, NULL);
    if (self->dwarf == NULL || !strings_end(self, ".debug_str") ||
        !strings_end(self, ".debug_line_str") || !strings_end(self, ".debug_str.dwo"))
        dwarf_file_close(self);
    return self->dwarf != NULL;
}

/* Makes the headers of an ELF file. Each section has a size of 1 until assemble gives it its data.
 */
static elf_image *make_image(uint16_t machine, const debug_section *sections, size_t count)
{
    elf_image *image = memory_allocate(1, sizeof *image);
    image->header = (Elf64_Ehdr){
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_DYN,
        .e_machine = machine,
        .e_version = EV_CURRENT,
        .e_shoff = offsetof(elf_image, sections),
        .e_ehsize = sizeof(Elf64_Ehdr),
        .e_shentsize = sizeof(Elf64_Shdr),
        .e_shnum = 2,
        .e_shstrndx = 1};
    image->sections[1] = (Elf64_Shdr){
        .sh_type = SHT_STRTAB, .sh_offset = offsetof(elf_image, names), .sh_size = NAMES_BYTES};
    size_t used = 1;
    for (size_t i = 0; i < count && i < MOST_SECTIONS; i++) {
        size_t length = strlen(sections[i].name) + 1;
        if (sections[i].size == 0 || used + length > NAMES_BYTES)
            continue;
        image->sections[image->header.e_shnum++] =
            (Elf64_Shdr){.sh_name = (uint32_t)used, .sh_type = SHT_PROGBITS, .sh_size = 1};
        memcpy(image->names + used, sections[i].name, length);
        used += length;
    }
    return image;
}

static void assemble(dwarf_file *self, uint16_t machine, const debug_section *sections,
                     size_t count)
{
    void *image = *ARRAY_PUSH(self->blocks) = make_image(machine, sections, count);
    self->elf = elf_memory(image, sizeof(elf_image));
    self->assembled = true;
    for (size_t i = 0; i < count; i++) {
        Elf_Data *data = elf_getdata(section_named(self->elf, sections[i].name), NULL);
        if (data != NULL) {
            data->d_buf = (void *)sections[i].bytes;
            data->d_size = sections[i].size;
        }
    }
}

bool dwarf_file_assemble(dwarf_file *self, const debug_section *sections, size_t count)
{
    *self = (dwarf_file){0};
    assemble(self, EM_NONE, sections, count);
    return begin(self);
}

void dwarf_file_unpack(dwarf_file *self, Elf *elf)
{
    *self = (dwarf_file){.elf = elf};
    bool any_zstd = false;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section)) != NULL;)
        any_zstd |= uses_zstd(section);
    GElf_Ehdr header;
    if (!any_zstd || gelf_getehdr(elf, &header) == NULL)
        return;

    debug_section sections[COUNT_OF(WANTED)];
    for (size_t i = 0; i < COUNT_OF(WANTED); i++) {
        Elf_Scn *section = section_named(elf, WANTED[i]);
        sections[i] = uses_zstd(section) ? unpack_section(self, section, WANTED[i])
                                         : read_section(section, WANTED[i]);
    }
    assemble(self, header.e_machine, sections, COUNT_OF(sections));
}

bool dwarf_file_open(dwarf_file *self, Elf *elf)
{
    dwarf_file_unpack(self, elf);
    return begin(self);
}

void dwarf_file_close(dwarf_file *self)
{
    dwarf_end(self->dwarf);
    if (self->assembled)
        elf_end(self->elf);
    ARRAY_FREE_WITH(self->blocks, free(*item));
    *self = (dwarf_file){0};
}

Elf *mini_debug_open(Elf *module, void **image)
{
    enum { MOST_BYTES = 512 << 20 };
    const Elf_Data *packed = elf_rawdata(section_named(module, ".gnu_debugdata"), NULL);
    lzma_stream stream = LZMA_STREAM_INIT;
    *image = NULL;
    if (packed == NULL || lzma_stream_decoder(&stream, MOST_BYTES, 0) != LZMA_OK)
        return NULL;
    stream.next_in = packed->d_buf;
    stream.avail_in = packed->d_size;
    lzma_ret result = LZMA_OK;
    for (size_t size = 1 << 16; result == LZMA_OK && size <= MOST_BYTES; size *= 2) {
        *image = memory_resize(*image, size, 1);
        stream.next_out = (uint8_t *)*image + stream.total_out;
        stream.avail_out = size - stream.total_out;
        result = lzma_code(&stream, LZMA_FINISH);
    }
    Elf *inner = result == LZMA_STREAM_END ? elf_memory(*image, stream.total_out) : NULL;
    lzma_end(&stream);
    return inner;
}
