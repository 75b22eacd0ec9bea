/* The containers, strings and smart pointers of libstdc++, libc++ and Rust, described as data. */
#pragma once

#include "recorder/types/data_type.h"
#include "recorder/types/process_view.h"

/* Each comment says what the places of a description are. */
typedef enum {
    SHAPE_SPAN,         /* pointers to the start, the end and the end of the room */
    SHAPE_RING,         /* the buffer, the length, the capacity, and any index of the first */
    SHAPE_OLD_RING,     /* the same, with the index past the last in place of the length */
    SHAPE_STAMPED_RING, /* as that, and the bit of an index above which laps are counted */
    SHAPE_GNU_STRING,   /* as SHAPE_RING; short text lies in the place of the capacity */
    SHAPE_LLVM_STRING,  /* as SHAPE_RING; the capacity is odd unless the text is short */
    SHAPE_NODES,        /* the first node, any length, and any array of buckets */
    SHAPE_GNU_DEQUE,    /* the slots of the first and last chunks, and both ends in those */
    SHAPE_LLVM_DEQUE,   /* the first slot, the end of the slots, the first index, the length */
    SHAPE_SWISS_TABLE,  /* the control bytes, the length, and the buckets less one */
    SHAPE_B_TREE,       /* the root, the length and the height */
    SHAPE_SEGMENTS,     /* of a channel: the first segment, and the indexes of both ends */
    SHAPE_UNIQUE,       /* from here on there are no elements. The pointer. */
    SHAPE_SHARED,       /* the pointer and the control block */
    SHAPE_TRAIT_OBJECT, /* the pointer and the vtable */
    SHAPE_OPTIONAL,     /* whether there is a value */
    SHAPE_VARIANT,      /* the index of the alternative, and the union of them all */
    SHAPE_OPAQUE,       /* its pointers own nothing, or have no type to trust */
} container_shape;

enum { CONTAINER_PLACES = 5 };

typedef struct container {
    container_shape shape;
    const struct container_form *form;
    const char *name;                  /* "deque<Request*>" */
    bool is_counted;                   /* of a trait object: it is an Rc or an Arc */
    uint64_t places[CONTAINER_PLACES]; /* offsets */
    data_type *element, *key;          /* NULL for text, and for no key */
    data_type *node;                   /* of a B-tree or a channel; a variant's union */
    uint64_t element_offset, key_offset, entry_bytes;
} container;

/* Objects that lie at equal distances. */
typedef struct {
    data_type *type;
    uint64_t address, count, stride_bytes;
    bool is_key;
} object_run;

typedef struct {
    uint32_t block;
    uint64_t elements, spare_bytes;
} storage_block;

typedef struct {
    uint64_t elements;
    ARRAY(storage_block) blocks;
    ARRAY(object_run) runs; /* only those that may have pointers */
} container_contents;

/* Returns NULL for a type that no description fits. */
const container *container_of(data_type *type);

/* For a shape with elements. Replaces `out`, and returns false if the memory does not agree with
 * the description, as when another thread is changing it. */
bool container_read(const container *self, process_view *view, uint64_t address,
                    container_contents *out);

/* The type of a variant's alternative, or NULL. */
data_type *container_alternative(const container *self, uint64_t index);

/* The name of a type without any control block, lock or cell around it. */
const char *container_own_name(data_type *type);

/* The same for the elements, and without any pointer to them. NULL for text. */
const char *container_element_name(const container *self);
