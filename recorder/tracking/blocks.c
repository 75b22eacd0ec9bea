#include "recorder/tracking/blocks.h"

#define RARE __attribute__((noinline))
#define FLATTENED __attribute__((flatten, noinline))

RARE void blocks_find_origin(event_accounts *self, const thread_view *view, known_stack *stack,
                             uint32_t span, origin_kind kind)
{
#define AS_NAME(function, name) name,
    static const char *const names[] = {ALLOCATION_FUNCTIONS(AS_NAME)};
    const char *name = string_pool_add(&self->draft->profile.catalog.strings,
                                       kind == ORIGIN_HEAP ? names[stack->called] : NULL);
    stack->use = blocks_use(span, kind);
    stack->origin = interner_origin(&self->draft->ids,
                                    (origin){view->process->id, stack->stack, span, kind, name});
}

FLATTENED void blocks_emit_free(event_accounts *self, const thread_view *view, const block *freed,
                                uint8_t flags)
{
    event next = blocks_event(self, view, EVENT_FREE, freed, flags);
    if (freed->owner != 0) {
        next.call = self->spans.scopes.items[scopes_nearest_open(&self->spans, freed->owner)].call;
        scopes_release(&self->spans, freed->owner);
    }
    tally_add_free(self->sink.sums, &next);
    if (chunk_add_free(self->sink.events, &next))
        sink_allow_plain(&self->sink);
    else
        sink_replace_chunk(&self->sink);
}

/* The address is in use again, so the block that was there was freed by a call that no hook saw. */
static RARE void free_unseen(event_accounts *self, const thread_view *view, uint64_t address)
{
    block stale;
    if (heap_release(view->process->live, address, &stale))
        blocks_emit_free(self, view, &stale, 0);
    if (self->unseen_frees++ == 0 || self->unseen_free_process != view->process->id)
        draft_add_blind_spot(
            self->draft, view->process->id, BLIND_ALLOCATOR_CALLS, "free",
            "some blocks were freed by calls that are not followed, such as the "
            "reset of an arena; they count as live until their address is used again");
    self->unseen_free_process = view->process->id;
}

FLATTENED void blocks_allocate_any(event_accounts *self, thread_view *view, known_stack *stack,
                                   uint64_t size, uint64_t address)
{
    uint32_t owner = scopes_hold(&self->spans, scopes_nearest_open(&self->spans, view->scope));
    scope current = self->spans.scopes.items[owner];
    block added = {size, self->sink.last_block + 1,
                   blocks_origin(self, view, stack, current.path, ORIGIN_HEAP), owner};
    while (!heap_insert(view->process->live, address, &added))
        free_unseen(self, view, address);
    blocks_note_newest(self, view, &added);
    event next = blocks_event(self, view, EVENT_ALLOC, &added, 0);
    next.call = current.call;
    tally_add_alloc(self->sink.sums, &next);
    if (chunk_add_alloc(self->sink.events, &next))
        sink_allow_plain(&self->sink);
    else
        sink_replace_chunk(&self->sink);
}

/* Takes the block that a free header names out of the process's table. */
static bool take(const thread_view *view, uint64_t header, block *freed)
{
    uint64_t address = wire_free_address(header);
    bool known = heap_release(view->process->live, address, freed);
    if (__builtin_expect(view->process->family != NULL, 0))
        forks_note_free(view->process->family, address, known ? freed : NULL);
    return known;
}

FLATTENED void blocks_free_any(event_accounts *self, thread_view *view, uint64_t header)
{
    block freed;
    if (take(view, header, &freed))
        blocks_emit_free(self, view, &freed,
                         blocks_temporary_flag(view, header, &freed) |
                             (blocks_judge_outgrown(view, &freed) ? EVENT_OUTGROWN : 0));
}

void blocks_begin_realloc(event_accounts *self, thread_view *view, uint64_t header)
{
    if (view->reallocating_address != 0)
        blocks_emit_free(self, view, &view->reallocating, 0);
    bool known = take(view, header, &view->reallocating);
    view->reallocating_address = known ? wire_free_address(header) : 0;
    if (known && view->reallocating_address == 0)
        blocks_emit_free(self, view, &view->reallocating, 0);
}

void blocks_cancel_realloc(event_accounts *self, thread_view *view)
{
    const process_blocks *owner = view->process;
    uint64_t address = view->reallocating_address;
    if (address == 0)
        return;
    view->reallocating_address = 0;
    if (!heap_insert(owner->live, address, &view->reallocating))
        blocks_emit_free(self, view, &view->reallocating, 0);
}

FLATTENED void blocks_reallocate(event_accounts *self, thread_view *view, known_stack *stack,
                                 uint64_t size, uint64_t address, uint64_t replaced)
{
    block freed = view->reallocating;
    bool known = view->reallocating_address != 0;
    if (wire_kind(replaced) == RECORD_REALLOC_BEGIN)
        view->reallocating_address = 0;
    else
        known = take(view, replaced, &freed);
    uint8_t flags =
        blocks_temporary_flag(view, replaced, &freed) | (size > freed.size ? EVENT_OUTGROWN : 0);
    if (known && freed.owner == 0 && self->sink.takes_plain_frees)
        blocks_emit_plain_free(self, view, &freed, flags);
    else if (known)
        blocks_emit_free(self, view, &freed, flags);
    if (address != 0)
        blocks_allocate(self, view, stack, size, address);
    view->may_outgrow = 0;
}

event blocks_charge(event_accounts *self, const thread_view *view, uint32_t stack, origin_kind kind,
                    const char *name)
{
    scope current = self->spans.scopes.items[scopes_nearest_open(&self->spans, view->scope)];
    origin wanted = {view->process->id, stack, current.path, kind, name};
    return (event){.thread = view->id,
                   .origin = interner_origin(&self->draft->ids, wanted),
                   .call = current.call};
}

block blocks_emit_non_heap(event_accounts *self, const thread_view *view, uint32_t origin_id,
                           uint32_t owner, uint64_t size, uint8_t flags)
{
    owner = scopes_hold(&self->spans, scopes_nearest_open(&self->spans, owner));
    block added = {size, ++self->sink.last_block, origin_id, owner};
    sink_emit(&self->sink, (event){.kind = EVENT_ALLOC,
                                   .flags = flags,
                                   .thread = view->id,
                                   .origin = origin_id,
                                   .call = self->spans.scopes.items[owner].call,
                                   .size = size,
                                   .block = added.number});
    return added;
}

static void release_owner(void *spans, uint32_t owner)
{
    scopes_release(spans, owner);
}

void blocks_drop_table(span_tracker *spans, heap *table)
{
    heap_destroy(table, release_owner, spans);
}
