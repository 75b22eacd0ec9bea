#include "recorder/tracking/scopes.h"

#include "common/model/tag_list.h"

enum { MAX_PATHS = 1 << 14 };

#define FLATTENED __attribute__((flatten, noinline))

void scopes_init(span_tracker *self, profile_draft *draft, event_sink *sink, const run_clock *clock,
                 const _Atomic uint64_t *lost_events)
{
    *self =
        (span_tracker){.draft = draft, .sink = sink, .clock = clock, .lost_events = lost_events};
    ARRAY_EXTEND(self->scopes, 1);
    ARRAY_EXTEND(self->calls, 1);
}

void scopes_free(span_tracker *self)
{
    ARRAY_FREE_WITH(self->tags, free(*item));
    ARRAY_FREE(self->scopes);
    ARRAY_FREE(self->calls);
    id_map_free(&self->names_in_paths);
}

/* A budget on a name whose calls are all pooled fails as never run. One on a name that also has a
 * path of its own would pass without them. */
static void check_pooled_name(span_tracker *self, const char *name)
{
    const run_catalog *catalog = &self->draft->profile.catalog;
    bool is_first = self->names_in_paths.count == 0;
    for (size_t id = 1; is_first && id < catalog->spans.count; id++)
        id_map_add(&self->names_in_paths, (uintptr_t)catalog->spans.items[id].name, 1);
    if (self->pooled_known_name || id_map_find(&self->names_in_paths, (uintptr_t)name) == 0)
        return;
    self->pooled_known_name = true;
    blind_table_note_spans(&self->draft->blind, 0);
    draft_add_blind_spot(self->draft, 0, BLIND_SPAN_CALLS, "",
                         "some calls of span \"%.60s\" are pooled as \"%s\"", name, NAMES_OTHER);
}

static __attribute__((noinline)) uint32_t overflow_path(span_tracker *self, uint32_t parent,
                                                        const char *name)
{
    if (!self->too_many_paths)
        draft_warn(self->draft, "more than %d distinct span paths: the rest are pooled as \"%s\"",
                   MAX_PATHS, NAMES_OTHER);
    self->too_many_paths = true;
    const char *other = draft_text(self->draft, NAMES_OTHER);
    if (name != other)
        check_pooled_name(self, name);
    if (self->draft->profile.catalog.spans.items[parent].name == other)
        return parent;
    return interner_span_path(&self->draft->ids, parent, other);
}

static __attribute__((noinline)) uint32_t find_path(span_tracker *self, const process_spans *owner,
                                                    uint32_t parent, uint64_t name_id)
{
    const char *name = names_text(&owner->names, self->draft, name_id);
    if (self->draft->profile.catalog.spans.count > MAX_PATHS &&
        !interner_has_span_path(&self->draft->ids, parent, name))
        return overflow_path(self, parent, name);
    return interner_span_path(&self->draft->ids, parent, name);
}

/* A name is mostly used under the same parent as last time, so each remembers its last path. */
static uint32_t path_of(span_tracker *self, const process_spans *owner, uint32_t parent,
                        uint64_t name_id)
{
    if (name_id >= owner->names.count)
        return find_path(self, owner, parent, name_id);
    known_name *name = &owner->names.items[name_id];
    if (name->last_path == 0 || name->last_parent != parent) {
        name->last_parent = parent;
        name->last_path = find_path(self, owner, parent, name_id);
    }
    return name->last_path;
}

static uint32_t new_scope(span_tracker *self)
{
    uint32_t id = self->free_scope;
    if (id != 0) {
        self->free_scope = self->scopes.items[id].parent;
        return id;
    }
    ARRAY_EXTEND(self->scopes, self->scopes.count + 1);
    return (uint32_t)self->scopes.count - 1;
}

/* Releases a slot's previous scope, and returns one that holds a reference to `parent`. If only the
 * slot refers to the old one and its parent is the same, as in a loop, it is used again. */
static uint32_t renew_scope(span_tracker *self, uint32_t old, uint32_t parent)
{
    const scope *last = &self->scopes.items[old];
    if (last->references == 1 && last->parent == parent)
        return old;
    scopes_hold(self, parent);
    scopes_release(self, old);
    return new_scope(self);
}

