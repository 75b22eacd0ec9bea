/* Gives every list of the report some rows.
 * usage: varied random SEED | children | holders | killed | killed-child */
#include <heapprof.h>

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))

enum { CHILDREN = 30, LARGE_LEAK_BYTES = 500000 };

typedef struct node {
    struct node *next;
    void *payload;
} node;

static unsigned dice;
static node *lists[2], *newest;
static void *slots[64], *small_but_growing;

/* clang-format off */
#define TEN(each, n) each(n##0) each(n##1) each(n##2) each(n##3) each(n##4) \
                     each(n##5) each(n##6) each(n##7) each(n##8) each(n##9)
#define SIXTY(each) TEN(each, 1) TEN(each, 2) TEN(each, 3) TEN(each, 4) TEN(each, 5) TEN(each, 6)
#define DECLARE(n) static void *large_##n;
#define FILL(n) large_##n = malloc(10000);
/* clang-format on */
SIXTY(DECLARE)

static unsigned roll(unsigned sides)
{
    dice = dice * 1664525 + 1013904223;
    return (dice >> 8) % sides;
}

/* So that no stale pointer keeps a lost block alive. */
static NOINLINE void clear_stack(void)
{
    char room[16384];
    explicit_bzero(room, sizeof room);
}

static NOINLINE void *make_payload(size_t size)
{
    return calloc(1, size);
}

static NOINLINE void push(node **list, size_t payload_bytes)
{
    node *made = malloc(64);
    *made = (node){*list, make_payload(payload_bytes)};
    *list = made;
}

static NOINLINE void lose_node(size_t payload_bytes)
{
    push(&newest, payload_bytes);
    newest = NULL;
}

static NOINLINE void lose_block(size_t size)
{
    newest = malloc(size);
    newest = NULL;
}

static void act(unsigned depth)
{
    static const char *const NAMES[] = {"parse", "GET /a", "load"};
    static char from[8192], to[8192], arena[1000];
    static size_t arena_used;
    const char *name = NAMES[roll(3)];
    size_t size = 1 + roll(1U << roll(13));
    unsigned action = roll(depth < 3 ? 12 : 9), slot = roll(64);
    if (action == 0) {
        push(&lists[slot % 2], size);
    } else if (action == 1) {
        (slot % 2 ? lose_node : lose_block)(size);
    } else if (action == 2) {
        heapprof_count(name, size);
        heapprof_progress(name);
    } else if (action == 3 && arena_used < sizeof arena) {
        heapprof_pool_alloc(name, &arena[arena_used++], size);
        memcpy(to, from, size);
    } else if (action == 4) {
        for (int i = 0; i < 100; i++)
            free(malloc(size));
    } else if (action == 5 && slot < 8) {
        heapprof_mark(name);
        (void)mmap(NULL, size * 64, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    } else if (action < 9) {
        slots[slot] = realloc(slots[slot], size * 32);
    } else {
        heapprof_span span = heapprof_span_begin(name);
        heapprof_span_tag(span, "kind", NAMES[roll(3)]);
        heapprof_span_size(span, size * (slot % 2));
        for (unsigned left = roll(5); left > 0; left--)
            act(depth + 1);
        heapprof_span_end(span);
    }
}

static void random_run(void)
{
    for (int round = 0; round < 2; round++) {
        for (unsigned left = 60 + roll(100); left > 0; left--)
            act(0);
        if (round == 0 && fork() == 0)
            roll(2);
        else if (round == 0)
            heapprof_inspect("half");
    }
    wait(NULL);
}

/* The child that loses most holds least. */
static void children(void)
{
    for (int i = 0; i < CHILDREN; i++) {
        if (fork() == 0) {
            lose_block(i == CHILDREN / 2 ? LARGE_LEAK_BYTES : 8);
            slots[0] = malloc(i == CHILDREN / 2 ? 1 : 2 * LARGE_LEAK_BYTES);
            return;
        }
        wait(NULL);
    }
}

/* Also loses ten nodes of 64 bytes, which keep 10,000 bytes alive. */
static void holders(void)
{
    SIXTY(FILL)
    small_but_growing = malloc(100);
    heapprof_inspect("start");
    small_but_growing = realloc(small_but_growing, 900);
    for (int i = 0; i < 10; i++)
        lose_node(1000);
}

int main(int argc, char **argv)
{
    dice = argc > 2 ? (unsigned)strtoul(argv[2], NULL, 10) : 0;
    if (strcmp(argv[1], "random") == 0) {
        random_run();
    } else if (strcmp(argv[1], "children") == 0) {
        children();
    } else if (strcmp(argv[1], "holders") == 0) {
        holders();
    } else if (strcmp(argv[1], "killed-child") == 0 && fork() != 0) {
        wait(NULL);
    } else {
        lose_block(1);
        raise(SIGKILL);
    }
    clear_stack();
    return 0;
}
