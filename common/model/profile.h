/* A profile in memory: all that its file holds, but for the events. */
#pragma once

#include "common/model/blind_spot.h"
#include "common/model/figures.h"
#include "common/model/inspection.h"

typedef enum { STATE_RUNNING, STATE_COMPLETE, STATE_TRUNCATED } run_state;
extern const char *const run_state_names[]; /* ends with NULL */

typedef struct {
    run_state state;
    uint64_t started_unix_ns;
    uint64_t duration_ns;
    uint64_t recorded_ns;    /* 0 when recording was stopped throughout */
    uint64_t stopped_ns;     /* for how long recording was stopped in any running process */
    uint64_t events_from_ns; /* above 0 when the oldest events gave way; set by the store */
    uint64_t last_chunk;     /* the number of the newest stored chunk; set by the store */
    uint64_t lost_events;
    bool attached; /* to a running process, whose older blocks are not known */
#define STORED(type, field, ...) type field;
#include "common/wire/setting_list.h"
    /* The profiler's own cost: the recorder's peak RSS, the rings, and the program's waits. */
    uint64_t recorder_bytes, ring_bytes, waited_ns;
    /* With HEAPPROF_VERIFY=1: stacks compared with a full unwind, and those that differed. */
    uint64_t verified_stacks, wrong_stacks;
} run_facts;

/* A line of the user's own code, and all that is charged to it. Strings are the catalog's. */
typedef struct {
    uint32_t id;          /* 1, 2, 3... by bytes at the peak, then allocated, then copied */
    const char *function; /* short and readable; "module+0xoffset" when unknown */
    const char *file;     /* "" when unknown */
    uint32_t line;
    const char *module; /* its path, or "" */
    bool named;         /* false when `function` is a module and an offset */
    const char *caller; /* the user's function that sets it apart, or "" */
    const char *via;    /* the library call or wrapper that it went through, or "" */
    cost costs[ORIGIN_KINDS];
} site;

typedef ARRAY(site) site_list;

/* The allocations of one origin that gave no block. */
typedef struct {
    uint32_t origin;
    uint64_t calls, largest_bytes;
} failed_allocation;

typedef ARRAY(failed_allocation) failure_list;

typedef struct {
    uint32_t format_version; /* of the file that it was loaded from, or 0 */
    run_facts run;
    ARRAY(const char *) warnings; /* one line each, from index 0; strings are the catalog's */
    blind_spot_list blind_spots;  /* their reasons are among the warnings too */
    failure_list failures;
    run_catalog catalog;
    figures figures;
    ARRAY(inspection) inspections; /* by time, from index 0 */
    bool is_inspection_named;      /* a report is about one by name, and not the last; not stored */
    /* Not stored either: see analyzer/compare/programs.h. */
    const char *program;             /* the one that this is the run of, or NULL */
    bool is_split, is_absent;        /* into programs; that program never ran */
    const inspection *base_snapshot; /* that of --diff, if both are snapshots; not stored */
} profile;

void profile_init(profile *self);
void profile_free(profile *self);

/* The one inspection of --snapshot or --core, which record no calls; NULL for any other profile. */
static inline const inspection *profile_snapshot(const profile *self)
{
    const inspection *first = self->inspections.count > 0 ? self->inspections.items : NULL;
    return first != NULL &&
                   (first->cause == INSPECTION_OF_SNAPSHOT || first->cause == INSPECTION_OF_CORE)
               ? first
               : NULL;
}

/* Infers what a loaded profile of an earlier format does not store, from what it does. */
void profile_migrate(profile *loaded);

/* Adds a warning, unless the same one is there. */
void profile_warn(profile *self, const char *format, ...) __attribute__((format(printf, 2, 3)));
