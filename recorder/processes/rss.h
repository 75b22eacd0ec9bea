/* Resident memory, as the kernel reports it. */
#pragma once

#include "recorder/processes/pss.h"

typedef struct {
    ARRAY(uint64_t) peak_bytes; /* by process id, as the kernel reported at its exit */
    pss_monitor shared;
    profile_draft *draft;
    event_sink *sink;
} rss_monitor;

void rss_free(rss_monitor *self);

/* Emits an event for each running process whose RSS has changed. */
void rss_sample(rss_monitor *self, const image_table *images);

/* Reads the highest RSS of a process that is waiting to exit, which samples may have missed. */
void rss_read_final(rss_monitor *self, image *owner);

/* Raises the sampled peaks in `sums` to those that rss_read_final found, and sets the PSS. */
void rss_raise_peaks(const rss_monitor *self, figures *sums);

/* The recorder's own highest RSS. */
uint64_t rss_own_peak_bytes(void);
