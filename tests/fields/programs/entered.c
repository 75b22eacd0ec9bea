/* A queue points into the middle of a list, and comes before the list's head. */
#include <stdlib.h>

struct message {
    struct message *older, *newer;
    char payload[1000];
};

struct delivery {
    struct delivery *next;
    struct message *message;
};

struct {
    struct delivery *queue;
    struct message *messages;
} broker;

int main(void)
{
    for (int i = 0; i < 3000; i++) {
        struct message *added = calloc(1, sizeof *added);
        added->older = broker.messages;
        if (added->older != NULL)
            added->older->newer = added;
        broker.messages = added;
        if (i >= 2980 && i < 2990) {
            struct delivery *waiting = malloc(sizeof *waiting);
            *waiting = (struct delivery){broker.queue, added};
            broker.queue = waiting;
        }
    }
    return 0;
}
