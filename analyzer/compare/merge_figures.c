#include "analyzer/compare/merge.h"

static void add_distribution(distribution *sum, const distribution *part, bool first)
{
    *sum = (distribution){.total = sum->total + part->total,
                          .min = first ? part->min : number_min(sum->min, part->min),
                          .p50 = number_max(sum->p50, part->p50),
                          .p95 = number_max(sum->p95, part->p95),
                          .p99 = number_max(sum->p99, part->p99),
                          .max = number_max(sum->max, part->max)};
}

static void offer_worst_call(span_figures *sum, span_call call, uint32_t thread_shift)
{
    span_call *calls = sum->worst_calls;
    uint32_t place = sum->worst_call_count;
    if (place < WORST_CALLS) {
        sum->worst_call_count++;
    } else if (calls[--place].cost.allocated_bytes < call.cost.allocated_bytes) {
        free(calls[place].tags);
    } else {
        return;
    }
    for (; place > 0 && calls[place - 1].cost.allocated_bytes < call.cost.allocated_bytes; place--)
        calls[place] = calls[place - 1];
    call.tags = call.tags != NULL ? memory_copy_text(call.tags) : NULL;
    call.thread += call.thread != 0 ? thread_shift : 0;
    calls[place] = call;
}

static void add_span(span_figures *sum, const span_figures *part, uint32_t thread_shift)
{
    bool first = sum->calls == 0;
    sum->calls += part->calls;
    sum->unmeasured_calls += part->unmeasured_calls;
    sum->unfinished_calls += part->unfinished_calls;
    sum->self_allocations += part->self_allocations;
    sum->self_allocated_bytes += part->self_allocated_bytes;
    sum->self_copies += part->self_copies;
    sum->self_copied_bytes += part->self_copied_bytes;
    sum->work_bytes += part->work_bytes;
    if (part->calls == 0)
        return;
    call_cost_combine(&sum->total, &part->total, number_plus);
    call_cost_combine(&sum->worst, &part->worst, number_max);
    sum->first_start_ns =
        first ? part->first_start_ns : number_min(sum->first_start_ns, part->first_start_ns);
    sum->last_end_ns = number_max(sum->last_end_ns, part->last_end_ns);
    add_distribution(&sum->duration_ns, &part->duration_ns, first);
    add_distribution(&sum->allocated_bytes, &part->allocated_bytes, first);
    for (uint32_t i = 0; i < part->worst_call_count; i++)
        offer_worst_call(sum, part->worst_calls[i], thread_shift);
}

DEFINE_ORDER(compare_points, timeline_point, item->time_ns, item->process)

/* Adds a file's highest heap and RSS to each step of the timeline, whose steps are those of the
 * longest file. */
static void add_timeline(figures *sum, size_t step_count, const profile_source *part)
{
    const figures *own = &part->loaded.figures;
    timeline_point held = {0};
    size_t next = 0;
    for (size_t step = 0; step < step_count; step++) {
        timeline_point *total = &sum->timeline.items[step], high = {0};
        uint64_t end_ns = step + 1 < step_count ? total[1].time_ns : UINT64_MAX;
        if (total->time_ns <= source_to_ns(part))
            high = held;
        for (; next < own->timeline.count && own->timeline.items[next].time_ns < end_ns; next++) {
            if (own->timeline.items[next].process != 0)
                continue;
            held = own->timeline.items[next];
            if (held.time_ns <= total->time_ns)
                high = held;
            high.live_bytes = number_max(high.live_bytes, held.live_bytes);
            high.rss_bytes = number_max(high.rss_bytes, held.rss_bytes);
        }
        total->live_bytes += high.live_bytes;
        total->rss_bytes += high.rss_bytes;
    }
    FOR_EACH (const timeline_point, point, own->timeline)
        if (point->process != 0)
            *ARRAY_PUSH(sum->timeline) =
                (timeline_point){point->time_ns, point->process + part->place.process_shift,
                                 point->live_bytes, point->rss_bytes};
}

/* Files of unequal length are lined up by the share of each that has passed, so that growth until
 * the end of a short one does not look like a cache that has filled. */
static void add_history(figures *sum, const profile_source *part)
{
    const figures *own = &part->loaded.figures;
    for (size_t i = 0; i < sum->history.count && own->history.count > 0; i++) {
        snapshot *total = &sum->history.items[i];
        const snapshot *moment = &own->history.items[i * own->history.count / sum->history.count];
        total->allocations += moment->allocations;
        FOR_EACH (const holding, held, moment->holdings)
            *ARRAY_PUSH(total->holdings) =
                (holding){held->origin + part->place.origin_shift, held->live_bytes};
    }
}

static void add_figures(figures *sum, const profile_source *part)
{
    const figures *own = &part->loaded.figures;
    for (size_t kind = 0; kind < ORIGIN_KINDS; kind++)
        cost_add(&sum->totals[kind], &own->totals[kind]);
    sum->peak_rss_bytes += own->peak_rss_bytes;
    sum->peak_pss_bytes += own->peak_pss_bytes > 0 ? own->peak_pss_bytes : own->peak_rss_bytes;
    for (size_t id = 1; id < own->origins.count; id++)
        sum->origins.items[id + part->place.origin_shift] = own->origins.items[id];
    for (size_t id = 1; id < own->processes.count; id++)
        sum->processes.items[id + part->place.process_shift] = own->processes.items[id];
    for (size_t id = 1; id < own->spans.count; id++)
        add_span(&sum->spans.items[part->place.spans[id]], &own->spans.items[id],
                 part->place.thread_shift);
}

void merge_figures(const profile_source *sources, size_t count, profile *out)
{
    figures *sum = &out->figures;
    ARRAY_EXTEND(sum->origins, out->catalog.origins.count);
    ARRAY_EXTEND(sum->spans, out->catalog.spans.count);
    ARRAY_EXTEND(sum->processes, out->catalog.processes.count);

    const profile_source *longest = sources;
    for (size_t i = 1; i < count; i++)
        longest = source_to_ns(&sources[i]) > source_to_ns(longest) ? &sources[i] : longest;
    const figures *model = &longest->loaded.figures;
    FOR_EACH (const timeline_point, point, model->timeline)
        if (point->process == 0)
            ARRAY_PUSH(sum->timeline)->time_ns = point->time_ns;
    for (size_t i = 0; i < model->history.count; i++)
        ARRAY_PUSH(sum->history)->time_ns = model->history.items[i].time_ns;

    size_t step_count = sum->timeline.count;
    for (size_t i = 0; i < count; i++) {
        add_figures(sum, &sources[i]);
        add_timeline(sum, step_count, &sources[i]);
        add_history(sum, &sources[i]);
    }
    ARRAY_SORT(sum->timeline, compare_points);
    uint64_t highest_bytes = ARRAY_MAX(sum->timeline, item->live_bytes);
    const timeline_point *highest = ARRAY_FIND(sum->timeline, item->live_bytes == highest_bytes);
    sum->peak_time_ns = highest != NULL ? highest->time_ns : 0;
}
