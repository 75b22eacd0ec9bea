/* Calls of spans: which one is current on each thread, and which one owns each block.
 *
 * A call has a number while it is open, which a later call takes over. A block can outlive the call
 * that allocated it, and its free then counts for the nearest enclosing call that is still open. So
 * threads and blocks refer to a *scope*: a reference-counted node that stays after its call has
 * ended, and links to the scope around it. Scope 0 and call 0 mean "outside all spans". */
#pragma once

#include "recorder/output/sink.h"
#include "recorder/tracking/clock.h"
#include "recorder/tracking/names.h"
#include "recorder/tracking/thread_view.h"

typedef struct {
    uint32_t parent, references;
    uint32_t call; /* 0 once it has ended */
    uint32_t path;
} scope;

typedef struct {
    uint64_t begin_ns, first_chunk, lost_events;
    uint32_t thread, interruptions, depth, next_free;
    bool began_stopped, inherited;
} open_call;

/* The scopes and open calls of the whole run. */
typedef struct {
    ARRAY(scope) scopes; /* a free one links to the next through `parent` */
    uint32_t free_scope;
    ARRAY(char *) tags; /* by scope: a tag list, or NULL; may be shorter than `scopes` */
    ARRAY(open_call) calls;
    uint32_t free_call;
    uint64_t latest_ns; /* of any begin or end, which the time of other events may lag behind */
    bool too_many_paths, pooled_known_name, stale_context; /* warned of */
    id_map names_in_paths; /* filled when there are too many paths */

    profile_draft *draft;
    event_sink *sink;
    const run_clock *clock;
    const _Atomic uint64_t *lost_events; /* the run's count, which the shims add to */
} span_tracker;

/* The shim names a call by a handle, whose low bits are the index of a slot. */
typedef struct {
    uint64_t handle;
    uint32_t scope;
} span_slot;

/* The spans of one process. */
typedef struct {
    ARRAY(span_slot) slots;
    name_list names;
    bool stopped;           /* recording is off */
    uint32_t interruptions; /* a call during which this changes may have missed events */
} process_spans;

/* A call that has just ended, kept for the REQUEST_MEASURE that follows. */
typedef struct {
    uint64_t handle, first_chunk, begin_ns;
    uint32_t call, path;
    uint8_t flags;
    call_cost cost;
} ended_call;

void scopes_init(span_tracker *self, profile_draft *draft, event_sink *sink, const run_clock *clock,
                 const _Atomic uint64_t *lost_events);
void scopes_free(span_tracker *self);

/* The nearest scope from `id` outwards whose call is open, or 0. */
static inline uint32_t scopes_nearest_open(const span_tracker *self, uint32_t id)
{
    const scope *scopes = self->scopes.items;
    while (id != 0 && scopes[id].call == 0)
        id = scopes[id].parent;
    return id;
}

/* Adds a reference, and returns `id`. */
static inline uint32_t scopes_hold(span_tracker *self, uint32_t id)
{
    if (id != 0)
        self->scopes.items[id].references++;
    return id;
}

static inline void scopes_release(span_tracker *self, uint32_t id)
{
    scope *scopes = self->scopes.items;
    while (id != 0 && --scopes[id].references == 0) {
        uint32_t parent = scopes[id].parent;
        scopes[id].parent = self->free_scope;
        self->free_scope = id;
        id = parent;
    }
}

/* These take the fields of RECORD_SPAN_BEGIN, RECORD_SPAN_END and RECORD_CONTEXT, unchecked.
 * `*judged` is filled if the end has SPAN_JUDGED. */
void scopes_begin(span_tracker *self, process_spans *owner, thread_view *view,
                  uint64_t name_and_flags, uint64_t handle, uint64_t ticks);
void scopes_end(span_tracker *self, process_spans *owner, thread_view *view, uint64_t flags,
                uint64_t handle, uint64_t ticks, ended_call *judged);
void scopes_set_context(span_tracker *self, process_spans *owner, thread_view *view,
                        uint64_t handle, bool is_inherited);

/* Gives up the references of a thread that has ended. */
static inline void scopes_end_thread(span_tracker *self, const thread_view *view)
{
    scopes_release(self, view->scope);
    scopes_release(self, view->inherited_scope);
}

/* Keeps "key=value" for an open span, so that an inspection can tell the tags of each block. */
void scopes_tag(span_tracker *self, const process_spans *owner, uint64_t handle, const char *tag);

/* The tags of a scope and of those around it, as a tag list that the caller frees; or NULL. */
char *scopes_tags_of(const span_tracker *self, uint32_t id);

/* The call of an open span, or its path; or 0. */
uint32_t scopes_call_of(const span_tracker *self, const process_spans *owner, uint64_t handle);
uint32_t scopes_path_of(const span_tracker *self, const process_spans *owner, uint64_t handle);

/* Ends the calls that are open in a process that has ended, with a warning if it `exited`. */
void scopes_end_all(span_tracker *self, process_spans *owner, bool exited);
