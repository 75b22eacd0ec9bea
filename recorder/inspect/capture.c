#include "recorder/inspect/capture.h"

#include "recorder/inspect/contents.h"
#include "recorder/inspect/layout.h"
#include "recorder/stop/orphans.h"

enum {
    /* Above this much memory to save, only pointers to blocks are kept. That needs the census
       first, which lengthens the pause. */
    MOST_UNFILTERED_BYTES = 4 << 20,
    /* Origins are alike if their stacks start with the same calls, in any order and number. */
    LIKENESS_CALLS = 8,
    LIKENESS_FRAMES = 64,
};

typedef struct {
    process_capture *out;
    const run_catalog *catalog;
    const span_tracker *spans;
    uint32_t loader, allocator; /* modules, or 0 */
    bool has_span, takes_inherited;
    uint32_t span_scope;
    bool *is_runtimes; /* by origin */
} census_taker;

static uint32_t module_id_at(const process_capture *self, uint64_t address)
{
    const loaded_module *found = capture_module_at(self, address);
    return found != NULL ? found->range.module : 0;
}

/* The loader keeps its blocks where no scan looks, and so does an allocator that makes some as it
 * is loaded. */
static void describe_origin(census_taker *self, uint32_t id)
{
    const run_catalog *catalog = self->catalog;
    uint32_t calls[LIKENESS_CALLS], count = 0, stack = catalog->origins.items[id].stack;
    uint64_t sum = 0;
    bool in_allocator = false;
    stack_start *start =
        ITEM_BY_KEY(self->out->starts, self->out->start_numbers, id, (stack_start){0});
    for (size_t depth = 0; stack != 0 && depth < LIKENESS_FRAMES; depth++) {
        uint32_t call = catalog->stacks.items[stack].location;
        uint32_t module_id = catalog->locations.items[call].module;
        if (depth < COUNT_OF(start->calls))
            start->calls[depth] =
                (module_address){module_id, catalog->locations.items[call].offset};
        in_allocator |= module_id != 0 && module_id == self->allocator;
        self->is_runtimes[id] |=
            module_id != 0 && module_id == self->loader && (depth == 0 || in_allocator);
        if (count < LIKENESS_CALLS && SCAN(0, count, at, calls[at] != call) == count)
            sum += number_scramble(calls[count++] = call);
        stack = catalog->stacks.items[stack].parent;
    }
    self->out->likeness.items[id] = (uint32_t)(sum >> 32) | 1;
}

bool capture_ignores(const process_capture *self, address_range range, uint64_t number)
{
    size_t low = SEARCH(0, self->ignored.count, at, self->ignored.items[at].address < range.start);
    for (; low < self->ignored.count &&
           self->ignored.items[low].address - range.start < number_max(range.size, 1);
         low++)
        if (number <= self->ignored.items[low].last_block)
            return true;
    return false;
}

static bool is_in_span(const census_taker *self, uint32_t scope_id)
{
    while (scope_id != 0 && scope_id != self->span_scope)
        scope_id = self->spans->scopes.items[scope_id].parent;
    return scope_id != 0;
}

static void add_block(void *context, uint64_t address, const block *live)
{
    census_taker *self = context;
    block_census *census = &self->out->census;
    if (self->out->likeness.items[live->origin] == 0)
        describe_origin(self, live->origin);
    /* The scope of a block from before a fork may be gone. */
    SCOPED char *tags = self->takes_inherited ? NULL : scopes_tags_of(self->spans, live->owner);
    if (tags != NULL)
        id_map_add(&census->tag_numbers, address, string_pool_number(&census->tag_lists, tags));
    *ARRAY_PUSH(census->blocks) =
        (live_block){address,
                     live->size,
                     live->origin,
                     .is_ignored = capture_ignores(self->out, (address_range){address, live->size},
                                                   live->number),
                     .is_runtimes = self->is_runtimes[live->origin],
                     .is_left_out = self->has_span && !is_in_span(self, live->owner),
                     .is_inherited = self->takes_inherited};
}

DEFINE_ORDER(compare_addresses, ignored_address, item->address)

static void take_census(process_capture *out, const image *owner, const event_accounts *accounts,
                        const uint64_t *span)
{
    const wire_window *window = out->process.window;
    const run_catalog *catalog = &accounts->draft->profile.catalog;
    census_taker self = {.out = out,
                         .catalog = catalog,
                         .spans = &accounts->spans,
                         .loader = module_id_at(out, window->loader.start),
                         .allocator = window->allocator.start != window->libc.start
                                          ? module_id_at(out, window->allocator.start)
                                          : 0,
                         .has_span = span != NULL,
                         .is_runtimes = memory_allocate(catalog->origins.count, sizeof(bool))};
    if (span != NULL && scopes_call_of(&accounts->spans, &owner->spans, *span) != 0)
        self.span_scope = owner->spans.slots.items[wire_span_slot(*span)].scope;
    ARRAY_APPEND(out->ignored, owner->annotations.ignored);
    ARRAY_SORT(out->ignored, compare_addresses);
    ARRAY_EXTEND(out->likeness, catalog->origins.count);
    out->census.blocks.capacity = heap_most_blocks(owner->blocks.live);
    out->census.blocks.items = memory_resize(NULL, out->census.blocks.capacity, sizeof(live_block));
    heap_visit(owner->blocks.live, add_block, &self);
    self.takes_inherited = true;
    forks_visit_inherited(&owner->blocks, add_block, &self);
    free(self.is_runtimes);
}

