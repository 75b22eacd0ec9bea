#include "analyzer/query/waste.h"

#include "common/base/order.h"

enum {
    MANY_CALLS = 100,
    REPEATED_CALLS = 4,
    MANY_BYTES = 64 * 1024,
    LARGE_COPY_BYTES = 4096,
    MANY_COPIED_BYTES = 1024 * 1024,
    ENOUGH_SAMPLES = 10,
};

static const double SMALLEST_SHARE = 0.02;

static double share_of(uint64_t part, uint64_t whole)
{
    return whole > 0 ? (double)part / (double)whole : 0;
}

static void consider(waste_list *out, waste finding, const cost *total, uint64_t sample_bytes)
{
    double of_calls = share_of(finding.calls, total->calls);
    double of_bytes = share_of(finding.bytes, total->bytes);
    finding.share = of_bytes > of_calls || finding.calls < MANY_CALLS ? of_bytes : of_calls;
    if (finding.share >= SMALLEST_SHARE && finding.bytes / ENOUGH_SAMPLES >= sample_bytes)
        *ARRAY_PUSH(*out) = finding;
}

static int compare_findings(const void *left, const void *right)
{
    const waste *a = left, *b = right;
    if (a->share != b->share)
        return a->share > b->share ? -1 : 1;
    return a->site != b->site ? (a->site > b->site) - (a->site < b->site)
                              : (int)a->kind - (int)b->kind;
}

/* A vector's regrowth shows in two calls in a row, and sampling keeps both only of large blocks.
 * Otherwise the copies of a site that allocates as much may well be regrowth. */
static bool may_hide_regrowth(const cost *heap, const cost *copy, uint64_t sample_bytes)
{
    return heap->bytes >= copy->bytes / 2 && copy->bytes / copy->calls < sample_bytes;
}

void waste_find(const profile *run, const site_list *sites, waste_list *out)
{
    const figures *whole = &run->figures;
    uint64_t sample_bytes = run->run.sample_bytes;
    out->count = 0;
    for (size_t i = 0; i < sites->count; i++) {
        uint32_t id = sites->items[i].id;
        const cost *heap = &sites->items[i].costs[ORIGIN_HEAP];
        const cost *copy = &sites->items[i].costs[ORIGIN_COPY];

        bool regrows = heap->outgrown_blocks >= REPEATED_CALLS &&
                       (heap->outgrown_blocks >= MANY_CALLS || heap->outgrown_bytes >= MANY_BYTES);
        if (regrows)
            consider(out,
                     (waste){WASTE_REGROWTH, id, heap->outgrown_blocks, heap->outgrown_bytes, 0},
                     &whole->totals[ORIGIN_HEAP], sample_bytes);
        /* A block that realloc replaces can be temporary too, and is one finding, not two. */
        if (heap->temporary >= MANY_CALLS && heap->temporary <= heap->calls &&
            heap->temporary >= heap->calls / 2 &&
            !(regrows && heap->outgrown_blocks >= heap->temporary / 2))
            consider(out,
                     (waste){WASTE_TEMPORARY, id, heap->temporary,
                             heap->bytes / heap->calls * heap->temporary, 0},
                     &whole->totals[ORIGIN_HEAP], sample_bytes);
        /* The copies that regrowth makes are part of that finding too. */
        if (copy->calls >= REPEATED_CALLS && copy->bytes >= MANY_COPIED_BYTES &&
            copy->bytes / copy->calls >= LARGE_COPY_BYTES &&
            !may_hide_regrowth(heap, copy, sample_bytes) &&
            !(regrows && heap->outgrown_bytes >= copy->bytes / 2))
            consider(out, (waste){WASTE_COPIES, id, copy->calls, copy->bytes, 0},
                     &whole->totals[ORIGIN_COPY], sample_bytes);
    }
    ARRAY_SORT(*out, compare_findings);
}
