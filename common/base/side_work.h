/* Work that runs on a thread of its own, beside its caller. */
#pragma once

#include <pthread.h>

#include "common/base/base.h"

/* All zeroes is work that has finished. */
typedef struct {
    pthread_t thread;
    bool is_running;
    void (*work)(void *context);
    void *context;
} side_work;

/* Without `is_large`, or if no thread can be had, it does the work before it returns. */
void side_work_start(side_work *self, bool is_large, void (*work)(void *context), void *context);
void side_work_finish(side_work *self);
