/* Studies each module for allocators, answers the shim's requests for plans, and keeps the blind
 * spots that follow from both. A file is studied once, however many processes load it. */
#pragma once

#include "recorder/patch/study.h"
#include "recorder/tracking/code.h"

/* All zeroes but `draft` is an empty table. */
typedef struct {
    profile_draft *draft;
    ARRAY(module_study) plans; /* by module id */
    ARRAY(module_study) early; /* made before any request */
} plan_table;

/* Plans for the files that a process has mapped, so that its threads do not stand still for that
 * during an attach. */
void plans_make_early(plan_table *self, int32_t pid);

/* Call after code_load. The module's allocators are blind spots until they are patched. */
void plans_note_module(plan_table *self, code_map *map, uint64_t module_start);

/* Writes the reply to REQUEST_PATCH into the ring's header, except for its ticket. */
void plans_answer(plan_table *self, code_map *map, uint64_t module_start,
                  const patch_request *request, wire_ring *answer);

/* Takes MESSAGE_PATCHED. `failure` is "" if the module is now patched, or reports its calls. */
void plans_note_outcome(plan_table *self, code_map *map, uint64_t module_start, uint64_t flags,
                        const char *failure);

void plans_free(plan_table *self);
