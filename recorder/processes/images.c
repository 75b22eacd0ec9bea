#include "recorder/processes/images.h"

#include "recorder/processes/identity.h"

image *images_add(image_table *self, int32_t pid, uint32_t forked_from)
{
    run_catalog *catalog = &self->draft->profile.catalog;
    image *added = memory_allocate(1, sizeof *added);
    uint32_t id = (uint32_t)catalog->processes.count;
    heap *live = heap_create();
    *added = (image){.blocks = {id, live, .quickly_freed = live},
                     .spans.stopped = true, /* until it begins */
                     .code = {.process = id, .pid = pid},
                     .id = id,
                     .pid = pid,
                     .own_pid = pid,
                     .is_forked = forked_from != 0,
                     .first_segment = -1};
    uint32_t parent = forked_from < added->id ? forked_from : 0;
    blind_table_inherit(&self->draft->blind, added->id, parent);
    process row = {.parent = parent,
                   .pid = pid,
                   .command = draft_text(self->draft, ""),
                   .start_ns = self->clock->now_ns};
    *ARRAY_PUSH(catalog->processes) = row;
    *ARRAY_PUSH(self->all) = added;
    return added;
}

void images_add_ring(image *owner, wire_ring *shared, size_t ring_bytes)
{
    assert(!owner->ended && ring_bytes > sizeof(wire_ring));
    ring *added = memory_allocate(1, sizeof *added);
    added->shared = shared;
    added->capacity_words = wire_ring_words(ring_bytes);
    added->image = owner;
    added->own_thread.process = &owner->blocks;
    added->thread = &added->own_thread;
    *ARRAY_PUSH(owner->rings) = added;
}

image *images_find_running(const image_table *self, uint32_t id)
{
    image **found = ARRAY_FIND(self->all, (*item)->id == id && !(*item)->ended);
    return found != NULL ? *found : NULL;
}

/* Adds the time since the last call to the run's recorded and stopped time. A total of 0 means
 * "never", so a first period too short for the clock counts as 1 ns. */
static void add_elapsed_time(image_table *self)
{
    run_facts *run = &self->draft->profile.run;
    uint64_t period_ns = self->sink->now_ns - self->counted_until_ns;
    if (self->recording_images > 0)
        run->recorded_ns = number_max(run->recorded_ns + period_ns, 1);
    if (self->running_images > self->recording_images)
        run->stopped_ns = number_max(run->stopped_ns + period_ns, 1);
    self->counted_until_ns = self->sink->now_ns;
}

static void set_stopped(image_table *self, image *owner, bool stopped)
{
    add_elapsed_time(self);
    self->recording_images += (uint32_t)owner->spans.stopped - (uint32_t)stopped;
    owner->spans.stopped = stopped;
}

void images_begin(image_table *self, image *owner, bool stopped, const char *arguments,
                  size_t length)
{
    assert(!owner->began);
    owner->began = true;
    owner->was_stopped = stopped;
    set_stopped(self, owner, stopped);
    self->running_images++;
    self->draft->profile.catalog.processes.items[owner->id].start_ns = self->sink->now_ns;
    identity_begin(self->draft, owner, arguments, length);
}

void images_set_recording(image_table *self, image *owner, bool recording)
{
    owner->spans.interruptions += owner->spans.stopped == recording;
    owner->was_stopped |= !recording;
    set_stopped(self, owner, !recording);
}

/* Raises the run's `ring_bytes` to the pages of all rings that have been touched. */
static void account_rings(image_table *self)
{
    uint64_t total_bytes = 0;
    FOR_EACH_POINTER (owner, self->all) {
        FOR_EACH_POINTER (source, owner->rings) {
            uint32_t words =
                atomic_load_explicit(&source->shared->extent_words, memory_order_relaxed);
            if (words == 0 || words > source->capacity_words)
                words = source->tail;
            total_bytes += (words * sizeof(uint64_t) / arch_page_bytes() + 1) * arch_page_bytes();
        }
    }
    run_facts *run = &self->draft->profile.run;
    run->ring_bytes = number_max(run->ring_bytes, total_bytes);
}

void images_end(image_table *self, image *owner, end_kind end, int32_t status)
{
    if (owner->ended)
        return;
    account_rings(self);
    sink_flush_copies(self->sink);
    scopes_end_all(self->spans, &owner->spans, end == END_EXIT);
    FOR_EACH_POINTER (source, owner->rings) {
        source->pause = NULL; /* no more of its records are read */
        scopes_end_thread(self->spans, &source->own_thread);
        atomic_store_explicit(&source->shared->closed, true, memory_order_relaxed);
    }
    self->draft->keeps_origins |= owner->blocks.family != NULL;
    forks_leave(&owner->blocks);
    blocks_drop_table(self->spans, owner->blocks.live);
    owner->blocks.live = NULL;
    code_unload_all(&owner->code);
    pools_drop(self->spans, &owner->pools);
    mappings_drop(self->spans, &owner->mappings);
    set_stopped(self, owner, true);
    self->running_images -= owner->began;
    sink_emit(self->sink, (event){.kind = EVENT_PROCESS_END, .process = owner->id});
    interner_end_process(&self->draft->ids, owner->id);
    owner->ended = self->draft->changed = true;
    process *row = draft_change_process(self->draft, owner->id);
    row->end = end;
    row->status = status;
    row->end_ns = self->sink->now_ns > row->start_ns ? self->sink->now_ns : row->start_ns;
}

bool images_is_drained(const image *owner)
{
    /* Pairs with the release by which the shim publishes records. */
    FOR_EACH_POINTER (source, owner->rings)
        if (atomic_load_explicit(&source->shared->head, memory_order_acquire) != source->tail)
            return false;
    return true;
}

bool images_is_gone(const image *owner)
{
    struct shmid_ds status;
    return shmctl(owner->first_segment, IPC_STAT, &status) == 0 && status.shm_nattch <= 1;
}

bool images_any_running(const image_table *self)
{
    return ARRAY_FIND(self->all, !(*item)->ended) != NULL;
}

void images_update_facts(image_table *self)
{
    add_elapsed_time(self);
    account_rings(self);
}

static void free_ring(ring *self)
{
    free(self->stacks.items);
    free(self->frames.items);
    inspection_free(&self->span_leaks);
    free(self);
}

static void free_image(image *owner)
{
    assert(owner->ended);
    ARRAY_FREE_WITH(owner->rings, free_ring(*item));
    ARRAY_FREE_WITH(owner->segments, shmdt(*item));
    annotations_free(&owner->annotations);
    free(owner->spans.names.items);
    free(owner);
}

void images_free_ended(image_table *self)
{
    for (size_t i = self->all.count; i-- > 0;) {
        image *owner = self->all.items[i];
        /* Pairs with the release in reply_give, after which the writer leaves the ring alone. */
        if (owner->ended && atomic_load_explicit(&owner->owed_replies, memory_order_acquire) == 0) {
            free_image(owner);
            self->all.items[i] = self->all.items[--self->all.count];
        }
    }
}

void images_free_all(image_table *self)
{
    FOR_EACH_POINTER (owner, self->all)
        images_end(self, owner, END_UNKNOWN, 0);
    ARRAY_FREE_WITH(self->all, free_image(*item));
}