static uint32_t new_call(span_tracker *self)
{
    uint32_t call = self->free_call;
    if (call != 0) {
        self->free_call = self->calls.items[call].next_free;
        return call;
    }
    if (self->calls.count == EVENT_MAX_CALLS)
        return 0;
    ARRAY_EXTEND(self->calls, self->calls.count + 1);
    return (uint32_t)self->calls.count - 1;
}

static uint32_t scope_of(const process_spans *owner, uint64_t handle)
{
    uint32_t slot = wire_span_slot(handle);
    if (slot >= owner->slots.count || owner->slots.items[slot].handle != handle)
        return 0;
    return owner->slots.items[slot].scope;
}

uint32_t scopes_call_of(const span_tracker *self, const process_spans *owner, uint64_t handle)
{
    return self->scopes.items[scope_of(owner, handle)].call;
}

uint32_t scopes_path_of(const span_tracker *self, const process_spans *owner, uint64_t handle)
{
    return self->scopes.items[scope_of(owner, handle)].path;
}

void scopes_tag(span_tracker *self, const process_spans *owner, uint64_t handle, const char *tag)
{
    uint32_t id = scope_of(owner, handle);
    ARRAY_EXTEND(self->tags, (size_t)id + 1);
    tag_list_set(&self->tags.items[id], tag);
}

char *scopes_tags_of(const span_tracker *self, uint32_t id)
{
    char *all = NULL;
    for (; id != 0; id = self->scopes.items[id].parent)
        if (id < self->tags.count && self->tags.items[id] != NULL)
            tag_list_append(&all, self->tags.items[id]);
    return all;
}

static void make_current(span_tracker *self, thread_view *view, uint32_t id)
{
    scopes_hold(self, id);
    scopes_release(self, view->scope);
    view->scope = id;
}

static uint64_t lost_so_far(const span_tracker *self)
{
    return atomic_load_explicit(self->lost_events, memory_order_relaxed);
}

static uint8_t coverage_flags(const span_tracker *self, const process_spans *owner,
                              const open_call *began)
{
    if (owner->interruptions != began->interruptions || lost_so_far(self) != began->lost_events)
        return EVENT_INTERRUPTED;
    return began->began_stopped ? EVENT_UNRECORDED : 0;
}

/* `result` may be NULL. */
static void end_call(span_tracker *self, const process_spans *owner, uint32_t id,
                     uint32_t thread_id, uint64_t time_ns, uint8_t flags, ended_call *result)
{
    scope *ending = &self->scopes.items[id];
    uint32_t call = ending->call;
    assert(call != 0);
    open_call *began = &self->calls.items[call];
    flags |= coverage_flags(self, owner, began);
    time_ns = number_max(time_ns, began->begin_ns);
    self->latest_ns = number_max(self->latest_ns, time_ns);
    if (self->sink->copy_count > 0)
        sink_flush_copies(self->sink);
    if (result != NULL)
        *result = (ended_call){.first_chunk = began->first_chunk,
                               .begin_ns = began->begin_ns,
                               .call = call,
                               .path = ending->path,
                               .flags = flags,
                               .cost = tally_call_cost(self->sink->sums, call, time_ns)};
    began->next_free = self->free_call;
    self->free_call = call;
    ending->call = 0;
    sink_emit_timed(self->sink, &(event){.kind = EVENT_SPAN_END,
                                         .flags = flags,
                                         .thread = thread_id,
                                         .call = call,
                                         .time_ns = time_ns});
}

static __attribute__((noinline)) void abandon_call(span_tracker *self, const process_spans *owner,
                                                   uint32_t id)
{
    const open_call *began = &self->calls.items[self->scopes.items[id].call];
    /* A forked child is not expected to return through the spans that it inherited. */
    end_call(self, owner, id, began->thread, number_max(self->latest_ns, self->sink->now_ns),
             began->inherited ? 0 : EVENT_UNFINISHED, NULL);
}

static uint32_t process_of(const span_tracker *self, const thread_view *view)
{
    return self->draft->profile.catalog.threads.items[view->id].process;
}

