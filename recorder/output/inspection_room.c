/* Keeps a run's inspections within a share of the profile's size bound, so that events still have
 * room however often a program is inspected. */
#include "recorder/output/findings.h"

/* The order in which inspections give way. Within each class the oldest goes first, so the last of
 * a name or of a process is never dropped while an earlier one stays. */
typedef enum {
    WORTH_REPEATED, /* its process has a later one of the same name */
    WORTH_EARLIER,  /* its process has a later one */
    WORTH_LAST,     /* what a report is about by default */
    WORTH_LAST_WITH_LEAKS,
    WORTH_STAND_IN, /* never dropped */
    WORTH_DROPPED,
} worth;

/* Inspections may take an eighth of the bound, or a quarter if only the last ones are left. The
 * store needs as much again for its log. */
enum { USUAL_SHARE = 8, LAST_SHARE = 4 };

static size_t text_bytes(const char *text)
{
    return text != NULL ? strlen(text) : 0;
}

/* About what its rows take in the file, with SQLite's overhead. */
static uint64_t stored_bytes(const inspection *found)
{
    enum { HEAD_BYTES = 100, ROW_BYTES = 32, HOLDER_BYTES = 48 };
    size_t rows = found->notes.count + found->leaks.count + found->shares.count +
                  found->pages.count + found->groups.count;
    uint64_t bytes =
        HEAD_BYTES + text_bytes(found->name) + text_bytes(found->unmeasured) + rows * ROW_BYTES;
    bytes += ARRAY_SUM(found->notes, text_bytes(*item));
    bytes += ARRAY_SUM(found->leaks, text_bytes(item->suppression) + text_bytes(item->tags));
    bytes += ARRAY_SUM(found->advice, ROW_BYTES + text_bytes(*item));
    bytes += ARRAY_SUM(found->uses, ROW_BYTES + text_bytes(item->type) + text_bytes(item->path));
    bytes += ARRAY_SUM(found->pages, text_bytes(item->tags));
    FOR_EACH (const holder_node, node, found->holders)
        bytes += HOLDER_BYTES + text_bytes(node->root) + text_bytes(node->file) +
                 text_bytes(node->member) + text_bytes(node->type) + text_bytes(node->container);
    return found->stands_for > 0 ? 0 : bytes;
}

/* Returns the worth of each inspection, which the caller frees. */
static worth *appraise(const profile *saved)
{
    worth *worths = memory_allocate(saved->inspections.count, sizeof *worths);
    SCOPED id_map last_of_process = {0}, last_of_name = {0};
    for (uint32_t number = (uint32_t)saved->inspections.count; number > 0; number--) {
        const inspection *found = &saved->inspections.items[number - 1];
        uint64_t name = number_hash_bytes(found->process, found->name, strlen(found->name));
        bool is_repeated = id_map_add(&last_of_name, name, number) != number;
        bool is_last = id_map_add(&last_of_process, found->process, number) == number;
        worth *own = &worths[number - 1];
        if (found->stands_for > 0)
            *own = WORTH_STAND_IN;
        else if (is_last || found->cause == INSPECTION_BY_LEAK_CHECK)
            *own = inspection_leak_totals(found).blocks > 0 ? WORTH_LAST_WITH_LEAKS : WORTH_LAST;
        else
            *own = is_repeated ? WORTH_REPEATED : WORTH_EARLIER;
    }
    return worths;
}

/* Replaces the dropped inspections by a stand-in for each process, at the start of the list. */
static void replace_dropped(profile *saved, const worth *worths)
{
    __typeof__(saved->inspections) kept = {0};
    SCOPED id_map stand_ins = {0};
    for (size_t i = 0; i < saved->inspections.count; i++) {
        inspection *found = &saved->inspections.items[i];
        if (worths[i] != WORTH_DROPPED && worths[i] != WORTH_STAND_IN)
            continue;
        inspection *stand_in = ITEM_BY_KEY(
            kept, stand_ins, found->process,
            (inspection){.name = "dropped",
                         .process = found->process,
                         .time_ns = found->time_ns,
                         .unmeasured =
                             "the inspection was dropped to keep the file under --max-size"});
        stand_in->stands_for += number_max(found->stands_for, 1);
        /* A leak check outranks later inspections, so a report must know that one was dropped. */
        if (stand_in->cause != INSPECTION_BY_LEAK_CHECK)
            stand_in->cause = found->cause;
        inspection_free(found);
    }
    for (size_t i = 0; i < saved->inspections.count; i++)
        if (worths[i] != WORTH_DROPPED && worths[i] != WORTH_STAND_IN)
            *ARRAY_PUSH(kept) = saved->inspections.items[i];
    ARRAY_FREE(saved->inspections);
    saved->inspections = kept;
}

void inspection_room_enforce(profile *saved, uint64_t max_size_bytes)
{
    uint64_t total_bytes = ARRAY_SUM(saved->inspections, stored_bytes(item));
    if (total_bytes <= max_size_bytes / USUAL_SHARE)
        return;

    SCOPED worth *worths = appraise(saved);
    bool has_dropped = false;
    for (worth next = 0; next < WORTH_STAND_IN; next++) {
        /* Dropping renumbers the rows that stay, so room is made for more than one newcomer. */
        uint64_t goal_bytes =
            next < WORTH_LAST ? max_size_bytes / USUAL_SHARE / 4 * 3 : max_size_bytes / LAST_SHARE;
        for (size_t i = 0; i < saved->inspections.count && total_bytes > goal_bytes; i++) {
            if (worths[i] != next)
                continue;
            total_bytes -= stored_bytes(&saved->inspections.items[i]);
            worths[i] = WORTH_DROPPED;
            has_dropped = true;
        }
    }
    if (has_dropped) {
        replace_dropped(saved, worths);
        profile_warn(saved, "some inspections were dropped, oldest first, to keep the file under "
                            "--max-size (HEAPPROF_MAX_SIZE)");
    }
}
