/* The layouts of the program's types, read from DWARF as they are needed. */
#pragma once

#include "common/symbols/module_reader.h"

/* TYPE_VARIANTS is a Rust enum, whose members are its variants. */
typedef enum {
    TYPE_PLAIN,
    TYPE_POINTER,
    TYPE_ARRAY,
    TYPE_RECORD,
    TYPE_UNION,
    TYPE_VARIANTS
} type_kind;

typedef struct data_type data_type;

typedef struct {
    const char *name; /* NULL for a base class or an unnamed member */
    data_type *type;
    uint64_t offset;
    uint64_t tag; /* of a variant, if it `has_tag`; else it stands for all other values */
    bool has_tag;
    Dwarf_Die entry;
} type_member;

struct data_type {
    type_kind kind;
    const char *qualified, *name; /* pooled; the second is simplified, as in type_names.h */
    uint64_t size_bytes, alignment, padding_bytes;
    bool is_library, is_rust, is_polymorphic, has_pointers;
    bool is_counted;       /* it is what an Rc or an Arc points to */
    bool is_open;          /* it is, or ends with, an array without bounds */
    bool is_declared_only; /* as a class of a library that has no debug data */
    bool is_finished;      /* false while its members are being read */
    ARRAY(type_member) members;
    type_member tag;             /* of TYPE_VARIANTS */
    data_type *target;           /* see data_type_target */
    struct container *container; /* containers.c allocates it; NULL if the type is none */
    bool was_matched;            /* against the descriptions of containers */
    const char *own_name;        /* see container_own_name */
    const char *scope;           /* "worker::" for the future of that async function; else NULL */
    module_reader *reader;
    Dwarf_Die entry;
    struct type_table *table;
};

/* Start one as `{.strings = ...}`. */
typedef struct type_table {
    string_pool *strings;
    ARRAY(data_type *) all;
    id_map numbers; /* by where libdw holds the entry */
} type_table;

void type_table_free(type_table *self);

/* Adds a type of which only the name is known. */
data_type *type_table_add(type_table *self, const char *qualified);

/* Each returns NULL for void, or if there is no such type. */
data_type *type_table_at(type_table *self, module_reader *reader, Dwarf_Die entry);
data_type *type_table_named(type_table *self, module_reader *reader, const char *qualified);
data_type *data_type_target(data_type *self); /* of a pointer; or the element of an array */
data_type *data_type_argument(data_type *self, size_t index); /* of a template; types alone count */

/* Finds a member at any depth, and adds its offset to `*offset`. "a.b" is a `b` within an `a`, and
 * "a|b" is the first of the two that exists. Returns its type, or NULL. `self` may be NULL. */
data_type *data_type_find(data_type *self, const char *path, uint64_t *offset);

/* The bytes from one of a struct's members to the next, or to its end. */
static inline uint64_t data_type_room_bytes(const data_type *self, const type_member *member)
{
    bool is_last = member + 1 == self->members.items + self->members.count;
    return number_less(is_last ? self->size_bytes : member[1].offset, member->offset);
}

static inline uint64_t align_up(uint64_t offset, uint64_t alignment)
{
    return (offset + alignment - 1) / alignment * alignment;
}
