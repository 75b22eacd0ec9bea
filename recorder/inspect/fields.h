/* Types an inspection's blocks, and names the variables and members that hold them. */
#pragma once

#include "recorder/inspect/roots.h"
#include "recorder/reach/holders.h"
#include "recorder/types/heap_types.h"

/* The field that holds a block, as "cache->pages[]->text". */
typedef struct {
    const char *expression; /* NULL for a block that no root reaches */
    bool is_indirect;       /* unnamed blocks lie between the two */
} field_path;

typedef struct {
    root_table *roots;
    process_capture *capture;
    bool with_types; /* else only lost cycles get types, and holders go by their symbols */
    process_view view;
    view_root_list variables;
    heap_types types;
    holder_groups groups;
    field_path *paths;                      /* by group */
    ARRAY(struct origin_type) origin_types; /* by the index of the capture's `starts` */
} field_search;

/* Call these in order. In between the first two, give the view all memory as it is scanned. The
 * second adds roots, so it comes before the graph is finished. The rest need the census's index. */
void fields_begin(field_search *out, root_table *roots, bool with_types);
void fields_find_variables(field_search *self);
void fields_find_types(field_search *self, const graph *edges);
const char *fields_name_cycle(void *context, const node_list *members);      /* a cycle_namer */
void fields_find_holders(field_search *self, graph *edges, inspection *out); /* uses `edges` up */
void fields_free(field_search *self);

static inline field_path fields_path(const field_search *self, uint32_t index)
{
    return self->paths[self->groups.of_block[index]];
}
