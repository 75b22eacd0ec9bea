/* The recorder's side of the tracers (tracing.h). It starts one for an image when it is first
 * needed, passes requests on to it, and never waits for it while the run lasts. */
#pragma once

#include "recorder/processes/image.h"

typedef ARRAY(struct stopper) stopper_list;

/* Takes the arguments of a REQUEST_STOP. The reply comes even if nothing can be stopped. */
void stoppers_stop(stopper_list *list, ring *source, const uint64_t *arguments);

/* Has a thread of the image borrowed, to answer its knock. */
void stoppers_borrow(stopper_list *list, image *owner);

/* Whether the image could not be traced, the last time that it was tried. */
bool stoppers_were_refused(const stopper_list *list, const image *owner);

/* Call after each round, before images are freed. If `final`, it waits a little for the tracers to
 * leave, so that another can attach once the run has ended. */
void stoppers_poll(stopper_list *list, bool final);

void stoppers_free(stopper_list *list);
