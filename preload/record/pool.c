#include "preload/record/pool.h"

#include "preload/core/run.h"

enum {
    FIRST_RING_BYTES = 4 << 20,
    RING_BYTES = 1 << 20,
    MAX_SEGMENT_RINGS = 32, /* the system allows only a few thousand segments */
    MAX_THREAD_PRODUCERS = 1024,
    LIVENESS_PROBES = 8,
};

typedef struct {
    uintptr_t thread; /* its thread pointer */
    int32_t tid;      /* 0 if it was taken from within a child of vfork */
    producer *producer;
    wire_segment *segment; /* that holds its ring */
} producer_owner;

typedef struct producer_pool {
    uint32_t count, next_probe;
    wire_segment *segment;
    uint32_t rings_used, ring_count, ring_bytes; /* of that segment */
    producer *retired;                           /* the list of those that earlier runs used */
    producer_owner owners[WIRE_MAX_RINGS];
} producer_pool;

/* Reuses this thread's own producer of an earlier run, if it has one. No other thread may get that
 * producer, since this one may still point at it. */
static producer *make_producer(producer_pool *pool)
{
    for (producer **link = &pool->retired; *link != NULL; link = &(*link)->next_retired) {
        producer *found = *link;
        if (found->retired_from == arch_thread_pointer()) {
            *link = found->next_retired;
            return found;
        }
    }
    return system_map_wiped(sizeof(producer));
}

static producer_owner *add_producer(producer_pool *pool)
{
    if (pool->rings_used == pool->ring_count) {
        uint32_t wanted = pool->count / 2 + 1;
        pool->segment = run_add_segment(wanted < MAX_SEGMENT_RINGS ? wanted : MAX_SEGMENT_RINGS,
                                        pool->count == 0 ? FIRST_RING_BYTES : RING_BYTES);
        if (pool->segment == NULL)
            return NULL;
        pool->rings_used = 0;
        pool->ring_count = pool->segment->ring_count;
        pool->ring_bytes = pool->segment->ring_bytes;
    }
    producer *fresh = pool->count < WIRE_MAX_RINGS ? make_producer(pool) : NULL;
    if (fresh == NULL) {
        run_give_up("no memory for another thread's events");
        return NULL;
    }
    size_t offset = wire_ring_offset(pool->ring_bytes, pool->rings_used++);
    lane_open(&fresh->lane, (wire_ring *)((char *)pool->segment + offset), pool->ring_bytes);
    pool->owners[pool->count] = (producer_owner){.producer = fresh, .segment = pool->segment};
    return &pool->owners[pool->count++];
}

/* Looks for a producer whose thread has ended. Probing a few for each new thread is cheap, and
 * keeps their number near the number of live threads. */
static producer_owner *find_dead_owner(producer_pool *pool)
{
    for (uint32_t i = 0; i < LIVENESS_PROBES && i < pool->count; i++) {
        producer_owner *owner = &pool->owners[pool->next_probe++ % pool->count];
        if (owner->thread == 0 ||
            (owner->tid != 0 && SYSCALL(tgkill, shim.process->pid, owner->tid, 0) == -ESRCH))
            return owner;
    }
    return NULL;
}

/* Makes a producer fit for use, whatever its last writer was in the middle of. */
static void reset(producer *self, bool same_stack)
{
    if (!same_stack || self->lane.busy != 0)
        stack_reset(&self->stacks);
    /* Span slots pass to the next writer, unless the last may have left a batch half changed. */
    if (self->lane.busy != 0)
        self->free_spans.count = self->retired_spans.count = 0;
    lane_reset(&self->lane);
}

static producer *assign(producer_pool *pool, producer_owner *owner, producer_owner *first_of_thread)
{
    if (owner == NULL)
        owner = find_dead_owner(pool);
    if (owner == NULL)
        owner = add_producer(pool);
    if (owner == NULL)
        return NULL;
    reset(owner->producer, owner->thread == arch_thread_pointer());
    owner->thread = arch_thread_pointer();
    owner->tid = SYSCALL(getpid) == shim.process->pid ? (int32_t)SYSCALL(gettid) : 0;
    owner->producer->first_of_thread =
        (uint32_t)((first_of_thread != NULL ? first_of_thread : owner) - pool->owners);

    char name[16] = "";
    SYSCALL(prctl, PR_GET_NAME, name);
    message introduction = {MESSAGE_THREAD,
                            .arguments = {(uint64_t)owner->tid, owner->producer->first_of_thread},
                            .text = name, .length = chars_length(name, sizeof name)};
    return lane_send(&owner->producer->lane, &introduction) ? owner->producer : NULL;
}

