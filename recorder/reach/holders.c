#include "recorder/reach/holders.h"

#include "common/model/sampling.h"

/* A holder is kept if it has this part of all that is held, or is among the largest few. A step
 * is kept if it has that part of its holder too. */
enum { MOST_STEPS = 16, SMALLEST_PART = 10000, SMALLEST_PART_OF_HOLDER = 500, FEW_HOLDERS = 200 };

typedef struct {
    const block_census *census;
    const dominator_tree *tree;
    holder_groups *groups;
    id_map children; /* by parent and likeness */
} grouping;

static uint32_t add_group(grouping *self, uint32_t number, holder_group added)
{
    const holder_group *above = &self->groups->all.items[added.parent];
    uint32_t id = (uint32_t)self->groups->all.count;
    added.holder = added.parent != 0 ? above->holder : id;
    added.depth = above->depth + 1;
    added.node = added.contents = self->tree->nodes[number];
    added.dominator = self->tree->nodes[self->tree->dominators[number]];
    added.root = self->tree->branches[number];
    *ARRAY_PUSH(self->groups->all) = added;
    return id;
}

/* A block that is like one above it continues a list or a tree, and joins that one's group. Returns
 * that group, or 0. Blocks that nobody recorded all have the same origin. */
static uint32_t find_like_above(const grouping *self, holder_group wanted, bool is_recorded)
{
    const holder_group *groups = self->groups->all.items;
    uint32_t above = wanted.parent;
    while (above != 0 && !(wanted.sort != 0 ? groups[above].sort == wanted.sort
                                            : groups[above].likeness == wanted.likeness &&
                                                  (is_recorded || groups[above].sort == 0)))
        above = groups[above].parent;
    return above;
}

/* Returns the block's group. A block `is_nested` if it belongs to a deeper level of a recursive
 * structure, whose elements are not those of the group's own container. */
static uint32_t add_block(grouping *self, uint32_t number, uint32_t parent, bool *is_nested)
{
    uint32_t node = self->tree->nodes[number], above = self->tree->dominators[number];
    const live_block *block = &self->census->blocks.items[node];
    holder_groups *groups = self->groups;
    block_role role = groups->describe != NULL
                          ? groups->describe(groups->context, node, self->tree->nodes[above])
                          : (block_role){0};
    holder_group own = {parent, .likeness = groups->likeness[block->origin] | 1, /* a root has 0 */
                        .sort = role.sort};
    uint32_t id =
        role.is_part ? parent : find_like_above(self, own, census_is_recorded(self->census, block));
    bool is_too_deep = id == 0 && groups->all.items[parent].depth == MOST_STEPS;
    is_nested[number] = role.is_part ? is_nested[above] : id != 0 || is_too_deep;
    if (id == 0 && !is_too_deep) {
        uint64_t key = number_scramble(role.way + role.sort ?: own.likeness) + parent;
        id = id_map_add(&self->children, key, (uint32_t)groups->all.count);
        if (id == groups->all.count)
            add_group(self, number, own);
    }
    holder_group *group = &groups->all.items[id = id ?: parent];
    if (!is_nested[number] && role.is_part && role.is_container)
        group->contents = node;
    group->elements += is_nested[number] ? 0 : role.elements;
    group->held_bytes += block->size;
    group->held_blocks += !block->is_stand_in;
    group->bytes += is_too_deep ? 0 : block->size;
    group->blocks += !is_too_deep && !role.is_part && !block->is_stand_in;
    return groups->of_block[node] = id;
}

