/* The images of the run, from their first segment until they are freed. Other modules add and end
 * images through tasks.h, which also knows the process that each runs in. */
#pragma once

#include "recorder/processes/image.h"

typedef struct {
    ARRAY(image *) all;
    uint32_t running_images;   /* begun and not ended */
    uint32_t recording_images; /* those of them that are not stopped */
    uint64_t counted_until_ns; /* in the run's recorded and stopped time */

    profile_draft *draft;
    event_sink *sink;
    span_tracker *spans;
    const run_clock *clock;
} image_table;

/* Adds a process to the catalog, and gives its image with no rings yet. */
image *images_add(image_table *self, int32_t pid, uint32_t forked_from);
void images_add_ring(image *owner, wire_ring *shared, size_t ring_bytes);

/* Call once for an image. `arguments` are separated by NULs; a forked child has none. */
void images_begin(image_table *self, image *owner, bool stopped, const char *arguments,
                  size_t length);

/* Notes that the program has started or stopped recording. */
void images_set_recording(image_table *self, image *owner, bool recording);

/* Closes its rings, ends its open spans and drops its tables. Does nothing the second time. */
void images_end(image_table *self, image *owner, end_kind end, int32_t status);

/* The image with this id, or NULL if there is none or it has ended. */
image *images_find_running(const image_table *self, uint32_t id);

/* Whether every record that it has published has been handled. */
bool images_is_drained(const image *owner);

/* Whether the process has let go of its first segment, by exec or by death. */
bool images_is_gone(const image *owner);

bool images_any_running(const image_table *self);

/* Brings the run's recorded time and the size of its rings up to date. */
void images_update_facts(image_table *self);

/* Detaches the images that have ended and wait for no reply. */
void images_free_ended(image_table *self);
void images_free_all(image_table *self);
