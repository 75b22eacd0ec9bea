/* When to commit. An out-of-memory kill, or the end of a container, takes the recorder along with
 * the program, and only what was committed is left. So besides once a second, the recorder commits
 * when memory has jumped and when the program has fallen quiet. Does no I/O. */
#pragma once

#include "common/base/base.h"

#define COMMIT_NS ((uint64_t)1000000000) /* the usual time while anything changes */

typedef struct {
    uint64_t now_ns;
    uint64_t active_ns;  /* when the program last wrote a record */
    uint64_t peak_bytes; /* see tally_peaks_bytes */
    size_t origin_count; /* a commit's cost grows with this */
    uint64_t usual_ns;   /* how far apart commits are when none is early */
} run_progress;

/* Starts zeroed. */
typedef struct {
    uint64_t last_ns, last_peak_bytes; /* as of the last commit */
    uint64_t pauses_paid_ns; /* commits for pauses have used up their allowance until this time */
} commit_times;

bool commit_is_due(const commit_times *self, const run_progress *run);

/* Notes a commit, whatever it was made for. */
void commit_note(commit_times *self, const run_progress *run);
