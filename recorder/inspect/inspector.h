/* Runs the inspections of a run. Each is analysed on a thread of its own, so that the rings are
 * still read meanwhile, and they enter the profile in the order in which they were taken. */
#pragma once

#include "recorder/processes/images.h"

typedef struct inspector inspector;

inspector *inspector_create(wire_control *control, event_accounts *accounts, image_table *images);
void inspector_destroy(inspector *self);

/* Takes the arguments and the name of a REQUEST_INSPECT. Returns once the program can go on, or is
 * left waiting for the analysis. The leaks of a span are left in the ring's `span_leaks`. */
void inspector_take(inspector *self, ring *source, const uint64_t *arguments, const char *name);

/* Takes the arguments of a REQUEST_STOP, which comes in any run. */
void inspector_stop(inspector *self, ring *source, const uint64_t *arguments);

/* Answers a REQUEST_MOMENT. */
void inspector_check_moments(inspector *self, image *owner, bool has_failed);

/* Asks each running process for an inspection. `name` must be a string of the catalog. */
void inspector_knock(inspector *self, const char *name);

/* Whether those are all in the draft. If so, `*failure` is why one could not be taken, or NULL. */
bool inspector_has_answered(const inspector *self, const char **failure);

/* Call after each round, before images are freed. If `final`, it waits for every analysis. */
void inspector_poll(inspector *self, bool final);
