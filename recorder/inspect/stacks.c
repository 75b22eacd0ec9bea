#include "recorder/inspect/stacks.h"

#include "recorder/inspect/contents.h"

/* glibc's `struct pthread` has these members in a row, in every version. `key_tables[0]` points to
 * `first_keys`, which is the signature by which a descriptor is found. The later members have
 * moved between versions. Among them are the thread's result, its start routine, and the address
 * and the size of its stack, in that order. */
typedef struct {
    uint32_t state, flags;
    uint64_t first_keys[64], key_tables[32], later[96];
} descriptor_members;

enum { STATE_EXITING = 0x10, STATE_RELEASED = 0x20 }; /* the second: joined, or ended detached */

enum { LOWEST_STACK = 1 << 16, SMALLEST_STACK_BYTES = 1 << 14 };

typedef struct {
    uint32_t state;
    uint64_t result;     /* if it points to a block */
    address_range stack; /* up to the thread-local storage; none for the first thread */
} descriptor;

typedef struct {
    process_capture *capture;
    const wire_window *window;
    word_list signatures;     /* their addresses */
    int64_t signature_offset; /* from a thread pointer; 0 if it is not known */
    size_t unstopped;         /* the index of a thread that was not stopped, or their count */
    block_list *stand_ins;
    unjoined_list *unjoined;
} stack_search;

static void take_signatures(void *context, uint64_t address, const uint64_t *words, size_t count)
{
    stack_search *self = context;
    for (size_t i = 0; i < count; i++, address += sizeof *words)
        if (words[i] == address - sizeof((descriptor_members *)NULL)->first_keys)
            *ARRAY_PUSH(self->signatures) = address;
}

static address_range static_tls_of(const stack_search *self, uint64_t thread_pointer)
{
    return (address_range){thread_pointer + self->window->static_tls.start,
                           self->window->static_tls.size};
}

/* The descriptor starts at the thread pointer if the variables lie below that, and else before
 * them. */
static void find_signature_offset(stack_search *self, uint64_t thread_pointer)
{
    enum { DESCRIPTOR_BYTES = 2048 };
    uint64_t start = static_tls_of(self, thread_pointer).start;
    start = arch_tls_offset(1) < 0 ? thread_pointer : start;
    channel_reader reader = {
        .from = &self->capture->process, .take = take_signatures, .context = self};
    contents_read(&reader, self->capture, start, start + DESCRIPTOR_BYTES);
    channel_finish_reading(&reader);
    if (self->signatures.count == 1)
        self->signature_offset = (int64_t)(self->signatures.items[0] - thread_pointer);
    self->signatures.count = 0;
}

static descriptor read_descriptor(const stack_search *self, uint64_t thread_pointer)
{
    process_capture *capture = self->capture;
    uint64_t signature = thread_pointer + (uint64_t)self->signature_offset;
    union {
        descriptor_members members;
        uint64_t words[sizeof(descriptor_members) / sizeof(uint64_t)];
    } read;
    if (self->signature_offset == 0)
        return (descriptor){0};
    contents_fetch(capture, signature - offsetof(descriptor_members, key_tables), read.words,
                   COUNT_OF(read.words));
    descriptor found = {.state = read.members.state};
    const uint64_t *word = read.members.later, *last = word + COUNT_OF(read.members.later) - 1;
    for (; word < last && found.result == 0 && capture_module_at(capture, *word) == NULL; word++)
        found.result = census_find(&capture->census, *word) != CENSUS_NONE ? *word : 0;
    address_range tls = static_tls_of(self, thread_pointer);
    for (word = read.members.later; word < last && found.stack.size == 0; word++)
        if (word[0] >= LOWEST_STACK && word[0] < tls.start && word[1] >= SMALLEST_STACK_BYTES &&
            word[1] > signature - word[0] &&
            word[1] - (signature - word[0]) <= tls.size + capture->map.page_bytes)
            found.stack = (address_range){word[0], tls.start - word[0]};
    return found;
}

static address_range first_stack(const memory_map *map)
{
    for (const region *next = map->regions.items + map->regions.count; next-- > map->regions.items;)
        if (strcmp(next->name, "[stack]") == 0)
            return (address_range){next->start, next->end - next->start};
    return (address_range){0};
}

/* The kernel may have the only pointer to a signal stack. Its frames are dead unless the thread is
 * on it. The program may have let go of it without a word to the kernel, and so it counts as a
 * stack only if it is a whole block, or is no part of a heap or a stack. Returns its range. */
static address_range paint_signal_stack(const stack_search *self, const wire_thread *owner)
{
    process_capture *capture = self->capture;
    uint64_t words[2], end;
    contents_fetch(capture, owner->thread_pointer + self->window->shim_tls.start, words, 2);
    address_range stack = {words[0], words[1]};
    if (stack.start == 0 || self->window->shim_tls.size == 0) /* only the shim notes it */
        return (address_range){0};
    *ARRAY_PUSH(capture->signal_stacks) = stack.start;
    uint32_t index = census_find(&capture->census, stack.start);
    area_use use = areas_find(&capture->areas, stack.start, &end).use;
    bool is_intact =
        index != CENSUS_NONE
            ? capture->census.blocks.items[index].start == stack.start &&
                  capture->census.blocks.items[index].size == stack.size
            : (use == USE_GLOBAL || use == USE_MAPPED) && stack.size <= end - stack.start;
    if (is_intact && owner->stopped && !range_holds(stack, owner->stack_start))
        areas_paint_range(&capture->areas, stack, USE_IDLE_STACK, 0);
    return stack;
}

