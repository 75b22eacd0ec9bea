/* Tells a function that only wraps malloc, as most operators new do, from one with an arena. */
#pragma once

#include "recorder/patch/module_code.h"

typedef enum {
    SOURCE_FOLLOWED, /* each way through it calls an entry point, where its block is counted */
    SOURCE_IMPORTED, /* or some other module's function whose name has "alloc", such as xmalloc */
    SOURCE_OWN,      /* it can return without calling either */
} block_source;

block_source block_source_of(const module_code *module, uint64_t function);
