/* Finds the functions that the merged boxes of a flame graph hide. */
#include "analyzer/query/flame.h"

/* Hidden frames are looked at for the widest stacks only, since all stacks times their depth can be
 * far more than the profile holds. */
enum { MOST_FRAMES = 200000, WIDTH_CLASSES = 64 };

/* Chooses roughly the widest of many items without sorting them. Add each item's need to room_for,
 * divide the room with share_quota, and then call take_quota for each item. */
typedef struct {
    uint64_t room[WIDTH_CLASSES]; /* by the highest bit of the width */
} quota;

/* What one merged box holds of one function. */
typedef struct {
    uint32_t box, name;
    uint32_t last_stack; /* plus 1; so that a recursion counts once */
    uint64_t width;
} hidden_part;

typedef struct {
    const stack_tree *tree;
    const flame_graph *graph;
    ARRAY(hidden_part) parts;
    uint32_t *last_parts; /* by name */
} marker;

static uint64_t *room_for(quota *self, uint64_t width)
{
    return &self->room[__builtin_clzll(width)];
}

static void share_quota(quota *self, uint64_t most)
{
    for (size_t i = 0; i < WIDTH_CLASSES; i++)
        most -= self->room[i] = number_min(self->room[i], most);
}

static bool take_quota(quota *self, uint64_t width, uint64_t amount)
{
    uint64_t *room = room_for(self, width);
    bool fits = *room >= amount;
    *room -= fits ? amount : 0;
    return fits;
}

/* How many frames of a stack, from the innermost, must be read to see all that its merged box
 * hides. 0 if the stack does not end in a merged box. */
static uint32_t frames_to_climb(const marker *self, uint32_t stack)
{
    const flame_box *home = &self->graph->boxes.items[self->graph->homes[stack]];
    if (self->tree->amounts[stack].width == 0 || home->function != NULL)
        return 0;
    uint32_t depth = self->tree->calls.items[self->tree->stacks.items[stack]].depth;
    return self->graph->inverted ? depth : depth - (home->depth - 1);
}

/* The stacks of one box must come one after another. */
static void add_stack(marker *self, uint32_t stack)
{
    const named_call *calls = self->tree->calls.items;
    uint32_t box = self->graph->homes[stack], id = self->tree->stacks.items[stack];
    uint32_t shown = self->graph->inverted ? self->graph->boxes.items[box].depth - 1 : 0;
    for (uint32_t i = 0, end = frames_to_climb(self, stack); i < end; i++, id = calls[id].parent) {
        if (i < shown)
            continue;
        uint32_t *last = &self->last_parts[calls[id].name];
        if (self->parts.items[*last].box != box) {
            *last = (uint32_t)self->parts.count;
            *ARRAY_PUSH(self->parts) = (hidden_part){.box = box, .name = calls[id].name};
        }
        hidden_part *part = &self->parts.items[*last];
        part->width += part->last_stack != stack + 1 ? self->tree->amounts[stack].width : 0;
        part->last_stack = stack + 1;
    }
}

static void find_parts(marker *self)
{
    size_t count = self->tree->stacks.count;
    quota frames = {0};
    SCOPED uint32_t *climbs = memory_allocate(count + 1, sizeof *climbs);
    for (uint32_t i = 0; i < count; i++)
        if ((climbs[i] = frames_to_climb(self, i)) > 0)
            *room_for(&frames, self->tree->amounts[i].width) += climbs[i];
    share_quota(&frames, MOST_FRAMES);

    /* Lists of each box's stacks, by their index plus 1. */
    SCOPED uint32_t *firsts = memory_allocate(self->graph->boxes.count, sizeof *firsts);
    SCOPED uint32_t *nexts = memory_allocate(count + 1, sizeof *nexts);
    for (uint32_t i = 0; i < count; i++) {
        if (climbs[i] > 0 && take_quota(&frames, self->tree->amounts[i].width, climbs[i])) {
            nexts[i] = firsts[self->graph->homes[i]];
            firsts[self->graph->homes[i]] = i + 1;
        }
    }
    for (size_t box = 1; box < self->graph->boxes.count; box++)
        for (uint32_t next = firsts[box]; next != 0; next = nexts[next - 1])
            add_stack(self, next - 1);
}

static void mark_widest(const marker *self, size_t most_marks, flame_marks *out)
{
    quota marks = {0};
    for (size_t i = 1; i < self->parts.count; i++)
        ++*room_for(&marks, self->parts.items[i].width);
    share_quota(&marks, most_marks);
    for (size_t i = 1; i < self->parts.count; i++)
        if (take_quota(&marks, self->parts.items[i].width, 1))
            *ARRAY_PUSH(out->items[self->parts.items[i].name]) = self->parts.items[i].box;
}

/* A function that has no box of its own can only be in the merged box of its stack. */
static void mark_the_rest(const marker *self, flame_marks *out)
{
    const stack_tree *tree = self->tree;
    SCOPED bool *has_box = memory_allocate(tree->names.count, sizeof *has_box);
    for (size_t box = 0; box < self->graph->boxes.count; box++)
        has_box[self->graph->boxes.items[box].name] = true;
    size_t unseen = 0;
    for (size_t name = 1; name < tree->names.count; name++)
        unseen += !has_box[name] && out->items[name].count == 0;

    SCOPED bool *climbed = memory_allocate(tree->calls.count, sizeof *climbed);
    for (size_t i = 0; i < tree->stacks.count && unseen > 0; i++) {
        for (uint32_t id = tree->stacks.items[i]; self->tree->amounts[i].width > 0 && !climbed[id];
             id = tree->calls.items[id].parent) {
            uint32_t name = tree->calls.items[id].name;
            climbed[id] = true;
            if (!has_box[name] && out->items[name].count == 0) {
                *ARRAY_PUSH(out->items[name]) = self->graph->homes[i];
                unseen--;
            }
        }
    }
}

flame_marks flame_marks_find(const stack_tree *tree, const flame_graph *graph, size_t most_marks)
{
    flame_marks marks = {0};
    SCOPED uint32_t *last_parts = memory_allocate(tree->names.count, sizeof *last_parts);
    marker state = {tree, graph, .last_parts = last_parts};
    ARRAY_EXTEND(marks, tree->names.count);
    ARRAY_EXTEND(state.parts, 1);
    find_parts(&state);
    mark_widest(&state, most_marks, &marks);
    mark_the_rest(&state, &marks);
    ARRAY_FREE(state.parts);
    return marks;
}

void flame_marks_free(flame_marks *self)
{
    ARRAY_FREE_WITH(*self, ARRAY_FREE(*item));
}
