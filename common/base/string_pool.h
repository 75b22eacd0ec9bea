/* A pool that holds each distinct string once, so that equal strings have equal addresses. */
#pragma once

#include "common/base/id_map.h"

/* All zeroes is an empty pool, and so is a freed one. */
typedef struct {
    id_map numbers; /* from 1; of a string's hash, or of the next free key after it */
    ARRAY(char *) texts;
} string_pool;

/* Returns the pool's copy, which lasts until string_pool_free. NULL gives NULL. */
const char *string_pool_add(string_pool *self, const char *text);

/* The same for an allocated text, which it frees. */
const char *string_pool_take(string_pool *self, char *text);

/* Replaces each of the texts that the further arguments point at by the pool's copy. */
#define STRING_POOL_ADOPT(self, ...)                                                               \
    for (const char ***adopted = (const char **[]){__VA_ARGS__, NULL}; *adopted != NULL;           \
         adopted++)                                                                                \
    **adopted = string_pool_add(self, **adopted)

/* Adds the text, and returns its index in `texts` plus 1. NULL gives 0. */
uint32_t string_pool_number(string_pool *self, const char *text);

void string_pool_free(string_pool *self);
