#include "analyzer/inspect/choice.h"

#include "common/base/suggest.h"
#include "common/model/process_text.h"
#include "common/model/tag_list.h"

#define SHIFT_ORIGINS(rows)                                                                        \
    for (size_t row = 0; row < (rows).count; row++)                                                \
    (rows).items[row].origin += (rows).items[row].origin != 0 ? origin_shift : 0

void choice_merge(const profile *part, uint32_t origin_shift, uint32_t process_shift, profile *out)
{
    if (part->inspections.count == 0 && part->catalog.processes.count > 1)
        *ARRAY_PUSH(out->inspections) = (inspection){.name = "exit",
                                                     .cause = INSPECTION_AT_EXIT,
                                                     .cause_is_inferred = true,
                                                     .process = process_shift + 1,
                                                     .unmeasured = "its file has no inspection"};
    for (size_t i = 0; i < part->inspections.count; i++) {
        inspection *moved = ARRAY_PUSH(out->inspections);
        inspection_copy(moved, &part->inspections.items[i], &out->catalog.strings);
        moved->process += process_shift;
        SHIFT_ORIGINS(moved->leaks);
        SHIFT_ORIGINS(moved->holders);
        SHIFT_ORIGINS(moved->shares);
        SHIFT_ORIGINS(moved->pages);
        SHIFT_ORIGINS(moved->uses);
    }
}

static bool has_tags(const char *list, const char *const *tags, size_t count)
{
    return SCAN(0, count, at, tag_is_among(tag_list_find(list, tags[at]), tags, count)) == count;
}

static void keep_origins(inspection *found, const bool *kept, const char *const *tags,
                         size_t tag_count)
{
    FOR_EACH (leak_group, group, found->leaks)
        if (!kept[group->origin] || !has_tags(group->tags, tags, tag_count))
            group->bytes = group->blocks = group->direct_bytes = group->direct_blocks =
                group->cycles = 0;
    found->uses.count = tag_count > 0 ? 0 : found->uses.count; /* which have no tags */
    FOR_EACH (block_use, use, found->uses)
        *use = kept[use->origin] ? *use : (block_use){0};
    FOR_EACH (page_use, use, found->pages)
        if (!kept[use->origin] || !has_tags(use->tags, tags, tag_count))
            *use = (page_use){0};
}

void choice_filter(profile *whole, const bool *kept_processes, const bool *kept_origins,
                   const char *const *tags, size_t tag_count)
{
    size_t count = 0;
    FOR_EACH (inspection, found, whole->inspections) {
        if (kept_processes != NULL && kept_processes[found->process]) {
            keep_origins(found, kept_origins, tags, tag_count);
            whole->inspections.items[count++] = *found;
        } else {
            inspection_free(found);
        }
    }
    whole->inspections.count = count;
    ARRAY_KEEP(whole->failures, kept_origins == NULL || kept_origins[item->origin]);
}

static void charge(figures *sums, uint32_t origin_id, cost found)
{
    if (origin_id == 0)
        return;
    cost_add(&sums->origins.items[origin_id], &found);
    cost_add(&sums->totals[ORIGIN_HEAP], &found);
}

static void charge_all(figures *sums, const inspection *found)
{
    sums->has_leaks |= found->unmeasured == NULL;
    FOR_EACH (const leak_group, group, found->leaks)
        if (!group->suppressed)
            charge(sums, group->origin,
                   (cost){.leaked_bytes = group->bytes, .leaked_blocks = group->blocks});
    FOR_EACH (const page_use, use, found->pages)
        charge(sums, use->origin,
               (cost){.pinned_bytes = use->pinned_bytes, .untouched_bytes = use->untouched_bytes});
}

void choice_charge_spans(profile *whole)
{
    figures *sums = &whole->figures;
    ARRAY_EXTEND(sums->spans, whole->catalog.spans.count);
    for (size_t id = 1; id < whole->catalog.origins.count; id++)
        sums->spans.items[whole->catalog.origins.items[id].span].leaked_bytes +=
            sums->origins.items[id].leaked_bytes;
    for (size_t id = whole->catalog.spans.count - 1; id > 0; id--)
        sums->spans.items[whole->catalog.spans.items[id].parent].leaked_bytes +=
            sums->spans.items[id].leaked_bytes;
}

/* Whether an inspection is the one that "NAME" or "NAME#2" asks for. `*seen` counts its process's
 * earlier inspections of that NAME. A stand-in for dropped inspections may have had any name, so
 * the count is unknown after it. */
static bool has_name(const inspection *found, const char *wanted, uint32_t *seen)
{
    if (found->stands_for > 0)
        *seen = UINT32_MAX;
    if (wanted == NULL || found->stands_for > 0 || strcmp(found->name, wanted) == 0)
        return true;
    size_t length = strlen(found->name);
    char *end;
    return *seen != UINT32_MAX && strncmp(wanted, found->name, length) == 0 &&
           wanted[length] == '#' && strtoul(wanted + length + 1, &end, 10) == ++*seen &&
           *end == '\0';
}

