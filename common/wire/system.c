#include "common/wire/system.h"

#include <limits.h>

enum { POLL_NS = 20000000, MOST_SILENT_POLLS = 350 };

bool system_marks_mappings;

void system_mark(void *memory, size_t size_bytes)
{
    if (system_marks_mappings)
        SYSCALL(madvise, memory, size_bytes, MADV_RANDOM);
}

void *system_map(size_t size_bytes)
{
    long result = SYSCALL(mmap, NULL, size_bytes, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (result < 0)
        return NULL;
    /* Most of these are sparsely used, and a huge page would make all of one resident. */
    if (size_bytes >= 1 << 20)
        SYSCALL(madvise, result, size_bytes, MADV_NOHUGEPAGE);
    system_mark((void *)result, size_bytes);
    return (void *)result;
}

void *system_map_wiped(size_t size_bytes)
{
    void *memory = system_map(size_bytes);
    if (memory != NULL && SYSCALL(madvise, memory, size_bytes, MADV_WIPEONFORK) != 0) {
        system_unmap(memory, size_bytes);
        return NULL;
    }
    return memory;
}

void system_unmap(void *memory, size_t size_bytes)
{
    SYSCALL(munmap, memory, size_bytes);
}

static bool leaves_a_reserve(size_t size_bytes)
{
    struct shminfo most = {0};
    struct shm_info used = {0};
    if (SYSCALL(shmctl, 0, IPC_INFO, &most) < 0 || SYSCALL(shmctl, 0, SHM_INFO, &used) < 0)
        return true;
    return (unsigned long)used.used_ids < most.shmmni - most.shmmni / 4 &&
           used.shm_tot + size_bytes / arch_page_bytes() < most.shmall - most.shmall / 4;
}

int system_share(void *place, size_t size_bytes, uint32_t owner_uid, void **memory)
{
    if (!leaves_a_reserve(size_bytes))
        return -ENOSPC;
    long id = SYSCALL(shmget, IPC_PRIVATE, size_bytes, IPC_CREAT | SHM_NORESERVE | 0600);
    if (id < 0)
        return (int)id;
    long address = SYSCALL(shmat, id, place, place != NULL ? SHM_REMAP : 0);
    SYSCALL(shmctl, id, IPC_RMID, NULL);
    if (address < 0)
        return (int)address;
    if (SYSCALL(geteuid) != owner_uid) {
        struct shmid_ds owner = {.shm_perm = {.uid = owner_uid, .mode = 0600}};
        owner.shm_perm.gid = (gid_t)SYSCALL(getegid);
        SYSCALL(shmctl, id, IPC_SET, &owner);
    }
    *memory = (void *)address;
    return (int)id;
}

void *system_attach(int id, size_t size_bytes)
{
    struct shmid_ds status = {0};
    if (SYSCALL(shmctl, id, IPC_STAT, &status) != 0 || status.shm_segsz != size_bytes)
        return NULL;
    long address = SYSCALL(shmat, id, NULL, 0);
    return address > 0 ? (void *)address : NULL;
}

bool system_can_read(uintptr_t address)
{
    /* The kernel reads the mask before it rejects the first argument: EINVAL means that the address
     * was readable, and EFAULT that it was not. */
    return address != 0 && SYSCALL(rt_sigprocmask, -1, address, NULL, sizeof(uint64_t)) == -EINVAL;
}

static struct timespec timespec_of(uint64_t time_ns)
{
    return (struct timespec){(time_t)(time_ns / 1000000000), (long)(time_ns % 1000000000)};
}

void system_wait(_Atomic uint32_t *word, uint32_t value, uint64_t timeout_ns)
{
    struct timespec timeout = timespec_of(timeout_ns);
    SYSCALL(futex, word, FUTEX_WAIT, value, &timeout);
}

void system_wake(_Atomic uint32_t *word)
{
    SYSCALL(futex, word, FUTEX_WAKE, INT_MAX);
}

uint64_t system_now_ns(void)
{
    /* Not through libc: libfaketime and its like would move one side's clock only. */
    struct timespec now = {0};
    SYSCALL(clock_gettime, CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

system_action system_read_action(int number)
{
    system_action now = {0};
    SYSCALL(rt_sigaction, number, NULL, &now, sizeof now.mask);
    return now;
}

uint64_t system_block_signals(void)
{
    /* A sandbox's handler for SIGSYS must still get to answer the calls made meanwhile. */
    uint64_t all = ~((uint64_t)1 << (SIGSYS - 1)), previous = 0;
    SYSCALL(rt_sigprocmask, SIG_BLOCK, &all, &previous, sizeof all);
    return previous;
}

void system_restore_signals(uint64_t mask)
{
    SYSCALL(rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof mask);
}

void control_ring_doorbell(wire_control *control)
{
    atomic_store_explicit(&control->pace, RECORDER_BUSY, memory_order_relaxed);
    /* Pairs with the recorder's acquire before each round. */
    atomic_fetch_add_explicit(&control->doorbell, 1, memory_order_release);
    system_wake(&control->doorbell);
}

void control_wait(wire_control *control, _Atomic uint32_t *word, uint32_t value)
{
    uint32_t polls = atomic_load_explicit(&control->silent_polls, memory_order_relaxed);
    /* A deadline, so that a poll also ends in a program whose timer interrupts it all the time. */
    struct timespec end = timespec_of(system_now_ns() + POLL_NS);
    long result = -EINTR;
    while (result == -EINTR)
        result = SYSCALL(futex, word, FUTEX_WAIT_BITSET, value, &end, NULL, FUTEX_BITSET_MATCH_ANY);
    /* When several threads time out together, the exchange lets only one of them count the poll. */
    if (result == -ETIMEDOUT &&
        atomic_compare_exchange_strong_explicit(&control->silent_polls, &polls, polls + 1,
                                                memory_order_relaxed, memory_order_relaxed) &&
        polls >= MOST_SILENT_POLLS)
        control_set_state(control, RUN_STALLED);
}

bool control_has_stalled(const wire_control *control)
{
    /* Relaxed, since this state has no message. */
    return atomic_load_explicit(&control->state, memory_order_relaxed) == RUN_STALLED;
}

void control_set_state(wire_control *control, wire_run_state state)
{
    uint32_t old = RUN_STARTING;
    while ((old == RUN_STARTING || old == RUN_OPEN) &&
           !atomic_compare_exchange_weak_explicit(&control->state, &old, state,
                                                  memory_order_release, memory_order_relaxed))
        continue;
    /* Sends each thread through its slow path, whose acquire then sees the state. */
    atomic_fetch_add_explicit(&control->counter, WIRE_STAMP_ROUND, memory_order_release);
    system_wake(&control->state);
}

bool control_is_served(const wire_control *control)
{
    /* Pairs with the recorder's release, which publishes its message. */
    return atomic_load_explicit(&control->state, memory_order_acquire) == RUN_OPEN &&
           !(atomic_load_explicit(&control->lifeline, memory_order_relaxed) & FUTEX_OWNER_DIED);
}

const char *control_failure(const wire_control *control)
{
    /* This acquire comes first: a recorder that closes the run and exits has not died. */
    bool died = atomic_load_explicit(&control->lifeline, memory_order_acquire) & FUTEX_OWNER_DIED;
    /* Pairs with the release in control_set_state. */
    uint32_t state = atomic_load_explicit(&control->state, memory_order_acquire);
    if (state == RUN_FAILED)
        return control->message;
    if (state == RUN_STALLED)
        return "the recorder has made no progress for 7 s: it is stopped, or stuck on its disk";
    return died && state == RUN_OPEN ? "the recorder has died" : NULL;
}
