/* A process's mappings as its smaps describes them, and which of their pages have content. */
#pragma once

#include "common/base/proc.h"
#include "common/wire/inspect.h"

/* Neighbouring pages of one region. */
typedef struct {
    uint64_t start, end;
    uint32_t region; /* its index */
    wire_page_state state;
    bool is_zeroes; /* they seem to be the kernel's page of zeroes */
} page_run;

typedef struct {
    char *text; /* which the names point into */
    region_list regions;
    ARRAY(page_run) runs;   /* by address */
    ARRAY(page_run) guards; /* by address; those of PAGE_GUARD, which are not among `runs` */
    uint64_t page_bytes;
    bool has_unlisted; /* some region is too large for all of its pages to be listed */
} memory_map;

/* Takes over `smaps`. Lines that make no sense are left out. */
void memory_map_parse(memory_map *out, char *smaps, uint64_t page_bytes);
void memory_map_free(memory_map *self);

/* Adds pages as QUESTION_PAGES gives them, in the order of their addresses. */
void memory_map_add_pages(memory_map *self, address_range pages);

/* Call after the last. Marks the shared pages of each region whose RSS does not include them: they
 * were only ever read. A region that has grown since smaps was read can look the same, so they must
 * still be searched for pointers. */
void memory_map_mark_zero_pages(memory_map *self);

uint64_t memory_map_resident_bytes(const memory_map *self, uint64_t start, uint64_t end);