static bool is_on_fiber(const process_capture *capture, const wire_thread *owner)
{
    /* Looks above the saved registers, which may overlap the local array that was the stack of an
     * ended fiber. */
    uint64_t caller = owner->stack_start + (ARCH_SAVED_WORDS + 1) * sizeof caller;
    return areas_use(&capture->fiber_stacks, caller) != USE_NONE;
}

static void paint_thread(const stack_search *self, size_t index)
{
    process_capture *capture = self->capture;
    const wire_thread *owner = &capture->threads.items[index];
    address_range home = read_descriptor(self, owner->thread_pointer).stack;
    if (home.size == 0 && owner->tid == capture->own_pid)
        home = first_stack(&capture->map);
    areas_paint_range(&capture->areas, home, USE_STACK, index);
    address_range signal_stack = paint_signal_stack(self, owner);
    /* A fiber or a handler may run on a local array, above frames that are only suspended. */
    if (range_holds(home, owner->stack_start) && !is_on_fiber(capture, owner) &&
        !range_holds(signal_stack, owner->stack_start))
        areas_paint(&capture->areas, (area){home.start, USE_IDLE_STACK, 0}, owner->stack_start);
    areas_paint_range(&capture->areas, static_tls_of(self, owner->thread_pointer), USE_THREAD_LOCAL,
                      index);
    if (owner->stopped)
        areas_paint_range(&capture->areas,
                          (address_range){owner->thread_pointer + self->window->shim_tls.start,
                                          self->window->shim_tls.size},
                          USE_PROFILER, 0);
}

/* One of the first two words at a thread pointer leads to the table of its variables. */
static live_block *find_table(const stack_search *self, uint64_t thread_pointer)
{
    block_census *census = &self->capture->census;
    uint64_t words[2];
    contents_fetch(self->capture, thread_pointer, words, COUNT_OF(words));
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        uint32_t index = census_find(census, words[i]);
        if (index != CENSUS_NONE && census->blocks.items[index].is_runtimes)
            return &census->blocks.items[index];
    }
    return NULL;
}

static void add_stand_in(const stack_search *self, address_range range, const live_block *table)
{
    *ARRAY_PUSH(*self->stand_ins) =
        (live_block){range.start, range.size, table->origin, .is_stand_in = true};
}

/* Paints the stack of a thread that was not stopped: it runs, has ended, or was left behind by a
 * fork. */
static void paint_other_stack(const stack_search *self, uint64_t thread_pointer)
{
    process_capture *capture = self->capture;
    descriptor found = read_descriptor(self, thread_pointer);
    address_range tls = static_tls_of(self, thread_pointer);
    /* A pool's free list can have the signature too. But where the variables lie below the thread
     * pointer, that points to itself. */
    uint64_t first_word;
    contents_fetch(capture, thread_pointer, &first_word, 1);
    if (found.stack.size == 0 || (arch_tls_offset(1) < 0 && first_word != thread_pointer))
        return;
    bool has_ended = found.state & (STATE_EXITING | STATE_RELEASED);
    bool may_run = !has_ended && self->unstopped < capture->threads.count;
    areas_paint(&capture->areas,
                (area){found.stack.start, may_run ? USE_STACK : USE_ENDED_STACK,
                       may_run ? (uint32_t)self->unstopped : 0},
                tls.start + tls.size);
    for (size_t i = self->unstopped; may_run && i < capture->threads.count; i++) {
        const wire_thread *sleeper = &capture->threads.items[i];
        if (!sleeper->stopped && range_holds(found.stack, sleeper->stack_start) &&
            !is_on_fiber(capture, sleeper))
            areas_paint(&capture->areas, (area){found.stack.start, USE_IDLE_STACK, 0},
                        sleeper->stack_start);
    }
    live_block *table =
        may_run || found.state & STATE_RELEASED ? NULL : find_table(self, thread_pointer);
    if (table == NULL)
        return;
    if (!has_ended)
        add_stand_in(self, found.stack, table);
    uint64_t id = self->signature_offset > 0 ? thread_pointer : tls.start;
    add_stand_in(self, (address_range){id, 0}, table);
    *ARRAY_PUSH(*self->unjoined) = (unjoined_thread){id, table->start, found.result};
    table->is_runtimes = false;
}

bool stacks_paint(process_capture *capture, block_list *stand_ins, unjoined_list *unjoined)
{
    const wire_thread *threads = capture->threads.items;
    stack_search self = {capture, capture->process.window, .stand_ins = stand_ins,
                         .unjoined = unjoined};
    self.unstopped = SCAN(0, capture->threads.count, at, threads[at].stopped);
    /* The thread that forked may have been given pointers into the first thread's frames. */
    if (capture->is_forked)
        areas_paint_range(&capture->areas, first_stack(&capture->map), USE_MAPPED, 0);
    for (size_t i = 0; i < capture->threads.count; i++) {
        if (threads[i].thread_pointer == 0)
            continue;
        if (self.signature_offset == 0)
            find_signature_offset(&self, threads[i].thread_pointer);
        paint_thread(&self, i);
    }
    if (self.signature_offset != 0)
        contents_read_unknown(capture, take_signatures, &self);
    FOR_EACH (const uint64_t, signature, self.signatures)
        paint_other_stack(&self, *signature - (uint64_t)self.signature_offset);
    ARRAY_FREE(self.signatures);
    return self.signature_offset != 0;
}
