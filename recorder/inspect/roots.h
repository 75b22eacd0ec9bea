/* Gives each word of a root's memory the root that it belongs to: a variable, a stack, a mapping.
 */
#pragma once

#include "common/symbols/module_reader.h"
#include "recorder/inspect/capture.h"

typedef struct {
    holder_kind kind;
    const char *description;
    module_address variable;
    address_range extent; /* of the variable */
    frame declared;       /* fields.h sets this, and a variable's description */
} root;

/* A variable that points to a block. A thread-local one may have a copy in each thread. */
typedef struct {
    uint32_t root;
    uint64_t address;
    const loaded_module *owner;
} variable_copy;

/* Start one as `{.capture = ..., .strings = ...}`. */
typedef struct {
    process_capture *capture;
    string_pool *strings;
    bool is_nameless; /* only leaks are wanted, so variables are not told apart */
    bool reads_dwarf;
    ARRAY(root) all;
    ARRAY(variable_copy) copies;
    id_map numbers;                      /* from a key to an index plus one */
    ARRAY(struct opened_module) modules; /* by the index of the capture's module */
    uint32_t recent;                     /* the root found last, as an index plus one */
} root_table;

/* These return the index of a root, which they add if it is new. */
uint32_t roots_at(root_table *self, area place, uint64_t address);
uint32_t roots_named(root_table *self, holder_kind kind, const char *description);

/* Opens one of the capture's modules, once. Both return NULL if its file is gone or has changed. */
module_reader *roots_reader(root_table *self, const loaded_module *owner);
const variable_table *roots_symbols(root_table *self, const loaded_module *owner);

void roots_free(root_table *self);
