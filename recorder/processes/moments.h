/* Tells when the moments of --inspect-at have come. Each function returns a bit for each
 * inspection_cause that is due now, and does not return it again for the same moment. */
#pragma once

#include "recorder/processes/image.h"

/* For a process that has used up its credit (see wire_segment), which this renews. */
uint32_t moments_renew_credit(const wire_moments *plan, image *owner, uint64_t live_bytes);

/* For what comes without an allocation. The interval counts from the owner's `timer_ns`. */
uint32_t moments_poll(const wire_moments *plan, image *owner, uint64_t now_ns);
