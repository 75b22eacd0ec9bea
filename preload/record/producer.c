#include "preload/record/producer.h"

#include "preload/core/gate.h"
#include "preload/record/coz.h"
#include "preload/record/join.h"
#include "preload/record/notice.h"

static void take(void *result)
{
    join_if_forked();
    *(producer **)result = pool_take();
}

static producer *acquire(void)
{
    producer *result = NULL;
    if (following(FOLLOW_RUN))
        shim_guarded(take, (void *)&result);
    return result;
}

NOINLINE producer *producer_enter_slowly(void)
{
    if (this_thread.probing)
        return NULL;
    if (shim.inspects)
        gate_pass();
    producer *self = this_thread.producer;
    while (self == NULL || self->lane.ring == NULL || !lane_claim(&self->lane))
        if ((self = acquire()) == NULL)
            return NULL;
    lane *out = &self->lane;
    bool ready = lane_refresh(out, LANE_RECORD_WORDS);
    if (ready && out->time_moved) {
        out->time_moved = false;
        ready = !coz_report(out) || lane_refresh(out, LANE_RECORD_WORDS);
    }
    if (ready && switch_is_due()) {
        switch_follow(out);
        ready = lane_refresh(out, LANE_RECORD_WORDS);
    }
    if (!ready) {
        lane_leave(out);
        return NULL;
    }
    if (out->alerted) {
        out->alerted = false;
        stack_forget(&self->stacks);
    }
    return self;
}

NOINLINE producer *producer_enter_to_count_slowly(void)
{
    producer *self = producer_enter_slowly();
    if (self == NULL || following(FOLLOW_ALLOCATIONS))
        return self;
    producer_leave(self);
    return NULL;
}

NOINLINE void producer_follow_switch(void)
{
    producer *self = producer_enter_slowly();
    if (self != NULL)
        producer_leave(self);
}

void producer_post(const message *content)
{
    ENTERED producer *self = producer_enter();
    if (self != NULL)
        lane_send(&self->lane, content);
}

void producer_set_context(heapprof_context context)
{
    producer *self = producer_enter();
    if (self == NULL)
        return;
    span_slot *slot = span_find(context);
    const span_slot *open = span_nearest_open(slot);
    span_share(slot);
    this_thread.span = context;
    bool is_inherited = context != 0 && context == this_thread.inherited_span;
    self->lane.cursor[0] = wire_header(RECORD_CONTEXT, 0, is_inherited);
    /* A forked child has told the recorder of open spans only. */
    self->lane.cursor[1] = open != NULL ? open->handle : context;
    lane_publish(&self->lane, 2);
    producer_leave(self);
}

bool producer_request(message *request)
{
    ENTERED producer *self = producer_enter();
    return self != NULL && lane_request(&self->lane, request) && self->lane.ring->success;
}

void producer_notice(wire_notice kind, const char *subject)
{
    if (notice_is_due(kind)) {
        message notice = notice_message(kind, subject);
        producer_post(&notice);
    }
}
