/* The limits of one budget, such as "allocations <= 10, peak <= 64 KiB". */
#pragma once

#include "common/model/figures.h"

typedef enum {
    LIMIT_ALLOCATIONS,
    LIMIT_ALLOCATED,
    LIMIT_PEAK,
    LIMIT_RETAINED,
    LIMIT_COPIES,
    LIMIT_COPIED,
    LIMIT_LEAKED, /* an inspection measures it, and no call_cost */
    LIMIT_KINDS
} limit_kind;

typedef struct {
    bool given[LIMIT_KINDS];
    uint64_t most[LIMIT_KINDS];
} limits;

/* Reads limits with no span name before them. An empty or ambiguous text is an error. */
bool limits_parse(const char *text, limits *out, error *failure);

/* The steps of limits_parse, for callers whose limits have other values, such as "peak <= 5%".
 * limits_visit gives each limit with its spaces and signs made plain, limit_read splits one at its
 * "<=", and limit_read_amount reads the value as a size or a count. */
typedef bool limit_visitor(void *context, const char *text, error *failure);
bool limits_visit(const char *text, limit_visitor *visit, void *context, error *failure);
bool limit_read(const char *text, limit_kind *kind, const char **value, error *failure);
bool limit_read_amount(limit_kind kind, const char *value, uint64_t *amount, error *failure);

/* The word for a limit, as budgets spell it. */
const char *limit_name(limit_kind kind);
bool limit_is_bytes(limit_kind kind);
bool limit_is_of_copies(limit_kind kind);

/* The figure of a call that a limit applies to; 0 for LIMIT_LEAKED. */
uint64_t limit_actual(limit_kind kind, const call_cost *spent);

/* The length in bytes of the space that `text` starts with, no-break ones included; or 0. */
size_t budget_space_length(const char *text);
char *budget_skip_spaces(const char *text);
