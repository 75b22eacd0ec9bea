/* Looks symbols up in the descriptions of common/wire/known_allocators.h. For one thread only. */
#pragma once

#include "common/wire/known_allocators.h"

typedef struct {
    uint8_t allocator; /* its place in known_allocators */
    function_role role;
    patch_shape shape;
    bool is_entry;
    bool is_main_entry; /* such as malloc or operator new, which shows where blocks come from */
    bool is_clone;      /* a part or a variant that the compiler made, whose arguments may differ */
} allocator_function;

/* Returns false for a symbol that no allocator lists, and is quick for those. */
bool allocator_names_find(const char *symbol, allocator_function *out);

/* Whether the symbol starts as some allocator's private functions do. */
bool allocator_names_is_private(const char *symbol);
