#include "common/symbols/elf_file.h"

#include <elfutils/libdwelf.h>
#include <sys/mman.h>

#include "common/debuginfo/dwarf_file.h"

/* A copy is safe from whatever happens to the file later, such as `cp` over a plugin. Only a large
 * file is mapped, since libdw would copy all its debug sections to read a few pages of them. */
enum { MOST_COPIED_BYTES = 16 << 20 };

build_id build_id_from_bytes(const void *bytes, ssize_t size)
{
    build_id id = {{0}};
    for (ssize_t i = 0; i < size && i < MAX_BUILD_ID_BYTES; i++)
        sprintf(id.text + 2 * i, "%02x", ((const unsigned char *)bytes)[i]);
    return id;
}

bool elf_file_adopt(elf_file *self, int descriptor)
{
    *self = (elf_file){.descriptor = descriptor};
    if (descriptor < 0)
        return false;
    elf_version(EV_CURRENT);
    if (fstat(descriptor, &self->status) == 0 && S_ISREG(self->status.st_mode)) {
        self->mapped = self->status.st_size > MOST_COPIED_BYTES;
        self->elf = elf_begin(descriptor, self->mapped ? ELF_C_READ_MMAP : ELF_C_READ, NULL);
    }
    if (elf_kind(self->elf) != ELF_K_ELF) {
        elf_end(self->elf);
        close(descriptor);
        *self = (elf_file){0};
        return false;
    }
    const void *bytes = NULL;
    ssize_t size = dwelf_elf_gnu_build_id(self->elf, &bytes);
    self->id = build_id_from_bytes(bytes, size);
    return true;
}

int open_regular_file(const char *path)
{
    /* Merely opening a device or a FIFO can have effects on whoever else uses it. */
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return -1;
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

bool elf_file_open(elf_file *self, const char *path)
{
    return elf_file_adopt(self, open_regular_file(path));
}

void elf_file_close(elf_file *self)
{
    if (self->elf != NULL) {
        elf_end(self->elf);
        close(self->descriptor);
    }
    *self = (elf_file){0};
}

bool file_is_unchanged(const struct stat *before, const struct stat *after)
{
    return before->st_dev == after->st_dev && before->st_ino == after->st_ino &&
           before->st_size == after->st_size && before->st_mtim.tv_sec == after->st_mtim.tv_sec &&
           before->st_mtim.tv_nsec == after->st_mtim.tv_nsec;
}

bool elf_file_is_readable(const elf_file *self)
{
    struct stat now;
    return !self->mapped ||
           (fstat(self->descriptor, &now) == 0 && file_is_unchanged(&self->status, &now));
}

/* The page is read-only, so a fault in anything but mapped data still ends the process. */
static void replace_missing_page(int number, siginfo_t *fault, UNUSED void *context)
{
    uintptr_t page_bytes = (uintptr_t)getpagesize();
    char *page = (char *)fault->si_addr - (uintptr_t)fault->si_addr % page_bytes;
    if (fault->si_code == BUS_ADRERR &&
        mmap(page, page_bytes, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == page)
        return;
    signal(number, SIG_DFL);
    raise(number);
}

void elf_file_survive_truncation(void)
{
    sigaction(SIGBUS,
              &(struct sigaction){.sa_sigaction = replace_missing_page, .sa_flags = SA_SIGINFO},
              NULL);
}

Elf_Scn *elf_file_section(const elf_file *self, uint32_t type, GElf_Shdr *header)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(self->elf, section)) != NULL;)
        if (gelf_getshdr(section, header) != NULL && header->sh_type == type)
            return section;
    return NULL;
}

bool elf_file_has_dwarf(const elf_file *self)
{
    return section_named(self->elf, ".debug_info") != NULL ||
           section_named(self->elf, ".zdebug_info") != NULL;
}

static bool ends_with_nul(const Elf_Data *data)
{
    return data != NULL && data->d_buf != NULL && data->d_size > 0 &&
           ((const char *)data->d_buf)[data->d_size - 1] == '\0';
}

bool elf_file_symbols(const elf_file *self, uint32_t type, elf_symbols *out)
{
    *out = (elf_symbols){0};
    GElf_Shdr header;
    Elf_Scn *section = elf_file_section(self, type, &header);
    if (section == NULL || gelf_getclass(self->elf) != ELFCLASS64)
        return false;
    Elf_Data *entries = elf_getdata(section, NULL);
    Elf_Data *strings = elf_getdata(elf_getscn(self->elf, header.sh_link), NULL);
    if (entries == NULL || entries->d_buf == NULL || entries->d_type != ELF_T_SYM ||
        !ends_with_nul(strings))
        return false;
    *out = (elf_symbols){entries->d_buf, entries->d_size / sizeof(Elf64_Sym), strings->d_buf,
                         strings->d_size};
    return true;
}

const char *elf_symbols_string(const elf_symbols *self, uint64_t offset)
{
    return offset < self->strings_size ? self->strings + offset : "";
}
