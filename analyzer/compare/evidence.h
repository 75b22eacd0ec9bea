/* Decides whether a limit can be judged at all. It can only on evidence that every process was
 * followed to its end, and for leaks inspected there; and only if no blind spot touches it. The
 * recorder gives that evidence explicitly, so whatever it overlooks leaves a limit unmeasured.
 *
 * Each function returns false with the reason, and the way out. */
#pragma once

#include "common/budget/budget.h"
#include "common/model/profile.h"

/* Whether the figures count every event that the recorder was sent. `replayed` says that they come
 * from the stored events, as with filters, which may lack the oldest. */
bool evidence_is_exact(const profile *whole, bool replayed, error *reason);

/* Whether exact figures are also complete, for one kind of limit on a span or on the whole run. */
bool evidence_supports(const profile *whole, bool of_span, limit_kind kind, error *reason);
