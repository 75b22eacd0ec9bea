/* Sums an inspection's blocks by origin, type and field, with the bytes that they waste. */
#pragma once

#include "recorder/inspect/fields.h"

/* Fills in `out->uses`. `hashes` are those of recorder/reach/scan.h, and none of them is kept. */
void block_use_find(field_search *fields, const uint64_t *hashes, inspection *out);
