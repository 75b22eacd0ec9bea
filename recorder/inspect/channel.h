/* The recorder's side of the window: asks a process that is being inspected about its memory.
 * Once the process fails to answer, the channel is broken and every call does nothing. */
#pragma once

#include "recorder/inspect/memory_map.h"

typedef struct {
    wire_window *window;
    int id;
    bool broken;
    _Atomic bool is_abandoned; /* another thread sets this to break the channel; relaxed */
    bool missed_protected;     /* protected pages with content could not be read */

    /* For a process with no shim, this function answers in its place. False breaks the channel. */
    bool (*answer)(void *source, wire_question question);
    void *source;
    bool is_core;
    const char *incomplete; /* why a core lacks some of the memory, or NULL */
} channel;

/* Attaches the window that process `pid` has made. */
bool channel_open(channel *self, int id, int32_t pid);

/* Lets the process, or its copy, go. */
void channel_close(channel *self);

void channel_read_map(channel *self, memory_map *out);

/* Lets the program go on, if `may_copy` and it can make a copy of itself to answer instead. The
 * copy has zeroes in place of the `dropped` regions. */
void channel_resume(channel *self, bool may_copy, const region_list *dropped);

typedef void word_taker(void *context, uint64_t address, const uint64_t *words, size_t count);

/* Reading is batched: each range that is asked for reaches `take` later, in pieces and in order. */
typedef struct {
    channel *from;
    word_taker *take;
    void *context;
    ARRAY(address_range) asked;
    uint64_t asked_bytes;
    bool asks_protected;
} channel_reader;

/* Asks for the whole words between two addresses, where they have content. */
void channel_read(channel_reader *self, const memory_map *map, uint64_t start, uint64_t end);

/* Delivers the rest. */
void channel_finish_reading(channel_reader *self);

/* Calls a function of the program's, and returns the text that it gives. The caller frees it. */
char *channel_call(channel *self, uint64_t function);

/* Calls a function that returns an int, and returns whether that was not 0. */
bool channel_test(channel *self, uint64_t function);
