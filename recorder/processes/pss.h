/* The peak of the run's proportional set size: its resident memory, with shared pages counted once.
 *
 * The kernel walks a process's page tables to tell this, at some milliseconds a GiB. So a thread of
 * its own does the reading, and seldom; a process that is alone needs none. */
#pragma once

#include <pthread.h>

#include "recorder/processes/images.h"

typedef struct {
    uint32_t process;
    int32_t pid;
    uint64_t bytes; /* its RSS, until its PSS is read */
} pss_share;

/* All zeroes is a monitor that has read nothing. */
typedef struct {
    uint64_t peak_bytes;
    uint64_t next_ns; /* no reading starts before this */
    bool is_reading;
    pthread_t reader;
    /* The reader's own, until it is joined. */
    ARRAY(pss_share) shares;
    uint64_t cost_ns;
} pss_monitor;

void pss_free(pss_monitor *self);

/* Takes the result of a reading that has ended, and starts the next if one is due. Never waits. */
void pss_sample(pss_monitor *self, const image_table *images);
