/* The recorder alone: how fast it reads rings that were filled beforehand.
 *
 * usage: bench_rings THREADS EVENTS
 * Prints the CPU time for an event in nanoseconds: the main thread's, and the writer thread's.
 *
 * Each thread frees one of its blocks and allocates another, in turn, as churn.c does. The thread
 * is drawn anew for every event, which is the worst that many cores can do to the merge. */
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "recorder/ingest/messages.h"
#include "recorder/recorder.h"

enum { SLOTS = 1024, ROUND_EVENTS = 1 << 17, MAX_THREADS = 256, NO_SUCH_PID = 0x7ffffff0 };
enum { MOST_EVENT_WORDS = 5, BLOCK_BYTES = 272, MAX_SIZE_BYTES = 1 << 30 };

typedef struct {
    wire_ring *shared;
    uint32_t head;
    uint64_t stamp;
    uint64_t freed; /* the address that it allocates next, or 0 if it frees next */
} writing_thread;

static wire_control control;
static writing_thread threads[MAX_THREADS];
static size_t thread_count;
static uint64_t allocations;

static uint64_t cpu_ns(clockid_t which)
{
    struct timespec now;
    clock_gettime(which, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static uint32_t draw(size_t limit)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)((state >> 32) * limit >> 32);
}

static void put(writing_thread *self, uint64_t word)
{
    ((uint64_t *)(self->shared + 1))[self->head++] = word;
}

static void put_event(size_t index)
{
    writing_thread *self = &threads[index];
    bool is_timed = control.counter & WIRE_STAMP_TIMED;
    if (control.counter != self->stamp) {
        put(self, wire_header(RECORD_STAMP, 0, 0));
        control.counter += is_timed ? 0 : WIRE_STAMP_STEP;
        put(self, self->stamp = control.counter);
    }
    if (is_timed)
        put(self, wire_ticks_header(arch_cycles_in_order() - control.start_ticks));
    if (self->freed == 0) {
        self->freed =
            ((uint64_t)(index + 1) << 26) + (uint64_t)draw(SLOTS / thread_count) * BLOCK_BYTES;
        put(self, wire_free_header(RECORD_FREE, self->freed, false));
    } else {
        put(self, wire_header(RECORD_ALLOC, 0, 16 + draw(BLOCK_BYTES - 16)));
        put(self, self->freed);
        self->freed = 0;
        allocations++;
    }
}

static void add_threads(recorder *reader)
{
    size_t ring_bytes = sizeof(wire_ring) + (size_t)ROUND_EVENTS * MOST_EVENT_WORDS * 8;
    image *owner = tasks_add_image(&reader->tasks, NO_SUCH_PID, 0);
    for (size_t i = 0; i < thread_count; i++) {
        /* Rings that began at one offset in their pages would compete for a set of the cache. */
        char *memory =
            aligned_alloc(WIRE_PAGE_BYTES, (ring_bytes / WIRE_PAGE_BYTES + 2) * WIRE_PAGE_BYTES);
        if (memory == NULL)
            memory_exhausted();
        writing_thread *self = &threads[i];
        self->shared = memset(memory + i * 128 % WIRE_PAGE_BYTES, 0, sizeof(wire_ring));
        images_add_ring(owner, self->shared, ring_bytes);
        const uint64_t opening[] = {wire_header(MESSAGE_THREAD, 0, 0), 100 + i, i,     0,
                                    wire_header(RECORD_STACK, 0, 1),   0,       0x1000};
        for (size_t word = 0; word < COUNT_OF(opening); word++)
            put(self, opening[word]);
    }
}

/* Publishes the rings, has them read, and starts them over. Returns the CPU time of the reading. */
static uint64_t read_round(recorder *reader)
{
    for (size_t i = 0; i < thread_count; i++)
        threads[i].shared->head = threads[i].head;
    uint64_t start_ns = cpu_ns(CLOCK_THREAD_CPUTIME_ID);
    order_round(&reader->merger);
    uint64_t spent_ns = cpu_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
    for (size_t i = 0; i < thread_count; i++) {
        put(&threads[i], wire_header(RECORD_WRAP, 0, 0));
        threads[i].shared->head = threads[i].head = 0;
    }
    order_round(&reader->merger);
    return spent_ns;
}

int main(int count, char **arguments)
{
    thread_count = count == 3 ? strtoul(arguments[1], NULL, 10) : 0;
    uint64_t events = count == 3 ? strtoull(arguments[2], NULL, 10) : 0;
    if (thread_count == 0 || thread_count > MAX_THREADS || events == 0) {
        fputs("usage: bench_rings THREADS EVENTS\n", stderr);
        return 2;
    }
    error failure;
    store *file = store_create(NULL, MAX_SIZE_BYTES, &failure);
    writer *output = file != NULL ? writer_create(file, -1, MAX_SIZE_BYTES, &failure) : NULL;
    if (output == NULL) {
        fprintf(stderr, "bench_rings: %s\n", failure.text);
        return 1;
    }
    control.cycle_clock = true;
    control.start_ticks = arch_cycles();
    recorder *reader = recorder_create(&control, -1, output);
    add_threads(reader);
    read_round(reader);

    uint64_t main_ns = 0;
    for (uint64_t done = 0; done < events;) {
        for (size_t i = 0; i < ROUND_EVENTS && done < events; i++, done++)
            put_event(draw(thread_count));
        main_ns += read_round(reader);
        if (writer_wants_commit(output) && !writer_is_committing(output))
            commit_profile(&reader->decoder.targets, false, NULL, 0);
    }
    commit_profile(&reader->decoder.targets, true, NULL, 0);
    writer_wait_until_idle(output);
    uint64_t writer_ns = cpu_ns(CLOCK_PROCESS_CPUTIME_ID) - cpu_ns(CLOCK_THREAD_CPUTIME_ID);
    if (decode_is_damaged(&reader->decoder) || writer_failure(output) != NULL ||
        control.steering.allocations != allocations || reader->accounts.unseen_frees != 0) {
        fputs("bench_rings: the recorder did not count what the rings held\n", stderr);
        return 1;
    }
    printf("%.2f %.2f\n", (double)main_ns / (double)events, (double)writer_ns / (double)events);
    recorder_destroy(reader);
    return 0;
}
