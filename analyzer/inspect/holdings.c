#include "analyzer/inspect/holdings.h"

#include "common/base/ranking.h"
#include "common/symbols/type_names.h"

typedef struct {
    const holder_node *nodes, *wanted;
} step_key;

static bool is_alike(const void *key, uint32_t number)
{
    const step_key *self = key;
    const holder_node *node = &self->nodes[number - 1], *wanted = self->wanted;
    return node->parent == wanted->parent && node->site == wanted->site &&
           node->member == wanted->member && node->type == wanted->type &&
           node->container == wanted->container && node->kind == wanted->kind;
}

void holdings_join_alike(site_finder sites, inspection *found)
{
    holder_node *nodes = found->holders.items;
    SCOPED uint32_t *numbers =
        memory_allocate(found->holders.count + 1, sizeof *numbers); /* new by old */
    SCOPED_BY(id_table_free) id_table known = {0};
    uint32_t count = 0;
    for (size_t i = 0; i < found->holders.count; i++) {
        holder_node node = nodes[i];
        node.parent = numbers[node.parent];
        node.site = site_finder_find(sites, node.origin);
        uint32_t own = 0, *number = &own;
        if (node.parent != 0)
            number = id_table_place(&known, id_table_hash(node.parent, node.site), is_alike,
                                    &(step_key){nodes, &node});
        if (*number == 0) {
            nodes[count++] = node;
            *number = count;
        } else {
            holder_node *joined = &nodes[*number - 1];
            joined->held_bytes += node.held_bytes;
            joined->held_blocks += node.held_blocks;
            joined->bytes += node.bytes;
            joined->blocks += node.blocks;
            joined->elements += node.elements;
        }
        numbers[i + 1] = *number;
    }
    found->holders.count = count;
    FOR_EACH (holder_share, share, found->shares)
        share->holder = numbers[share->holder];
}

/* Follows the heaviest child of each step. The path ends when that child holds no more than its
 * parent's own blocks take, or less than a third of what the holder holds. */
static void find_path(ranked_holder *self, const tree_link *links)
{
    const holder_node *nodes = self->found->holders.items;
    for (uint32_t at = self->number; self->path_length < HOLDING_MAX_STEPS;
         at = links[at].first_child) {
        const holder_node *node = &nodes[at - 1];
        if (node->blocks > 0)
            self->path[self->path_length++] = node;
        if (links[at].first_child == 0 ||
            nodes[links[at].first_child - 1].held_bytes <= node->bytes ||
            nodes[links[at].first_child - 1].held_bytes < self->node->held_bytes / 3)
            return;
    }
}

static const inspection *find_earlier(const profile *whole, const inspection *found)
{
    for (const inspection *other = found; other > whole->inspections.items;)
        if ((--other)->process == found->process && other->unmeasured == NULL)
            return other;
    const inspection *base = whole->base_snapshot;
    return base != NULL && base->holders.count > 0 ? base : NULL;
}

static uint64_t hash_text(uint64_t hash, const char *text)
{
    return text != NULL ? number_hash_bytes(hash, text, strlen(text)) : hash;
}

/* Keys that match the nodes across inspections, by number. Blocks without a name go by their site,
 * and `with_roots` also by the root that reaches them if they are shared. */
static uint64_t *find_keys(site_finder sites, const inspection *found, bool with_roots)
{
    uint64_t *keys = memory_allocate(found->holders.count + 1, sizeof *keys);
    for (size_t i = 0; i < found->holders.count; i++) {
        const holder_node *node = &found->holders.items[i];
        uint64_t key = hash_text(keys[node->parent] + node->line, node->container ?: node->type);
        keys[i + 1] =
            node->kind >= HOLDER_SHARED && node->member == NULL
                ? hash_text(number_scramble(key + site_finder_find(sites, node->origin)),
                            with_roots ? node->root : NULL)
                : hash_text(hash_text(hash_text(key, node->root), node->file), node->member);
    }
    return keys;
}

/* Nodes with the same key are summed, and the growth of the sum is given to the first. Shared
 * blocks may be found by another root the next time. So an old node that is gone counts against
 * the node that has grown most, of those that differ from it in the root alone. */
int64_t *holdings_growth(site_finder sites, const inspection *found, const inspection *earlier)
{
    uint64_t *grown = memory_allocate(found->holders.count + 1, sizeof *grown);
    SCOPED uint64_t *keys = find_keys(sites, found, true);
    SCOPED uint64_t *old_keys = find_keys(sites, earlier, true);
    SCOPED uint64_t *kinds = find_keys(sites, found, false);
    SCOPED uint64_t *old_kinds = find_keys(sites, earlier, false);
    SCOPED id_map first = {0}, heirs = {0};
    for (uint32_t i = 0; i < found->holders.count; i++)
        grown[id_map_add(&first, keys[i + 1], i + 1)] += found->holders.items[i].held_bytes;
    for (size_t i = 0; i < earlier->holders.count; i++)
        grown[id_map_find(&first, old_keys[i + 1])] -= earlier->holders.items[i].held_bytes;
    SCOPED ranking most = {0};
    for (uint32_t number = 1; number <= found->holders.count; number++)
        if ((int64_t)grown[number] > 0)
            ranking_offer(&most, number, grown[number]);
    ranking_finish(&most);
    for (size_t i = 0; i < most.count; i++)
        id_map_add(&heirs, kinds[most.items[i].index], (uint32_t)most.items[i].index);
    for (size_t i = 0; i < earlier->holders.count; i++)
        if (id_map_find(&first, old_keys[i + 1]) == 0)
            grown[id_map_find(&heirs, old_kinds[i + 1])] -= earlier->holders.items[i].held_bytes;
    return (int64_t *)grown;
}

