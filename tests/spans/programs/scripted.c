/* Follows a script on stdin, and allocates nothing else. Its lines are
 *     begin | end | tag KEY VALUE | alloc SLOT SIZE | free SLOT | lose SLOT | copy SIZE | mark NAME
 */
#include <heapprof.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void *volatile slots[1000];
static char from[1 << 16], to[1 << 16], input[1 << 16];

int main(void)
{
    heapprof_span open[100];
    size_t depth = 0;
    setvbuf(stdin, input, _IOFBF, sizeof input);
    for (char line[200], verb[50], first[50] = "", second[50] = ""; fgets(line, 200, stdin);) {
        sscanf(line, "%49s %49s %49s", verb, first, second);
        size_t number = strtoul(first, NULL, 10);
        if (strcmp(verb, "begin") == 0)
            open[depth++] = heapprof_span_begin("request");
        else if (strcmp(verb, "end") == 0 && depth > 0)
            heapprof_span_end(open[--depth]);
        else if (strcmp(verb, "tag") == 0 && depth > 0)
            heapprof_span_tag(open[depth - 1], first, second);
        else if (strcmp(verb, "alloc") == 0)
            slots[number] = malloc(strtoul(second, NULL, 10));
        else if (strcmp(verb, "free") == 0)
            free(slots[number]);
        else if (strcmp(verb, "copy") == 0)
            __asm__ volatile("" : : "r"(memcpy(to, from, number)) : "memory");
        else if (strcmp(verb, "mark") == 0)
            heapprof_mark(first);
        if (strcmp(verb, "free") == 0 || strcmp(verb, "lose") == 0)
            slots[number] = NULL;
    }
    return 0;
}
