/* Span handles, and each thread's current span. The recorder does the counting. */
#pragma once

#include "preload/record/producer.h"

heapprof_span spans_begin(const char *name);
void spans_end(heapprof_span span);

/* Ends a span that is to be measured, on an entered producer. Returns false if it was not open. */
bool spans_end_on(producer *owner, heapprof_span span);

/* See `here` and `guard_ends` in heapprof.h. */
uintptr_t spans_here(void);
void spans_guard_ends(heapprof_span span, uintptr_t begun_at);

heapprof_context spans_context_get(void);
heapprof_context spans_context_set(heapprof_context context);
