/* heapprof: spans and memory budgets. */
#ifndef HEAPPROF_H
#define HEAPPROF_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef uint64_t heapprof_span;
typedef uint64_t heapprof_context;

typedef struct heapprof_cost {
    uint64_t allocations, allocated_bytes, peak_bytes, retained_bytes, copies, copied_bytes;
    uint64_t duration_ns;
} heapprof_cost;

/* What the library exports, as the object `heapprof_api`. Entries are only ever appended. */
struct heapprof_calls {
    size_t size; /* of the library's own copy of this struct */
    heapprof_span (*span_begin)(const char *name);
    void (*span_end)(heapprof_span span);
    void (*span_tag)(heapprof_span span, const char *key, const char *value);
    void (*span_size)(heapprof_span span, uint64_t work_bytes);
    bool (*span_measure)(heapprof_span span, heapprof_cost *cost, size_t cost_size);
    bool (*span_check)(heapprof_span span, const char *budget);
    heapprof_context (*context_get)(void);
    heapprof_context (*context_set)(heapprof_context context);
    void (*start)(void);
    void (*stop)(void);
    void (*flush)(void);
    void (*mark)(const char *name);
    void (*progress)(const char *name);
    void (*count)(const char *name, uint64_t weight);
    void (*pool_alloc)(const char *pool, const void *block, size_t size);
    void (*pool_free)(const char *pool, const void *block);
    bool (*active)(void);
};

#endif
