/* usage: random_heap SEED
 * Threads fill and thin out a table of blocks at random. The program then prints the usable bytes
 * and the number of the blocks in the table, and acts on each letter of its input:
 *   d  overwrites the header of a block   u  clears the header of a block that has its own mapping
 *   s  fills a static array               m  fills a memfd that it does not map */
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { SLOTS = 60000, MOST_THREADS = 6, LARGE_BYTES = 32 << 20 };

void *table[SLOTS];
char large_array[LARGE_BYTES];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t filled;
static unsigned state, size_bits, thread_count;

static unsigned draw(unsigned bound)
{
    return (unsigned)rand_r(&state) % bound;
}

static void replace(void **slot)
{
    size_t size = draw(3000) == 0 ? 100000 + draw(400000) : 1 + draw(2U << draw(size_bits));
    unsigned way = draw(10);
    if (way != 0)
        free(*slot);
    *slot = way == 0   ? realloc(*slot, size)
            : way == 1 ? calloc(1, size)
            : way == 2 ? memalign((size_t)32 << draw(8), size)
                       : malloc(size);
    /* Small numbers in a block look like the sizes in glibc's headers. */
    uint64_t word = draw(2) ? 0x5353535353535353 : 33 + 16 * draw(8);
    for (size_t i = 0; i < size / sizeof word; i++)
        ((uint64_t *)*slot)[i] = word;
}

/* A thread frees the blocks of others too. Every other thread stays, with its cache. */
static void *work(void *stays)
{
    for (unsigned turn = 0; turn < 2 * SLOTS / thread_count; turn++) {
        pthread_mutex_lock(&lock);
        void **slot = &table[draw(SLOTS)];
        if (draw(4) > 0) {
            replace(slot);
        } else {
            free(*slot);
            *slot = NULL;
        }
        pthread_mutex_unlock(&lock);
    }
    pthread_barrier_wait(&filled);
    while (stays != NULL)
        pause();
    return NULL;
}

static void overrun(char *block)
{
    memset(block + malloc_usable_size(block), 0xee, sizeof(size_t));
}

static void underrun(volatile size_t *block)
{
    block[-1] = 0;
}

static void act(char letter)
{
    if (letter == 'd')
        overrun(table[0] = realloc(table[0], 5000));
    else if (letter == 'u')
        underrun(table[0] = realloc(table[0], (size_t)4 * LARGE_BYTES));
    else if (letter == 's')
        memset(large_array, 1, sizeof large_array);
    else if (letter == 'm')
        posix_fallocate(memfd_create("pool", 0), 0, LARGE_BYTES);
}

int main(int count, char **arguments)
{
    state = count > 1 ? (unsigned)strtoul(arguments[1], NULL, 10) : 0;
    size_bits = 7 + draw(8);
    thread_count = 1 + draw(MOST_THREADS);
    pthread_t threads[MOST_THREADS];
    pthread_barrier_init(&filled, NULL, thread_count + 1);
    for (unsigned i = 0; i < thread_count; i++)
        pthread_create(&threads[i], NULL, work, i % 2 == 0 ? &filled : NULL);
    pthread_barrier_wait(&filled);
    for (unsigned i = 1; i < thread_count; i += 2)
        pthread_join(threads[i], NULL);

    size_t bytes = 0, blocks = 0;
    for (unsigned i = 0, kept_tenths = 2 + draw(9); i < SLOTS; i++) {
        if (draw(10) >= kept_tenths) {
            free(table[i]);
            table[i] = NULL;
        } else if (draw(4) == 0) {
            replace(&table[i]);
        }
        bytes += malloc_usable_size(table[i]);
        blocks += table[i] != NULL;
    }
    dprintf(STDOUT_FILENO, "%zu %zu\n", bytes, blocks);
    for (char letter; read(STDIN_FILENO, &letter, 1) == 1;) {
        act(letter);
        if (write(STDOUT_FILENO, &letter, 1) != 1)
            return 1;
    }
    return 0;
}