/* Whether a node gives way to its members in the list of fields. A variable that is a pointer or a
 * container has one member, whose name is empty. Many objects give way only to whole expressions.
 * One small object gives way even if much of what it holds has no name. */
static bool is_split(const holder_node *nodes, const tree_link *links, uint32_t number)
{
    const holder_node *node = &nodes[number - 1];
    uint64_t named_bytes = 0;
    bool has_empty = false, is_one = node->blocks <= 1 && node->container == NULL;
    for (uint32_t at = links[number].first_child; at != 0; at = links[at].next_sibling) {
        const char *member = nodes[at - 1].member;
        named_bytes += member_stands_alone(member) ||
                               (is_one && member != NULL && (*member != '\0' || !has_empty))
                           ? nodes[at - 1].held_bytes
                           : 0;
        has_empty |= member != NULL && *member == '\0';
    }
    bool is_small = is_one && node->bytes <= node->held_bytes / 10;
    return named_bytes >=
           (is_small ? node->held_bytes / 4 : node->held_bytes - node->held_bytes / 10);
}

static void add_holders(site_finder sites, const inspection *found, bool as_fields,
                        holder_list *out)
{
    const holder_node *nodes = found->holders.items;
    const inspection *earlier = find_earlier(sites.whole, found);
    SCOPED int64_t *grown = earlier != NULL ? holdings_growth(sites, found, earlier) : NULL;
    SCOPED tree_link *links = holdings_link(found);
    SCOPED bool *gives_way = memory_allocate(found->holders.count + 1, sizeof *gives_way);
    gives_way[0] = true;
    as_fields &= !found->cause_is_inferred; /* format 2 has the internals of containers */
    for (uint32_t number = 1; number <= found->holders.count; number++) {
        const holder_node *node = &nodes[number - 1];
        if (!gives_way[node->parent] || node->held_blocks == 0 ||
            (gives_way[number] = as_fields && (node->parent == 0 || node->member != NULL) &&
                                 is_split(nodes, links, number)))
            continue;
        ranked_holder *row = ARRAY_PUSH(*out);
        *row = (ranked_holder){found, number, node, .earlier = earlier, grown ? grown[number] : 0};
        find_path(row, links);
    }
}

DEFINE_ORDER(compare_sizes, ranked_holder, DESCENDING(item->node->held_bytes),
             (uintptr_t)item->found, item->number)
DEFINE_ORDER(compare_growth, ranked_holder, DESCENDING(item->grown_bytes), (uintptr_t)item->found,
             item->number)

holder_list holdings_rank(site_finder sites, const inspection *only, bool as_fields)
{
    holder_list rows = {0};
    FOR_EACH_CHOSEN (found, sites.whole, only)
        add_holders(sites, found, as_fields, &rows);
    ARRAY_SORT(rows, compare_sizes);
    return rows;
}

tree_link *holdings_link(const inspection *found)
{
    SCOPED ranking largest = ARRAY_RANK(found->holders, 0, true, item->held_bytes);
    tree_link *links = memory_allocate(found->holders.count + 1, sizeof *links);
    for (size_t i = largest.count; i-- > 0;)
        tree_prepend(links, found->holders.items[largest.items[i].index].parent,
                     (uint32_t)largest.items[i].index + 1);
    return links;
}

void holdings_keep_grown(holder_list *self)
{
    ARRAY_KEEP(*self, item->grown_bytes > 0);
    ARRAY_SORT(*self, compare_growth);
}

char *holdings_expression(const inspection *found, const holder_node *node,
                          const holder_node *start)
{
    char *text = memory_copy_text("");
    for (size_t depth = 0; depth <= HOLDING_MAX_STEPS && node != start; depth++) {
        SCOPED char *rest = text;
        bool is_whole = member_stands_alone(node->member);
        bool leaves_gap =
            node->kind >= HOLDER_SHARED && node->parent != 0 && *rest != '\0' && *rest != '(';
        text = text_format("%s%s%s", node->parent == 0 && !is_whole ? node->root ?: "?" : "",
                           node->member
                               ?: leaves_gap ? "(...)"
                                             : "",
                           rest);
        if (node->parent == 0 || is_whole)
            break;
        node = &found->holders.items[node->parent - 1];
    }
    return text;
}

char *holdings_describe_blocks(const holder_node *node)
{
    __auto_type count = format_count(node->blocks);
    if (node->container == NULL && node->type == NULL)
        return text_format("%s block%s", count.text, node->blocks == 1 ? "" : "s");
    if (node->container != NULL && node->blocks == 1) {
        SCOPED char *element = type_name_shorten(node->type ?: "bytes");
        return text_format("%.*s of %s %s", (int)strcspn(node->container, "<"), node->container,
                           format_count(node->elements).text, element);
    }
    SCOPED char *type = type_name_shorten(node->container ?: node->type);
    return node->blocks == 1 ? memory_copy_text(type) : text_format("%s x %s", count.text, type);
}
