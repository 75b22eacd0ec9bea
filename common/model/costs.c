#include "common/model/costs.h"

#define MEMBER(member, source, unit, name, json_place, pprof_type, pprof_place, ...)               \
    {ORIGIN_HEAP,   offsetof(cost, member),                                                        \
     COST_##source, COST_UNIT_##unit,                                                              \
     name,          pprof_type,                                                                    \
     json_place,    pprof_place},
#define ALIAS(kind, member, unit, name, json_key, json_place, pprof_type, pprof_place)             \
    {ORIGIN_##kind, offsetof(cost, member),                                                        \
     COST_TALLIED,  COST_UNIT_##unit,                                                              \
     json_key,      pprof_type,                                                                    \
     json_place,    pprof_place},

const cost_figure cost_figures[] = {COST_TABLE(MEMBER, ALIAS)};

void cost_add(cost *sum, const cost *part)
{
#define ADD(member, ...) sum->member += part->member;
    COST_TABLE(ADD, COST_SKIP)
}

void cost_subtract(cost *sum, const cost *part)
{
#define SUBTRACT(member, ...) sum->member -= part->member;
    COST_TABLE(SUBTRACT, COST_SKIP)
}
