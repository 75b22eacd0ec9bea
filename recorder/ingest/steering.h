/* Carries out the commands of `heapprof --control`. None needs the program to be awake. */
#pragma once

#include "recorder/ingest/messages.h"

typedef struct {
    wire_control *control;
    const message_targets *targets;
    uint32_t noticed, obeyed; /* tickets */
    bool awaits_inspection;   /* for the last that was obeyed */
} steering_desk;

/* Makes the run findable from its open profile, for as long as that stays open. */
void steering_publish(wire_control *control, int control_id, int profile_descriptor);

/* Call the first before each round, and the second after it. A command then takes effect after all
 * that the program did before it was sent. */
void steering_notice(steering_desk *self);
void steering_obey(steering_desk *self);
