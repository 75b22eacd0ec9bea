#include "recorder/reach/holders.h"

#include "common/base/id_map.h"

/* A holder is kept if it has this part of all that is held, or is among the largest few. A step
 * is kept if it has that part of its holder too. */
enum { MOST_STEPS = 16, SMALLEST_PART = 10000, SMALLEST_PART_OF_HOLDER = 200, FEW_HOLDERS = 200 };

/* Blocks that are alike and have their dominators in one group; or a root. Group 0 is above all. */
typedef struct {
    uint32_t parent, holder, depth;
    uint32_t likeness;
    uint32_t first; /* its number in the dominator tree */
    uint32_t kept;  /* its holder_node's number, or 0 */
    uint32_t blocks, held_blocks;
    uint64_t bytes, held_bytes;
} block_group;

typedef struct {
    const block_census *census;
    const dominator_tree *tree;
    ARRAY(block_group) groups;
    id_map children;    /* by parent and likeness */
    uint32_t *group_of; /* by number */
} grouping;

static uint32_t add_group(grouping *self, uint32_t parent, uint32_t likeness, uint32_t first)
{
    uint32_t id = (uint32_t)self->groups.count;
    block_group above = self->groups.items[parent];
    *ARRAY_PUSH(self->groups) = (block_group){.parent = parent,
                                              .holder = parent != 0 ? above.holder : id,
                                              .depth = above.depth + 1,
                                              .likeness = likeness,
                                              .first = first};
    return id;
}

/* A block that is like one above it continues a list or a tree, and joins that one's group. */
static uint32_t find_group(grouping *self, uint32_t parent, uint32_t likeness, uint32_t number)
{
    for (uint32_t above = parent; above != 0; above = self->groups.items[above].parent)
        if (self->groups.items[above].likeness == likeness)
            return above;
    if (self->groups.items[parent].depth == MOST_STEPS)
        return parent;
    uint32_t id =
        id_map_add(&self->children, id_pair(parent, likeness), (uint32_t)self->groups.count);
    return id == self->groups.count ? add_group(self, parent, likeness, number) : id;
}

static void form_groups(grouping *self, const uint32_t *likeness)
{
    ARRAY_EXTEND(self->groups, 1);
    for (uint32_t number = 1; number < self->tree->count; number++) {
        uint32_t node = self->tree->nodes[number];
        if (node >= self->census->blocks.count) {
            self->group_of[number] = add_group(self, 0, 0, number);
            continue;
        }
        const live_block *block = &self->census->blocks.items[node];
        uint32_t parent = self->group_of[self->tree->dominators[number]];
        uint32_t own = likeness[block->origin] | 1; /* a root has 0 */
        self->group_of[number] = find_group(self, parent, own, number);
        block_group *group = &self->groups.items[self->group_of[number]];
        group->held_bytes += block->size;
        group->held_blocks += !block->is_stand_in;
        group->bytes += group->likeness == own ? block->size : 0;
        group->blocks += group->likeness == own && !block->is_stand_in;
    }
    for (size_t id = self->groups.count; id-- > 1;) {
        const block_group *group = &self->groups.items[id];
        self->groups.items[group->parent].held_bytes += group->held_bytes;
        self->groups.items[group->parent].held_blocks += group->held_blocks;
    }
}

DEFINE_ORDER(compare_descending, uint64_t, DESCENDING(*item))

/* Returns how many bytes a holder needs to be kept. The largest few are kept however small they
 * are. */
static uint64_t least_holder_bytes(const grouping *self)
{
    SCOPED ARRAY(uint64_t) sizes = {0};
    for (size_t id = 1; id < self->groups.count; id++)
        if (self->groups.items[id].parent == 0)
            *ARRAY_PUSH(sizes) = self->groups.items[id].held_bytes;
    uint64_t least = 0;
    if (sizes.count > FEW_HOLDERS) {
        ARRAY_SORT(sizes, compare_descending);
        least = number_min(sizes.items[FEW_HOLDERS] + 1,
                           self->groups.items[0].held_bytes / SMALLEST_PART);
    }
    return least;
}

static void keep_large_groups(grouping *self, inspection *out, example_list *examples)
{
    const dominator_tree *tree = self->tree;
    block_group *groups = self->groups.items;
    uint64_t least_bytes = least_holder_bytes(self);
    for (block_group *group = groups + 1; group < groups + self->groups.count; group++) {
        bool is_large = group->parent == 0
                            ? group->held_bytes >= least_bytes
                            : groups[group->parent].kept != 0 &&
                                  group->held_bytes >=
                                      groups[group->holder].held_bytes / SMALLEST_PART_OF_HOLDER &&
                                  group->held_bytes >= groups[0].held_bytes / SMALLEST_PART;
        if (!is_large || group->held_blocks == 0)
            continue;
        uint32_t node = tree->nodes[group->first];
        *ARRAY_PUSH(out->holders) = (holder_node){
            .parent = groups[group->parent].kept,
            .kind = group->parent != 0 ? HOLDER_BLOCKS : HOLDER_SHARED,
            .held_bytes = group->held_bytes,
            .held_blocks = group->held_blocks,
            .origin = group->likeness != 0 ? self->census->blocks.items[node].origin : 0,
            .bytes = group->bytes,
            .blocks = group->blocks,
            .slot = HOLDER_NO_SLOT};
        *ARRAY_PUSH(*examples) = (holder_example){node, tree->nodes[tree->dominators[group->first]],
                                                  tree->branches[group->first]};
        group->kept = (uint32_t)out->holders.count;
    }
}

static void add_shares(const grouping *self, inspection *out)
{
    SCOPED id_map known = {0};
    for (uint32_t number = 1; number < self->tree->count; number++) {
        const block_group *group = &self->groups.items[self->group_of[number]];
        uint32_t holder = self->groups.items[group->holder].kept, node = self->tree->nodes[number];
        if (holder == 0 || node >= self->census->blocks.count)
            continue;
        const live_block *block = &self->census->blocks.items[node];
        uint32_t id =
            id_map_add(&known, id_pair(holder, block->origin), (uint32_t)out->shares.count + 1);
        if (id > out->shares.count)
            *ARRAY_PUSH(out->shares) = (holder_share){.holder = holder, .origin = block->origin};
        out->shares.items[id - 1].bytes += block->size;
        out->shares.items[id - 1].blocks += !block->is_stand_in;
    }
}

void holders_find(const block_census *census, const dominator_tree *tree, const uint32_t *likeness,
                  inspection *out, example_list *examples)
{
    grouping self = {census, tree, .group_of = memory_allocate(tree->count, sizeof(uint32_t))};
    form_groups(&self, likeness);
    id_map_free(&self.children);
    keep_large_groups(&self, out, examples);
    add_shares(&self, out);
    ARRAY_FREE(self.groups);
    free(self.group_of);
}
