/* Sums an inspection's blocks by origin, type and field, with the bytes that they waste. */
#ifndef RECORDER_INSPECT_BLOCK_USE_H
#define RECORDER_INSPECT_BLOCK_USE_H

#include "common/model/inspection.h"
#include "recorder/inspect/fields.h"

/* Fills in `out->uses`. `hashes` are those of recorder/reach/scan.h, and none of them is kept. */
void block_use_find(field_search *fields, const uint64_t *hashes, inspection *out);

#endif
