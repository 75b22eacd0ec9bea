#include "recorder/inspect/analysis.h"

#include <pthread.h>

#include "common/symbols/debug_file.h"
#include "common/symbols/runtime.h"
#include "recorder/inspect/advice.h"
#include "recorder/inspect/block_use.h"
#include "recorder/inspect/contents.h"
#include "recorder/inspect/doubts.h"
#include "recorder/inspect/layout.h"
#include "recorder/inspect/resident.h"
#include "recorder/inspect/sanitizer.h"
#include "recorder/inspect/stacks.h"
#include "recorder/reach/lost.h"

enum { GLIBC_ALIGNMENT = 16 };

typedef struct {
    process_capture *capture;
    analysis_level level;
    inspection *out;
    string_pool *strings;
    root_table roots;
    heap_scan scan;
    field_search fields; /* all zeroes if only leaks are wanted */
    area place;          /* the area that is being scanned */
    block_list stand_ins;
    unjoined_list unjoined;
    walk_outcome walked;
    bool relies_on_unrecorded; /* some block is kept only by memory that may be free */
} analysis;

/* Blocks that are not in the census may be anywhere in the allocator's memory, or on the stack of a
 * thread that a fork has left behind. What they point to must not be called lost. */
static bool is_weak_root(const analysis *self, area_use use)
{
    return self->capture->unknown_blocks != NULL &&
           (use == USE_ALLOCATOR || use == USE_ENDED_STACK);
}

static uint32_t unrecorded_root(analysis *self)
{
    return roots_named(&self->roots, HOLDER_MAPPING, "unrecorded blocks");
}

/* Whether a pointer is glibc's own, to the header of a free chunk. That header overlaps the last
 * word of the block before it, which the pointer must not keep alive. */
static bool is_chunk_header(const analysis *self, uint64_t address, uint64_t pointer,
                            const live_block *target)
{
    const wire_window *window = self->capture->process.window;
    return ((window->glibc_alone && self->place.use == USE_ALLOCATOR) ||
            address - window->libc.start < window->libc.size) &&
           pointer % GLIBC_ALIGNMENT == 0 && pointer > target->start &&
           pointer + sizeof pointer >= live_block_end(target);
}

static void take_gap(void *context, uint64_t address, const uint64_t *words, size_t count)
{
    analysis *self = context;
    const block_census *census = &self->capture->census;
    bool is_weak = !area_is_root(self->place.use);
    if (is_weak && !is_weak_root(self, self->place.use))
        return;
    doubts_seek_python_pool(address, words, count, self->strings, self->out);
    for (size_t i = 0; i < count; i++, address += sizeof *words) {
        uint32_t target =
            census_may_hold(census, words[i]) ? census_find(census, words[i]) : CENSUS_NONE;
        if (target == CENSUS_NONE ||
            is_chunk_header(self, address, words[i], &census->blocks.items[target]))
            continue;
        uint32_t source =
            is_weak ? unrecorded_root(self) : roots_at(&self->roots, self->place, address);
        scan_add_root_edge(&self->scan, (root_edge){source, target}, is_weak);
    }
}

static void take_memory(void *context, uint64_t address, const uint64_t *words, size_t count)
{
    analysis *self = context;
    if (self->level == FIND_FIELDS)
        view_keep(&self->fields.view, address, words, count);
    for (uint64_t end; count > 0;) {
        self->place = areas_find(&self->capture->areas, address, &end);
        size_t taken = number_min(count, (end - address - 1) / sizeof *words + 1);
        /* A stack may lie in a block of the heap. */
        if (self->place.use != USE_IDLE_STACK)
            scan_words(&self->scan, address, words, taken, take_gap, self);
        address += taken * sizeof *words;
        words += taken;
        count -= taken;
    }
}

/* Reads the roots, and the pages that have blocks. */
static void read_memory(analysis *self)
{
    process_capture *capture = self->capture;
    const live_block *next = capture->census.blocks.items;
    const live_block *last = next + capture->census.blocks.count;
    channel_reader reader = {.from = &capture->process, .take = take_memory, .context = self};
    for (uint64_t at = 0, end; at < UINT64_MAX; at = end) {
        area place = areas_find(&capture->areas, at, &end);
        end = end < UINT64_MAX - 7 ? (end + 7) & -sizeof end : UINT64_MAX;
        if (area_is_root(place.use) || is_weak_root(self, place.use)) {
            contents_read(&reader, capture, at, end);
            continue;
        }
        while (next < last && next->start < end) {
            uint64_t start = number_max(next->start, at),
                     stop = census_contents_end(&capture->census, next);
            while (next + 1 < last &&
                   next[1].start < number_min(end, stop + capture->map.page_bytes))
                stop = census_contents_end(&capture->census, ++next);
            contents_read(&reader, capture, start, number_min((stop + 7) & -sizeof stop, end));
            if (stop > end)
                break;
            next++;
        }
    }
    channel_finish_reading(&reader);
}

