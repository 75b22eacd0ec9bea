#include "preload/elf/slots.h"

#include "common/wire/system.h"

/* As heapprof.h and the Rust crate write it. */
typedef struct {
    ElfW(Nhdr) header;
    char owner[12];
    int32_t distance_bytes; /* from here to the word */
} table_note;

enum { TABLE_NOTE_TYPE = 1 };

slot_module slots_of(uintptr_t bias, const ElfW(Phdr) * segments, size_t segment_count)
{
    slot_module module = {
        .object.bias = bias, .segments = segments, .segment_count = segment_count};
    uintptr_t page_mask = -getauxval(AT_PAGESZ);
    for (const ElfW(Phdr) *segment = segments; segment < segments + segment_count; segment++) {
        uintptr_t start = bias + segment->p_vaddr;
        if (segment->p_type == PT_DYNAMIC)
            module.object.dynamic = (const ElfW(Dyn) *)start;
        if (segment->p_type == PT_GNU_RELRO) {
            module.read_only_start = start & page_mask;
            module.read_only_end = (start + segment->p_memsz) & page_mask;
        }
    }
    return module;
}

void slots_write(const slot_module *module, void **slot, void *value)
{
    uintptr_t page = (uintptr_t)slot & -getauxval(AT_PAGESZ);
    bool is_protected = page >= module->read_only_start && page < module->read_only_end;
    if (is_protected && SYSCALL(mprotect, page, 1, PROT_READ | PROT_WRITE) != 0)
        return;
    /* Relaxed: a running thread may use either value. */
    atomic_store_explicit((void *_Atomic *)slot, value, memory_order_relaxed);
    if (is_protected)
        SYSCALL(mprotect, page, 1, PROT_READ);
}

/* A tool that rewrites files may leave a note outside what is mapped, or its distance wrong. */
static bool is_mapped(const slot_module *module, uintptr_t start, size_t size_bytes,
                      uint32_t access)
{
    for (size_t i = 0; i < module->segment_count; i++) {
        const ElfW(Phdr) *segment = &module->segments[i];
        uintptr_t offset = start - module->object.bias - segment->p_vaddr;
        if (segment->p_type == PT_LOAD && (segment->p_flags & access) &&
            offset < segment->p_memsz && size_bytes <= segment->p_memsz - offset)
            return true;
    }
    return false;
}

static void follow_notes(const slot_module *module, const ElfW(Phdr) * segment)
{
    uintptr_t at = module->object.bias + segment->p_vaddr, end = at + segment->p_memsz;
    if (at % 4 != 0 || !is_mapped(module, at, segment->p_memsz, PF_R))
        return;
    /* mold puts notes with different padding into one segment, so each position is tried. */
    for (; at + sizeof(table_note) <= end; at += 4) {
        const table_note *note = (const table_note *)at;
        void **slot = (void **)((uintptr_t)&note->distance_bytes + note->distance_bytes);
        if (note->header.n_type == TABLE_NOTE_TYPE && note->header.n_namesz == sizeof "heapprof" &&
            chars_equal(note->owner, "heapprof") &&
            is_mapped(module, (uintptr_t)slot, sizeof *slot, PF_W) && *slot == NULL)
            slots_write(module, slot, lookup_find_own("heapprof_api"));
    }
}

void slots_give_table(const slot_module *module)
{
    for (size_t i = 0; i < module->segment_count; i++)
        if (module->segments[i].p_type == PT_NOTE)
            follow_notes(module, &module->segments[i]);
}
