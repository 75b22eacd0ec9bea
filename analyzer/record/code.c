#include "record/code.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hash.h"

typedef struct known_module {
    module key;
    uint32_t id;
    UT_hash_handle hh;
} known_module;

/* Opened now, since the program may delete or rebuild the file before it is read. */
static void open_module(recorder *self, uint32_t id, const char *path, bool is_shim)
{
    struct stat status;
    if (self->writer == NULL || is_shim || stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return;
    int descriptor = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (descriptor >= 0)
        writer_adopt_module(self->writer, id, path, descriptor);
}

static uint32_t module_id(recorder *self, const char *build_id, const char *path, bool is_shim)
{
    module key = {recorder_text(self, path), recorder_text(self, build_id)};
    known_module *known;
    /* NOLINTNEXTLINE(clang-analyzer-core.*): it cannot follow a pointer that is read as bytes. */
    HASH_FIND(hh, self->modules, &key, sizeof key, known);
    if (known != NULL || self->live.catalog.modules.count == INTERNER_MAX_MODULES)
        return known != NULL ? known->id : 0;
    known = memory_allocate(1, sizeof *known);
    known->key = key;
    known->id = (uint32_t)self->live.catalog.modules.count;
    *ARRAY_PUSH(self->live.catalog.modules) = key;
    HASH_ADD(hh, self->modules, key, sizeof key, known);
    open_module(self, known->id, key.path, is_shim);
    return known->id;
}

void code_free_modules(recorder *self)
{
    HASH_FREE_ALL(self->modules);
}

/* How many ranges start at or below an address. */
static size_t count_up_to(const image *owner, uint64_t address)
{
    size_t low = 0, high = owner->code.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (owner->code.items[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void code_find(image *owner, uint64_t address)
{
    size_t count = count_up_to(owner, address);
    const code_range *range = count > 0 ? &owner->code.items[count - 1] : NULL;
    if (range != NULL && address - range->start < range->size)
        owner->recent_code = *range;
    else
        owner->recent_code = (code_range){.start = address, .size = 1};
}

void code_unload(image *owner, uint64_t start)
{
    size_t count = count_up_to(owner, start);
    owner->recent_code = (code_range){0};
    if (count == 0 || owner->code.items[count - 1].start != start)
        return;
    code_range *place = &owner->code.items[count - 1];
    memmove(place, place + 1, (owner->code.count-- - count) * sizeof *place);
}

void code_load(recorder *self, image *owner, code_range range, const char *build_id,
               const char *path)
{
    range.is_shim = owner->shim_address - range.start < range.size;
    range.module = module_id(self, build_id, path, range.is_shim);
    code_unload(owner, range.start);
    size_t index = count_up_to(owner, range.start), later = owner->code.count - index;
    ARRAY_EXTEND(owner->code, owner->code.count + 1);
    code_range *place = &owner->code.items[index];
    memmove(place + 1, place, later * sizeof *place);
    *place = range;
}
