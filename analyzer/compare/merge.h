/* Makes one profile of several files, such as the ranks of an MPI job.
 *
 * Stacks are matched by function and spans by path. Processes, threads, marks and origins stay
 * apart. The files share no clock, so times count from each file's own start, and the peak is the
 * sum of the files' peaks. A span's percentiles are the highest among the files. */
#pragma once

#include "analyzer/replay/source.h"

/* Fills the catalog, run facts and warnings of a fresh profile, and each source's placement. */
void merge_catalogs(profile_source *sources, size_t count, profile *out);

/* After merge_catalogs, sums the sources' figures into the same profile. */
void merge_figures(const profile_source *sources, size_t count, profile *out);

/* Changes the ids in one of a source's events to the merged ones. */
void merge_place_event(const placement *place, event *moved);
