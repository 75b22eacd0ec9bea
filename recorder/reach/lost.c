#include "recorder/reach/lost.h"

/* Marks a lost block that a walk has visited, in the array of block_fate. */
enum { BLOCK_SEEN = BLOCK_IGNORED + 1 };

typedef struct {
    const block_census *census;
    const live_block *blocks;
    const graph *edges, *reversed;
    uint8_t *marks;
    leak_grouper grouper;
    node_list queue, trails; /* trails[i] is the trail of the block queue[i] */
    cycle_namer *name_cycle;
    void *context;
} lost_walk;

/* Drops what is no block of the process's own, and the blocks that are left out and lead to none
 * that counts. The others that are left out stay, since a suppression may match them. */
static void drop_irrelevant(lost_walk *self, uint32_t block_count)
{
    for (uint32_t block = 0; block < block_count; block++)
        if (self->blocks[block].is_stand_in || self->blocks[block].is_inherited)
            self->marks[block] = BLOCK_REACHED;
    for (uint32_t block = 0; block < block_count; block++)
        if (!self->blocks[block].is_left_out)
            graph_flood(self->reversed, block, self->marks, BLOCK_SEEN, &self->queue);
    memset(self->marks, BLOCK_REACHED, block_count);
    for (; self->queue.count > 0; self->queue.count--)
        self->marks[self->queue.items[self->queue.count - 1]] = BLOCK_LOST;
}

/* Floods the lost blocks from each that is not reached yet, and returns those starts. None can be
 * reached from an earlier one. So, taken from the last, each that the later ones do not reach is a
 * head: only its own cycle can point to it. */
static node_list find_starts(lost_walk *self, uint32_t block_count)
{
    node_list starts = {0};
    for (uint32_t block = 0; block < block_count; block++) {
        if (self->marks[block] == BLOCK_LOST)
            node_list_add(&starts, block);
        graph_flood(self->edges, block, self->marks, BLOCK_SEEN, &self->queue);
    }
    for (size_t i = 0; i < self->queue.count; i++)
        self->marks[self->queue.items[i]] = BLOCK_LOST;
    return starts;
}

static void add_block(lost_walk *self, uint32_t block, uint32_t trail, bool is_head)
{
    const live_block *lost = &self->blocks[block];
    node_list_add(&self->trails, trail);
    if (lost->is_left_out)
        return;
    leak_group *group = leak_grouper_add(&self->grouper, trail, lost->origin, lost->size, is_head,
                                         census_tags(self->census, lost));
    if (!is_head)
        return;
    const char *cycle = self->queue.count > 1 ? "" : NULL;
    if (self->name_cycle != NULL)
        cycle = self->name_cycle(self->context, &self->queue);
    group->cycles += cycle != NULL;
    if (group->cycle == NULL && cycle != NULL && *cycle != '\0')
        group->cycle = cycle;
}

/* Any member of a cycle could be its head. Like cycles must agree, to make one row, so the head is
 * the member whose origin came first. That is mostly the object which then made the others. */
DEFINE_ORDER(compare_heads, live_block, item->is_left_out, item->origin)

static void move_head_first(const live_block *blocks, uint32_t *members, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        uint32_t member = members[i];
        if (compare_heads(&blocks[member], &blocks[members[0]]) < 0) {
            members[i] = members[0];
            members[0] = member;
        }
    }
}

static void add_structure(lost_walk *self, uint32_t head)
{
    uint32_t cycle_trail = 0;
    self->queue.count = self->trails.count = 0;
    /* The lost blocks that lead to a head are the members of its cycle. */
    graph_flood(self->reversed, head, self->marks, BLOCK_SEEN, &self->queue);
    move_head_first(self->blocks, self->queue.items, self->queue.count);
    for (size_t i = 0; i < self->queue.count; i++)
        cycle_trail = leak_grouper_extend(&self->grouper, cycle_trail,
                                          self->blocks[self->queue.items[i]].origin);
    for (size_t i = 0; i < self->queue.count; i++)
        add_block(self, self->queue.items[i], cycle_trail, i == 0);
    for (size_t i = 0; i < self->queue.count; i++) {
        const uint32_t *first = &self->edges->first.items[self->queue.items[i]];
        for (uint32_t edge = first[0]; edge < first[1]; edge++) {
            uint32_t target = self->edges->targets.items[edge];
            if (self->marks[target] != BLOCK_LOST)
                continue;
            self->marks[target] = BLOCK_SEEN;
            node_list_add(&self->queue, target);
            add_block(self, target,
                      leak_grouper_extend(&self->grouper, self->trails.items[i],
                                          self->blocks[target].origin),
                      false);
        }
    }
}

void lost_find(const block_census *census, const graph *edges, const graph *reversed,
               uint8_t *fates, cycle_namer *name_cycle, void *context, inspection *out)
{
    uint32_t block_count = (uint32_t)census->blocks.count;
    for (uint32_t block = 0; block < block_count; block++) {
        if (fates[block] == BLOCK_IGNORED && !census->blocks.items[block].is_inherited) {
            out->ignored_bytes += census->blocks.items[block].size;
            out->ignored_blocks++;
        }
    }
    lost_walk self = {census,
                      census->blocks.items,
                      edges,
                      reversed,
                      fates,
                      .grouper = {.found = out},
                      .name_cycle = name_cycle,
                      .context = context};
    drop_irrelevant(&self, block_count);
    SCOPED node_list starts = find_starts(&self, block_count);
    for (size_t i = starts.count; i-- > 0;)
        if (fates[starts.items[i]] == BLOCK_LOST)
            add_structure(&self, starts.items[i]);
    id_table_free(&self.grouper.known);
    ARRAY_FREE(self.queue);
    ARRAY_FREE(self.trails);
}
