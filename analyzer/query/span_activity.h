/* When the costliest span paths were open, in memory that does not grow with their calls. */
#pragma once

#include "analyzer/query/groups.h"
#include "common/model/event.h"

enum { ACTIVITY_CELLS = 240 };

typedef struct {
    uint64_t start_ns, end_ns;
} period;

typedef struct {
    uint32_t row; /* from 1; 0 when the call has ended or its path is not followed */
    uint64_t start_ns;
} followed_call;

typedef struct {
    span_tree rows; /* the paths that are followed, as groups_span_tree gives them */
    period whole;
    uint64_t cell_ns, recent_cell;
    uint32_t *row_of_span;
    period (*cells)[ACTIVITY_CELLS]; /* for each row, around the calls that began in each cell */
    ARRAY(followed_call) calls;      /* by number */
} span_activity;

void span_activity_init(span_activity *self, const profile *spans, size_t most_paths, period whole);
void span_activity_free(span_activity *self);

/* Takes an EVENT_SPAN_BEGIN or an EVENT_SPAN_END. */
void span_activity_add(span_activity *self, const event *next);

/* Takes the calls that are still open to last until the end. */
void span_activity_end_calls(span_activity *self);

/* Gives the periods of a row in order, and returns their number. Calls that are too close to draw
 * apart make one period. */
size_t span_activity_periods(const span_activity *self, size_t row, period out[ACTIVITY_CELLS]);
