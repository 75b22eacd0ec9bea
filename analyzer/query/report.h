/* All that a renderer needs: the answers to one command line.
 *
 * Every figure in it has the filters applied. Renderers may add to the catalog's string pool and
 * the site index's caches, and change nothing else. */
#pragma once

#include "analyzer/compare/diff.h"
#include "analyzer/compare/increase.h"
#include "analyzer/growth/growth.h"
#include "analyzer/inspect/by_site.h"
#include "analyzer/replay/source.h"
#include "common/base/ranking.h"
#include "common/suppress/suppressions.h"

typedef enum { BY_NOTHING, BY_FUNCTION, BY_MODULE, BY_TYPE, BY_TAG } breakdown_key;

/* The field of an option that was not given is zero. */
typedef struct {
    name_list paths; /* several are summed */
    filter_options filter;
#define OPTION(type, field, ...) type field;
#define FILTER(...)
#include "analyzer/query/option_list.h"

    const char *by_tag;            /* the key of BY_TAG */
    bool has_top, has_metric;      /* the report's own `metric` has the default filled in */
    suppression_list suppressions; /* what is in `suppression_paths` */
    const budget_list *budgets;    /* what is in `budget_texts` and `budget_paths`; or NULL */
    bool uses_debuginfod;          /* never while recording, since it may go to the network */
} report_options;

typedef struct report {
    const report_options *options;
    metric metric;

    /* The one file's profile, or the sum of several (see analyzer/compare/merge.h). With --at, its
     * live figures are the heap at that instant. */
    profile *profile;
    site_index *index;
    site_list sites; /* site N is item N - 1 */

    bool replayed;           /* the figures come from events, and not from the stored summaries */
    bool filtered;           /* by the user, so that they need not explain the RSS */
    uint64_t from_ns, to_ns; /* the period that the figures cover */

    error why_no_leaks; /* why the sum of the leaks is not known; "" if it is */

    program_table *programs; /* NULL unless each program is judged on its own */

    growth_list growing;
    uint64_t *peak_without_bytes; /* like `sites`; NULL without --what-if */

    struct report *base; /* the earlier profile under the same options; NULL without --diff */
    diff changes;
    increase_list increases; /* the verdicts of --max-increase */
    verdict_list verdicts;   /* of the budgets */

    ARRAY(profile_source) sources; /* none in a report made from a loaded profile */
    selection kept;
} report;

/* `options` must outlive the report. Returns NULL on failure. */
report *report_create(const report_options *options, error *failure);

/* The default report of a profile that is loaded already, and must outlive it, with the verdicts
 * of any budgets. It cannot replay. */
report *report_from_profile(profile *loaded, const report_options *options);

void report_destroy(report *self);

/* How many limits of budgets and of --max-increase are broken or unmeasured. */
size_t report_failed_limits(const report *self);

/* Whether some limit is on several programs together, so that one can hide another's growth. */
bool report_mixes_programs(const report *self);

/* Whether --thread and --process keep a thread. */
bool report_keeps_thread(const report *self, uint32_t thread_id);

/* The time to divide by for a rate: the period, or less if recording was stopped in it. */
uint64_t report_recorded_ns(const report *self);

/* Whether the figures end before the run did. */
bool report_is_cut_short(const report *self);

/* The metric's title, but "Live at end" only if that is when the figures end. */
quantity report_metric_title(const report *self, metric which);

/* Ranks the sites whose value is above 0. An item's index is one of `sites`. */
ranking report_rank_sites(const report *self, metric which, size_t limit);

static inline site_finder report_finder(const report *self)
{
    return (site_finder){self->profile, self->index};
}

static inline const site *report_site(const report *self, uint32_t id)
{
    return &self->sites.items[id - 1];
}

/* Whether a time is within the period that the figures cover. */
static inline bool report_covers(const report *self, uint64_t time_ns)
{
    return time_ns >= self->from_ns && time_ns <= self->to_ns;
}

/* Whether the run measured a metric, in each of its processes. If not, a figure is at best a part
 * of the truth, and every format says "not measured" or null in its place. */
bool report_measures(const report *self, metric which);

/* Whether there is a base, and both runs measured the metric. */
static inline bool report_compares(const report *self, metric which)
{
    return self->base != NULL && report_measures(self, which) && report_measures(self->base, which);
}

/* What the peak would fall by without the site at that index. Needs --what-if. */
uint64_t report_saving(const report *self, size_t place);

typedef struct {
    /* Called before the events of each file, with the blocks that were live before the first of
     * them: none, unless older events gave way. Each file has its own times, blocks and call
     * numbers. May be NULL. */
    void (*begin_file)(void *context, size_t file_index, const seed_list *seeds);
    event_visitor *visit;
    void *context;
} replay_sink;

/* Gives the events that pass the filters (see analyzer/replay/event_filter.h), with the ids of the
 * report's catalog. They start at `run.events_from_ns`. An origin's site is site_index_find of its
 * stack, and an event's weight is counting_weigh with its file's interval. To follow live memory,
 * give the events to a ledger (analyzer/replay/ledger.h). */
bool report_replay(const report *self, const replay_sink *sink, error *failure);