static void add_loose_word(analysis *self, uint64_t word, area place)
{
    uint32_t target = census_find(&self->capture->census, word);
    if (target != CENSUS_NONE)
        scan_add_root_edge(&self->scan, (root_edge){roots_at(&self->roots, place, 0), target},
                           false);
}

static void add_weak_root(analysis *self, holder_kind kind, const char *name, uint64_t word)
{
    uint32_t target = census_find(&self->capture->census, word);
    if (target != CENSUS_NONE)
        scan_add_root_edge(&self->scan, (root_edge){roots_named(&self->roots, kind, name), target},
                           true);
}

static void add_other_roots(analysis *self)
{
    const process_capture *capture = self->capture;
    for (uint32_t i = 0; i < capture->threads.count; i++) {
        const wire_thread *owner = &capture->threads.items[i];
        area stack = {.use = USE_STACK, .thread = i};
        for (size_t j = 0; j < ARCH_CONTEXT_REGISTERS; j++) {
            add_loose_word(self, owner->registers[j], stack);
            /* Inside malloc or free, a thread may have only the address of a block's header. */
            if (self->walked.found_blocks > 0)
                add_weak_root(self, HOLDER_STACK, "calls of the allocator",
                              owner->registers[j] + GLIBC_ALIGNMENT);
        }
        for (size_t j = 0; j < owner->vector_word_count && j < WINDOW_VECTOR_WORDS; j++)
            add_loose_word(self,
                           capture->process.window
                               ->vector_words[(owner->first_vector_word + j) % WINDOW_VECTOR_WORDS],
                           stack);
        /* A stack may lie in a block of the heap. */
        add_loose_word(self, owner->stack_start, stack);
        add_loose_word(self, owner->thread_pointer, stack);
    }
    FOR_EACH (const uint64_t, word, capture->in_kernel.words)
        add_weak_root(self, HOLDER_MAPPING, "data of epoll and timers", *word);
    FOR_EACH (const uint64_t, start, capture->signal_stacks)
        add_weak_root(self, HOLDER_STACK, "signal stacks", *start);
    FOR_EACH (const live_block, live, capture->census.blocks)
        if (live->is_runtimes)
            add_weak_root(self, HOLDER_GLOBAL, "the loader", live->start);
}

static void add_stand_ins(analysis *self)
{
    block_census *census = &self->capture->census;
    ARRAY_APPEND(census->blocks, self->stand_ins);
    if (self->stand_ins.count > 0)
        census_index(census);
    FOR_EACH (const unjoined_thread, ended, self->unjoined) {
        uint32_t source = census_find(census, ended->id);
        uint32_t targets[] = {census_find(census, ended->table),
                              census_find(census, ended->result)};
        for (size_t j = 0; j < COUNT_OF(targets); j++)
            if (targets[j] != CENSUS_NONE)
                *ARRAY_PUSH(self->scan.given) = (block_edge){source, targets[j]};
    }
}

static void follow_pointers(analysis *self)
{
    bool leaks_only = self->level == FIND_LEAKS, with_types = self->level == FIND_FIELDS;
    block_census *census = &self->capture->census;
    add_stand_ins(self);
    add_other_roots(self);
    SCOPED uint64_t *hashes =
        with_types ? memory_allocate(census->blocks.count, sizeof *hashes) : NULL;
    self->scan.hashes = hashes;
    if (!leaks_only)
        fields_begin(&self->fields, &self->roots, with_types);
    read_memory(self);
    if (leaks_only)
        census_free_index(census);
    else
        fields_find_variables(&self->fields);
    for (size_t i = 0; i < census->blocks.count && self->stand_ins.count > 0; i++)
        if (census->blocks.items[i].is_stand_in)
            census->blocks.items[i].size = 0;
    size_t unrecorded = census->blocks.count + unrecorded_root(self);
    uint8_t *fates = scan_finish(&self->scan, (uint32_t)self->roots.all.count);
    const uint32_t *first_edge = &self->scan.edges.first.items[unrecorded];
    self->relies_on_unrecorded = first_edge[1] > first_edge[0];
    if (!leaks_only)
        fields_find_types(&self->fields, &self->scan.edges);
    graph reversed = graph_reverse(&self->scan.edges);
    lost_find(census, &self->scan.edges, &reversed, fates, leaks_only ? NULL : fields_name_cycle,
              &self->fields, self->out);
    graph_free(&reversed);
    free(fates);
    if (self->out->leaks.count > 0)
        sanitizer_call_hooks(self->capture, &self->roots, self->strings, &self->out->sanitizer);
    if (!leaks_only) {
        fields_find_holders(&self->fields, &self->scan.edges, self->out);
        if (with_types)
            block_use_find(&self->fields, hashes, self->out);
        fields_free(&self->fields);
    }
    graph_free(&self->scan.edges);
}

/* Under a limit on memory, how much of it the program's debug data may take once it is read. */
static uint64_t dwarf_need_bytes(const process_capture *capture)
{
    if (capture_room_bytes() >> ARCH_ADDRESS_BITS != 0)
        return 0;
    return TYPES_BYTES_PER_DWARF_BYTE *
           ARRAY_SUM(capture->modules,
                     item->range.module == 0 || runtime_has_module(item->file.path)
                         ? 0
                         : debug_file_dwarf_bytes(item->readable_path));
}

