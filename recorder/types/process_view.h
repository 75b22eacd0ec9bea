/* What typing needs to know of a stopped process, whatever its memory comes from. */
#pragma once

#include "common/symbols/module_reader.h"
#include "recorder/reach/census.h"
#include "recorder/reach/graph.h"

/* Where the words of `assembled` seem to lie. No memory has this address. */
#define VIEW_ASSEMBLED ((uint64_t)1 << 63)

typedef struct {
    const block_census *census;
    const graph *edges; /* as scan.h numbers them */
    string_pool *strings;
    void *context; /* for the next three */
    uint64_t (*read_word)(void *context, uint64_t address);
    /* How many bytes from an address on were never touched, and so are 0. */
    uint64_t (*hole_bytes)(void *context, uint64_t address);
    /* The module at an address, or NULL. Its own addresses are `*bias` lower. */
    module_reader *(*find_module)(void *context, uint64_t address, uint64_t *bias);

    ARRAY(uint64_t) assembled; /* variables that were put together from registers */
    /* A copy of the start of each block. Links lead all over the heap, and each read from the
     * process costs microseconds. */
    ARRAY(uint32_t) first_kept; /* by block, and one more: an index in `kept` */
    uint64_t *kept;
    uint32_t recent; /* the block that was kept or read last */
} process_view;

/* A variable that DWARF describes. Those on stacks are listed last. */
typedef struct {
    module_reader *reader;
    Dwarf_Die entry;
    uint64_t address;
    uint32_t node; /* in the graph */
    bool is_on_stack;
} view_root;

typedef ARRAY(view_root) view_root_list;

/* Takes memory in the order of its addresses, as it is scanned. */
void view_keep(process_view *self, uint64_t address, const uint64_t *words, size_t count);

/* Reads an unsigned number that lies within one word. */
uint64_t view_number(process_view *self, uint64_t address, uint64_t size_bytes);

static inline uint64_t view_word(process_view *self, uint64_t address)
{
    return view_number(self, address, sizeof address);
}

/* Whether a block is what a request for that many bytes gets. */
bool view_fits(const block_census *census, const live_block *block, uint64_t wanted_bytes);

void process_view_free(process_view *self);
