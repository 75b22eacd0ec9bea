#include "recorder/processes/children.h"

#include "common/base/proc.h"
#include "recorder/processes/task.h"

static bool is_known(const task_table *self, int32_t pid)
{
    const task *found = tasks_find(self, pid);
    return found != NULL && !found->was_collected;
}

/* Watches the unknown children of thread `tid`, or of every thread if that is 0. */
static void watch_unknown(task_table *self, const image *parent, int32_t tid, expectation expected)
{
    SCOPED id_list threads = {0}, children = {0};
    if (tid != 0)
        *ARRAY_PUSH(threads) = tid;
    else
        proc_list(parent->pid, "task", &threads);
    for (size_t i = 0; i < threads.count; i++)
        proc_list_children(parent->pid, threads.items[i], &children);
    for (size_t i = 0; i < children.count; i++) {
        if (is_known(self, children.items[i]))
            continue;
        task *found = tasks_watch(self, children.items[i]);
        found->spawner = parent->id;
        found->expected = expected;
    }
}

void children_exclude_earlier(task_table *self, const image *first)
{
    task *own = tasks_find(self, first->pid);
    tasks_read_faults(own);
    own->explained_faults = own->collected_faults;
    watch_unknown(self, first, 0, (expectation){0});
}

/* The task of a child that was started at `ticks`, which may have ended already. */
static task *started_at(task_table *self, int32_t pid, uint64_t ticks)
{
    task *found = tasks_find(self, pid);
    return found != NULL && found->first_seen_ticks >= ticks ? found : tasks_watch(self, pid);
}

/* Whether a process that was to run one program, and joined as another, may have run nothing in
 * between. execvp gives a script with no "#!" to the shell, and the loader can run as a program. */
static bool is_same_program(const char *announced, const char *joined)
{
    const char *name = text_base_name(announced);
    return *name == '\0' || strcmp(name, joined) == 0 || strcmp(joined, "sh") == 0 ||
           text_starts_with(name, "ld-") || text_starts_with(name, "ld.");
}

/* `program` has joined in a process of which `expected` was expected. */
static void match_expected(task_table *self, uint32_t spawner, expectation expected,
                           const char *program)
{
    if (expected.is_announced && !is_same_program(expected.program, program))
        tasks_note_absent(self, spawner, expected);
}

void children_expect(task_table *self, image *sender, int32_t pid, wire_fate fate, uint64_t ticks,
                     const char *program)
{
    bool is_own = pid == sender->own_pid;
    if (!is_own && (pid <= 0 || !self->follows_children))
        return;
    if (!is_own && sender->foreign_pids) {
        id_map_add(&self->foreign_pids, (uint32_t)pid, 1);
        self->unmatched_starts++;
        return;
    }
    sender->execing |= is_own;
    task *started = is_own ? tasks_find(self, sender->pid) : started_at(self, pid, ticks);
    expectation expected = {draft_text(self->draft, program), fate, true};
    if (is_own || started->unclaimed_program == NULL) {
        started->spawner = sender->id;
        started->expected = expected;
        return;
    }
    /* posix_spawn tells the pid only when the program is already under way. */
    tasks_set_parent(self, started->last_id, sender->id);
    match_expected(self, sender->id, expected, started->unclaimed_program);
    started->unclaimed_program = NULL;
    self->unmatched_starts++;
}

void children_cancel_expected(task_table *self, image *sender, int32_t pid)
{
    bool is_own = pid == sender->own_pid;
    task *started = tasks_find(self, is_own ? sender->pid : pid);
    sender->execing &= !is_own;
    if (!is_own && sender->foreign_pids)
        self->unmatched_starts -= self->follows_children;
    else if (started != NULL)
        started->expected = (expectation){0};
}

void children_expect_shell(task_table *self, const image *sender, int32_t tid)
{
    if (!self->follows_children)
        return;
    self->unmatched_starts++;
    if (tid != 0 && !sender->foreign_pids)
        watch_unknown(self, sender, tid, (expectation){"sh", FATE_JOINS, false});
}

void children_note_forked(task_table *self, const image *sender, int32_t pid)
{
    if (sender->foreign_pids)
        id_map_add(&self->foreign_pids, (uint32_t)pid, 1);
    else if (pid > 0 && self->follows_children && !is_known(self, pid))
        tasks_watch(self, pid);
}

void children_note_program(task_table *self, const image *joined, const char *program)
{
    task *own = tasks_find(self, joined->pid);
    if (!own->expected.is_announced) {
        self->unmatched_starts--;
        own->unclaimed_program = draft_text(self->draft, program);
    }
    match_expected(self, own->spawner, own->expected, program);
    own->expected = (expectation){0};
}

static void note_unseen_child(task_table *self, const image *parent)
{
    draft_add_blind_spot(self->draft, parent->id, BLIND_ABSENT_CHILD, "",
                         "\"%.100s\" had a child that is not known to be in the profile: raw "
                         "system calls started or collected it; use libc's calls, or choose "
                         "processes with heapprof-analyze --process",
                         self->draft->profile.catalog.processes.items[parent->id].command);
}

void children_note_ended(task_table *self, const image *sender, int32_t pid, int status,
                         uint64_t faults)
{
    tasks_find(self, sender->pid)->explained_faults += faults;
    bool was_known =
        pid == 0 || (sender->foreign_pids ? id_map_find(&self->foreign_pids, (uint32_t)pid) != 0
                                          : is_known(self, pid));
    if (!was_known && self->follows_children)
        note_unseen_child(self, sender);
    if (sender->foreign_pids)
        return;
    tasks_reaped(self, pid, status);
    if (pid != 0 && was_known && faults > 0)
        tasks_find(self, pid)->was_collected = true;
}

void children_check_at_exit(task_table *self, const image *leaving)
{
    if (self->follows_children) {
        task *own = tasks_find(self, leaving->pid);
        if (!tasks_read_faults(own))
            return;
        if (own->collected_faults > own->explained_faults)
            note_unseen_child(self, leaving);
        watch_unknown(self, leaving, 0, (expectation){"", FATE_UNPROFILED, false});
    }
    tasks_note_followed(self, leaving->id);
}

void children_check_at_end(task_table *self)
{
    FOR_EACH_POINTER (watched, self->watched)
        tasks_note_absent(self, watched->spawner, watched->expected);
    if (self->unmatched_starts > 0)
        draft_add_blind_spot(self->draft, 0, BLIND_ABSENT_CHILD, "",
                             "the first program, a shell, or a program in another pid namespace "
                             "could not join the run, and is not in the profile: it is static or "
                             "setuid, or lacked LD_PRELOAD");
}
