/* Fetches plans from the recorder, and applies and undoes them: see common/wire/patch_plan.h.
 * It knows nothing of what the hooks do. */
#pragma once

#include "common/wire/patch_plan.h"
#include "preload/core/lane.h"

/* The sites of one module. All zeroes is an empty set. */
typedef struct {
    patch_site *sites;
    uint32_t count;
} patch_set;

/* Has the recorder plan for a module that it has been told of, on a busy lane. `flags` are those of
 * a patch_request. Changes no code, so other threads may run. Returns false, with the reason in
 * `failure`, unless all can be patched; a set of no sites is a success. */
bool patch_fetch(patch_set *self, lane *out, address_range module, uint32_t flags, line *failure);

/* Call once each site has its `hook`. From then on the trampolines can be called. */
bool patch_seal(const patch_set *self, line *failure);

/* Writes all the jumps of a sealed set, or none. Takes no lock and waits for nobody. Each jump is
 * one store, so a running thread sees all of it or none. But no thread may stand inside the bytes
 * that it replaces: either none can have entered the module yet, or all are stopped, and are moved
 * as `moved` says. A set that was undone can be applied again. */
bool patch_apply(const patch_set *self, line *failure);

/* Whether each site's function is in memory, either as the plan found it or patched. */
bool patch_fits(const patch_set *self);

/* Restores the code, wherever the jump is still there. Other threads may run, and the sites stay
 * for those that are in them. The caller must know that the module is still loaded. */
void patch_undo(const patch_set *self);

/* Unmaps a set that was never applied, or whose module has been unloaded. */
void patch_discard(patch_set *self);

/* The site whose function holds an address at its start, up to the end of the jump; or NULL. */
const patch_site *patch_find(const patch_set *self, uintptr_t address);
