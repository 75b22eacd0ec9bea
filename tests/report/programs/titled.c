/* A server whose worker sets a title, as PostgreSQL's do. With the argument "wait", the server sets
 * one too, prints a line and waits for its input to end. */
#include <heapprof.h>

#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void *volatile kept;

static void set_title(char **arguments, int count, const char *title)
{
    size_t room = (size_t)(strchr(arguments[count - 1], '\0') - arguments[0]);
    strncpy(arguments[0], title, room);
}

int main(int count, char **arguments)
{
    char byte;
    if (count > 1 && strcmp(arguments[1], "wait") == 0) {
        set_title(arguments, count, "server: main loop");
        return write(1, "ready\n", 6) != 6 || read(0, &byte, 1) != 0;
    }
    if (fork() == 0) {
        set_title(arguments, count, "server: ann idle");
        kept = malloc(700);
        return 0;
    }
    wait(NULL);
    kept = malloc(50);
    usleep(2000); /* so that the two blocks have different times, which go in steps of 0.1 ms */
    heapprof_mark("between");
    usleep(2000);
    heapprof_mark("later");
    kept = malloc(4000);
    return 0;
}
