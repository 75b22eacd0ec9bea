/* usage: many_children COUNT [budget]
 * Runs children one after another, each of which allocates from 8,192 stacks, and commits after
 * each. None has a part in the peak. */
#include <heapprof.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { DEPTH = 13 };

static void *volatile kept;
static volatile size_t copied_bytes = 2000;
static char from[2000], to[2000];

static void descend(int depth)
{
    if (depth == 0) {
        kept = malloc(24); /* line: leaf */
        free(kept);
        return;
    }
    descend(depth - 1);
    descend(depth - 1);
}

int main(int count, char **arguments)
{
    kept = malloc(1 << 20);
    free(kept);
    heapprof_span all = count > 2 ? heapprof_span_begin("all") : 0;
    for (int i = 0; i < atoi(arguments[1]); i++) {
        if (fork() == 0) {
            memcpy(to, from, copied_bytes);
            descend(DEPTH);
            exit(0);
        }
        wait(NULL);
        heapprof_flush();
    }
    if (count > 2) {
        kept = malloc(777); /* line: over */
        return heapprof_span_check(all, "allocations <= 0");
    }
    return 0;
}
