/* A line on stderr that shows how far long work has come. It appears only on a terminal, and only
 * once the work has taken a noticeable time. */
#pragma once

#include "common/base/base.h"

typedef struct {
    const char *label;
    uint64_t total, next_draw_ns;
    bool on_terminal, drawn;
} progress_meter;

progress_meter progress_begin(const char *label, uint64_t total);
void progress_update(progress_meter *self, uint64_t done);

/* Erases the line. */
void progress_end(progress_meter *self);
