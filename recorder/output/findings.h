/* What the writer thread does with an inspection: it applies the run's
 * suppressions, and keeps the result with the profile. */
#pragma once

#include "common/sites/sites.h"
#include "common/suppress/suppressions.h"

typedef struct {
    suppression_list patterns;
    error problem; /* why some are missing, or "" */
    char *folder;  /* where the run started, or NULL */
} run_suppressions;

/* Reads the files that HEAPPROF_SUPPRESS names, from the current folder. */
void findings_read_suppressions(run_suppressions *out);
void findings_free_suppressions(run_suppressions *self);

/* Applies those, and the process's settings for LeakSanitizer. A file that could not be read
 * becomes a note. */
void findings_suppress(const run_suppressions *rules, run_catalog *catalog, inspection *found);

/* Adds a copy of `found` to the profile. */
void findings_add(profile *saved, const run_suppressions *rules, const inspection *found);

/* Gives each row of the profile's inspections the site that the last sum of `folding` gave it. */
void findings_set_sites(profile *saved, const site_index *folding);

/* Drops inspections that take too much room, and adds a warning. A process that has lost any gets
 * one unmeasured stand-in for them all, before its other inspections: see `stands_for`. */
void inspection_room_enforce(profile *saved, uint64_t max_size_bytes);
