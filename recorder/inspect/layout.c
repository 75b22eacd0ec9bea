#include "recorder/inspect/layout.h"

#include <string.h>

#include "common/base/number.h"
#include "common/base/text.h"

enum { GLIBC_HEAP_BYTES = 64 << 20, LARGEST_GUARD_BYTES = 1 << 20 };

static void paint(area_list *areas, address_range range, area_use use, size_t thread_index)
{
    areas_paint(areas, (area){range.start, use, (uint32_t)thread_index},
                number_plus(range.start, range.size));
}

static address_range range_of(const region *whole)
{
    return (address_range){whole->start, whole->end - whole->start};
}

static bool is_shared_memory(const region *candidate)
{
    static const char *const names[] = {
        "/dev/zero", "/dev/shm/", "/memfd:", "/SYSV", "/anon_huge", "[anon_shmem:"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (text_starts_with(candidate->name, names[i]))
            return true;
    return false;
}

/* The program's own mappings are painted over this later. Any other anonymous one is a stack if it
 * follows a guard. glibc's heaps are known by their place, and the rest is taken for a root. Other
 * allocators map what they like, so under those the rest is theirs. */
static area_use first_guess(const layout_facts *facts, const region *self, const region *before)
{
    bool adjoins = before != NULL && before->end == self->start;
    if (self->is_device || (self->name[0] == '[' && self->name[1] == 'v'))
        return USE_NONE;
    if (self->is_marked && (!self->has_file || text_starts_with(self->name, "/SYSV")))
        return USE_PROFILER;
    if (self->has_file)
        return self->writable && (!self->shared || is_shared_memory(self)) ? USE_MAPPED : USE_NONE;
    if (strcmp(self->name, "[stack]") == 0)
        return USE_ENDED_STACK;
    if (strcmp(self->name, "[heap]") == 0 || self->start % GLIBC_HEAP_BYTES == 0)
        return USE_ALLOCATOR;
    if (adjoins && !before->readable && !before->has_file &&
        before->end - before->start <= LARGEST_GUARD_BYTES)
        return USE_ENDED_STACK;
    return facts->window->glibc_alone ? USE_UNKNOWN : USE_ALLOCATOR;
}

/* From 2.42, glibc puts a stack's guard inside its mapping where the kernel can. Neighbouring
 * stacks are then one region, which starts with a guard. */
static void paint_guarded_stacks(const memory_map *map, area_list *areas)
{
    const region *stacks = NULL;
    for (size_t i = 0; i < map->guards.count; i++) {
        const page_run *guard = &map->guards.items[i];
        const region *holder = &map->regions.items[guard->region];
        if (guard->start == holder->start && !holder->has_file && !holder->is_marked)
            stacks = holder;
        if (holder != stacks)
            continue;
        areas_paint(areas, (area){guard->start, USE_NONE, 0}, guard->end);
        areas_paint(areas, (area){guard->end, USE_ENDED_STACK, 0}, holder->end);
    }
}

static void paint_module(const layout_facts *facts, const code_range *code, area_list *areas)
{
    const memory_map *map = facts->map;
    const wire_window *window = facts->window;
    uint64_t end = code->start + code->size;
    /* An allocator's variables still point to blocks that it has handed out since. */
    bool is_allocator = code->start == window->allocator.start && code->start != window->libc.start;
    for (const region *part = regions_from(&map->regions, code->start);
         part < map->regions.items + map->regions.count && part->start < end; part++)
        if (part->writable || part->anonymous_bytes > 0)
            areas_paint(areas,
                        (area){number_max(part->start, code->start),
                               is_allocator ? USE_ALLOCATOR : USE_GLOBAL, 0},
                        number_min(part->end, end));
}

static area_use use_at(const area_list *areas, uint64_t address)
{
    uint64_t end;
    return areas_find(areas, address, &end).use;
}

/* The stack that a thread was started on, as far as it is no mapping of the program's. */
static address_range home_stack(const layout_facts *facts, const area_list *guesses,
                                const wire_thread *owner)
{
    uint64_t end, inside = owner->thread_pointer;
    if (owner->tid == facts->own_pid && use_at(guesses, inside) != USE_ENDED_STACK)
        for (size_t i = 0; i < facts->map->regions.count; i++)
            if (strcmp(facts->map->regions.items[i].name, "[stack]") == 0)
                inside = facts->map->regions.items[i].start;
    const region *holder = regions_find(&facts->map->regions, inside);
    if (holder == NULL)
        return (address_range){0};
    area found = areas_find(guesses, inside, &end);
    /* A stack with no guard may share its region with anything that lies below it. */
    uint64_t start = number_max(found.start, holder->start);
    if (found.use != USE_ENDED_STACK && owner->stack_start - start < inside - start)
        start = owner->stack_start;
    else if (found.use != USE_ENDED_STACK)
        return (address_range){0};
    return (address_range){start, (inside == owner->thread_pointer ? inside : holder->end) - start};
}

static void paint_stack(const layout_facts *facts, const area_list *guesses, size_t index,
                        area_list *areas)
{
    const wire_thread *owner = &facts->threads[index];
    address_range home = home_stack(facts, guesses, owner);
    paint(areas, home, USE_STACK, index);
    if (owner->stack_start - home.start >= home.size)
        return;
    /* A fiber may run on a local array, above frames that are only suspended. The saved
     * registers may reach into the array of one that has ended, so the test is just above them. */
    uint64_t caller = owner->stack_start + (ARCH_SAVED_WORDS + 1) * sizeof caller;
    if (use_at(&facts->annotations->fiber_stacks, caller) == USE_NONE)
        areas_paint(areas, (area){home.start, USE_IDLE_STACK, 0}, owner->stack_start);
}

static void paint_threads(const layout_facts *facts, area_list *areas)
{
    const wire_window *window = facts->window;
    area_list guesses = {0};
    size_t unstopped = 0;
    while (unstopped < facts->thread_count && facts->threads[unstopped].stopped)
        unstopped++;
    for (size_t i = 0; i < areas->count; i++)
        *ARRAY_PUSH(guesses) = areas->items[i];
    /* Any stack that no stopped thread claims may be that of one that was not stopped. */
    for (size_t i = 0; i < guesses.count && unstopped < facts->thread_count; i++)
        if (guesses.items[i].use == USE_ENDED_STACK)
            areas_paint(areas, (area){guesses.items[i].start, USE_STACK, (uint32_t)unstopped},
                        guesses.items[i + 1].start);
    for (size_t i = 0; i < facts->thread_count; i++) {
        const wire_thread *owner = &facts->threads[i];
        uint64_t base = owner->thread_pointer;
        if (owner->stopped)
            paint_stack(facts, &guesses, i, areas);
        paint(areas, owner->vector_state, USE_STACK, i);
        if (base != 0)
            paint(areas, (address_range){base + window->static_tls.start, window->static_tls.size},
                  USE_THREAD_LOCAL, i);
        if (owner->stopped)
            paint(areas, (address_range){base + window->shim_tls.start, window->shim_tls.size},
                  USE_PROFILER, 0);
    }
    ARRAY_FREE(guesses);
}

static void make_root(area_list *areas, address_range range)
{
    uint64_t end = number_plus(range.start, range.size);
    for (uint64_t at = range.start, area_end; at < end; at = area_end)
        if (!area_is_root(areas_find(areas, at, &area_end).use))
            areas_paint(areas, (area){at, USE_MAPPED, 0}, number_min(area_end, end));
}

area_list layout_find(const layout_facts *facts)
{
    const wire_window *window = facts->window;
    const annotation_set *said = facts->annotations;
    const region *regions = facts->map->regions.items;
    area_list areas = {0};
    for (size_t i = 0; i < facts->map->regions.count; i++)
        paint(&areas, range_of(&regions[i]),
              first_guess(facts, &regions[i], i > 0 ? &regions[i - 1] : NULL), 0);
    paint_guarded_stacks(facts->map, &areas);
    for (size_t i = 0; i < said->mapped.count; i++)
        if (said->mapped.items[i].use == USE_MAPPED)
            areas_paint(&areas, said->mapped.items[i], said->mapped.items[i + 1].start);
    for (size_t i = 0; i < facts->code->ranges.count; i++)
        paint_module(facts, &facts->code->ranges.items[i], &areas);
    paint_threads(facts, &areas);
    paint(&areas, window->shim, USE_PROFILER, 0);
    paint(&areas, window->control, USE_PROFILER, 0);
    paint(&areas, window->window, USE_PROFILER, 0);
    make_root(&areas, window->environment);
    for (size_t i = 0; i < said->roots.count; i++)
        make_root(&areas, said->roots.items[i]);
    return areas;
}
