#include "preload/elf/loader_records.h"

#include "common/wire/system.h"

/* A record has over 1,100 bytes in every release. */
enum { SEARCHED_WORDS = 1120 / sizeof(uintptr_t), WAIT_NS = 100000 };

/* Runs of fields, as they follow each other in a record. */
typedef struct {
    const ElfW(Phdr) * first;
    uintptr_t entry;
    ElfW(Half) count;
} segment_fields;

typedef struct {
    uintptr_t start, end;
} extent_fields;

typedef struct {
    uintptr_t image, image_bytes, block_bytes, alignment, first_byte, offset;
} tls_fields;

static size_t segments_field, extent_field;

/* Counts the searches among records that may be freed. A forked child finds it zeroed. */
static _Atomic uint32_t *readers;

static const void *field_at(const struct link_map *map, size_t offset)
{
    return (const char *)map + offset;
}

/* The offset of two words that follow each other in a record, or 0. */
static size_t find_pair(const struct link_map *map, uintptr_t first, uintptr_t second)
{
    const uintptr_t *words = field_at(map, 0);
    for (size_t i = sizeof *map / sizeof *words; i + 1 < SEARCHED_WORDS; i++)
        if (words[i] == first && words[i + 1] == second)
            return i * sizeof *words;
    return 0;
}

static const ElfW(Phdr) * last_segment(segment_fields segments, uint32_t type)
{
    for (size_t i = segments.count; i-- > 0;)
        if (segments.first[i].p_type == type)
            return &segments.first[i];
    return NULL;
}

static segment_fields own_segments(const struct link_map *own)
{
    const ElfW(Ehdr) *file = (const ElfW(Ehdr) *)own->l_addr;
    return (segment_fields){(const ElfW(Phdr) *)(own->l_addr + file->e_phoff),
                            own->l_addr + file->e_entry, file->e_phnum};
}

void loader_records_prepare(const struct link_map *own)
{
    segment_fields segments = own_segments(own);
    const ElfW(Phdr) *last = last_segment(segments, PT_LOAD);
    segments_field = find_pair(own, (uintptr_t)segments.first, segments.entry);
    extent_field = find_pair(own, own->l_addr, own->l_addr + last->p_vaddr + last->p_memsz);
    if (segments_field != 0 && extent_field != 0 && readers == NULL)
        readers = system_map_wiped(sizeof *readers);
}

static const struct link_map *next_record(const struct link_map *map)
{
    /* The loader fills a record in, and makes system calls, before it links it. */
    return __atomic_load_n(&map->l_next, __ATOMIC_ACQUIRE);
}

static bool holds(const struct link_map *map, const extent_fields *extent, uintptr_t address,
                  found_object *out)
{
    if (address < extent->start || address >= extent->end)
        return false;
    out->start = extent->start;
    out->end = extent->end;
    out->map = map;
    out->frame_index = NULL;
    return true;
}

/* The kernel maps the loader, and leaves the room between its segments free. Where they are 2 MiB
 * apart, as on RHEL 8, other objects land there. So its extent is that of the adjoining segments
 * around the address. */
static bool loader_holds(const struct link_map *map, uintptr_t address, found_object *out)
{
    const segment_fields *segments = field_at(map, segments_field);
    uintptr_t page_mask = arch_page_bytes() - 1;
    extent_fields run = {0};
    for (size_t i = 0; i < segments->count; i++) {
        const ElfW(Phdr) *segment = &segments->first[i];
        uintptr_t start = (map->l_addr + segment->p_vaddr) & ~page_mask;
        if (segment->p_type != PT_LOAD)
            continue;
        if (start > run.end + page_mask) {
            if (address < start)
                break;
            run.start = start;
        }
        run.end = map->l_addr + segment->p_vaddr + segment->p_memsz;
    }
    return holds(map, &run, address, out);
}

/* The loader unlinks a record and then frees it. Either that free sees this search counted, or the
 * search sees the record unlinked: the fence pairs with that of loader_records_await_readers. */
static bool find_after(const struct link_map *map, uintptr_t address, found_object *out)
{
    /* No handler can then jump out of the search, or stop the thread within it. */
    uint64_t mask = system_block_signals();
    atomic_fetch_add_explicit(readers, 1, memory_order_relaxed);
    atomic_thread_fence(memory_order_seq_cst);
    while ((map = next_record(map)) != NULL &&
           !holds(map, field_at(map, extent_field), address, out))
        continue;
    atomic_fetch_sub_explicit(readers, 1, memory_order_release);
    system_restore_signals(mask);
    return map != NULL;
}

bool loader_records_find(uintptr_t address, found_object *out)
{
    if (readers == NULL)
        return false;
    /* The loader, and what comes before it, came with the program and is never unloaded. */
    for (const struct link_map *map = _r_debug.r_map; map != NULL; map = next_record(map)) {
        if (map->l_addr == _r_debug.r_ldbase)
            return loader_holds(map, address, out) ||
                   (next_record(map) != NULL && find_after(map, address, out));
        if (holds(map, field_at(map, extent_field), address, out))
            return true;
    }
    return false;
}

const void *loader_records_frame_index(const struct link_map *map)
{
    const segment_fields *segments = field_at(map, segments_field);
    const ElfW(Phdr) *index = last_segment(*segments, PT_GNU_EH_FRAME);
    return index != NULL ? (const void *)(map->l_addr + index->p_vaddr) : NULL;
}

void loader_records_await_readers(void)
{
    if (readers == NULL)
        return;
    atomic_thread_fence(memory_order_seq_cst);
    /* Pairs with the release that ends each search. This rare wait polls, so that a search need not
     * make a system call to wake it. */
    for (uint32_t count; (count = atomic_load_explicit(readers, memory_order_acquire)) != 0;)
        system_wait(readers, count, WAIT_NS);
}

size_t loader_records_tls_field(const struct link_map *own)
{
    const ElfW(Phdr) *tls = last_segment(own_segments(own), PT_TLS);
    size_t image = tls != NULL ? find_pair(own, own->l_addr + tls->p_vaddr, tls->p_filesz) : 0;
    return image != 0 ? image + offsetof(tls_fields, offset) : 0;
}
