/* The step of store_load that reads a list, as schema.h defines one. */
#pragma once

#include "common/store/database.h"

/* Fills the list's ARRAY in `out`, which must be empty, and checks its links against what `out`
 * already holds. After a failure too, the ARRAY is the profile's to free. */
bool load_list(store *source, const table_layout *layout, profile *out, error *failure);
