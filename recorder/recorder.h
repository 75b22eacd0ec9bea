/* Owns the modules of the recorder's main thread, and connects them. Only the main loop sees the
 * whole: each module is given pointers to those that it needs. */
#pragma once

#include "recorder/ingest/order.h"
#include "recorder/ingest/steering.h"

typedef struct {
    wire_control *control;
    int control_id;

    profile_draft draft;
    run_clock clock;
    event_accounts accounts;
    module_table modules;
    plan_table plans;

    image_table images;
    task_table tasks;
    rss_monitor rss;
    exit_queue exits;

    ring_decoder decoder;
    ring_merger merger;
    steering_desk steering;
} recorder;

/* Takes over `output`. If that is NULL, events are counted but nothing is written. */
recorder *recorder_create(wire_control *control, int control_id, writer *output);
void recorder_destroy(recorder *self);

/* Records until the run's last process has ended and the file is closed. Returns NULL, or why
 * recording had to end early. */
const char *serve_run(recorder *self);
