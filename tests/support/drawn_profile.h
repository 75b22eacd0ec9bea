/* Builds a small profile in memory from stacks written as text. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

#include "common/model/profile.h"

static inline void drawn_start(profile *self)
{
    profile_init(self);
    self->run =
        (run_facts){.state = STATE_COMPLETE, .duration_ns = 1, .recorded_ns = 1, .copies = true};
    *ARRAY_PUSH(self->catalog.modules) =
        (module){string_pool_add(&self->catalog.strings, "/home/app"),
                 string_pool_add(&self->catalog.strings, "")};
    *ARRAY_PUSH(self->catalog.processes) =
        (process){.command = string_pool_add(&self->catalog.strings, "./app"),
                  .end = END_EXIT,
                  .is_followed_to_end = true};
    ARRAY_EXTEND(self->figures.origins, 1);
    ARRAY_EXTEND(self->figures.spans, 1);
    ARRAY_EXTEND(self->figures.processes, 2);
}

static inline uint32_t drawn_call(run_catalog *catalog, uint32_t parent, frame called)
{
    for (uint32_t id = 1; id < catalog->stacks.count; id++) {
        const frame *known = &catalog->frames.items[catalog->stacks.items[id].location];
        if (catalog->stacks.items[id].parent == parent && known->function == called.function &&
            known->file == called.file && known->line == called.line)
            return id;
    }
    uint32_t id = (uint32_t)catalog->stacks.count;
    *ARRAY_PUSH(catalog->frames) = called;
    *ARRAY_PUSH(catalog->locations) = (location){1, id, 1, .offset = id};
    *ARRAY_PUSH(catalog->stacks) = (stack_node){parent, id};
    return id;
}

/* Adds a heap origin. `stack` is like "main:3 load:10 parse:22", root first, all in `file`. */
static inline uint32_t drawn_origin(profile *self, const char *file, const char *stack, cost spent)
{
    run_catalog *catalog = &self->catalog;
    uint32_t node = 0;
    while (*stack != '\0') {
        char function[200], *end;
        size_t length = strcspn(stack, ":");
        snprintf(function, sizeof function, "%.*s", (int)length, stack);
        uint32_t line = (uint32_t)strtoul(stack + length + 1, &end, 10);
        node = drawn_call(catalog, node,
                          (frame){string_pool_add(&catalog->strings, function),
                                  string_pool_add(&catalog->strings, file), line});
        stack = end + (*end == ' ');
    }
    *ARRAY_PUSH(catalog->origins) = (origin){.process = 1, .stack = node, .kind = ORIGIN_HEAP};
    *ARRAY_PUSH(self->figures.origins) = spent;
    cost_add(&self->figures.totals[ORIGIN_HEAP], &spent);
    return (uint32_t)catalog->origins.count - 1;
}

static inline uint32_t drawn_span(profile *self, uint32_t parent, const char *name, uint64_t calls,
                                  uint64_t allocated_bytes)
{
    *ARRAY_PUSH(self->catalog.spans) =
        (span_path){parent, string_pool_add(&self->catalog.strings, name)};
    *ARRAY_PUSH(self->figures.spans) =
        (span_figures){.calls = calls, .total.allocated_bytes = allocated_bytes};
    return (uint32_t)self->catalog.spans.count - 1;
}
