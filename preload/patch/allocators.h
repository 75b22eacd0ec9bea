/* Finds the modules that hold an allocator which the shim's exports do not reach, and keeps their
 * patches. The recorder hears of each outcome. Nothing happens outside a run. */
#pragma once

#include "preload/core/shim.h"

/* Patches a module that no other thread can be running in, if it needs that. `is_interposed`: its
 * malloc, if it has one, comes after the shim's. Returns whether the module is now patched. */
bool allocators_patch(const struct link_map *map, bool is_interposed);

/* For a process that is already running, the same in two steps. The first changes no code, and
 * keeps what an earlier run prepared. It returns false if the module has an allocator that cannot
 * be patched, which the profile then says. */
bool allocators_prepare(const struct link_map *map, bool include_glibc);

/* Applies all that is prepared, or nothing. Other threads must be stopped, and one that stands at
 * a `from` of the list must go on at its `to`. Neither takes a lock or waits. */
bool allocators_apply(line *failure);
void allocators_list_moves(void (*note)(uintptr_t from, uintptr_t to));

/* Restores the code while other threads run. A module that one of them could be unloading is left
 * patched, and its hooks only forward. */
void allocators_undo(void);

/* How to call a function without entering its hook: its trampoline, or else the function itself. */
void *allocators_original(void *function);
