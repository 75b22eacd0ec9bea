#include "preload/unwind/modules.h"

#include "preload/unwind/run_rules.h"

enum { MAX_MODULES = 8192, MAX_BUILD_ID_BYTES = 64 };

_Atomic bool modules_have_news;

static known_module modules[MAX_MODULES];
static _Atomic uint32_t module_count; /* modules_track releases it, and count_modules acquires it */

typedef struct {
    const ElfW(Phdr) * first, *end;
} segment_list;

static segment_list segments_of(const found_object *object)
{
    const ElfW(Phdr) *first = (const ElfW(Phdr) *)getauxval(AT_PHDR);
    size_t count = getauxval(AT_PHNUM);
    if (object->map != _r_debug.r_map) {
        const ElfW(Ehdr) *file = (const ElfW(Ehdr) *)object->start;
        if (!system_can_read((uintptr_t)file) || chars_after((const char *)file, ELFMAG) == NULL ||
            file->e_phoff + file->e_phnum * sizeof *first > WIRE_PAGE_BYTES)
            return (segment_list){0};
        first = (const ElfW(Phdr) *)((const char *)file + file->e_phoff);
        count = file->e_phnum;
    }
    return (segment_list){first, first + count};
}

static void write_build_id(segment_list segments, uintptr_t bias, line *out)
{
    for (const ElfW(Phdr) *segment = segments.first; segment < segments.end; segment++) {
        uintptr_t next = bias + segment->p_vaddr, end = next + segment->p_filesz;
        uintptr_t padding = segment->p_align == 8 ? 7 : 3;
        while (segment->p_type == PT_NOTE && next + sizeof(ElfW(Nhdr)) <= end &&
               system_can_read(next)) {
            const ElfW(Nhdr) *note = (const ElfW(Nhdr) *)next;
            uintptr_t content = (next + sizeof *note + note->n_namesz + padding) & ~padding;
            next = (content + note->n_descsz + padding) & ~padding;
            if (next <= end && note->n_type == NT_GNU_BUILD_ID && note->n_namesz == 4 &&
                chars_equal((const char *)(note + 1), "GNU") &&
                note->n_descsz <= MAX_BUILD_ID_BYTES) {
                for (size_t i = 0; i < note->n_descsz; i++)
                    line_add_number(out, ((const uint8_t *)content)[i], 16, 2);
                return;
            }
        }
    }
}

static bool write_link_target(const char *link, line *out)
{
    char *end = out->start + out->length;
#ifdef SYS_readlink
    long length = SYSCALL(readlink, link, end, out->capacity - out->length - 1);
#else
    long length = SYSCALL(readlinkat, AT_FDCWD, link, end, out->capacity - out->length - 1);
#endif
    if (length <= 0)
        return false;
    out->length += (size_t)length;
    out->start[out->length] = '\0';
    return true;
}

/* The kernel knows the file behind a mapping, and tells it without a descriptor. */
static bool write_mapped_path(segment_list segments, uintptr_t bias, line *out)
{
    const ElfW(Phdr) *segment = segments.first;
    while (segment < segments.end && segment->p_type != PT_LOAD)
        segment++;
    if (segment == segments.end)
        return false;
    uintptr_t start = bias + segment->p_vaddr, page_mask = arch_page_bytes() - 1;
    /* Not through "self", whose view is empty once the main thread has ended. */
    char task[40], link[96];
    line own_task = LINE_IN(task);
    if (!write_link_target("/proc/thread-self", &own_task))
        return false;
    PRINT_IN(link, "/proc/%s/map_files/%lx-%lx", chars_base_name(task), start & ~page_mask,
             (start + segment->p_filesz + page_mask) & ~page_mask);
    return write_link_target(link, out);
}

static void write_path(const found_object *object, bool resolve_links, line *out)
{
    const struct link_map *map = object->map;
    const char *name = map->l_name;
    if (name[0] != '/' || resolve_links) {
        if (write_mapped_path(segments_of(object), map->l_addr, out) ||
            (name[0] == '\0' && write_link_target("/proc/thread-self/exe", out)))
            return;
    }
    if (name[0] == '\0')
        name = (const char *)getauxval(AT_EXECFN);
    if (name[0] != '/' && chars_base_name(name) != name) {
        long length = SYSCALL(getcwd, out->start + out->length, out->capacity - out->length);
        out->length += length > 0 ? (size_t)length - 1 : 0;
        line_add(out, "/");
    }
    line_add(out, name);
}

void modules_path_of(const void *address, line *out)
{
    found_object object;
    if (lookup_extent((uintptr_t)address, &object))
        write_path(&object, true, out);
}

static const struct link_map *map_at(uint32_t index)
{
    return atomic_load_explicit(&modules[index].map, memory_order_acquire);
}

static uint32_t count_modules(void)
{
    return atomic_load_explicit(&module_count, memory_order_acquire);
}

/* Each entry has room for the longest description, but only what is used becomes resident. */
static char *description_buffer(uint32_t index)
{
    enum { BATCH = 16 };
    if (modules[index].description == NULL) {
        char *batch = system_map((size_t)BATCH * (WIRE_MAX_TEXT + 1));
        for (uint32_t i = 0; batch != NULL && i < BATCH && index + i < MAX_MODULES; i++)
            modules[index + i].description = batch + (size_t)i * (WIRE_MAX_TEXT + 1);
    }
    return modules[index].description;
}

known_module *modules_find(uintptr_t address)
{
    for (uint32_t i = 0, count = count_modules(); i < count; i++)
        if (map_at(i) != NULL && range_holds(modules[i].range, address))
            return &modules[i];
    return NULL;
}

bool modules_track(uintptr_t address)
{
    SHIM_ASSERT(this_thread.guarded);
    if (modules_find(address) != NULL)
        return true;
    uint32_t count = count_modules(), vacant = 0;
    while (vacant < count && map_at(vacant) != NULL)
        vacant++;
    found_object object;
    if (vacant == MAX_MODULES || !lookup_extent(address, &object) ||
        description_buffer(vacant) == NULL)
        return false;
    known_module *module = &modules[vacant];
    module->range = shim_object_range((const void *)address);
    module->bias = object.map->l_addr;
    line description = line_over(module->description, WIRE_MAX_TEXT + 1);
    write_build_id(segments_of(&object), module->bias, &description);
    line_add_bytes(&description, "", 1);
    module->run_number = run_rules_number(module->description, cfi_layout(address));
    write_path(&object, false, &description);
    module->length = description.length;
    module->announced = false;
    module->unwind_answer = 0;
    atomic_store_explicit(&modules_have_news, true, memory_order_relaxed);
    atomic_store_explicit(&module->map, object.map, memory_order_release);
    atomic_store_explicit(&module_count, count + (vacant == count), memory_order_release);
    return true;
}

known_module *modules_next(const known_module *previous)
{
    for (uint32_t i = previous != NULL ? (uint32_t)(previous - modules) + 1 : 0;
         i < count_modules(); i++)
        if (map_at(i) != NULL)
            return &modules[i];
    return NULL;
}

void modules_remove(known_module *module)
{
    SHIM_ASSERT(this_thread.guarded);
    atomic_store_explicit(&module->map, NULL, memory_order_release);
}

bool modules_have_record(const void *block)
{
    for (uint32_t i = 0; i < count_modules(); i++)
        if (map_at(i) == block)
            return true;
    return false;
}
