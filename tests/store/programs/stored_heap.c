/* The program behind the stored profiles with inspections, in ../format2. With the argument
 * "attached" it waits for a line before its work, and for the end of its input after it. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "heapprof.h"

typedef struct node {
    struct node *next;
    char *name;
} node;

static struct {
    node *sessions;
    void *slots[64];
} server;

static void *pins[256];

static node *keep(node *next, size_t name_bytes)
{
    node *added = malloc(sizeof *added);
    *added = (node){next, memset(malloc(name_bytes), 'x', name_bytes)};
    return added;
}

static void lose_lists(int lists)
{
    for (int i = 0; i < lists; i++)
        keep(keep(NULL, 100), 24);
}

static void lose_cycle(void)
{
    node *first = keep(NULL, 10);
    first->next = keep(first, 10);
}

static void legacy_init(void)
{
    keep(NULL, 777);
}

/* Frees large blocks between small ones that stay, and reserves a block that it never writes. */
static void fragment(void)
{
    void *large[256];
    for (int i = 0; i < 256; i++) {
        large[i] = memset(malloc(16000), 1, 16000);
        pins[i] = malloc(32);
    }
    for (int i = 0; i < 256; i++)
        free(large[i]);
    server.slots[63] = malloc(8 << 20);
}

static void serve(int first, int last)
{
    for (int i = first; i < last; i++) {
        heapprof_span request = heapprof_span_begin("request");
        server.sessions = keep(server.sessions, 500);
        server.slots[i] = calloc(1, 3000);
        lose_lists(i % 2);
        heapprof_span_end(request);
    }
}

static void clear_stack(void)
{
    volatile char stack[8192];
    for (size_t i = 0; i < sizeof stack; i++)
        stack[i] = 0;
}

int main(int count, char **words)
{
    const char *mode = count > 1 ? words[1] : "";
    int is_attached = strcmp(mode, "attached") == 0;
    serve(0, 10);
    if (is_attached) {
        write(STDOUT_FILENO, "waiting\n", 8);
        read(STDIN_FILENO, (char[1]){0}, 1);
    }
    legacy_init();
    clear_stack();
    heapprof_inspect("warm");
    heapprof_mark("ready");
    serve(10, 40);
    lose_cycle();
    fragment();
    clear_stack();
    if (is_attached) {
        write(STDOUT_FILENO, "served\n", 7);
        read(STDIN_FILENO, (char[1]){0}, 1);
    } else if (strcmp(mode, "inspected") == 0 && fork() == 0) {
        execl(words[0], words[0], "child", (char *)NULL);
    }
    wait(NULL);
    return 0;
}
