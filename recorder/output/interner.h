/* Gives ids in a catalog to stacks, span paths and origins, the same id for the same thing. */
#pragma once

#include "common/base/id_table.h"
#include "common/model/catalog.h"

enum { INTERNER_OFFSET_BITS = 47, INTERNER_MAX_MODULES = 1 << (64 - INTERNER_OFFSET_BITS) };

enum { INTERNER_NEAR_CALLEES = 2 };

/* Most stacks have a callee or two, and one origin. Those are found here, without a hash table. */
typedef struct {
    uint64_t code;
    uint32_t callees[INTERNER_NEAR_CALLEES], first_origin;
    uint16_t callee_tags[INTERNER_NEAR_CALLEES]; /* hashes, to rule a callee out unread */
} stack_links;

typedef struct {
    run_catalog *catalog;
    ARRAY(stack_links) links;
    id_table locations, callees, paths;
    ARRAY(id_table) origins; /* by process */
} interner;

void interner_init(interner *self, run_catalog *catalog);
void interner_free(interner *self);

/* The stack that `caller` has while it is at this offset of this module. */
uint32_t interner_stack(interner *self, uint32_t caller, uint32_t module_id, uint64_t offset);

/* Names must be from the catalog's pool. */
uint32_t interner_span_path(interner *self, uint32_t parent, const char *name);
uint32_t interner_origin(interner *self, origin wanted);

/* Frees what finds the origins of a process, which must have no more of them. */
void interner_end_process(interner *self, uint32_t process_id);

/* Whether interner_span_path would add nothing. */
bool interner_has_span_path(const interner *self, uint32_t parent, const char *name);
