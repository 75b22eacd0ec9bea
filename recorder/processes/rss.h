/* Resident memory, as the kernel reports it; and the peak of the run's proportional set size (PSS),
 * in which shared pages count once.
 *
 * The kernel walks a process's page tables to tell its PSS, at some milliseconds a GiB. So a thread
 * of its own does that reading, and seldom; a process that is alone needs none. */
#pragma once

#include <pthread.h>

#include "recorder/processes/images.h"

typedef struct {
    uint32_t process;
    int32_t pid;
    uint64_t bytes; /* its RSS, until its PSS is read */
} pss_share;

typedef struct {
    ARRAY(uint64_t) peak_bytes; /* by process id, as the kernel reported at its exit */
    uint64_t peak_pss_bytes;
    uint64_t next_ns; /* no reading of the PSS starts before this */
    bool is_reading;
    pthread_t reader;
    ARRAY(pss_share) shares; /* this and `cost_ns` are the reader's own, until it is joined */
    uint64_t cost_ns;
    profile_draft *draft;
    event_sink *sink;
} rss_monitor;

void rss_free(rss_monitor *self);

/* Emits an event for each running process whose RSS has changed. Takes the result of a reading of
 * the PSS that has ended, and starts the next if one is due. Never waits. */
void rss_sample(rss_monitor *self, const image_table *images);

/* Reads the highest RSS of a process that is waiting to exit, which samples may have missed. */
void rss_read_final(rss_monitor *self, image *owner);

/* Raises the sampled peaks in `sums` to those that rss_read_final found, and sets the PSS. */
void rss_raise_peaks(const rss_monitor *self, figures *sums);

/* The recorder's own highest RSS. */
uint64_t rss_own_peak_bytes(void);
