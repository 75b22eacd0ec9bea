/* The one table of what an origin can cost, with each figure's public names. The `cost` struct, the
 * file's columns, JSON, pprof and the metrics are all expanded from it. CONTRIBUTING.md says how to
 * add a figure. */
#pragma once

#include "common/model/catalog.h"

/* Where a figure comes from. */
typedef enum {
    COST_TALLIED, /* counted by tally.c, and stored in every profile */
    COST_ADDED, /* the same, but an older profile lacks it, so reports leave it out where it is 0 */
    COST_LEAKS, /* from the inspections that a report is about, and stored only with those */
    COST_PAGES, /* the same, from their look at resident pages */
} cost_source;

/* A MEMBER row declares a member of `cost`, and gives its names for the heap. An ALIAS row names
 * the same member for another kind of origin.
 *
 *   MEMBER(member, source, unit, name, place in JSON, pprof's type, its place,
 *          column of the table `costs`, its place, place in a packed page)
 *   ALIAS(kind, member, unit, name, JSON's key, its place, pprof's type, its place)
 *
 * `name` is the column of `totals` and `sites`, which follow the order of the rows, and the heap's
 * key in JSON. The other formats were released with orders of their own. A place counts from 1, and
 * 0 leaves the figure out. Mappings and pools share the heap's pprof types.
 *
 * Live figures include what ended processes never freed. Peak figures are what was held at the
 * run's peak for that kind of origin. In a sampled run every figure is an estimate. */
/* clang-format off */
#define COST_TABLE(MEMBER, ALIAS)                                                                  \
    MEMBER(calls, TALLIED, COUNT, "allocations", 1, "alloc_objects", 1, "calls", 1, 1)             \
    MEMBER(bytes, TALLIED, BYTES, "allocated_bytes", 2, "alloc_space", 2, "bytes", 2, 2)           \
    MEMBER(peak_bytes, TALLIED, BYTES, "peak_bytes", 4, "peak_space", 6, "peak_bytes", 3, 8)       \
    MEMBER(live_bytes, TALLIED, BYTES, "live_bytes", 6, "inuse_space", 4, "live_bytes", 5, 6)      \
    ALIAS(COPY, bytes, BYTES, "copied_bytes", "copied_bytes", 9, "copied_space", 2)                \
    ALIAS(COPY, calls, COUNT, "copies", "copies", 8, "copies", 1)                                  \
    MEMBER(temporary, TALLIED, COUNT, "temporary_allocations", 3,                                  \
           "temporary_objects", 7, "temporary_blocks", 7, 3)                                       \
    MEMBER(peak_blocks, TALLIED, COUNT, "peak_blocks", 5, "peak_objects", 5, "peak_blocks", 4, 9)  \
    MEMBER(live_blocks, TALLIED, COUNT, "live_blocks", 7, "inuse_objects", 3, "live_blocks", 6, 7) \
    MEMBER(outgrown_blocks, TALLIED, COUNT, "outgrown_blocks", 0,                                  \
           NULL, 0, "outgrown_blocks", 8, 4)                                                       \
    MEMBER(outgrown_bytes, TALLIED, BYTES, "outgrown_bytes", 0, NULL, 0, "outgrown_bytes", 9, 5)   \
    ALIAS(MAPPING, calls, COUNT, "mappings", "allocations", 1, NULL, 0)                            \
    ALIAS(MAPPING, bytes, BYTES, "mapped_bytes", "allocated_bytes", 2, NULL, 0)                    \
    ALIAS(MAPPING, peak_bytes, BYTES, "mapped_peak_bytes", "peak_bytes", 3, NULL, 0)               \
    ALIAS(MAPPING, live_bytes, BYTES, "mapped_live_bytes", "live_bytes", 4, NULL, 0)               \
    ALIAS(POOL, calls, COUNT, "pool_allocations", "allocations", 1, NULL, 0)                       \
    ALIAS(POOL, bytes, BYTES, "pool_allocated_bytes", "allocated_bytes", 2, NULL, 0)               \
    ALIAS(POOL, peak_bytes, BYTES, "pool_peak_bytes", "peak_bytes", 3, NULL, 0)                    \
    ALIAS(POOL, live_bytes, BYTES, "pool_live_bytes", "live_bytes", 4, NULL, 0)                    \
    ALIAS(COUNT, calls, COUNT, "count_events", "events", 1, "events", 1)                           \
    ALIAS(COUNT, bytes, COUNT, "count_total", "total", 2, "weight", 2)                             \
    MEMBER(leaked_bytes, LEAKS, BYTES, "leaked_bytes", 10, "leaked_space", 9, NULL, 0, 0)          \
    MEMBER(leaked_blocks, LEAKS, COUNT, "leaked_blocks", 11, "leaked_objects", 8, NULL, 0, 0)      \
    MEMBER(pinned_bytes, PAGES, BYTES, "pinned_bytes", 12, "pinned_space", 10, NULL, 0, 0)         \
    MEMBER(untouched_bytes, PAGES, BYTES, "untouched_bytes", 13,                                   \
           "untouched_space", 11, NULL, 0, 0)

