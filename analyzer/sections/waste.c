/* The section on work and memory that a site could plainly do without. */
#include "analyzer/sections/sections.h"

enum {
    MANY_CALLS = 100,
    REPEATED_CALLS = 4,
    MANY_BYTES = 64 * 1024,
    LARGE_COPY_BYTES = 4096,
    MANY_COPIED_BYTES = 1024 * 1024,
    ENOUGH_SAMPLES = 10,
};

static const double SMALLEST_SHARE = 0.02;

typedef struct {
    const char *name, *advice;
} waste_kind;

static const waste_kind REGROWTH = {"regrowth", "regrown: reserve"},
                        TEMPORARY = {"temporary", "freed at once: reuse"},
                        COPIES = {"copies", "large copies: share"};

typedef struct {
    const waste_kind *kind;
    uint32_t site;
    uint64_t calls, bytes; /* for temporary blocks, `bytes` assumes the site's mean size */
    double share;          /* of the run's calls or bytes, whichever is higher */
    size_t number;         /* in the order of finding */
} waste;

typedef ARRAY(waste) waste_list;

static void consider(waste_list *out, waste finding, const cost *total, uint64_t sample_bytes)
{
    double of_calls = spell_divide(finding.calls, total->calls);
    double of_bytes = spell_divide(finding.bytes, total->bytes);
    finding.share = of_bytes > of_calls || finding.calls < MANY_CALLS ? of_bytes : of_calls;
    finding.number = out->count;
    if (finding.share >= SMALLEST_SHARE && finding.bytes / ENOUGH_SAMPLES >= sample_bytes)
        *ARRAY_PUSH(*out) = finding;
}

DEFINE_ORDER(compare_findings, waste, DESCENDING((uint64_t)(item->share * 1e15)), item->number)

/* A vector's regrowth shows in two calls in a row, and sampling keeps both only of large blocks.
 * Otherwise the copies of a site that allocates as much may well be regrowth. */
static bool may_hide_regrowth(const cost *heap, const cost *copy, uint64_t sample_bytes)
{
    return heap->bytes >= copy->bytes / 2 && copy->bytes / copy->calls < sample_bytes;
}

/* The findings that matter to the run as a whole, the largest share first. */
static void find_waste(const profile *run, const site_list *sites, waste_list *out)
{
    const figures *whole = &run->figures;
    uint64_t sample_bytes = run->run.sample_bytes;
    FOR_EACH (const site, one, *sites) {
        uint32_t id = one->id;
        const cost *heap = &one->costs[ORIGIN_HEAP];
        const cost *copy = &one->costs[ORIGIN_COPY];

        bool regrows = heap->outgrown_blocks >= REPEATED_CALLS &&
                       (heap->outgrown_blocks >= MANY_CALLS || heap->outgrown_bytes >= MANY_BYTES);
        if (regrows)
            consider(out,
                     (waste){&REGROWTH, id, heap->outgrown_blocks, .bytes = heap->outgrown_bytes},
                     &whole->totals[ORIGIN_HEAP], sample_bytes);
        /* A block that realloc replaces can be temporary too, and is one finding, not two. */
        if (heap->temporary >= MANY_CALLS && heap->temporary <= heap->calls &&
            heap->temporary >= heap->calls / 2 &&
            !(regrows && heap->outgrown_blocks >= heap->temporary / 2))
            consider(out,
                     (waste){&TEMPORARY, id, heap->temporary,
                             .bytes = heap->bytes / heap->calls * heap->temporary},
                     &whole->totals[ORIGIN_HEAP], sample_bytes);
        /* The copies that regrowth makes are part of that finding too. */
        if (copy->calls >= REPEATED_CALLS && copy->bytes >= MANY_COPIED_BYTES &&
            copy->bytes / copy->calls >= LARGE_COPY_BYTES &&
            !may_hide_regrowth(heap, copy, sample_bytes) &&
            !(regrows && heap->outgrown_bytes >= copy->bytes / 2))
            consider(out, (waste){&COPIES, id, copy->calls, .bytes = copy->bytes},
                     &whole->totals[ORIGIN_COPY], sample_bytes);
    }
    ARRAY_SORT(*out, compare_findings);
}

size_t section_waste(sheet *out)
{
    static const list_form WASTE = {"waste", "Waste",
                                    COLUMNS({"WASTE", "site"}, {"times", "calls"},
                                            {"bytes", "bytes"}, {"what, and the fix", "advice"},
                                            {"type", "type"}, {"site", "place"})};
    SCOPED waste_list findings = {0};
    find_waste(out->whole->profile, &out->whole->sites, &findings);
    list_begin(out, &WASTE);
    /* JSON and the page have the waste inside blocks under each inspection. */
    size_t inner_count = out->text != NULL ? section_add_inner_waste(out, NULL) : 0;
    for (size_t i = 0; i < findings.count && list_row(out); i++) {
        const waste *one = &findings.items[i];
        row_text(out, "kind", one->kind->name);
        row_text(out, "function", report_site(out->whole, one->site)->function);
        row_figure(out, "site", AS_SITE, one->site);
        row_figure(out, "calls", AS_HEAP_COUNT, one->calls);
        row_figure(out, "bytes", AS_HEAP_BYTES, one->bytes);
        cell_text(out, "advice", "%s", one->kind->advice);
        cell_site(out, "place", report_site(out->whole, one->site));
    }
    return list_end(out, inner_count + findings.count);
}