static void form_groups(grouping *self)
{
    const dominator_tree *tree = self->tree;
    SCOPED uint32_t *group_of = memory_allocate(tree->count, sizeof *group_of); /* by number */
    SCOPED bool *is_nested = memory_allocate(tree->count, sizeof *is_nested);
    ARRAY_EXTEND(self->groups->all, 1);
    for (uint32_t number = 1; number < tree->count; number++)
        group_of[number] =
            tree->nodes[number] >= self->census->blocks.count
                ? add_group(self, number, (holder_group){0})
                : add_block(self, number, group_of[tree->dominators[number]], is_nested);
    holder_group *groups = self->groups->all.items;
    for (size_t id = self->groups->all.count; id-- > 1;) {
        groups[groups[id].parent].held_bytes += groups[id].held_bytes;
        groups[groups[id].parent].held_blocks += groups[id].held_blocks;
    }
}

DEFINE_ORDER(compare_descending, uint64_t, DESCENDING(*item))

/* Returns how many bytes a holder needs to be kept. The largest few are kept however small they
 * are. */
static uint64_t least_holder_bytes(const grouping *self)
{
    SCOPED ARRAY(uint64_t) sizes = {0};
    for (size_t id = 1; id < self->groups->all.count; id++)
        if (self->groups->all.items[id].parent == 0)
            *ARRAY_PUSH(sizes) = self->groups->all.items[id].held_bytes;
    ARRAY_SORT(sizes, compare_descending);
    uint64_t part_bytes = self->groups->all.items[0].held_bytes / SMALLEST_PART;
    return sizes.count > FEW_HOLDERS ? number_min(sizes.items[FEW_HOLDERS] + 1, part_bytes) : 0;
}

static void keep_large_groups(grouping *self, inspection *out)
{
    holder_group *groups = self->groups->all.items;
    uint64_t least_bytes = least_holder_bytes(self);
    for (holder_group *group = groups + 1; group < groups + self->groups->all.count; group++) {
        bool is_large = group->parent == 0
                            ? group->held_bytes >= least_bytes
                            : groups[group->parent].kept != 0 &&
                                  group->held_bytes >=
                                      groups[group->holder].held_bytes / SMALLEST_PART_OF_HOLDER &&
                                  group->held_bytes >= groups[0].held_bytes / SMALLEST_PART;
        if (!is_large || group->held_blocks == 0)
            continue;
        *ARRAY_PUSH(out->holders) = (holder_node){
            .parent = groups[group->parent].kept,
            .kind = group->parent != 0 ? HOLDER_BLOCKS : HOLDER_SHARED,
            .held_bytes = group->held_bytes,
            .held_blocks = group->held_blocks,
            .origin = group->likeness != 0 ? self->census->blocks.items[group->node].origin : 0,
            .bytes = group->bytes,
            .blocks = group->blocks,
            .elements = group->elements};
        group->kept = (uint32_t)out->holders.count;
    }
}

static void add_shares(const grouping *self, inspection *out)
{
    SCOPED id_map known = {0};
    const holder_group *groups = self->groups->all.items;
    for (uint32_t node = 0; node < self->census->blocks.count; node++) {
        uint32_t holder = groups[groups[self->groups->of_block[node]].holder].kept;
        const live_block *block = &self->census->blocks.items[node];
        if (holder == 0 || !census_is_recorded(self->census, block))
            continue;
        sample_weight weight = sampling_weigh(
            &(event){.kind = EVENT_ALLOC, .size = block->size, .block = block->start},
            self->census->sample_bytes);
        holder_share *share = ITEM_BY_KEY(out->shares, known, id_pair(holder, block->origin),
                                          (holder_share){holder, .origin = block->origin});
        share->bytes += weight.bytes;
        share->blocks += block->is_stand_in ? 0 : weight.count;
    }
}

void holders_find(const block_census *census, const dominator_tree *tree, holder_groups *groups,
                  inspection *out)
{
    grouping self = {census, tree, .groups = groups};
    groups->of_block = memory_allocate(census->blocks.count, sizeof *groups->of_block);
    form_groups(&self);
    id_map_free(&self.children);
    keep_large_groups(&self, out);
    add_shares(&self, out);
}

void holder_groups_free(holder_groups *self)
{
    ARRAY_FREE(self->all);
    free(self->of_block);
}