/* Returns the room that is left for pointers. Types and debug data may take half of that. Both are
 * left out if they need more, since leaks and holders can do without. */
static uint64_t fit_into_room(analysis *self, uint64_t dwarf_bytes)
{
    uint64_t blocks = self->capture->census.blocks.count;
    uint64_t spare_bytes = number_less(capture_room_bytes(),
                                       CAPTURE_FIXED_BYTES / 2 + ANALYSIS_BYTES_PER_BLOCK * blocks);
    uint64_t types_bytes =
        dwarf_bytes + (self->level == FIND_FIELDS ? TYPES_BYTES_PER_BLOCK * blocks : 0);
    self->roots.reads_dwarf = self->level != FIND_LEAKS && types_bytes <= spare_bytes / 2;
    if (self->roots.reads_dwarf)
        return spare_bytes - types_bytes;
    if (self->level == FIND_FIELDS && spare_bytes > 0)
        *ARRAY_PUSH(self->out->notes) =
            string_pool_add(self->strings, "fields, types and waste were left out, or " NO_ROOM);
    self->level = self->level == FIND_LEAKS ? FIND_LEAKS : FIND_HOLDERS;
    return spare_bytes;
}

static void follow_within_room(analysis *self, uint64_t spare_bytes)
{
    uint64_t blocks = self->capture->census.blocks.count;
    self->scan.most_edges =
        number_min(2 * blocks + spare_bytes / ANALYSIS_BYTES_PER_POINTER, SCAN_MOST_EDGES);
    if (spare_bytes > 0)
        follow_pointers(self);
    else
        self->out->unmeasured = NO_ROOM;
}

/* Tells apart, by their contents, the areas that the layout could not. Returns false if stacks may
 * be left among them. */
static bool complete_layout(analysis *self)
{
    process_capture *capture = self->capture;
    const wire_window *window = capture->process.window;
    bool knows_stacks = stacks_paint(capture, &self->stand_ins, &self->unjoined);
    if (!window->glibc_alone)
        layout_guess_allocator(&capture->areas, &capture->census, self->walked.lacks_allocator);
    layout_make_root(&capture->areas, window->environment);
    FOR_EACH (const address_range, registered, capture->registered_roots)
        layout_make_root(&capture->areas, *registered);
    return knows_stacks;
}

void analysis_run(process_capture *capture, analysis_level level, string_pool *strings,
                  inspection *out)
{
    bool leaks_only = level == FIND_LEAKS;
    analysis self = {.capture = capture,
                     .level = level,
                     .out = out,
                     .strings = strings,
                     .roots = {.capture = capture, .strings = strings, .is_nameless = leaks_only},
                     .scan = {.census = &capture->census}};
    /* Analyses that might not fit side by side take turns. */
    static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
    uint64_t dwarf_bytes = leaks_only ? 0 : dwarf_need_bytes(capture);
    bool is_tight =
        capture_room_bytes() / 32 <
        CAPTURE_FIXED_BYTES + dwarf_bytes + ANALYSIS_BYTES_PER_BLOCK * capture->census.blocks.count;
    if (is_tight)
        pthread_mutex_lock(&turn);
    census_index(&capture->census);
    self.walked = walked_join(capture, leaks_only, out);
    out->live_bytes = ARRAY_SUM(capture->census.blocks, item->size);
    out->live_blocks = capture->census.blocks.count;
    bool knows_stacks = complete_layout(&self);
    uint64_t spare_bytes = fit_into_room(&self, dwarf_bytes);
    doubts_note(capture, self.walked, strings, out);
    out->unmeasured = self.walked.lacks_room ? NO_ROOM : doubts_against_scan(capture, knows_stacks);
    if (capture->process.window->page_source != PAGES_UNKNOWN && !leaks_only &&
        !capture->process.broken) {
        resident_split(&capture->census, &capture->map, &capture->areas, out);
        advice_give(&self.roots, out);
    }
    if (out->unmeasured == NULL && out->live_blocks > 0)
        follow_within_room(&self, spare_bytes);
    if (capture->process.broken)
        out->unmeasured = atomic_load_explicit(&capture->process.is_abandoned, memory_order_relaxed)
                              ? NO_ROOM
                              : "the process ended or stopped while it was inspected";
    else if (self.scan.overflowed)
        out->unmeasured = self.scan.most_edges < SCAN_MOST_EDGES
                              ? NO_ROOM
                              : "the heap has more than three billion pointers";
    if (out->unmeasured != NULL)
        out->holders.count = out->shares.count = out->uses.count = 0;
    else
        doubts_judge_leaks(capture, self.walked, self.relies_on_unrecorded, strings, out);
    if (out->unmeasured != NULL)
        out->leaks.count = 0;
    ARRAY_FREE(self.stand_ins);
    ARRAY_FREE(self.unjoined);
    roots_free(&self.roots);
    if (is_tight)
        pthread_mutex_unlock(&turn);
}
