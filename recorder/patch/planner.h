/* Decides whether a module's allocators can be patched safely, and where. */
#pragma once

#include "recorder/patch/code_walk.h"
#include "recorder/patch/entry_points.h"

/* A function to patch. Addresses are the file's, so it serves every process that loads that. */
typedef struct {
    uint64_t function, address, helper;
    patch_shape shape;
    uint32_t landing_pad; /* or 0 */
    bool keeps_registers, needs_landing_pads;
    uint8_t displaced_bytes, displaced[PATCH_DISPLACED_BYTES];
} planned_site;

typedef ARRAY(planned_site) planned_sites;

/* Plans for all the entry points, or returns false and names the first that cannot be patched.
 * Either way the caller frees `out`. */
bool planner_plan(planned_sites *out, const entry_list *entries, const machine_code *code,
                  error *failure);

/* Writes a site that will be at `place`, in a process that has loaded the file with this bias.
 * Returns false if the two are too far apart. */
bool planner_place(const planned_site *self, uint64_t bias, uint64_t place, patch_site *out);
