#include "recorder/tracking/studied.h"

#include <sys/stat.h>
#include <unistd.h>

#include "common/base/proc.h"
#include "common/symbols/elf_file.h"

typedef struct studied_file {
    struct stat status;
    elf_traits traits;
} studied_file;

static const studied_file *find(const studied_files *self, const struct stat *status)
{
    for (size_t i = 0; i < self->count; i++)
        if (file_is_unchanged(&self->items[i].status, status))
            return &self->items[i];
    return NULL;
}

void studied_read_all(studied_files *self, int32_t pid, studied_visitor *visit, void *context)
{
    struct stat program = {0};
    stat(proc_path(pid, "exe").text, &program);
    region_list mappings = {0};
    char *names = proc_read(proc_path(pid, "maps").text, NULL);
    proc_parse_regions(names, (uint64_t)getpagesize(), &mappings);
    for (size_t i = 0; i < mappings.count; i++) {
        const char *name = mappings.items[i].name;
        studied_file found;
        int descriptor = mappings.items[i].executable && name[0] == '/'
                             ? open_regular_file(proc_path(pid, "root%s", name).text)
                             : -1;
        if (descriptor < 0)
            continue;
        if (fstat(descriptor, &found.status) == 0 && find(self, &found.status) == NULL &&
            elf_inspect(descriptor, &found.traits)) {
            *ARRAY_PUSH(*self) = found;
            visit(context, descriptor, name, file_is_unchanged(&program, &found.status));
        } else {
            close(descriptor);
        }
    }
    ARRAY_FREE(mappings);
    free(names);
}

bool studied_inspect(const studied_files *self, int descriptor, elf_traits *out)
{
    struct stat status;
    const studied_file *known =
        self->count > 0 && fstat(descriptor, &status) == 0 ? find(self, &status) : NULL;
    if (known == NULL)
        return elf_inspect(descriptor, out);
    *out = known->traits;
    return true;
}
