#include "common/model/blind_spot.h"

bool blind_spot_touches(const blind_spot *self, blind_question figure)
{
    if (figure.of_span && !self->has_spans)
        return false;
    switch (self->kind) {
    case BLIND_ABSENT_CHILD: /* a span never covers another program */
    case BLIND_STOPPED:      /* and counts its own unrecorded calls */
        return !figure.of_span;
    case BLIND_SPAN_CALLS:
        return figure.of_span;
    case BLIND_OWN_MALLOC: /* an allocator hides no memcpy */
    case BLIND_LINKED_ALLOCATOR:
    case BLIND_ALLOCATOR_CALLS:
    case BLIND_GLOBAL_ALLOCATOR:
        return !figure.of_copies;
    default:
        return true;
    }
}
