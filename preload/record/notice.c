#include "preload/record/notice.h"

bool notice_is_due(wire_notice kind)
{
    /* After an attach, the program may end a span that it began in an earlier run. That is no
     * misuse. */
    if (kind == NOTICE_SPAN_ENDED_TWICE && following(FOLLOW_RUN) && shim.control->attached)
        return false;
    bool repeats =
        kind == NOTICE_DEEP_BIND || kind == NOTICE_NAMESPACE || kind == NOTICE_PROBE_UNSEEN;
    uint32_t bit = repeats ? 0 : 1U << kind;
    return following(FOLLOW_RUN) &&
           !(atomic_fetch_or_explicit(&shim.process->notices_given, bit, memory_order_relaxed) &
             bit);
}

message notice_message(wire_notice kind, const char *subject)
{
    return (message){MESSAGE_NOTICE, .arguments = {kind}, .text = subject,
                     .length = chars_length(subject, WIRE_MAX_NAME)};
}

void notice_send(lane *out, wire_notice kind, const char *subject)
{
    if (notice_is_due(kind)) {
        message notice = notice_message(kind, subject);
        lane_send(out, &notice);
    }
}