/* The figures that --metric can rank by, each with the figure that is shown beside it.
 *
 *   METRIC(enumerator, name, title, kind, member, companion member, companion's unit) */
#define COST_METRICS(METRIC)                                                                       \
    METRIC(PEAK, "peak", "At the peak", HEAP, peak_bytes, peak_blocks, "blocks")                   \
    METRIC(ALLOCATED, "allocated", "Bytes allocated", HEAP, bytes, calls, "calls")                 \
    METRIC(ALLOCATIONS, "allocations", "Allocations", HEAP, calls, bytes, "bytes")                 \
    METRIC(TEMPORARY, "temporary", "Temporary allocations", HEAP, temporary, calls, "of all")      \
    METRIC(LIVE, "live", "Live at end", HEAP, live_bytes, live_blocks, "blocks")                   \
    METRIC(COPIED, "copied", "Bytes copied", COPY, bytes, calls, "calls")                          \
    METRIC(COPIES, "copies", "Copies", COPY, calls, bytes, "bytes")                                \
    METRIC(MAPPED, "mapped", "Bytes mapped", MAPPING, bytes, calls, "calls")                       \
    METRIC(MAPPED_PEAK, "mapped-peak", "Mappings at their peak", MAPPING, peak_bytes,              \
           peak_blocks, "blocks")                                                                  \
    METRIC(POOLED, "pooled", "Bytes taken from pools", POOL, bytes, calls, "calls")                \
    METRIC(POOLED_PEAK, "pooled-peak", "Pools at their peak", POOL, peak_bytes, peak_blocks,       \
           "blocks")                                                                               \
    METRIC(COUNT, "count", "Counts", COUNT, bytes, calls, "events")                                \
    METRIC(LEAKED, "leaked", "Leaked", HEAP, leaked_bytes, leaked_blocks, "blocks")                \
    METRIC(PINNED, "pinned", "Free bytes pinned", HEAP, pinned_bytes, live_blocks, "live blocks")  \
    METRIC(UNTOUCHED, "untouched", "Never touched", HEAP, untouched_bytes, live_blocks,            \
           "live blocks")
/* clang-format on */

/* For expansions of the table. COST_IF_TALLIED_##source(text) keeps the text for that source alone,
 * and COST_IF_ADDED_##source(text) likewise. */
#define COST_SKIP(...)
#define COST_IF_TALLIED_TALLIED(...) __VA_ARGS__
#define COST_IF_TALLIED_ADDED COST_SKIP
#define COST_IF_TALLIED_LEAKS COST_SKIP
#define COST_IF_TALLIED_PAGES COST_SKIP
#define COST_IF_ADDED_TALLIED COST_SKIP
#define COST_IF_ADDED_ADDED(...) __VA_ARGS__
#define COST_IF_ADDED_LEAKS COST_SKIP
#define COST_IF_ADDED_PAGES COST_SKIP
#define COST_IF_STORED(source, ...)                                                                \
    COST_IF_TALLIED_##source(__VA_ARGS__) COST_IF_ADDED_##source(__VA_ARGS__)

typedef enum { COST_UNIT_COUNT, COST_UNIT_BYTES } cost_unit;

/* Frees are `calls - live_blocks`. */
typedef struct {
#define COST_DECLARE(member, ...) uint64_t member;
    COST_TABLE(COST_DECLARE, COST_SKIP)
} cost;

void cost_add(cost *sum, const cost *part);

/* A figure that falls below 0 wraps around, so the result can be added to a sum as a change. */
void cost_subtract(cost *sum, const cost *part);

/* Whether any figure is above 0. A replay that starts late can give live blocks and no calls. */
static inline bool cost_any(const cost *spent)
{
#define COST_OR(member, ...) | spent->member
    return (0 COST_TABLE(COST_OR, COST_SKIP)) != 0;
}

/* The member at an offset within a cost. */
static inline uint64_t cost_at(const cost *spent, size_t offset)
{
    return *(const uint64_t *)(const void *)((const char *)spent + offset);
}

/* A row of the table, for the formats that list figures while they run. */
typedef struct {
    origin_kind kind;
    size_t offset; /* within a cost */
    cost_source source;
    cost_unit unit;
    const char *json_key, *pprof_type;
    unsigned json_place, pprof_place;
} cost_figure;

#define COST_PLUS_ONE(...) +1 /* NOLINT(bugprone-macro-parentheses): a term of a sum */
enum { COST_FIGURES = 0 COST_TABLE(COST_PLUS_ONE, COST_PLUS_ONE) };

extern const cost_figure cost_figures[COST_FIGURES];
