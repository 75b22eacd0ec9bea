/* usage: inspected_often TIMES STACKS. Keeps a block from each of STACKS stacks, and is inspected
 * as "start", then TIMES times as "hourly". It loses 777 bytes just after the first of those. */
#include <heapprof.h>
#include <stdlib.h>

static void *kept[1 << 14];

/* NOLINTNEXTLINE(misc-no-recursion): each path is a stack of its own */
static void *descend(int depth, int path)
{
    if (depth == 0)
        return malloc(16);
    if (path & 1)
        return descend(depth - 1, path >> 1);
    return descend(depth - 1, path / 2);
}

static void lose(void)
{
    kept[0] = malloc(777);
    kept[0] = NULL;
}

int main(int count, char **arguments)
{
    if (count != 3)
        return 2;
    heapprof_inspect("start");
    for (int i = 1; i <= atoi(arguments[2]); i++)
        kept[i] = descend(14, i);
    for (int i = 0; i < atoi(arguments[1]); i++) {
        heapprof_inspect("hourly");
        if (i == 0)
            lose();
    }
    return 0;
}
