#include "recorder/output/pulse.h"

#include <pthread.h>

#include "common/base/clock.h"
#include "common/wire/system.h"

enum {
    PERIOD_NS = 500000000,
    /* The clocks of the process and of this thread cannot be read at the same instant. */
    LEAST_WORK_NS = 100000,
    STACK_BYTES = 128 << 10,
};

static wire_control *run_control;

/* The processor clock of the thread that has a job, or 0. Relaxed, since it publishes nothing. */
static _Atomic clockid_t job_clock;

static _Noreturn void *beat(UNUSED void *unused)
{
    for (int64_t last_ns = 0;; nanosleep(&(struct timespec){0, PERIOD_NS}, NULL)) {
        clockid_t job = atomic_load_explicit(&job_clock, memory_order_relaxed);
        int64_t work_ns = job != 0 ? (int64_t)clock_read_ns(job)
                                   : (int64_t)clock_read_ns(CLOCK_PROCESS_CPUTIME_ID) -
                                         (int64_t)clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
        /* A change of clock is progress too: a job has begun or ended. */
        if (work_ns > last_ns + LEAST_WORK_NS || work_ns < last_ns - LEAST_WORK_NS) {
            atomic_store_explicit(&run_control->silent_polls, 0, memory_order_relaxed);
            last_ns = work_ns;
        }
    }
}

int pulse_start(wire_control *control)
{
    pthread_t thread;
    pthread_attr_t attributes;
    run_control = control;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    int cause = pthread_create(&thread, &attributes, beat, NULL);
    pthread_attr_destroy(&attributes);
    return cause;
}

void pulse_begin_job(void)
{
    clockid_t own = 0;
    pthread_getcpuclockid(pthread_self(), &own);
    atomic_store_explicit(&job_clock, own, memory_order_relaxed);
}

void pulse_end_job(void)
{
    atomic_store_explicit(&job_clock, 0, memory_order_relaxed);
}

bool pulse_was_missed(void)
{
    return run_control != NULL && control_has_stalled(run_control);
}
