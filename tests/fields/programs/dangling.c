/* Variables before and after `cache` dangle, and the cache takes the address that they have. */
#include <stdint.h>
#include <stdlib.h>

struct job {
    struct job *next;
    char *argument;
};

struct entry {
    struct entry *next;
    char bytes[1000];
};

struct cache {
    struct entry *head;
    long count;
};

struct job *first_job;
struct cache *cache;
struct job *last_job;

int main(void)
{
    first_job = last_job = malloc(sizeof *first_job);
    uintptr_t address = (uintptr_t)first_job;
    free(first_job);
    cache = malloc(sizeof *cache);
    *cache = (struct cache){0};
    for (; cache->count < 3000; cache->count++) {
        struct entry *added = calloc(1, sizeof *added);
        added->next = cache->head;
        cache->head = added;
    }
    return (uintptr_t)cache != address;
}
