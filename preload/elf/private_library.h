/* Maps a shared library that the dynamic loader never hears of.
 *
 * This is how libunwind gets into the process. Through the loader it would take over _Unwind_*,
 * add thread-local storage, and pin its own liblzma for a program that brings another. Its
 * archive is not position-independent, so it cannot be linked in. No constructor is run, no
 * dependency is loaded, and thread-local variables do not work. */
#pragma once

#include "common/wire/chars.h"
#include "preload/elf/lookup.h"

/* `bind` gives the address of each symbol that the library imports. If it gives NULL for one that
 * is not weak, the library is refused, and that name is added to `unbound`. */
bool private_library_load(const char *path, void *(*bind)(const char *name), loaded_object *out,
                          line *unbound);
