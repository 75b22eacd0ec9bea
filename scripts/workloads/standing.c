/* Keeps BLOCKS blocks of 100 bytes alive in one list. For each byte of its input, it prints the
 * longest time since the last one for which it could not run, in nanoseconds. */
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static void *volatile head;

static long now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

int main(int count, char **arguments)
{
    for (long left = count > 1 ? strtol(arguments[1], NULL, 10) : 0; left > 0; left--) {
        void **added = memset(malloc(100), 1, 100);
        *added = head;
        head = added;
    }
    for (long longest_ns = 0, last_ns = now_ns();;) {
        int is_asked = poll(&(struct pollfd){0, POLLIN, 0}, 1, 1);
        long gap_ns = now_ns() - last_ns;
        last_ns += gap_ns;
        longest_ns = gap_ns > longest_ns ? gap_ns : longest_ns;
        if (!is_asked)
            continue;
        if (read(0, &(char){0}, 1) != 1)
            return 0;
        dprintf(1, "%ld\n", longest_ns);
        longest_ns = 0;
    }
}