FLATTENED void scopes_begin(span_tracker *self, process_spans *owner, thread_view *view,
                            uint64_t name_and_flags, uint64_t handle, uint64_t ticks)
{
    if (wire_span_slot(handle) >= owner->slots.count) {
        ARRAY_EXTEND(owner->slots, wire_span_slot(handle) + 1);
        blind_table_note_spans(&self->draft->blind, process_of(self, view));
    }
    span_slot *slot = &owner->slots.items[wire_span_slot(handle)];
    if (self->scopes.items[slot->scope].call != 0)
        abandon_call(self, owner, slot->scope);

    uint32_t parent = scopes_nearest_open(self, view->scope);
    scope outer = self->scopes.items[parent];
    uint32_t depth = self->calls.items[outer.call].depth + 1;
    uint32_t call = depth <= WIRE_MAX_SPAN_DEPTH ? new_call(self) : 0;
    if (call == 0)
        return;
    uint32_t path = path_of(self, owner, outer.path, name_and_flags % WIRE_NAMES);
    uint32_t id = renew_scope(self, slot->scope, parent);
    if (id < self->tags.count) {
        free(self->tags.items[id]);
        self->tags.items[id] = NULL;
    }
    uint64_t begin_ns = clock_to_ns(self->clock, ticks);
    self->latest_ns = number_max(self->latest_ns, begin_ns);
    self->scopes.items[id] = (scope){parent, 1, call, path};
    self->calls.items[call] = (open_call){.begin_ns = begin_ns,
                                          .first_chunk = self->sink->chunk_number,
                                          .lost_events = lost_so_far(self),
                                          .thread = view->id,
                                          .interruptions = owner->interruptions,
                                          .depth = depth,
                                          .began_stopped = owner->stopped,
                                          .inherited = name_and_flags & SPAN_INHERITED};
    *slot = (span_slot){handle, id};
    make_current(self, view, id);
    sink_emit_timed(self->sink, &(event){.kind = EVENT_SPAN_BEGIN,
                                         .thread = view->id,
                                         .span = path,
                                         .call = call,
                                         .time_ns = begin_ns,
                                         .parent_call = outer.call});
}

FLATTENED void scopes_end(span_tracker *self, process_spans *owner, thread_view *view,
                          uint64_t flags, uint64_t handle, uint64_t ticks, ended_call *judged)
{
    /* A forked child may end a span that was open on another thread of its parent. */
    uint32_t id = scope_of(owner, handle);
    if (self->scopes.items[id].call == 0)
        return;
    end_call(self, owner, id, view->id, clock_to_ns(self->clock, ticks), 0,
             flags & SPAN_JUDGED ? judged : NULL);
    if (flags & SPAN_JUDGED)
        judged->handle = handle;
    if (flags & SPAN_LEFT)
        make_current(self, view, self->scopes.items[id].parent);
}

void scopes_set_context(span_tracker *self, process_spans *owner, thread_view *view,
                        uint64_t handle, bool is_inherited)
{
    uint32_t id = handle != 0 ? scope_of(owner, handle) : 0;
    if (is_inherited && view->inherited_scope == 0) {
        view->inherited_scope = scopes_hold(self, id);
        self->draft->profile.catalog.threads.items[view->id].span = self->scopes.items[id].path;
        update_marks_change(&self->draft->sent.threads, view->id);
    }
    /* A thread of a pool returns to this span after each task, long after its handle is stale. */
    id = is_inherited ? view->inherited_scope : id;
    /* Events under an unknown context may belong to any open call, so all those count as
     * interrupted. */
    owner->interruptions += handle != 0 && id == 0;
    if (handle != 0 && id == 0 && !self->stale_context) {
        self->stale_context = true;
        draft_warn(self->draft,
                   "a context was set that is unknown, or whose span ended long before; "
                   "its events belong to no span");
    }
    make_current(self, view, id);
}

void scopes_end_all(span_tracker *self, process_spans *owner, bool exited)
{
    size_t unfinished = 0;
    uint32_t example = 0;
    for (size_t i = 0; i < owner->slots.count; i++) {
        uint32_t id = owner->slots.items[i].scope;
        scope open = self->scopes.items[id];
        if (open.call != 0) {
            if (!self->calls.items[open.call].inherited && unfinished++ == 0)
                example = open.path;
            abandon_call(self, owner, id);
        }
        scopes_release(self, id);
    }
    ARRAY_FREE(owner->slots);
    if (exited && unfinished > 0)
        draft_warn(self->draft, "span \"%s\" was never ended%s",
                   self->draft->profile.catalog.spans.items[example].name,
                   unfinished > 1 ? ", and neither were other calls" : "");
}
