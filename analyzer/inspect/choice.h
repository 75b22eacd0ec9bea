/* Chooses the inspections that a report is about, one for each process, and adds what they found to
 * the profile's costs, where the metrics leaked, pinned and untouched read it. */
#pragma once

#include "common/model/profile.h"

/* Appends the inspections of one of several files to their merged profile. A file without any
 * gets an unmeasured one, so that the others do not pass for the whole. */
void choice_merge(const profile *part, uint32_t origin_shift, uint32_t process_shift, profile *out);

/* Drops the inspections of other processes, and the leaks and pages of other origins. Both arrays
 * are by id. A `kept_processes` of NULL drops all. `tags` are those of --tag. */
void choice_filter(profile *whole, const bool *kept_processes, const bool *kept_origins,
                   const char *const *tags, size_t tag_count);

/* Chooses each process's last inspection; with a name, its last of that name, or with "NAME#2" its
 * second. A name that none has is an error. */
bool choice_make(profile *whole, const char *name, error *failure);

/* Adds the leaks of the origins to their spans, as choice_make does. */
void choice_charge_spans(profile *whole);

/* Whether there is a chosen inspection, and each has measured its leaks. Unless they were chosen by
 * name, each process that has ended must also have been inspected at its end. If not, gives the
 * reason. */
bool choice_knows_all_leaks(const profile *whole, error *reason);
