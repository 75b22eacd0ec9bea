/* uthash, set to treat a lack of memory as the rest of the analyzer does. */
#pragma once

#define uthash_fatal(message) memory_exhausted()
#include <uthash.h>

#include "common/base/base.h"

/* Frees a table whose items are single allocations with a handle named `hh`. */
#define HASH_FREE_ALL(head)                                                                        \
    do {                                                                                           \
        __typeof__(head) item_ = (head);                                                           \
        HASH_CLEAR(hh, head);                                                                      \
        while (item_ != NULL) {                                                                    \
            void *next_ = item_->hh.next;                                                          \
            free(item_);                                                                           \
            item_ = next_;                                                                         \
        }                                                                                          \
    } while (0)
