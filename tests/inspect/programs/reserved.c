/* Has a block of 64 TiB that it hardly touches. */
#include <stdlib.h>
#include <string.h>

#define HUGE_BYTES ((size_t)1 << 46)

struct item {
    char text[1000];
} * *table;

int main(int count, char **arguments)
{
    if (count > 1 && strcmp(arguments[1], "realloc") == 0)
        table = realloc(calloc(1, 1), HUGE_BYTES + 8);
    else
        table = malloc(HUGE_BYTES + 8);
    if (table == NULL)
        return 3;
    table[0] = calloc(1, sizeof **table);
    table[HUGE_BYTES / sizeof *table / 2] = calloc(1, sizeof **table);
    return 0;
}
