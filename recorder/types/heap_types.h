/* Gives blocks their types, and pointers their members. Types flow from variables along pointers
 * and through containers, and each must fit its block. Vtables give dynamic types. Nothing recurses
 * on the program's data. */
#pragma once

#include "recorder/types/containers.h"

/* How strongly a pointer says that it owns its block. */
typedef enum {
    CLAIM_LOOSE,   /* a view, a weak pointer, or a pointer into the middle */
    CLAIM_POINTER, /* a plain one */
    CLAIM_LINK,    /* the plain one by which a list or a tree first came to a node */
    CLAIM_SHARED,
    CLAIM_LOCAL, /* as the next, but on a stack, where a value that was moved leaves a copy */
    CLAIM_OWNER, /* a container, unique_ptr or Box */
} claim_strength;

/* The way from an object to one of its pointers or containers. Step 0 stands for an unknown one. */
typedef struct {
    const char *text;   /* as a holder_node's `member`: "->rows", "[].next", or "" */
    const char *member; /* the last one on that way, as "Table.rows"; "" if there is none */
    const data_type *member_type; /* or NULL */
    frame declared;               /* the last source line that is known on that way */
    const container *container;   /* or NULL */
} typed_step;

enum { STEP_WITHIN = 1 }; /* from a container's first block to another, or to a control block */

/* All that a container's elements point to hangs from its first block. */
typedef struct {
    uint32_t target, step, next; /* `next` is the source's edge before this, or 0 */
    claim_strength claim;
} typed_edge;

typedef struct {
    data_type *type; /* of its objects, or of a container's elements; or NULL */
    uint64_t objects;
    uint64_t spare_bytes : 48; /* that a container has reserved in it, and does not use */
    claim_strength claim : 3;  /* the strongest of the edges to it */
    bool is_whole : 1;         /* else `type` is only of a part, or of nothing */
    bool is_storage : 1, is_array : 1, is_text : 1;
    uint32_t last_edge;
} typed_node;

typedef struct {
    process_view *view;
    typed_node *nodes; /* as the graph's: the blocks, and then the roots */
    ARRAY(typed_edge) edges;
    ARRAY(typed_step) steps;
    type_table table;
    struct type_walk *walk;
} heap_types;

/* Starts with no block typed. `view` must outlive the result. */
void heap_types_begin(heap_types *out, process_view *view);
void heap_types_free(heap_types *self);

/* Types all that the variables reach, and all that has a vtable. */
void heap_types_find(heap_types *self, const view_root_list *variables);

/* Types one block by its vtable, if it has one, and what the block leads to. */
void heap_types_read_vtable(heap_types *self, uint32_t index);

/* Offers a type for a block that has none, such as a lost one. If it fits, it flows on from there.
 * `reader` must be one of the view's. */
void heap_types_assume(heap_types *self, uint32_t index, module_reader *reader, Dwarf_Die entry);

/* A block's type without the node or control block around it, or NULL. It is in the view's pool. */
static inline const char *heap_types_name(const heap_types *self, uint32_t index)
{
    return self->nodes[index].is_whole ? container_own_name(self->nodes[index].type) : NULL;
}
