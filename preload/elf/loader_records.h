/* Reads the loader's records (link_map) where glibc has no function or table for that: before 2.35
 * it lacks _dl_find_object, and dl_iterate_phdr takes the loader's lock. The private fields are
 * found by looking for their known values in the shim's own record. */
#pragma once

#include <link.h>
#include <stdbool.h>

/* Laid out as glibc's struct dl_find_object, which older headers lack. */
typedef struct {
    uint64_t flags;
    uintptr_t start, end;
    const struct link_map *map;
    const void *frame_index; /* .eh_frame_hdr, or NULL */
    uint64_t reserved[7];
} found_object;

/* Call once before the next three, at start-up. If it fails, nothing is ever found. */
void loader_records_prepare(const struct link_map *own);

/* Finds the object of the first namespace that holds an address, but not its frame_index. Takes
 * no lock, and is safe beside dlopen and dlclose. */
bool loader_records_find(uintptr_t address, found_object *out);

/* The frame_index of an object that cannot be unloaded meanwhile. */
const void *loader_records_frame_index(const struct link_map *map);

/* Call before a block that the loader frees is given back. Waits for the searches that may still
 * read it. */
void loader_records_await_readers(void);

/* Where a record keeps the offset of its object's thread-local variables, or 0 if not found. */
size_t loader_records_tls_field(const struct link_map *own);
