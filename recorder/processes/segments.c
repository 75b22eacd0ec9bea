/* How a process joins the run: it makes a segment of rings, and posts its id in a mailbox of the
 * control segment. It does the same whenever it needs more rings. */

#include "recorder/processes/children.h"

enum { MIN_RING_BYTES = 64 * 1024 };

static bool accept_segment(task_table *tasks, uint64_t token, int id, char *memory)
{
    struct shmid_ds status;
    wire_segment header;
    if (shmctl(id, IPC_STAT, &status) != 0 || status.shm_segsz < WIRE_SEGMENT_HEADER_BYTES)
        return false;
    memcpy(&header, memory, sizeof header);
    if (header.token != token || header.ring_bytes < MIN_RING_BYTES ||
        header.ring_bytes % WIRE_PAGE_BYTES != 0 || header.ring_count > WIRE_MAX_RINGS ||
        wire_ring_offset(header.ring_bytes, header.ring_count) > status.shm_segsz)
        return false;
    /* The kernel gives the creator's pid as this process would see it. */
    image *owner = header.continues != 0
                       ? images_find_running(tasks->images, header.continues)
                       : tasks_add_image(tasks, status.shm_cpid, header.forked_from);
    if (owner == NULL)
        return false;
    if (header.continues == 0) {
        owner->first_segment = id;
        owner->own_pid = header.pid;
        owner->foreign_pids = header.pid != owner->pid;
        if (owner->foreign_pids)
            id_map_add(&tasks->foreign_pids, (uint32_t)header.pid, 1);
        if (owner->id == 1)
            children_exclude_earlier(tasks, owner);
    }
    *ARRAY_PUSH(owner->segments) = memory;
    for (size_t i = 0; i < header.ring_count; i++)
        images_add_ring(owner, (wire_ring *)(memory + wire_ring_offset(header.ring_bytes, i)),
                        header.ring_bytes);
    /* Pairs with the acquire in run_add_segment. */
    atomic_store_explicit(&((wire_segment *)memory)->process, owner->id, memory_order_release);
    return true;
}

void segments_accept_posted(wire_control *control, task_table *tasks)
{
    for (size_t i = 0; i < WIRE_MAILBOXES; i++) {
        _Atomic uint32_t *mailbox = &control->mailboxes[i];
        /* This and the release below pair with the shim's announce_segment. */
        uint32_t id_plus_one = atomic_load_explicit(mailbox, memory_order_acquire);
        if (id_plus_one == 0)
            continue;
        int id = (int)(id_plus_one - 1);
        void *memory = shmat(id, NULL, 0);
        if ((intptr_t)memory != -1 && !accept_segment(tasks, control->token, id, memory))
            shmdt(memory);
        atomic_store_explicit(mailbox, 0, memory_order_release);
        system_wake(mailbox);
    }
}
