#include "preload/core/run.h"

enum { SMALLEST_RING_BYTES = 128 * 1024 };

static uint32_t parent_id; /* this process's id, which a forked child inherits as its parent's */

bool run_stop_following(void)
{
    bool was_in_run =
        atomic_exchange_explicit(&shim.follow, FOLLOW_RESOLVED, memory_order_relaxed) & FOLLOW_RUN;
    parent_id = 0; /* or a later attach would take this process for a child */
    if (was_in_run && shim.after_run != NULL)
        shim_guarded(shim.after_run, NULL);
    return was_in_run;
}

void run_detach_control(void)
{
    SHIM_ASSERT(!following(FOLLOW_RUN));
    /* Other threads may still read the segment, so zeroed memory is mapped in its place. */
    SYSCALL(mmap, shim.control, sizeof *shim.control, PROT_READ | PROT_WRITE,
            MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
}

static void say_failure_once(void *reason)
{
    if (!atomic_exchange_explicit(&shim.control->failure_said, true, memory_order_relaxed))
        shim_say(reason, "; the program goes on unprofiled");
}

void run_give_up(const char *reason)
{
    if (run_stop_following()) {
        atomic_fetch_add_explicit(&shim.control->lost_processes, 1, memory_order_relaxed);
        shim_guarded(say_failure_once, (void *)reason);
    }
}

bool run_recorder_answers(void)
{
    if (LIKELY(control_is_served(shim.control)))
        return true;
    run_stop_following();
    const char *reason = control_failure(shim.control);
    if (reason != NULL)
        shim_guarded(say_failure_once, (void *)reason);
    return false;
}

bool run_may_leave_orphan(void)
{
    int is_subreaper = 0;
    SYSCALL(prctl, PR_GET_CHILD_SUBREAPER, &is_subreaper);
    if (is_subreaper || shim.process->pid == 1)
        atomic_store_explicit(&shim.control->has_subreaper, true, memory_order_relaxed);
    return !atomic_load_explicit(&shim.control->has_subreaper, memory_order_relaxed);
}

bool run_is_alive(void)
{
    return following(FOLLOW_RUN) && run_recorder_answers();
}

/* Posts a segment's id, and waits until the recorder has attached it. Otherwise the segment would
 * vanish if this process ended first. */
static void announce_segment(int id)
{
    uint32_t letter = (uint32_t)id + 1;
    _Atomic uint32_t *mailbox = NULL;
    for (size_t i = 0; mailbox == NULL; i++) {
        _Atomic uint32_t *next = &shim.control->mailboxes[i % WIRE_MAILBOXES];
        uint32_t found = 0;
        /* Publishes the segment's header to the recorder's acquire. */
        if (atomic_compare_exchange_strong_explicit(next, &found, letter, memory_order_release,
                                                    memory_order_relaxed))
            mailbox = next;
        else if (!run_is_alive())
            return;
        else if (i >= WIRE_MAILBOXES)
            control_wait(shim.control, next, found);
    }
    control_ring_doorbell(shim.control);
    /* Pairs with the release that empties the mailbox. */
    while (atomic_load_explicit(mailbox, memory_order_acquire) == letter && run_is_alive())
        control_wait(shim.control, mailbox, letter);
}

/* Yama lets only its ancestors trace a process, unless it names another. The name is given before
 * the program runs, so that one which the program gives takes its place. The recorder was the last
 * to attach the segment, so the kernel tells whether its pid means the same here. */
static void admit_tracer(int segment_id)
{
    struct shmid_ds status = {0};
    uint32_t recorder = atomic_load_explicit(&shim.control->lifeline, memory_order_relaxed);
    if (!shim.control->attached && SYSCALL(shmctl, segment_id, IPC_STAT, &status) == 0 &&
        (uint32_t)status.shm_lpid == (recorder & FUTEX_TID_MASK))
        SYSCALL(prctl, PR_SET_PTRACER, status.shm_lpid);
}

wire_segment *run_add_segment(uint32_t ring_count, uint32_t ring_bytes)
{
    SHIM_ASSERT(this_thread.guarded);
    size_t size_bytes = wire_ring_offset(ring_bytes, ring_count);
    void *memory = NULL;
    int id = system_share(NULL, size_bytes, shim.control->recorder_uid, &memory);
    if (memory == NULL && (ring_count > 1 || ring_bytes > SMALLEST_RING_BYTES))
        return run_add_segment(1, SMALLEST_RING_BYTES);
    if (memory == NULL) {
        char text[256];
        line failure = LINE_IN(text);
        system_explain_share(id, &failure);
        run_give_up(text);
        return NULL;
    }
    SYSCALL(madvise, memory, size_bytes, MADV_DONTFORK);
    system_mark(memory, size_bytes);
    wire_segment *segment = memory;
    *segment = (wire_segment){.token = shim.control->token,
                              .forked_from = parent_id,
                              .pid = shim.process->pid,
                              .continues = shim.process->id,
                              .ring_count = ring_count,
                              .ring_bytes = ring_bytes,
                              .loan = shim.loan};
    segment->loan.segment = (uintptr_t)segment;
    announce_segment(id);
    uint32_t process = atomic_load_explicit(&segment->process, memory_order_acquire);
    if (process == 0) {
        SYSCALL(shmdt, memory);
        run_give_up("the recorder cannot attach the shared memory of this process");
        return NULL;
    }
    if (shim.process->id == 0) {
        shim.process->first_segment = segment;
        admit_tracer(id);
    }
    parent_id = shim.process->id = process;
    return segment;
}
