#include "analyzer/replay/relay.h"

#include <pthread.h>
#include <sched.h>
#include <semaphore.h>

#include "common/base/number.h"

/* Large enough that a thread is rarely woken, and all together small enough for its cache. */
enum { PARCEL_EVENTS = 8192, PARCELS = 4 };

/* A batch of events for the other thread, with copies of their texts. A parcel that is not full
 * ends the replay. */
typedef struct {
    size_t count;
    string_pool texts;
    event events[PARCEL_EVENTS];
} parcel;

struct relay {
    event_visitor *visit;
    void *context;
    pthread_t thread;
    sem_t sent, spare;
    size_t filling; /* an index of `parcels` */
    parcel parcels[PARCELS];
};

static void await(sem_t *counter)
{
    while (sem_wait(counter) != 0)
        continue;
}

static void *deliver(void *context)
{
    relay *self = context;
    for (size_t next = 0, count = PARCEL_EVENTS; count == PARCEL_EVENTS; next++) {
        parcel *one = &self->parcels[next % PARCELS];
        await(&self->sent);
        count = one->count;
        self->visit(self->context, one->events, count);
        string_pool_free(&one->texts);
        one->count = 0;
        sem_post(&self->spare);
    }
    return NULL;
}

relay *relay_start(event_visitor *visit, void *context)
{
    cpu_set_t cores;
    if (sched_getaffinity(0, sizeof cores, &cores) == 0 && CPU_COUNT(&cores) == 1)
        return NULL;
    relay *self = memory_allocate(1, sizeof *self);
    self->visit = visit;
    self->context = context;
    sem_init(&self->sent, 0, 0);
    sem_init(&self->spare, 0, PARCELS - 1);
    if (pthread_create(&self->thread, NULL, deliver, self) == 0)
        return self;
    free(self);
    return NULL;
}

bool relay_visit(void *context, const event *events, size_t count)
{
    relay *self = context;
    while (count > 0) {
        parcel *one = &self->parcels[self->filling];
        size_t taken = number_min(count, PARCEL_EVENTS - one->count);
        event *copies = memcpy(one->events + one->count, events, taken * sizeof *events);
        for (size_t i = 0; i < taken; i++)
            if (events[i].kind == EVENT_SPAN_TAG)
                copies[i].text = string_pool_add(&one->texts, events[i].text);
        events += taken;
        count -= taken;
        if ((one->count += taken) == PARCEL_EVENTS) {
            sem_post(&self->sent);
            await(&self->spare);
            self->filling = (self->filling + 1) % PARCELS;
        }
    }
    return true;
}

void relay_finish(relay *self)
{
    sem_post(&self->sent);
    pthread_join(self->thread, NULL);
    free(self);
}
