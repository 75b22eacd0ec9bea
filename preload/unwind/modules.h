/* The table of modules (the program and its libraries) that stacks have passed through. It lets
 * the shim notice when one is unloaded, and holds what the recorder needs to find its symbols. */
#pragma once

#include "preload/core/shim.h"

struct link_map;

typedef struct {
    const struct link_map *_Atomic map; /* NULL in a free entry; released last */
    address_range range;
    uintptr_t bias;
    char *description; /* build id, NUL, path. Kept, as a forked child may not see the file. */
    size_t length;
    uint16_t run_number;   /* for run_rules.h */
    uint8_t unwind_answer; /* starts 0; the recorder's last, for code with no .eh_frame */
    bool announced;        /* starts false; for whoever tells the recorder */
} known_module;

/* Set when a module is added, before any of its rules is released to other threads. Whoever has
 * announced them all clears it with a release, which readers acquire. */
extern HIDDEN _Atomic bool modules_have_news;

/* Returns the module in the table that holds an address, or NULL. Takes no lock. */
known_module *modules_find(uintptr_t address);

/* Adds the module that holds an address, unless it is known. Returns whether it is in the table.
 * Runs under shim_guarded. */
bool modules_track(uintptr_t address);

/* Returns the module that follows `previous` in the table, the first after NULL, and NULL after
 * the last. Takes no lock. */
known_module *modules_next(const known_module *previous);

/* Frees the entry of a module that has been unloaded. Runs under shim_guarded. */
void modules_remove(known_module *module);

/* Whether a block is the loader's record (the link_map) of a module in the table. */
bool modules_have_record(const void *block);

/* Writes the absolute path of the module that holds an address, with links resolved. */
void modules_path_of(const void *address, line *out);
