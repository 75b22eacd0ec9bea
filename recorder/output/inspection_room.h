/* Keeps a run's inspections within a share of the profile's size bound, so that events still have
 * room however often a program is inspected. */
#pragma once

#include "common/model/profile.h"

/* Drops inspections that take too much room, and adds a warning. A process that has lost any gets
 * one unmeasured stand-in for them all, before its other inspections: see `stands_for`. */
void inspection_room_enforce(profile *saved, uint64_t max_size_bytes);
