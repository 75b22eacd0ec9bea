/* The run is halved again and again into stretches, and each ranks the sites by their net change.
 * A site is worth the length of a stretch divided by its rank there. So a slow leak, which leads
 * the long stretches after start-up, comes before the hundredth site of start-up itself. */
#include "analyzer/query/heap_course.h"

/* A binary tree: stretch 1 is the whole run, N has the halves 2N and 2N + 1, and the last are the
 * steps. */
enum { LEAVES = 512, STRETCHES = 2 * LEAVES, LEADERS = 20 };
_Static_assert((int)COURSE_STEPS <= (int)LEAVES, "each step needs a leaf");

static void offer_changes(const site_course *one, size_t id, uint64_t sums[STRETCHES],
                          ranking leaders[STRETCHES])
{
    FOR_EACH (const course_change, change, one->changes)
        if (change->track == TRACK_LOW)
            for (size_t at = LEAVES + change->step; at > 0; at /= 2)
                sums[at] += (uint64_t)change->bytes;
    for (size_t i = 0; i < one->changes.count; i++) {
        for (size_t at = LEAVES + one->changes.items[i].step; at > 0; at /= 2) {
            if (sums[at] != 0)
                ranking_offer(&leaders[at], id, number_min(sums[at], -sums[at]));
            sums[at] = 0;
        }
    }
}

/* Returns each site's worth, by id. */
static uint64_t *weigh_changes(const course_list *sites)
{
    SCOPED ranking *leaders = memory_allocate(STRETCHES, sizeof *leaders);
    for (size_t at = 1; at < STRETCHES; at++)
        leaders[at].limit = LEADERS;
    uint64_t sums[STRETCHES] = {0};
    for (size_t id = 1; id < sites->count; id++)
        offer_changes(&sites->items[id], id, sums, leaders);

    uint64_t *worths = memory_allocate(sites->count, sizeof *worths);
    for (size_t at = 1, length = 2 * LEAVES; at < STRETCHES; at++) {
        length /= (at & (at - 1)) == 0 ? 2 : 1;
        ranking_finish(&leaders[at]);
        for (size_t rank = 0; rank < leaders[at].count; rank++) {
            uint64_t *worth = &worths[leaders[at].items[rank].index];
            *worth = number_max(*worth, LEADERS * length / (rank + 1));
        }
        ARRAY_FREE(leaders[at]);
    }
    return worths;
}

/* A site that is never large can still hold most of a small heap, as at the start. */
static void choose_leaders(const course_list *sites, bool *chosen)
{
    uint64_t most_bytes[COURSE_STEPS] = {0};
    uint32_t leaders[COURSE_STEPS] = {0};
    for (uint32_t id = 1; id < sites->count; id++) {
        if (sites->items[id].highest_bytes == 0)
            continue;
        int64_t changes[COURSE_STEPS];
        heap_course_changes(&sites->items[id], TRACK_HIGH, changes);
        uint64_t held_bytes = 0;
        for (size_t step = 0; step < COURSE_STEPS; step++) {
            held_bytes += (uint64_t)changes[step];
            if (held_bytes > most_bytes[step]) {
                most_bytes[step] = held_bytes;
                leaders[step] = id;
            }
        }
    }
    for (size_t step = 0; step < COURSE_STEPS; step++)
        chosen[leaders[step]] |= most_bytes[step] > 0;
}

void course_sites_choose(const course_list *sites, size_t most, bool *chosen)
{
    ranking largest = {.limit = most}, changing = {.limit = most};
    SCOPED uint64_t *worths = weigh_changes(sites);
    for (size_t id = 1; id < sites->count; id++) {
        if (sites->items[id].highest_bytes > 0)
            ranking_offer(&largest, id, sites->items[id].highest_bytes);
        if (worths[id] > 0)
            ranking_offer(&changing, id, worths[id]);
    }
    ranking_mark(&largest, chosen);
    ranking_mark(&changing, chosen);
    choose_leaders(sites, chosen);
}
