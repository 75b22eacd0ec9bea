/* A blind spot is a reason that calls of a process may have been missed. The profile's figures are
 * then too low by an unknown amount, so no budget that it touches may pass. */
#pragma once

#include "common/base/base.h"

/* The file stores these by name, and a new one raises its version. */
typedef enum {
    BLIND_OWN_MALLOC,       /* a module's malloc comes before the shim's */
    BLIND_LINKED_ALLOCATOR, /* a module holds an allocator, under names that the shim lacks */
    BLIND_ALLOCATOR_CALLS,  /* a module imports an allocator's own interface, such as mallocx */
    BLIND_GLOBAL_ALLOCATOR, /* the Rust crate made an allocation, and the shim did not see it */
    BLIND_DEEP_BIND,        /* a plugin binds past the shim */
    BLIND_NAMESPACE,        /* a plugin has a libc of its own */
    BLIND_ABSENT_CHILD,     /* a program that the process started is not in the profile */
    BLIND_SPAN_CALLS,       /* calls of spans were not counted under their own names */
    BLIND_STOPPED,          /* a run that was to be recorded whole was stopped from outside */
    BLIND_KINDS
} blind_kind;

typedef struct {
    uint32_t process; /* 0 when unknown, which stands for every process */
    blind_kind kind;
    const char *reason; /* a sentence for the user; the catalog's string */
    bool has_spans;     /* the process began a span */
} blind_spot;

typedef ARRAY(blind_spot) blind_spot_list;

/* The kind of figure that a limit is on. */
typedef struct {
    bool of_span;   /* rather than of the whole run */
    bool of_copies; /* rather than of the heap */
} blind_question;

bool blind_spot_touches(const blind_spot *self, blind_question figure);
