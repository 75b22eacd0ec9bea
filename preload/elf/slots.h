/* Writes the words through which a module reaches the shim: those of its global offset table, and
 * the one in which heapprof.h keeps the address of `heapprof_api`. */
#pragma once

#include "preload/elf/lookup.h"

typedef struct {
    loaded_object object;
    const ElfW(Phdr) * segments;
    size_t segment_count;
    uintptr_t read_only_start, read_only_end; /* the pages that are protected after relocation */
} slot_module;

slot_module slots_of(uintptr_t bias, const ElfW(Phdr) * segments, size_t segment_count);

/* Stores one word, also in a protected page. Other threads may be reading it. */
void slots_write(const slot_module *module, void **slot, void *value);

/* Gives the shim's table to a module whose word is still null. The loader does that where it can,
 * but mold settles a program's weak references as it links, and an attach comes too late. So the
 * header also leaves a note that leads to the word. */
void slots_give_table(const slot_module *module);