/* glibc reuses the stacks of ended threads. Producers that carry this thread's pointer are an ended
 * thread's, and what they remember of that stack is still of use. */
static producer *take_first(producer_pool *pool)
{
    producer_owner *inherited = NULL;
    for (producer_owner *owner = pool->owners; owner < pool->owners + pool->count; owner++) {
        if (owner->thread != arch_thread_pointer())
            continue;
        if (inherited == NULL)
            inherited = owner;
        else
            owner->thread = 0;
    }
    return assign(pool, inherited, NULL);
}

/* The thread's producer is busy: a signal handler has interrupted a hook. That hook may resume,
 * even on a fiber much later, or the handler may have jumped out of it. */
static producer *take_another(producer_pool *pool)
{
    const producer *current = this_thread.producer;
    uint32_t count = 0;
    this_thread.has_several_producers = true;
    for (producer_owner *owner = pool->owners; owner < pool->owners + pool->count; owner++) {
        if (owner->thread != arch_thread_pointer())
            continue;
        /* Two live hooks cannot be at one stack address. So a signal handler has jumped out of the
         * earlier hook, and its producer is free. */
        if (owner->producer != current && owner->producer->lane.busy == current->lane.busy)
            reset(owner->producer, true);
        if (owner->producer->lane.busy == 0)
            return owner->producer;
        count++;
    }
    if (count < MAX_THREAD_PRODUCERS)
        return assign(pool, NULL, &pool->owners[current->first_of_thread]);
    atomic_fetch_add_explicit(&shim.control->lost_events, 1, memory_order_relaxed);
    return NULL;
}

producer *pool_take(void)
{
    SHIM_ASSERT(this_thread.guarded);
    if (!run_is_alive())
        return NULL;
    if (shim.process->pool == NULL)
        shim.process->pool = system_map_wiped(sizeof(producer_pool));
    if (shim.process->pool == NULL) {
        run_give_up("out of memory");
        return NULL;
    }
    producer *found = this_thread.producer;
    if (found == NULL || found->lane.ring == NULL)
        found = take_first(shim.process->pool);
    else if (found->lane.busy != 0)
        found = take_another(shim.process->pool);
    if (found != NULL)
        this_thread.producer = found;
    return found;
}

static void keep_busy_producers(UNUSED void *unused)
{
    const producer_pool *pool = shim.process->pool;
    for (uint32_t i = 0; pool != NULL && i < pool->count; i++) {
        producer *own = pool->owners[i].producer;
        if (pool->owners[i].thread == arch_thread_pointer() && own->lane.busy != 0) {
            SYSCALL(madvise, own, sizeof *own, MADV_KEEPONFORK);
            own->next_interrupted = this_thread.interrupted;
            this_thread.interrupted = own;
        }
    }
}

void pool_keep_interrupted(void)
{
    const producer *current = this_thread.producer;
    this_thread.interrupted = NULL;
    if (current != NULL && (current->lane.busy != 0 || this_thread.has_several_producers))
        shim_guarded(keep_busy_producers, NULL);
}

void pool_release_interrupted(void)
{
    for (producer *own = this_thread.interrupted; own != NULL; own = own->next_interrupted)
        SYSCALL(madvise, own, sizeof *own, MADV_WIPEONFORK);
    this_thread.interrupted = NULL;
}

void pool_orphan_interrupted(void)
{
    for (producer *own = this_thread.interrupted; own != NULL; own = own->next_interrupted)
        lane_orphan(&own->lane);
    this_thread.interrupted = NULL;
}

bool pool_retire(void)
{
    SHIM_ASSERT(this_thread.guarded);
    producer_pool *pool = shim.process->pool;
    if (pool == NULL)
        return true;
    for (uint32_t i = 0; i < pool->count; i++)
        if (pool->owners[i].producer->lane.busy != 0)
            return false;
    for (uint32_t i = 0; i < pool->count; i++) {
        const producer_owner *owner = &pool->owners[i];
        producer *old = owner->producer;
        if (i == 0 || owner->segment != owner[-1].segment)
            SYSCALL(shmdt, owner->segment);
        old->lane = (lane){0};
        old->names = (name_cache){0};
        old->free_spans.count = old->retired_spans.count = 0;
        old->retired_from = owner->thread;
        old->next_retired = pool->retired;
        pool->retired = old;
    }
    pool->count = pool->rings_used = pool->ring_count = 0;
    return true;
}
