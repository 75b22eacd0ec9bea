/* The JSON of costs, which the report and the diff share. */
#include "analyzer/json/json.h"
#include "common/base/number.h"

/* The object that holds each kind's figures. Those of the heap and of copies are in none. */
static const char *const GROUPS[ORIGIN_KINDS] = {
    [ORIGIN_MAPPING] = "mappings", [ORIGIN_POOL] = "pools", [ORIGIN_COUNT] = "counts"};

static void write_group(json_writer *json, const char *group, const cost costs[ORIGIN_KINDS],
                        bool with_leaks)
{
    const cost_figure *by_place[COST_FIGURES + 1] = {0};
    for (const cost_figure *each = cost_figures; each < cost_figures + COST_FIGURES; each++)
        if (GROUPS[each->kind] == group)
            by_place[each->json_place] = each;
    for (const cost_figure *const *each = by_place + 1; *each != NULL; each++) {
        uint64_t value = cost_at(&costs[(*each)->kind], (*each)->offset);
        cost_source source = (*each)->source;
        if (value > 0 || source == COST_TALLIED || (source == COST_LEAKS && with_leaks))
            json_unsigned(json, (*each)->json_key, value);
    }
}

static void write_costs(json_writer *json, const cost costs[ORIGIN_KINDS], bool always_leaks)
{
    write_group(json, NULL, costs, always_leaks || costs[ORIGIN_HEAP].leaked_blocks > 0);
    for (origin_kind kind = 0; kind < ORIGIN_KINDS; kind++) {
        if (GROUPS[kind] == NULL || (costs[kind].calls == 0 && costs[kind].peak_bytes == 0))
            continue;
        json_begin_object(json, GROUPS[kind]);
        write_group(json, GROUPS[kind], costs, false);
        json_end_object(json);
    }
}

void json_cost_fields(json_writer *json, const cost costs[ORIGIN_KINDS])
{
    write_costs(json, costs, false);
}

void json_totals(json_writer *json, const char *key, const figures *sums)
{
    const cost *heap = &sums->totals[ORIGIN_HEAP];
    json_begin_object(json, key);
    write_costs(json, sums->totals, sums->has_leaks);
    json_unsigned(json, "frees", number_less(heap->calls, heap->live_blocks));
    json_unsigned(json, "peak_time_ns", sums->peak_time_ns);
    json_unsigned(json, "peak_rss_bytes", sums->peak_rss_bytes);
    json_unsigned(json, "peak_pss_bytes", sums->peak_pss_bytes);
    json_end_object(json);
}
