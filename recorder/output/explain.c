#include "recorder/output/explain.h"

#include "common/budget/explanation.h"
#include "common/model/tally.h"

typedef struct {
    const broken_budget *budget;
    tally *sums;
    ARRAY(bool) inside; /* by call number: the call itself, or one within it */
    bool began;
} call_replay;

static bool is_inside(const call_replay *self, uint64_t call)
{
    return call < self->inside.count && self->inside.items[call];
}

static bool visit(void *context, const event *events, size_t count)
{
    call_replay *self = context;
    for (const event *next = events; next < events + count; next++) {
        bool is_the_call = next->call == self->budget->call;
        if (next->kind == EVENT_SPAN_BEGIN) {
            is_the_call &= next->time_ns == self->budget->begin_ns;
            self->began |= is_the_call;
            ARRAY_EXTEND(self->inside, next->call + 1);
            self->inside.items[next->call] = is_the_call || is_inside(self, next->parent_call);
        } else if (next->kind == EVENT_SPAN_END && is_the_call && self->began) {
            return false;
        } else if (next->kind <= EVENT_AMOUNT && is_inside(self, next->call)) {
            event bare = *next;
            bare.call = 0;
            tally_add(self->sums, &bare);
        }
    }
    return true;
}

/* `costs` is by origin. */
static void write_sites(FILE *out, site_index *folding, const cost *costs, size_t origin_count,
                        limit_kind limit)
{
    SCOPED site_list sites = {0};
    SCOPED site_share_list shares = {0};
    site_index_sum(folding, costs, origin_count, &sites);
    for (size_t i = 0; i < sites.count; i++)
        *ARRAY_PUSH(shares) = (site_share){
            &sites.items[i], .spent = sites.items[i].costs[explanation_origin_kind(limit)]};
    explanation why = explanation_rank(limit, true, &shares);
    site_index_describe(folding, costs, origin_count, why.ranked_by, &sites);
    explanation_write(out, &why, 2, true);
}

void explain_budget(const broken_budget *budget, store *file, const run_catalog *catalog,
                    site_index *folding)
{
    FILE *out = fmemopen(budget->text, budget->text_bytes, "w");
    if (out == NULL)
        return;
    call_replay replay = {.budget = budget, .sums = tally_create(catalog, 0)};
    error failure;
    if (store_replay(file, catalog, budget->first_chunk, visit, &replay, &failure) &&
        replay.began) {
        SCOPED_BY(figures_free) figures sums = {0};
        tally_read(replay.sums, budget->begin_ns, &sums);
        write_sites(out, folding, sums.origins.items, sums.origins.count, budget->limit);
    } else {
        fputs("  its sites are not known: its first events gave way to HEAPPROF_MAX_SIZE\n", out);
    }
    fclose(out);
    tally_destroy(replay.sums);
    free(replay.inside.items);
}

void explain_leaks(const inspection *found, const run_catalog *catalog, site_index *folding,
                   char *text, size_t text_bytes)
{
    FILE *out = fmemopen(text, text_bytes, "w");
    if (out == NULL)
        return;
    SCOPED cost *lost = memory_allocate(catalog->origins.count, sizeof *lost);
    FOR_EACH (const leak_group, group, found->leaks) {
        lost[group->origin].leaked_blocks += group->suppressed ? 0 : group->blocks;
        lost[group->origin].leaked_bytes += group->suppressed ? 0 : group->bytes;
    }
    write_sites(out, folding, lost, catalog->origins.count, LIMIT_LEAKED);
    fclose(out);
}