static bool explain_no_such(const profile *whole, const char *name, error *failure)
{
    if (whole->inspections.count == 0)
        return error_set(failure, "no inspection named \"%s\": record with --inspect", name);
    suggestion near = suggest_start(name);
    for (size_t i = 0; i < whole->inspections.count; i++)
        suggest_offer(&near, whole->inspections.items[i].name);
    return error_set(failure, "no inspection named \"%s\"%s", name,
                     near.count > 0 ? suggest_hint(&near).text
                                    : " (--show inspections lists them)");
}

/* Whether the inspection was at its process's end, or a leak check after which no leak counts. */
static bool is_final(const profile *whole, const inspection *found)
{
    end_kind end = whole->catalog.processes.items[found->process].end;
    if (found->cause == INSPECTION_OF_CORE)
        return true;
    if (found->cause == INSPECTION_AT_EXIT ||
        found->cause == INSPECTION_BY_LEAK_CHECK) /* the status of an exit is not always learned */
        return end == END_EXIT || end == END_UNKNOWN;
    if (found->cause == INSPECTION_AT_SIGNAL)
        return end == END_SIGNAL || end == END_UNKNOWN;
    return found->cause == INSPECTION_AT_EXEC && end == END_EXEC;
}

static void note_if_outdated(profile *whole, inspection *last)
{
    if (whole->catalog.processes.items[last->process].end != END_NONE && last->unmeasured == NULL &&
        !is_final(whole, last))
        *ARRAY_PUSH(last->notes) = string_pool_add(
            &whole->catalog.strings,
            "a process ended without an inspection, so what it lost after its last one is unknown");
}

/* Whether a report is by default about an inspection, rather than about the next of its process.
 * One of --inspect-at may come just after the end's, or find no room near a limit. */
static bool outranks(const profile *whole, const inspection *earlier, const inspection *next)
{
    bool is_unasked = next->cause == INSPECTION_AT_PEAK || next->cause == INSPECTION_AT_RSS ||
                      next->cause == INSPECTION_BY_TIMER;
    return (is_unasked && next->unmeasured != NULL && earlier->unmeasured == NULL) ||
           ((is_unasked || earlier->cause == INSPECTION_BY_LEAK_CHECK) && is_final(whole, earlier));
}

bool choice_make(profile *whole, const char *name, error *failure)
{
    SCOPED struct {
        inspection *last;
        uint32_t seen;
    } *processes = memory_allocate(whole->catalog.processes.count, sizeof *processes);
    FOR_EACH (inspection, found, whole->inspections) {
        const inspection *earlier = processes[found->process].last;
        if (name == NULL && earlier != NULL && outranks(whole, earlier, found))
            continue;
        if (has_name(found, name, &processes[found->process].seen))
            processes[found->process].last = found;
    }
    whole->is_inspection_named = name != NULL;
    bool any = false;
    for (size_t id = 1; id < whole->catalog.processes.count; id++) {
        if (processes[id].last == NULL)
            continue;
        ARRAY_EXTEND(whole->figures.origins, whole->catalog.origins.count);
        any = processes[id].last->is_chosen = true;
        if (name == NULL)
            note_if_outdated(whole, processes[id].last);
        charge_all(&whole->figures, processes[id].last);
    }
    if (any)
        choice_charge_spans(whole);
    return any || name == NULL || explain_no_such(whole, name, failure);
}

/* `chosen` is NULL if the process has no inspection. */
static bool knows_leaks_of(const profile *whole, uint32_t id, const inspection *chosen,
                           error *reason)
{
    const process *one = &whole->catalog.processes.items[id];
    bool is_about_end = !whole->is_inspection_named && !one->is_end_left_out &&
                        one->end != END_NONE && profile_snapshot(whole) == NULL;
    /* A process that freed all its blocks leaked nothing, however it ended. */
    if (is_about_end && whole->run.sample_bytes == 0 && id < whole->figures.processes.count &&
        whole->figures.processes.items[id].live_bytes == 0)
        return true;
    if (chosen != NULL && chosen->unmeasured != NULL)
        return error_set(reason, "the leaks of %s are not known: %s",
                         process_describe(&whole->catalog, id).text, chosen->unmeasured);
    if (whole->run.sample_bytes > 0)
        return error_set(reason, "the run is sampled, so old pointers in blocks may hide leaks");
    return !is_about_end || (chosen != NULL && is_final(whole, chosen)) ||
           error_set(reason, "%s ended without an inspection; %s",
                     process_describe(&whole->catalog, id).text,
                     chosen != NULL ? "heapprof-analyze --inspection NAME checks an earlier one"
                                    : "check the others with heapprof-analyze --process");
}

bool choice_knows_all_leaks(const profile *whole, error *reason)
{
    size_t count = whole->catalog.processes.count;
    SCOPED const inspection **chosen = memory_allocate(count, sizeof(const inspection *));
    FOR_EACH (const inspection, found, whole->inspections)
        if (found->is_chosen)
            chosen[found->process] = found;
    bool known = true;
    for (uint32_t id = 1; known && id < count && whole->inspections.count > 0; id++)
        known = knows_leaks_of(whole, id, chosen[id], reason);
    return known &&
           (whole->figures.has_leaks ||
            error_set(reason, "there is no inspection: record with --inspect, and do not filter by "
                              "time or thread"));
}
