#include "common/model/blind_spot.h"

bool blind_spot_touches(const blind_spot *self, blind_question figure)
{
    if (figure.of_span && !self->has_spans)
        return false;
    switch (self->kind) {
    case BLIND_ABSENT_CHILD: /* a span never covers another program */
        return !figure.of_span;
    case BLIND_SPAN_CALLS:
        return figure.of_span;
    case BLIND_DEEP_BIND:
    case BLIND_NAMESPACE:
        return true;
    default: /* an allocator hides no memcpy */
        return !figure.of_copies;
    }
}
