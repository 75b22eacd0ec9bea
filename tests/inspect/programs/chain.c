/* chain COUNT [PROGRAM]: keeps a list and loses ten blocks. With a program, a child loses them and
 * then starts it. */
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

struct entry {
    struct entry *next;
} * chain;
void *volatile lost;

int main(int count, char **arguments)
{
    for (long i = atol(arguments[1]); i > 0; i--) {
        struct entry *added = malloc(sizeof *added);
        added->next = chain;
        chain = added;
    }
    if (count > 2 && fork() != 0)
        return wait(NULL) < 0;
    for (int i = 0; i < 10; i++)
        lost = malloc(24);
    lost = malloc(100); /* so that no register or stale word has a lost one */
    return count > 2 ? execv(arguments[2], arguments + 2) : 0;
}
