/* The types that only a running program knows, read from its tables of functions. */
#pragma once

#include "recorder/types/data_type.h"
#include "recorder/types/process_view.h"

typedef struct {
    data_type *type; /* or NULL. Without DWARF it has a name, and no size. */
    uint64_t offset; /* above 0 for an object in the control block of a shared_ptr */
} dynamic_object;

/* Start one as `{.view = ..., .table = ...}`. */
typedef struct {
    process_view *view;
    type_table *table;
    ARRAY(dynamic_object) known;
    id_map numbers; /* by the address of a table of functions */
} dynamic_types;

void dynamic_types_free(dynamic_types *self);

/* The C++ object at an address, by its vtable. */
dynamic_object dynamic_type_at(dynamic_types *self, uint64_t address);

/* The type behind the vtable of a Rust trait object, or NULL. */
data_type *dynamic_trait_object(dynamic_types *self, uint64_t vtable);

/* If `header` is that of a tokio task, the whole task at `address`. Otherwise `header` itself. */
data_type *dynamic_task(dynamic_types *self, data_type *header, uint64_t address);

/* Where make_shared puts an object in its control block. */
static inline uint64_t dynamic_control_bytes(const data_type *object, bool is_llvm)
{
    return align_up((is_llvm ? 3 : 2) * sizeof(uint64_t), object->alignment);
}
