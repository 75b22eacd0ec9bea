/* Spreads each thread's span calls over lanes, so that those of one lane nest strictly, as trace
 * viewers demand. A call is drawn inside another only if it was made inside it. */
#pragma once

#include "analyzer/query/span_calls.h"

enum { MOST_LANES = 1000 }; /* of one thread; calls that find no room are left out */

typedef struct {
    const listed_call *call;
    uint32_t lane; /* among those of the thread where it began, from 0 */
} placed_call;

typedef ARRAY(placed_call) placed_list;

/* Returns the calls by thread and then by start, outer ones first. Free it with ARRAY_FREE. */
placed_list chrome_place_calls(const call_list *calls);
