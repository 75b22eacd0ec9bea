/* Joins the live blocks to the pages that they lie on. Does no I/O. */
#pragma once

#include "common/model/inspection.h"
#include "recorder/inspect/memory_map.h"
#include "recorder/reach/census.h"
#include "recorder/tracking/areas.h"

/* Fills in the parts of the RSS, and the pinned and untouched bytes of each origin. */
void resident_split(const block_census *census, const memory_map *map, const area_list *areas,
                    inspection *out);
