/* The lists, trees and casts of C. */
#include <heapprof.h>
#include <stdlib.h>
#include <uthash.h>

struct job {
    struct job *previous, *next;
    char *payload;
};
struct branch {
    struct branch *parent, *children[2];
    long key[5];
};
struct link {
    struct link *next, *previous;
};
struct timer {
    long due[6];
    struct link place;
};
struct header {
    long kind;
    char *name;
};
struct user {
    int id;
    UT_hash_handle hh;
};
struct {
    struct job *first, *last;
    struct branch *tree;
    struct link timers;
    struct header *cast;
    struct user *users;
} state = {.timers = {&state.timers, &state.timers}};

static struct branch *grow(struct branch *parent, int depth)
{
    struct branch *added = calloc(1, sizeof *added);
    added->parent = parent;
    for (int i = 0; i < 2 && depth > 1; i++)
        added->children[i] = grow(added, depth - 1);
    return added;
}

static void *count_up(int count)
{
    long *numbers = malloc(count * sizeof *numbers);
    for (int i = 0; i < count; i++)
        numbers[i] = i;
    return numbers;
}

int main(void)
{
    for (int i = 0; i < 300; i++) {
        struct job *job = malloc(sizeof *job);
        *job = (struct job){state.last, NULL, calloc(1, 100)};
        *(state.last != NULL ? &state.last->next : &state.first) = job;
        state.last = job;
        struct timer *timer = calloc(1, sizeof *timer);
        timer->place = (struct link){state.timers.next, &state.timers};
        state.timers.next = state.timers.next->previous = &timer->place;
        struct user *user = calloc(1, sizeof *user);
        user->id = i;
        HASH_ADD_INT(state.users, id, user);
    }
    state.tree = grow(NULL, 8);
    state.cast = count_up(200);
    heapprof_inspect("linked");
}
