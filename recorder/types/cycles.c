#include "recorder/types/cycles.h"

enum { MOST_NAMES = 8 };

/* A member on the search's path, and the edge by which the search has left it or will. */
typedef struct {
    uint32_t number, edge;
} path_place;

/* A std::function may close a cycle, and a weak pointer cannot. Both look like plain pointers. */
static bool can_close(const heap_types *types, uint32_t source, const typed_edge *edge,
                      bool owners_only)
{
    const data_type *type = types->steps.items[edge->step].member_type ?: types->nodes[source].type;
    const char *name = type != NULL && type->name != NULL ? type->name : "";
    return edge->claim >= CLAIM_SHARED ||
           (!owners_only && !strstr(name, "weak_ptr<") && !strstr(name, "Weak<"));
}

/* Each name comes once, without its namespaces. The lowest goes first, so that the text is the same
 * from any start. */
static const char *spell(const heap_types *types, const path_place *places, size_t count)
{
    const char *names[MOST_NAMES];
    size_t name_count = 0, first = 0;
    for (size_t i = 0; i < count && name_count < MOST_NAMES; i++) {
        const char *name = types->steps.items[types->edges.items[places[i].edge].step].member;
        for (const char *end; text_starts_with(end = name + strcspn(name, ":<"), "::");)
            name = end + strlen("::");
        bool is_new = strchr("({", *name) == NULL; /* it is not empty, nor a closure's */
        for (size_t j = 0; j < name_count; j++)
            is_new &= names[j] != name;
        names[name_count] = name;
        first = is_new && strcmp(name, names[first]) < 0 ? name_count : first;
        name_count += is_new;
    }
    text_builder text;
    text_begin(&text);
    for (size_t i = 0; i < name_count; i++)
        fprintf(text.out, "%s%s", i > 0 ? "\n" : "", names[(first + i) % name_count]);
    return string_pool_take(types->view->strings, text_finish(&text));
}

/* Goes depth first, until an edge leads back into the path. Members are numbered from 1. */
static const char *search(const heap_types *types, const node_list *members, const id_map *numbers,
                          bool owners_only)
{
    const uint32_t done = UINT32_MAX;
    SCOPED uint32_t *depths = memory_allocate(members->count + 1, sizeof *depths); /* from 1 */
    SCOPED path_place *path = memory_allocate(members->count, sizeof *path);
    uint32_t length = 0;
    for (uint32_t start = 1; start <= members->count; start++) {
        for (uint32_t next = start; depths[start] != done;) {
            if (next != 0 && depths[next] != 0)
                return spell(types, &path[depths[next] - 1], length - depths[next] + 1);
            if (next != 0) {
                path[length++] =
                    (path_place){next, types->nodes[members->items[next - 1]].last_edge};
                depths[next] = length;
            }
            path_place *top = &path[length - 1];
            for (next = 0; top->edge != 0;
                 top->edge = types->edges.items[top->edge].next, next = 0) {
                const typed_edge *edge = &types->edges.items[top->edge];
                next = id_map_find(numbers, edge->target);
                if (next != 0 && depths[next] != done &&
                    can_close(types, members->items[top->number - 1], edge, owners_only))
                    break;
            }
            if (next == 0)
                depths[path[--length].number] = done;
        }
    }
    return NULL;
}

const char *cycles_name(const heap_types *types, const node_list *members)
{
    if (members->count == 1 && types->nodes[members->items[0]].last_edge == 0)
        return NULL;
    SCOPED id_map numbers = {0};
    bool are_all_known = true;
    FOR_EACH (const uint32_t, member, *members) {
        id_map_number(&numbers, *member);
        are_all_known &= types->nodes[*member].is_whole;
    }
    const char *names =
        search(types, members, &numbers, true) ?: search(types, members, &numbers, false);
    return names != NULL || are_all_known || members->count == 1 ? names : "";
}
