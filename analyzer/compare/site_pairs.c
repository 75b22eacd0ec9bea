/* A profile has no source text, so lines are paired by what they have in common. The surest
 * likeness is tried first, and each later round takes only the lines that are left. Lines whose
 * cost is unchanged go first, so that a changed or new neighbour is never blamed on them. */
#include "analyzer/compare/blame.h"

enum {
    SAME_FUNCTION = 1 << 0,
    SAME_FILE = 1 << 1, /* its name alone, since the build folder may differ */
    SAME_LINE = 1 << 2,
    SAME_CALLS = 1 << 3,
    SAME_BYTES = 1 << 4,
    SAME_RANK = 1 << 5, /* among the function's sites, in order of their lines */
    SAME_RANK_FROM_END = 1 << 6,
    FACETS = 7,
    SAME_PLACE = SAME_FUNCTION | SAME_FILE,
    SAME_COST = SAME_CALLS | SAME_BYTES,
};

static const unsigned ROUNDS[] = {
    SAME_PLACE | SAME_COST | SAME_RANK,
    SAME_PLACE | SAME_COST | SAME_RANK_FROM_END,
    SAME_PLACE | SAME_COST,
    SAME_PLACE | SAME_RANK | SAME_RANK_FROM_END,
    SAME_PLACE | SAME_LINE,
    SAME_PLACE | SAME_CALLS,
    SAME_PLACE,
    SAME_COST,     /* the function was renamed, extracted or inlined by hand */
    SAME_FUNCTION, /* it moved to another file */
};

typedef struct {
    uint64_t facets[FACETS]; /* by the number of a SAME_ bit */
    uint32_t next_alike;     /* in this round: an index plus 1, or 0 */
    bool is_paired;
} line;

/* Offsets change with every build, so code with no name goes by its module. */
static const char *function_of(const site *where)
{
    return where->named ? where->function : text_base_name(where->module);
}

static int compare_places(const site *a, const site *b)
{
    return strcmp(function_of(a), function_of(b))
               ?: strcmp(text_base_name(a->file), text_base_name(b->file));
}

static int compare_lines(const void *left, const void *right)
{
    const site *a = ((const site_share *)left)->where, *b = ((const site_share *)right)->where;
    int order = compare_places(a, b) ?: strcmp(a->file, b->file);
    return order ?: number_order(a->line, b->line) ?: strverscmp(a->function, b->function);
}

static uint64_t hash_text(const char *text)
{
    return number_hash_bytes(0, text, strlen(text));
}

/* Sorts the shares, and returns a line for each. */
static line *describe(site_share_list *shares)
{
    line *lines = memory_allocate(shares->count, sizeof *lines);
    ARRAY_SORT(*shares, compare_lines);
    for (size_t i = 0, first = 0, end = 0; i < shares->count; i++) {
        const site_share *one = &shares->items[i];
        first = i == end ? i : first;
        while (end < shares->count && compare_places(shares->items[end].where, one->where) == 0)
            end++;
        lines[i] = (line){.facets = {hash_text(function_of(one->where)),
                                     hash_text(text_base_name(one->where->file)), one->where->line,
                                     one->spent.calls, one->spent.bytes, i - first, end - i}};
    }
    return lines;
}

static uint64_t key_of(const line *self, unsigned likeness)
{
    uint64_t key = 0;
    for (unsigned facet = 0; facet < FACETS; facet++)
        key = number_scramble(key + 1 + (likeness >> facet & 1 ? self->facets[facet] : 0));
    return key;
}

void site_pairs_match(site_share_list *before, site_share_list *after)
{
    if (before->count == 0 || after->count == 0)
        return;
    SCOPED line *old = describe(before), *later = describe(after);
    for (size_t round = 0; round < COUNT_OF(ROUNDS); round++) {
        SCOPED id_map groups = {0};
        /* By group of like lines: the first old one that is left, as an index plus 1. */
        SCOPED uint32_t *heads = memory_allocate(before->count + 1, sizeof *heads);
        for (uint32_t i = (uint32_t)before->count; i-- > 0;) {
            if (old[i].is_paired)
                continue;
            uint32_t *head = &heads[id_map_add(&groups, key_of(&old[i], ROUNDS[round]), i + 1)];
            old[i].next_alike = *head;
            *head = i + 1;
        }
        for (size_t i = 0; i < after->count; i++) {
            uint32_t *head = &heads[id_map_find(&groups, key_of(&later[i], ROUNDS[round]))];
            if (later[i].is_paired || *head == 0)
                continue;
            later[i].is_paired = old[*head - 1].is_paired = true;
            after->items[i].spent_before = before->items[*head - 1].spent;
            *head = old[*head - 1].next_alike;
        }
    }
}

void site_pairs_match_callers(const site_share_list *before, site_share_list *after)
{
    SCOPED id_map numbers = {0};
    SCOPED cost *sums = memory_allocate(before->count + after->count + 1, sizeof *sums);
    for (size_t i = 0; i < before->count + after->count; i++) {
        site_share *one = i < before->count ? &before->items[i] : &after->items[i - before->count];
        cost *sum =
            &sums[id_map_number(&numbers, number_scramble(hash_text(function_of(one->where))) +
                                              hash_text(one->caller))];
        if (i < before->count)
            cost_add(sum, &one->spent);
        else
            one->spent_before = *sum;
    }
}
