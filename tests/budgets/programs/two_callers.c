/* Two callers of one line lose as many bytes as the two arguments say. */
#include <stdlib.h>

static void *volatile kept;

static void obtain(size_t size)
{
    kept = size > 0 ? malloc(size) : NULL; /* line: obtain */
    kept = NULL;
}

static void first(size_t size)
{
    obtain(size);
}

static void second(size_t size)
{
    obtain(size);
}

int main(int count, char **arguments)
{
    if (count != 3)
        return 2;
    first(strtoul(arguments[1], NULL, 10));
    second(strtoul(arguments[2], NULL, 10));
    return 0;
}
