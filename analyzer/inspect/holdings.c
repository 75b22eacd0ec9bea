#include "analyzer/inspect/holdings.h"

#include "common/base/id_map.h"
#include "common/base/order.h"
#include "common/base/ranking.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/sites/short_name.h"

typedef struct {
    const holder_node *nodes, *wanted;
} step_key;

static bool is_alike(const void *key, uint32_t number)
{
    const step_key *self = key;
    const holder_node *node = &self->nodes[number - 1], *wanted = self->wanted;
    return node->parent == wanted->parent && node->site == wanted->site &&
           node->member == wanted->member && node->type == wanted->type;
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
        }
        numbers[i + 1] = *number;
    }
    found->holders.count = count;
    FOR_EACH (holder_share, share, found->shares)
        share->holder = numbers[share->holder];
}

/* Follows the heaviest child of each step. The path ends when that child holds no more than its
 * parent's own blocks take, or less than a third of what the holder holds. */
static void find_path(ranked_holder *self, const uint32_t *heaviest)
{
    const holder_node *nodes = self->found->holders.items;
    for (uint32_t at = self->number; self->path_length < HOLDING_MAX_STEPS; at = heaviest[at]) {
        const holder_node *node = &nodes[at - 1];
        if (node->blocks > 0)
            self->path[self->path_length++] = node;
        if (heaviest[at] == 0 || nodes[heaviest[at] - 1].held_bytes <= node->bytes ||
            nodes[heaviest[at] - 1].held_bytes < self->node->held_bytes / 3)
            return;
    }
}

static const inspection *find_earlier(const profile *whole, const inspection *found)
{
    for (const inspection *other = found; other > whole->inspections.items;)
        if ((--other)->process == found->process && other->unmeasured == NULL)
            return other;
    return NULL;
}

/* A key that matches a holder across inspections. A shared holder's root may change. */
static uint64_t identity(site_finder sites, const holder_node *node)
{
    if (node->kind == HOLDER_SHARED)
        return site_finder_find(sites, node->origin);
    return (uintptr_t)node->root + (uintptr_t)node->file * 31 + ((uint64_t)node->line << 44);
}

/* Holders with the same key are summed, and the growth of the sum is given to the first. */
static void find_growth(site_finder sites, ranked_holder *rows, size_t count)
{
    const inspection *earlier = count > 0 ? find_earlier(sites.whole, rows->found) : NULL;
    SCOPED id_map first = {0};
    for (uint32_t i = 0; earlier != NULL && i < count; i++) {
        rows[i].earlier = earlier;
        ranked_holder *row = &rows[id_map_add(&first, identity(sites, rows[i].node), i + 1) - 1];
        row->grown_bytes = (int64_t)((uint64_t)row->grown_bytes + rows[i].node->held_bytes);
    }
    for (size_t i = 0; earlier != NULL && i < earlier->holders.count; i++) {
        const holder_node *node = &earlier->holders.items[i];
        uint32_t place = node->parent == 0 ? id_map_find(&first, identity(sites, node)) : 0;
        if (place != 0)
            rows[place - 1].grown_bytes =
                (int64_t)((uint64_t)rows[place - 1].grown_bytes - node->held_bytes);
    }
}

static void add_holders(site_finder sites, const inspection *found, holder_list *out)
{
    const holder_node *nodes = found->holders.items;
    SCOPED uint32_t *heaviest =
        memory_allocate(found->holders.count + 1, sizeof *heaviest); /* child */
    for (uint32_t i = 0; i < found->holders.count; i++) {
        uint32_t *best = &heaviest[nodes[i].parent];
        if (*best == 0 || nodes[i].held_bytes > nodes[*best - 1].held_bytes)
            *best = i + 1;
    }
    size_t before = out->count;
    for (uint32_t i = 0; i < found->holders.count; i++) {
        if (nodes[i].parent != 0 || nodes[i].held_blocks == 0)
            continue;
        ranked_holder *row = ARRAY_PUSH(*out);
        *row = (ranked_holder){.found = found, .number = i + 1, .node = &nodes[i]};
        find_path(row, heaviest);
    }
    if (out->count > before)
        find_growth(sites, out->items + before, out->count - before);
}

DEFINE_ORDER(compare_sizes, ranked_holder, DESCENDING(item->node->held_bytes),
             (uintptr_t)item->found, item->number)
DEFINE_ORDER(compare_growth, ranked_holder, DESCENDING(item->grown_bytes), (uintptr_t)item->found,
             item->number)

holder_list holdings_rank(site_finder sites, const inspection *only)
{
    holder_list rows = {0};
    FOR_EACH_CHOSEN (found, sites.whole, only)
        add_holders(sites, found, &rows);
    ARRAY_SORT(rows, compare_sizes);
    return rows;
}

tree_link *holdings_link(const inspection *found)
{
    SCOPED ranking largest = {0};
    for (size_t i = 0; i < found->holders.count; i++)
        ranking_offer(&largest, i, found->holders.items[i].held_bytes);
    ranking_finish(&largest);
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

char *holdings_describe_blocks(const holder_node *node)
{
    if (node->type == NULL)
        return text_format("%s block%s", format_count(node->blocks).text,
                           node->blocks == 1 ? "" : "s");
    SCOPED char *type = shorten_name(node->type).text;
    return node->blocks == 1 ? memory_copy_text(type)
                             : text_format("%s x %s", format_count(node->blocks).text, type);
}
