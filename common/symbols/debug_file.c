#include "common/symbols/debug_file.h"

#include <elfutils/libdwelf.h>
#include <zlib.h>

#include "common/debuginfo/dwarf_file.h"

#define SYSTEM_FOLDER "/usr/lib/debug"

typedef struct {
    build_id id;
    GElf_Word checksum;    /* decides when there is no build id */
    const elf_file *owner; /* the file that links to it, which must not be taken for it */
    const char *name;      /* as the link gives it */
    char folder[PATH_MAX]; /* of the owner */
    bool is_package;       /* a package has no build id or checksum to check */
    elf_file *found;
} search;

static uint32_t checksum_of(int descriptor)
{
    unsigned char block[1 << 15];
    uLong sum = crc32(0, NULL, 0);
    ssize_t size;
    for (off_t at = 0; (size = pread(descriptor, block, sizeof block, at)) > 0; at += size)
        sum = crc32(sum, block, (uInt)size);
    return (uint32_t)sum;
}

__attribute__((format(printf, 2, 3))) static bool try_path(search *self, const char *format, ...)
{
    SCOPED char *path = TEXT_OF_ARGUMENTS(format);
    if (!elf_file_open(self->found, path))
        return false;

    if (self->is_package)
        return true;
    if (!file_is_unchanged(&self->owner->status, &self->found->status) &&
        (self->id.text[0] != '\0' ? strcmp(self->id.text, self->found->id.text) == 0
                                  : checksum_of(self->found->descriptor) == self->checksum))
        return true;
    elf_file_close(self->found);
    return false;
}

static bool try_debug_folder(search *self, const char *folder)
{
    const char *id = self->id.text;
    return (*id != '\0' && try_path(self, "%s/.build-id/%.2s/%s.debug", folder, id, id + 2)) ||
           try_path(self, "%s/%s/%s", folder, self->folder, self->name) ||
           try_path(self, "%s/%s", folder, text_base_name(self->name));
}

static bool try_everywhere(search *self, const char *owner_path)
{
    int length = (int)(text_base_name(owner_path) - owner_path);
    snprintf(self->folder, sizeof self->folder, "%.*s.", length, owner_path);
    if (try_path(self, "%s/%s", self->name[0] == '/' ? "" : self->folder, self->name) ||
        try_path(self, "%s/.debug/%s", self->folder, self->name))
        return true;

    SCOPED char *folders = text_format("%s:" SYSTEM_FOLDER, getenv("HEAPPROF_DEBUG_DIRS") ?: "");
    for (char *rest = folders, *folder; (folder = strtok_r(NULL, ":", &rest)) != NULL;)
        if (try_debug_folder(self, folder))
            return true;
    return false;
}

/* Links are relative to where a file really is, and a module's path may be a symbolic link. */
static bool find_real_path(const elf_file *file, char path[PATH_MAX])
{
    SCOPED char *link = text_format("/proc/self/fd/%d", file->descriptor);
    ssize_t length = readlink(link, path, PATH_MAX - 1);
    path[length > 0 ? length : 0] = '\0';
    return length > 0;
}

bool debug_file_open(elf_file *out, const elf_file *binary, const char *path)
{
    search wanted = {.id = binary->id, .owner = binary, .found = out};
    char usual_name[NAME_MAX + 1], real_path[PATH_MAX];
    wanted.name = dwelf_elf_gnu_debuglink(binary->elf, &wanted.checksum);
    if (wanted.name == NULL) {
        if (binary->id.text[0] == '\0')
            return false;
        snprintf(usual_name, sizeof usual_name, "%s.debug", text_base_name(path));
        wanted.name = usual_name;
    }
    return try_everywhere(&wanted, path) ||
           (find_real_path(binary, real_path) && strcmp(real_path, path) != 0 &&
            try_everywhere(&wanted, real_path));
}

bool debug_file_open_module(elf_file *out, build_id id, const char *path)
{
    search wanted = {id, .owner = &(elf_file){0}, .name = text_base_name(path), .found = out};
    return id.text[0] != '\0' ? try_everywhere(&wanted, path) : elf_file_open(out, path);
}

bool debug_file_open_shared(elf_file *out, Dwarf *dwarf, const elf_file *owner)
{
    search wanted = {.owner = owner, .found = out};
    const void *id_bytes;
    ssize_t id_size = dwelf_dwarf_gnu_debugaltlink(dwarf, &wanted.name, &id_bytes);
    if (id_size <= 0)
        return id_size == 0;
    wanted.id = build_id_from_bytes(id_bytes, id_size);
    char real_path[PATH_MAX];
    find_real_path(owner, real_path);
    /* The second is where debuginfod's cache has it, if the owner is from there. */
    return try_everywhere(&wanted, real_path) ||
           try_path(&wanted, "%s/../%s/debuginfo", wanted.folder, wanted.id.text);
}

build_id debug_file_shared_id(const char *path)
{
    SCOPED_BY(elf_file_close) elf_file file;
    const Elf_Data *link = elf_file_open(&file, path)
                               ? elf_getdata(section_named(file.elf, ".gnu_debugaltlink"), NULL)
                               : NULL;
    /* A file name, a NUL and the id. */
    const char *start = link != NULL ? link->d_buf : NULL;
    const char *end = start != NULL ? memchr(start, '\0', link->d_size) : NULL;
    return end != NULL ? build_id_from_bytes(end + 1, start + link->d_size - (end + 1))
                       : (build_id){""};
}

bool debug_file_open_package(elf_file *out, const elf_file *binary, const char *path)
{
    char real_path[PATH_MAX], name[NAME_MAX + 1];
    search wanted = {.owner = binary, .name = name, .is_package = true, .found = out};
    const char *places[] = {path, find_real_path(binary, real_path) ? real_path : path};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        const char *owner = text_base_name(places[i]);
        size_t length = strlen(owner) - (text_ends_with(owner, ".debug") ? strlen(".debug") : 0);
        snprintf(name, sizeof name, "%.*s.dwp", (int)length, owner);
        if (try_everywhere(&wanted, places[i]))
            return true;
    }
    return false;
}

uint64_t debug_file_dwarf_bytes(const char *path)
{
    elf_file binary, debug = {0};
    if (elf_file_open(&binary, path) && !elf_file_has_dwarf(&binary))
        debug_file_open(&debug, &binary, path);
    uint64_t bytes = 0;
    GElf_Shdr header;
    GElf_Chdr packed;
    for (Elf_Scn *section = NULL;
         (section = elf_nextscn(debug.elf ?: binary.elf, section)) != NULL;)
        if (gelf_getshdr(section, &header) != NULL && header.sh_type == SHT_PROGBITS &&
            (header.sh_flags & SHF_ALLOC) == 0)
            bytes += gelf_getchdr(section, &packed) != NULL ? packed.ch_size : header.sh_size;
    elf_file_close(&debug);
    elf_file_close(&binary);
    return bytes;
}
