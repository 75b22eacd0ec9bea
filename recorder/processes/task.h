/* One process of the operating system, as tasks.c and children.c share it. */
#pragma once

#include "common/base/hash.h"
#include "recorder/processes/tasks.h"

typedef enum {
    TASK_ALIVE,
    TASK_DYING,   /* found dead during a round, which may not reach its last records */
    TASK_DEAD,    /* dead since before this round */
    TASK_RETIRED, /* no longer watched, but remembered until its pid is used again */
} task_state;

/* A program that a process is to run, and that has not joined the run yet. */
typedef struct {
    const char *program; /* the catalog's string; NULL if none is expected */
    wire_fate fate;
    bool is_announced; /* by a hook that knew the pid, rather than found in /proc */
} expectation;

typedef struct task {
    int32_t pid;
    int pidfd; /* or -1 */
    task_state state;
    bool held, has_status;
    int status;
    image *current, *replaced; /* an exec's old image lasts until the new one's first record */
    uint32_t last_id;          /* of its latest image */
    uint32_t spawner;          /* the id of the image that started it */
    uint64_t first_seen_ticks;

    expectation expected;
    const char *unclaimed_program; /* its first, if that joined before any hook announced it */
    bool was_collected;            /* by its parent, so the pid now stands for another process */
    /* The page faults of the children that it has collected: by the kernel's sum when that was last
     * read, and by what hooks have told. */
    uint64_t collected_faults, explained_faults;
    UT_hash_handle hh;
} task;

/* The last task that had this pid, or NULL. */
task *tasks_find(const task_table *self, int32_t pid);

/* Finds or adds the task of a process that was alive just now. A retired task with that pid was an
 * earlier process, and is replaced. */
task *tasks_watch(task_table *self, int32_t pid);

/* Updates `collected_faults`. Returns false if /proc does not tell. */
bool tasks_read_faults(task *parent);

/* Gives the evidence without which no budget holds: the process with this id was followed to its
 * end, and no program can have taken its place unnoticed. */
static inline void tasks_note_followed(task_table *self, uint32_t id)
{
    draft_change_process(self->draft, id)->is_followed_to_end = true;
}

/* Gives the process row `id` a parent, unless it has one. */
void tasks_set_parent(task_table *self, uint32_t id, uint32_t parent);

/* Makes a blind spot of the program, if any, that the image `spawner` started in vain. */
void tasks_note_absent(task_table *self, uint32_t spawner, expectation expected);