static const char *why_blocks_are_unknown(const image *owner, const profile_draft *draft,
                                          bool is_attached)
{
    if (is_attached)
        return "blocks from before heapprof came were not recorded";
    if (draft->profile.run.sample_bytes > 0)
        return "the run is sampled, so most blocks were not recorded";
    if (owner->is_forked && !owner->knows_inherited)
        return "blocks from before the fork were not recorded";
    if (owner->was_stopped)
        return "blocks from while recording was stopped were not recorded";
    if (draft->profile.run.lost_events > 0 ||
        blind_table_judge_call(&draft->blind, owner->id, false) != NULL)
        return "some blocks may not have been seen";
    return NULL;
}

/* A quarter is left for the parts of growing arrays that are never touched. */
static uint64_t room_under(int resource, const char *used)
{
    struct rlimit limit = {0};
    getrlimit(resource, &limit);
    return number_less(limit.rlim_cur, proc_status_bytes(getpid(), used)) / 4 * 3;
}

uint64_t capture_room_bytes(void)
{
    return number_min(
        cgroup_read(getpid()).room_bytes,
        number_min(room_under(RLIMIT_AS, "VmSize:"), room_under(RLIMIT_DATA, "VmData:")));
}

/* While there is a copy, the program runs on, and may come to have each of its pages twice. */
static bool has_room_for_copy(const image *owner)
{
    cgroup_memory group = cgroup_read(owner->pid);
    return group.room_bytes > proc_status_bytes(owner->pid, "RssAnon:") + group.limit_bytes / 8 +
                                  ANALYSIS_BYTES_PER_BLOCK * heap_most_blocks(owner->blocks.live);
}

void capture_take(process_capture *out, channel opened, const image *owner,
                  const event_accounts *accounts, bool is_attached, wire_cause cause)
{
    const wire_window *window = opened.window;
    uint64_t span = window->span;
    *out = (process_capture){.process = opened,
                             .own_pid = owner->own_pid,
                             .is_forked = owner->is_forked,
                             .is_for_span = cause == CAUSE_SPAN,
                             .fiber_stacks = areas_copy(&owner->annotations.fiber_stacks),
                             .registered_roots = annotations_roots(&owner->annotations),
                             .lacks_inherited = owner->is_forked && !owner->knows_inherited,
                             .unknown_blocks =
                                 why_blocks_are_unknown(owner, accounts->draft, is_attached)};
    out->census.has_spare_words = window->glibc_alone;
    out->census.usable_sizes = window->usable_sizes;
    out->census.sample_bytes = accounts->draft->profile.run.sample_bytes;
    if (out->unknown_blocks != NULL)
        out->census.unrecorded_origin = interner_origin(
            &accounts->draft->ids, (origin){.process = owner->id, .kind = ORIGIN_HEAP});
    for (size_t i = 0; i < number_min(window->thread_count, WINDOW_THREADS); i++) {
        *ARRAY_PUSH(out->threads) = window->threads[i];
        out->threads.items[i].name[sizeof window->threads->name - 1] = '\0';
    }
    FOR_EACH (const code_range, range, owner->code.ranges) {
        module file = accounts->draft->profile.catalog.modules.items[range->module];
        *ARRAY_PUSH(out->modules) = (loaded_module){*range, file, file.path};
    }
    /* /proc is read through the inspecting thread, since the first may have ended. In another pid
     * namespace that thread's id is unknown, so the first is used. */
    out->in_kernel = kernel_words_read(
        owner->pid, owner->pid == owner->own_pid ? window->threads[0].tid : owner->pid);
    channel_read_map(&out->process, &out->map);
    out->areas = layout_find(window, &out->map, &owner->code, &owner->annotations);
    /* A fork would wait for the thread that serves a userfaultfd, which is stopped. Threads that
     * run would change the memory under the analysis, so then there is a copy even if nobody goes
     * on. */
    bool is_served = ARRAY_FIND(out->map.regions, item->is_served) != NULL;
    bool may_copy = (cause == CAUSE_CALL || cause == CAUSE_KNOCK || window->has_running_threads) &&
                    !is_served && has_room_for_copy(owner) &&
                    (opened.answer != NULL || orphans_are_collected(owner));
    opened.window->reads_by_kernel = is_served || window->has_running_threads;
    bool filters = may_copy && contents_choose_saved(out) > MOST_UNFILTERED_BYTES;
    if (filters) {
        take_census(out, owner, accounts, cause == CAUSE_SPAN ? &span : NULL);
        census_index(&out->census);
    }
    contents_save(out, filters);
    SCOPED region_list dropped = contents_list_dropped(out);
    channel_resume(&out->process, may_copy, &dropped);
    if (!filters)
        take_census(out, owner, accounts, cause == CAUSE_SPAN ? &span : NULL);
}

void capture_free(process_capture *self)
{
    channel_close(&self->process);
    ARRAY_FREE(self->threads);
    ARRAY_FREE(self->modules);
    memory_map_free(&self->map);
    ARRAY_FREE(self->areas);
    ARRAY_FREE(self->fiber_stacks);
    ARRAY_FREE(self->registered_roots);
    ARRAY_FREE(self->ignored);
    ARRAY_FREE(self->saved_regions);
    ARRAY_FREE(self->saved_words);
    free(self->cache);
    ARRAY_FREE(self->in_kernel.words);
    ARRAY_FREE(self->signal_stacks);
    census_free(&self->census);
    ARRAY_FREE(self->likeness);
    ARRAY_FREE(self->starts);
    id_map_free(&self->start_numbers);
}
