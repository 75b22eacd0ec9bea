/* Names generated code from the perf map of its process. A map may come long after the code has
 * run, as the JVM's does at exit, so a location waits for its name until its process has ended. */
#pragma once

#include "common/model/profile.h"

typedef struct {
    ARRAY(struct generated_code) maps;
    id_map by_module, by_process; /* to an index of `maps`, plus one */
    size_t seen_locations;
    time_t started; /* set it when the run begins: an older map is that of another process */
} generated_names;

/* Says which process generates the code of a module. */
void generated_add_module(generated_names *self, uint32_t module_id, uint32_t process_id);

/* Call when locations have been resolved. Returns whether it named one of an earlier call. */
bool generated_resolve(generated_names *self, profile *saved);

void generated_free(generated_names *self);
