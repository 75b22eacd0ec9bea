/* All that an inspection knows of a process at the instant that it was stopped. It is taken on the
 * recorder's main thread, and has its own copy of everything, so another thread can analyse it. */
#pragma once

#include "common/base/cgroup.h"
#include "recorder/inspect/channel.h"
#include "recorder/processes/image.h"
#include "recorder/processes/kernel_words.h"
#include "recorder/reach/census.h"

typedef struct {
    code_range range;
    module file;
    const char *readable_path; /* by which the recorder opens it, as in another mount namespace */
} loaded_module;

typedef struct {
    uint64_t address, value;
} saved_word;

/* The innermost calls of a stack, which may tell the type of its blocks. */
typedef struct {
    module_address calls[10];
} stack_start;

typedef struct {
    channel process;
    int32_t own_pid;
    bool is_forked;
    bool is_for_span; /* only the leaks of one span's call are wanted */
    ARRAY(wire_thread) threads;
    ARRAY(loaded_module) modules; /* by address */
    memory_map map;
    area_list areas, fiber_stacks;
    range_list registered_roots;
    ARRAY(ignored_address) ignored; /* by address */
    region_list saved_regions;      /* see contents.h */
    ARRAY(saved_word) saved_words;  /* by address */
    struct contents_cache *cache;   /* of contents_word; NULL until that is used */
    kernel_words in_kernel;
    word_list signal_stacks; /* their starts; stacks.h fills this in */

    block_census census;        /* not indexed yet */
    ARRAY(uint32_t) likeness;   /* by origin: see holders.h */
    ARRAY(stack_start) starts;  /* of the origins that have blocks */
    id_map start_numbers;       /* by origin: an index in `starts`, plus one */
    const char *unknown_blocks; /* why some blocks were not recorded, or NULL */
    bool lacks_inherited;       /* it is forked, and the recorder did not hear of the fork */
} process_capture;

/* About how much memory the recorder needs for an inspection. */
enum { CAPTURE_FIXED_BYTES = 24 << 20, CAPTURE_BYTES_PER_BLOCK = 96 };
enum { ANALYSIS_BYTES_PER_BLOCK = 176, ANALYSIS_BYTES_PER_POINTER = 16 };
enum { TYPES_BYTES_PER_BLOCK = 144, TYPES_BYTES_PER_DWARF_BYTE = 2 }; /* on top of those */
#define NO_ROOM                                                                                    \
    "it would have gone over the limit on memory: raise the cgroup's, or use ulimit -Sv for "      \
    "ulimit -v"

/* How much more the recorder may use, under its cgroup's limit and its own hard ones. */
uint64_t capture_room_bytes(void);

/* Takes over an open channel, and lets the program go on as early as it can. With CAUSE_SPAN,
 * blocks that the span's call does not own are marked as left out. */
void capture_take(process_capture *out, channel opened, const image *owner,
                  const event_accounts *accounts, bool is_attached, wire_cause cause);

/* Returns the module that holds an address, or NULL. */
static inline const loaded_module *capture_module_at(const process_capture *self, uint64_t address)
{
    size_t count = SEARCH_UP_TO(self->modules, range.start, address);
    const loaded_module *found = count > 0 ? &self->modules.items[count - 1] : NULL;
    return found != NULL && address - found->range.start < found->range.size ? found : NULL;
}

/* Whether the program has said that the block of this number, or 0 if not recorded, is no leak. */
bool capture_ignores(const process_capture *self, address_range range, uint64_t number);

void capture_free(process_capture *self);
