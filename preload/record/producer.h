/* How a hook gets its thread's producer (see pool.h): enter, write to its lane, leave. */
#pragma once

#include "preload/record/pool.h"
#include "preload/record/switch.h"

/* Also does what is due between two events: joins a forked child to the run, reports Coz's
 * counters, follows a switch from outside, and forgets stacks after code was unloaded. */
producer *producer_enter_slowly(void);
producer *producer_enter_to_count_slowly(void);
void producer_follow_switch(void);

/* Returns NULL if entering would take a slow path. */
ALWAYS_INLINE producer *producer_try_to_enter(void)
{
    producer *self = this_thread.producer;
    if (UNLIKELY(self == NULL) || UNLIKELY(!lane_claim(&self->lane)))
        return NULL;
    if (LIKELY(lane_is_ready(&self->lane)))
        return self;
    lane_leave(&self->lane);
    return NULL;
}

/* Returns this thread's producer, with its lane busy and ready for one record; or NULL if nothing
 * can be recorded. */
ALWAYS_INLINE producer *producer_enter(void)
{
    producer *self = producer_try_to_enter();
    return LIKELY(self != NULL) ? self : producer_enter_slowly();
}

/* The same, but also NULL if the run turns out to have been stopped from outside. */
ALWAYS_INLINE producer *producer_enter_to_count(void)
{
    producer *self = producer_try_to_enter();
    return LIKELY(self != NULL) ? self : producer_enter_to_count_slowly();
}

/* Like `following`, but first follows a start or a stop from outside. */
ALWAYS_INLINE bool producer_counts(uint32_t kind)
{
    if (following(FOLLOW_RUN) && UNLIKELY(switch_is_due()))
        producer_follow_switch();
    return following(kind);
}

/* The same for hot paths, which leave a stop to producer_enter_to_count. */
ALWAYS_INLINE bool producer_may_count(uint32_t kind)
{
    return following(kind) || producer_counts(kind);
}

ALWAYS_INLINE void producer_leave(producer *self)
{
    lane_leave(&self->lane);
}

/* Marks a local variable whose producer, unless it is NULL, is left at the end of the scope. */
#define ENTERED __attribute__((cleanup(producer_leave_scoped)))

ALWAYS_INLINE void producer_leave_scoped(producer *const *self)
{
    if (*self != NULL)
        producer_leave(*self);
}

/* Each of these enters, sends and leaves. */
void producer_post(const message *content);
void producer_notice(wire_notice kind, const char *subject);
void producer_set_context(heapprof_context context);

/* Also waits for the reply. Returns whether one came, and has `success` set. */
bool producer_request(message *request);
