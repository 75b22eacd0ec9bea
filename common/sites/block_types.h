/* The type of an origin's blocks, as its stack tells it.
 *
 * The innermost frame that does more than pass a request on has asked for the block. Its type is
 * read from DWARF while recording, and kept with its location, so reports need no binary. */
#pragma once

#include "common/sites/sites.h"
#include "common/symbols/symbols.h"

/* Start one as `{catalog, .index = ...}`, with an index of that catalog. */
typedef struct {
    run_catalog *catalog;
    site_index *index;
    id_map roles, resolved; /* by a function's short name; by location */
    size_t resolved_origins, known_locations;
} block_typer;

/* Gives types to the locations that ask for the blocks of the origins that are new. */
void block_types_resolve(block_typer *self, symbolizer *symbols);
void block_types_free(block_typer *self);

typedef enum { ASKS_FOR_OBJECT, ASKS_FOR_OTHER, ASKS_FOR_CALLER } call_request;

/* For those who have no catalog. If a call asks for one object, as `new` and Box::new do, gives its
 * type with any control block around it. If it only passes a request on, try its caller. */
call_request block_types_of_call(module_reader *reader, uint64_t address, Dwarf_Die *out);

/* Gives the blocks that an inspection could not type the type of their stack, where it fits. */
void block_types_complete(block_typer *self, inspection *found);

/* Returns each origin's type, in an array that the caller frees: that of its stack if its blocks
 * have that size, or else what inspections found, or else UNKNOWN_TYPE. */
const char **block_types_find(profile *whole, site_index *index);

#define UNKNOWN_TYPE "(unknown)"
