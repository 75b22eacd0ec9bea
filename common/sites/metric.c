#include "common/sites/metric.h"

/* Each figure's unit and source as constants, such as IS_BYTES_HEAP_calls. */
#define TRAITS(figure, unit, is_inspected)                                                         \
    IS_BYTES_##figure = COST_UNIT_##unit == COST_UNIT_BYTES, IS_INSPECTED_##figure = (is_inspected),
#define MEMBER(member, source, unit, ...)                                                          \
    TRAITS(HEAP_##member, unit, COST_##source == COST_LEAKS || COST_##source == COST_PAGES)
#define ALIAS(kind, member, unit, ...) TRAITS(kind##_##member, unit, false)
enum { COST_TABLE(MEMBER, ALIAS) };

#define FACTS(enumerator, name, title, kind, member, companion, companion_unit)                    \
    {name,                                                                                         \
     title,                                                                                        \
     IS_BYTES_##kind##_##member      ? "bytes"                                                     \
     : ORIGIN_##kind == ORIGIN_COUNT ? "weight"                                                    \
                                     : "calls",                                                    \
     IS_BYTES_##kind##_##member,                                                                   \
     IS_INSPECTED_##kind##_##member,                                                               \
     ORIGIN_##kind,                                                                                \
     companion_unit,                                                                               \
     IS_BYTES_HEAP_##companion,                                                                    \
     offsetof(cost, member),                                                                       \
     offsetof(cost, companion)},
const metric_facts metric_table[METRIC_KINDS] = {COST_METRICS(FACTS)};
