/* Checks budgets against a profile. A budget that was not measured exactly never holds.
 *
 * Throughout, `replayed` says that the profile's figures come from a replay of its stored events,
 * as with filters, and so lack any events that gave way to the size bound. */
#pragma once

#include "common/budget/budget_list.h"
#include "common/budget/explanation.h"
#include "common/model/span_match.h"
#include "common/sites/sites.h"

typedef enum { VERDICT_HELD, VERDICT_BROKEN, VERDICT_UNMEASURED } verdict_status;

/* The verdict on one limit of one budget. */
typedef struct {
    const budget *budget;
    const char *program; /* or NULL */
    limit_kind kind;
    verdict_status status;
    uint64_t most;
    uint64_t actual;     /* of the worst call, or the whole run; 0 when unmeasured */
    uint64_t calls;      /* of all the spans that match; 0 for the whole run */
    uint64_t stopped_ns; /* what a figure of the whole run leaves out, by the user's choice */
    char *tags;          /* of the worst call, if it has any and they were kept; or NULL */
    char *reason;        /* why it is unmeasured; otherwise NULL */
    explanation why;     /* of a broken limit, over all calls */
} verdict;

typedef ARRAY(verdict) verdict_list;

/* Appends a verdict for each limit. Of a run that is split into programs, the whole takes those on
 * spans, and each program its own and those on a whole run. `sites` is the last sum of `index`,
 * over the profile's figures. The verdicts point into `budgets`, `whole` and `sites`. */
void budgets_check(const budget_list *budgets, const profile *whole, bool replayed,
                   site_index *index, const site_list *sites, verdict_list *out);

size_t verdicts_count(const verdict_list *self, verdict_status status);
void verdicts_free(verdict_list *self);

/* "held", "broken" or "unmeasured". */
const char *verdict_status_name(verdict_status status);

/* What a budget for `span` (NULL for the whole run) is compared with. */
typedef struct {
    call_cost worst, total; /* of any one call, and of all; the total's peak is the worst one */
    uint64_t leaked_bytes;  /* by all calls */
    uint64_t calls;
    size_t paths;   /* how many match */
    bool never_ran; /* for certain */
} measurement;

/* The figure that a limit is on. `calls` is the measurement's `worst` or its `total`. */
static inline uint64_t measurement_figure(const measurement *self, const call_cost *calls,
                                          limit_kind kind)
{
    return kind == LIMIT_LEAKED ? self->leaked_bytes : limit_actual(kind, calls);
}

/* Returns false, with the reason, if no budget could hold. A limit needs evidence_supports too. */
bool budgets_measure(const profile *whole, span_index *spans, bool replayed, const char *span,
                     measurement *out, error *reason);
