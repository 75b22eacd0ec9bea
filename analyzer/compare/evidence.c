#include "analyzer/compare/evidence.h"

#include "analyzer/inspect/choice.h"
#include "common/model/process_text.h"

/* Once the program itself has ended, names the first process that it left behind. */
static bool explain_running(const run_catalog *catalog, error *reason)
{
    const process *all = catalog->processes.items;
    uint32_t id = SCAN(1, catalog->processes.count, at, all[at].end != END_NONE);
    if (id >= catalog->processes.count || all[id].pid == all[1].pid)
        return error_set(reason, "the program is still running");
    return error_set(reason,
                     "%s is still running; have the program wait for it or end it, or check the "
                     "profile with heapprof-analyze once it has ended",
                     process_describe(catalog, id).text);
}

bool evidence_is_exact(const profile *whole, bool replayed, error *reason)
{
    const run_facts *run = &whole->run;
    if (whole->is_absent)
        return error_set(reason, "the program never ran, or is left out");
    if (run->sample_bytes > 0)
        return error_set(reason, "the run was sampled, so its figures are estimates");
    if (run->state == STATE_RUNNING)
        return explain_running(&whole->catalog, reason);
    if (run->state == STATE_TRUNCATED)
        return error_set(reason, "the profile is truncated: recording ended before the run did");
    if (run->lost_events > 0)
        return error_set(reason, "the run lost events (%s)", format_count(run->lost_events).text);
    if (replayed && run->events_from_ns > 0)
        return error_set(reason, "filters need events that gave way to the size bound");
    return true;
}

static bool all_were_followed(const run_catalog *catalog, error *reason)
{
    FOR_EACH_ID (const process, one, id, catalog->processes) {
        if (one->is_end_left_out)
            continue;
        if (one->end == END_NONE)
            return error_set(reason,
                             "%s ran on after the detach; let it end while it is recorded, "
                             "or check the recorded period with heapprof-analyze --to end, or its "
                             "leaks with --inspection NAME",
                             process_describe(catalog, id).text);
        if (!one->is_followed_to_end)
            return error_set(
                reason,
                "%s was not followed to its end, so it may have run another program "
                "unseen: it used raw system calls to exit, exec or wait, or nobody collected it; "
                "use libc's calls, or check the others with heapprof-analyze --process",
                process_describe(catalog, id).text);
    }
    return true;
}

bool evidence_supports(const profile *whole, bool of_span, limit_kind kind, error *reason)
{
    blind_question figure = {.of_span = of_span, .of_copies = limit_is_of_copies(kind)};
    if (figure.of_copies && !whole->run.copies)
        return error_set(reason, "copies were not followed in this run");
    FOR_EACH (const blind_spot, spot, whole->blind_spots)
        if (blind_spot_touches(spot, figure))
            return error_set(reason, "%s", spot->reason);
    if (profile_snapshot(whole) != NULL)
        return error_set(reason, "a snapshot records no calls, and its leaks are a lower bound");
    if (kind != LIMIT_LEAKED)
        return all_were_followed(&whole->catalog, reason);
    FOR_EACH (const inspection, found, whole->inspections)
        if (found->is_chosen && found->hides_leaks != NULL)
            return error_set(reason, "%s, or leave out %s with --exclude-process",
                             found->hides_leaks,
                             process_describe(&whole->catalog, found->process).text);
    /* An inspection that was chosen by name is about its own moment, whatever came after. */
    return choice_knows_all_leaks(whole, reason) &&
           (whole->is_inspection_named || all_were_followed(&whole->catalog, reason));
}
