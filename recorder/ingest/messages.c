#include "recorder/ingest/messages.h"

#include "common/base/proc.h"
#include "recorder/ingest/verdict.h"
#include "recorder/processes/children.h"
#include "recorder/processes/identity.h"

enum { MAX_MARKS = 100000 };

static const char *name_of(const message_targets *self, const image *owner, uint64_t id)
{
    return names_text(&owner->spans.names, self->draft, id);
}

/* A thread's first ring starts a new view. Its further rings share that one. */
static bool introduce_thread(const message_targets *self, ring *source, const message *content)
{
    const image *owner = source->image;
    if (content->arguments[1] >= owner->rings.count)
        return false;
    thread_view *view = &owner->rings.items[content->arguments[1]]->own_thread;
    if (view != &source->own_thread && view->id == 0)
        return false;
    source->thread = view;
    if (view != &source->own_thread)
        return true;
    scopes_end_thread(&self->accounts->spans, view);
    run_catalog *catalog = &self->draft->profile.catalog;
    *view = (thread_view){.id = (uint32_t)catalog->threads.count, .process = view->process};
    thread added = {owner->id, (int32_t)content->arguments[0],
                    .name = draft_text(self->draft, content->text)};
    *ARRAY_PUSH(catalog->threads) = added;
    return true;
}

static void rename_thread(const message_targets *self, const image *owner, int32_t tid,
                          const char *name)
{
    FOR_EACH_POINTER (source, owner->rings) {
        uint32_t id = source->own_thread.id;
        thread *named = &self->draft->profile.catalog.threads.items[id];
        if (id != 0 && named->tid == tid) {
            named->name = draft_text(self->draft, name);
            update_marks_change(&self->draft->sent.threads, id);
        }
    }
}

static void give_notice(const message_targets *self, image *owner, uint64_t kind,
                        const char *subject)
{
    static const struct {
        const char *before, *after;
    } texts[NOTICE_KINDS] = {
        [NOTICE_SPAN_ENDED_TWICE] = {"a span was ended twice, or was never begun", ""},
        [NOTICE_SPAN_OUT_OF_ORDER] =
            {"span",
             " was still open when a span around it ended: they were "
             "ended out of order, one was held across an .await, or longjmp skipped its end"},
        [NOTICE_SPAN_TOO_DEEP] = {"span", " would nest more than 256 deep, and is counted with "
                                          "its parent; is a span never ended?"},
        [NOTICE_TOO_MANY_SPANS] = {"span", " is not counted: too many are open at once"},
        [NOTICE_TOO_MANY_NAMES] = {"too many distinct names: from",
                                   " on they are pooled as \"(other)\"; put what varies in a tag"},
        [NOTICE_NULL_NAME] = {"a name was NULL, and is shown as \"(null)\"", ""},
        [NOTICE_LONG_NAME] = {"the name", " is too long, and is cut at 255 bytes"},
        [NOTICE_SHELL_UNPROFILED] =
            {"a command of system or popen did not join the run, and is "
             "not in the profile: it was started without LD_PRELOAD or HEAPPROF_RUN",
             ""},
        [NOTICE_PROBE_UNSEEN] = {"the program's global allocator is not followed; blocks that come "
                                 "from it are missing",
                                 ""},
        [NOTICE_DEEP_BIND] = {"the calls of", " were not seen: it was loaded with RTLD_DEEPBIND"},
        [NOTICE_NAMESPACE] = {"the calls of", " were not seen: dlmopen gave it a libc of its own"},
        [NOTICE_OWN_MALLOC] = {"the malloc of",
                               " comes before the profiler's; calls that end there are not seen"},
        [NOTICE_NO_LIBUNWIND] = {"stacks may end early, because", " cannot be loaded"},
    };
    static const struct {
        bool is_blind;
        blind_kind kind;
    } spots[NOTICE_KINDS] = {
        [NOTICE_SPAN_TOO_DEEP] = {true, BLIND_SPAN_CALLS},
        [NOTICE_TOO_MANY_SPANS] = {true, BLIND_SPAN_CALLS},
        [NOTICE_SHELL_UNPROFILED] = {true, BLIND_ABSENT_CHILD},
        [NOTICE_PROBE_UNSEEN] = {true, BLIND_GLOBAL_ALLOCATOR},
        [NOTICE_DEEP_BIND] = {true, BLIND_DEEP_BIND},
        [NOTICE_NAMESPACE] = {true, BLIND_NAMESPACE},
        [NOTICE_OWN_MALLOC] = {true, BLIND_OWN_MALLOC},
    };
    if (kind >= NOTICE_KINDS)
        return;
    if (kind == NOTICE_OWN_MALLOC && *subject == '\0')
        subject = self->draft->profile.catalog.processes.items[owner->id].command;
    bool is_path = kind >= NOTICE_DEEP_BIND, quoted = *subject != '\0';
    char text[512];
    snprintf(text, sizeof text, "%s%s%.*s%s%s", texts[kind].before, quoted ? " \"" : "",
             is_path ? 255 : 60, subject, quoted ? "\"" : "", texts[kind].after);
    if (spots[kind].is_blind)
        draft_add_blind_spot(self->draft, owner->id, spots[kind].kind, subject, "%s", text);
    else
        draft_warn(self->draft, "%s", text);
}

static void add_amount(const message_targets *self, const ring *source, uint32_t stack,
                       origin_kind kind, const char *name, uint64_t count, uint64_t total)
{
    event next = blocks_charge(self->accounts, source->thread, stack, kind, name);
    next.kind = EVENT_AMOUNT;
    next.count = count;
    next.size = total;
    if (count > 0)
        sink_emit(&self->accounts->sink, next);
}

static void add_coz_gain(const message_targets *self, const ring *source, const char *name,
                         uint64_t gain, uint64_t type)
{
    char label[WIRE_MAX_NAME + 16];
    snprintf(label, sizeof label, "%s (%s)", name, type == COZ_BEGIN ? "begin" : "end");
    if (type == COZ_PROGRESS)
        add_amount(self, source, 0, ORIGIN_PROGRESS, name, gain, 0);
    else
        add_amount(self, source, 0, ORIGIN_COUNT, draft_text(self->draft, label), gain, gain);
}

void messages_add_mark(const message_targets *self, const ring *source, uint64_t ticks,
                       const char *name)
{
    run_catalog *catalog = &self->draft->profile.catalog;
    if (catalog->marks.count > MAX_MARKS) {
        draft_warn(self->draft, "marks after the first %d are left out", MAX_MARKS);
        return;
    }
    sink_flush_copies(&self->accounts->sink);
    sink_advance(&self->accounts->sink, clock_to_ns(self->clock, ticks));
    mark added = {source->image->id, self->accounts->sink.now_ns, draft_text(self->draft, name)};
    *ARRAY_PUSH(catalog->marks) = added;
    sink_emit(&self->accounts->sink, (event){.kind = EVENT_MARK,
                                             .thread = source->thread->id,
                                             .mark = (uint32_t)catalog->marks.count - 1});
}

static void annotate_call(const message_targets *self, const ring *source, message *content)
{
    event next = {.kind = EVENT_SPAN_SIZE,
                  .thread = source->thread->id,
                  .call = scopes_call_of(&self->accounts->spans, &source->image->spans,
                                         content->arguments[0]),
                  .size = content->arguments[1]};
    if (content->kind == MESSAGE_SPAN_TAG) {
        content->text[EVENT_MAX_TEXT] = '\0';
        next.kind = EVENT_SPAN_TAG;
        next.size = 0;
        next.text = content->text;
        if (next.call != 0 && self->control->inspect && self->control->keep_file)
            scopes_tag(&self->accounts->spans, &source->image->spans, content->arguments[0],
                       content->text);
    }
    if (next.call != 0)
        sink_emit(&self->accounts->sink, next);
    else
        draft_warn(self->draft, "a tag or a size was given to a span that is not open");
}

static void note_guard(const message_targets *self, image *owner, const message *content)
{
    uint32_t path = scopes_path_of(&self->accounts->spans, &owner->spans, content->arguments[0]);
    if (path != 0)
        guards_note_end(&self->accounts->guards, &self->draft->profile.catalog, &owner->code, path,
                        content->stack, content->arguments[1], content->arguments[2]);
}

static bool define_name(const message_targets *self, image *owner, uint64_t id,
                        const message *content)
{
    if (id >= WIRE_NAMES || content->length > WIRE_MAX_NAME)
        return false;
    ARRAY_EXTEND(owner->spans.names, id + 1);
    owner->spans.names.items[id] = (known_name){.text = draft_text(self->draft, content->text)};
    return true;
}

static bool load_module(const message_targets *self, image *owner, const message *content)
{
    const uint64_t *arguments = content->arguments;
    size_t id_length = strspn(content->text, "0123456789abcdef");
    if (id_length >= content->length || content->text[id_length] != '\0')
        return false;
    code_range range = {
        .start = arguments[0], .size = arguments[1] - arguments[0], .bias = arguments[2]};
    owner->code.own_pid = owner->own_pid;
    code_load(self->modules, &owner->code, range, content->text, content->text + id_length + 1);
    plans_note_module(self->plans, &owner->code, range.start);
    return true;
}

static bool give_plan(const message_targets *self, ring *source, const message *content)
{
    patch_request request;
    if (content->length != sizeof request)
        return false;
    memcpy(&request, content->text, sizeof request);
    plans_answer(self->plans, &source->image->code, content->arguments[0], &request,
                 source->shared);
    reply_give(ring_owe_reply(source, content->arguments[2]));
    return true;
}

static bool begin_image(const message_targets *self, image *owner, const message *content)
{
    if (owner->began)
        return false;
    const uint64_t *arguments = content->arguments;
    owner->code.shim_address = arguments[1];
    tasks_image_began(self->tasks, owner, owner->foreign_pids ? 0 : (int32_t)arguments[0]);
    images_begin(self->images, owner, arguments[2] != 0, content->text, content->length);
    return true;
}

static void accept_exit(const message_targets *self, ring *source, uint64_t status, uint64_t ticket)
{
    image *owner = source->image;
    rss_read_final(self->rss, owner);
    identity_read_title(self->draft, owner);
    children_check_at_exit(self->tasks, owner);
    tasks_end_image(self->tasks, owner, END_EXIT, (int32_t)(status & 0xff));
    exit_waiter waiter = {ring_owe_reply(source, ticket), owner->pid == self->exits->first_pid,
                          self->clock->now_ns};
    exits_add(self->exits, owner->pid, waiter);
}

static void take_annotation(event_accounts *accounts, image *owner, const uint64_t *arguments)
{
    uint64_t kind = arguments[0], key = arguments[1], last_block = accounts->sink.last_block;
    bool knows_all_blocks = !owner->was_stopped && owner->is_forked == owner->knows_inherited;
    if (kind == ANNOTATE_FORK_BEGINS && knows_all_blocks)
        forks_begin(&accounts->forks, key, &owner->blocks, &owner->annotations);
    else if (kind == ANNOTATE_FORK_ENDS)
        forks_end(key, &owner->blocks, last_block);
    else if (kind == ANNOTATE_FORKED)
        owner->knows_inherited =
            forks_inherit(&accounts->forks, key, &owner->blocks, &owner->annotations);
    else
        annotations_add(&owner->annotations, kind, (address_range){arguments[1], arguments[2]},
                        last_block);
}

static bool handle_process_message(const message_targets *self, ring *source,
                                   const message *content)
{
    image *owner = source->image;
    const uint64_t *arguments = content->arguments;
    switch (content->kind) {
    case MESSAGE_START:
        return begin_image(self, owner, content);
    case MESSAGE_THREAD_NAME:
        rename_thread(self, owner, (int32_t)arguments[0], content->text);
        return true;
    case MESSAGE_MODULE:
        return load_module(self, owner, content);
    case MESSAGE_UNLOAD:
        code_unload(&owner->code, arguments[0]);
        return true;
    case REQUEST_PATCH:
        return give_plan(self, source, content);
    case MESSAGE_PATCHED:
        plans_note_outcome(self->plans, &owner->code, arguments[0], arguments[1], content->text);
        return true;
    case MESSAGE_NAME:
        return define_name(self, owner, arguments[0], content);
    case MESSAGE_SWITCH:
        images_set_recording(self->images, owner, arguments[0] != 0);
        return true;
    case MESSAGE_NOTICE:
        give_notice(self, owner, arguments[0], content->text);
        return true;
    case MESSAGE_EXEC:
        children_expect(self->tasks, owner, (int32_t)arguments[0], (wire_fate)(arguments[1] & 3),
                        arguments[2], content->text);
        return true;
    case MESSAGE_EXEC_FAILED:
        children_cancel_expected(self->tasks, owner, (int32_t)arguments[0]);
        return true;
    case MESSAGE_PROGRAM:
        children_note_program(self->tasks, owner, content->text);
        identity_read(self->draft, owner, content->text, self->control->attached && owner->id == 1);
        return true;
    case MESSAGE_FORKED:
        children_note_forked(self->tasks, owner, (int32_t)arguments[0]);
        return true;
    case MESSAGE_SHELL:
        children_expect_shell(self->tasks, owner, (int32_t)arguments[0]);
        return true;
    case REQUEST_UNWIND:
        code_unwind(&owner->code, arguments[0], (int)(arguments[1] & 0xff), source->shared->figures,
                    ring_owe_reply(source, arguments[2]));
        return true;
    case REQUEST_SYNC:
        writer_reply_in_step(self->draft->writer, ring_owe_reply(source, arguments[2]));
        return true;
    case MESSAGE_REAPED:
        children_note_ended(self->tasks, owner, (int32_t)arguments[0], (int)arguments[1],
                            arguments[2]);
        return true;
    case REQUEST_MEASURE:
        verdict_give(self->draft, &self->accounts->sink, source, arguments[0],
                     arguments[1] ? content->text : NULL, arguments[2]);
        return true;
    case REQUEST_LIMITS_LEAKS:
        verdict_tell_if_limits_leaks(source, content->text, arguments[2]);
        return true;
    case REQUEST_LEAKS:
        verdict_on_leaks(self->draft, source, arguments[2]);
        return true;
    case REQUEST_FLUSH:
        commit_profile(self, false, (reply[]){ring_owe_reply(source, arguments[2])}, 1);
        return true;
    case MESSAGE_ANNOTATE:
        take_annotation(self->accounts, owner, arguments);
        return true;
    case REQUEST_STOP:
        inspector_stop(self->inspector, source, arguments);
        return true;
    case REQUEST_INSPECT:
        inspector_take(self->inspector, source, arguments, content->text);
        return true;
    case REQUEST_MOMENT:
        if (arguments[0] != 0 && proc_address_limit_bytes(owner->pid) > 0)
            profile_warn(&self->draft->profile,
                         "an allocation failed under ulimit -v, of which heapprof takes 12 to 20 "
                         "MiB; without heapprof the failure would come later, or not at all");
        inspector_check_moments(self->inspector, owner, arguments[0] != 0);
        reply_give(ring_owe_reply(source, arguments[2]));
        return true;
    case REQUEST_EXITING:
        children_check_at_exit(self->tasks, owner);
        reply_give(ring_owe_reply(source, arguments[2]));
        return true;
    case REQUEST_EXIT:
        accept_exit(self, source, arguments[0], arguments[2]);
        return true;
    default:
        return false;
    }
}

bool messages_handle(const message_targets *self, ring *source, message *content)
{
    if (content->kind == MESSAGE_THREAD)
        return introduce_thread(self, source, content);
    if (source->thread->id == 0)
        return false;
    const uint64_t *arguments = content->arguments;
    image *owner = source->image;
    switch (content->kind) {
    case MESSAGE_REALLOC_FAILED:
        blocks_cancel_realloc(self->accounts, source->thread);
        return true;
    case MESSAGE_FAILURE: {
        event call =
            blocks_charge(self->accounts, source->thread, content->stack, ORIGIN_HEAP, NULL);
        draft_add_failure(self->draft, call.origin, arguments[0]);
        return true;
    }
    case MESSAGE_MAP:
        mappings_add(self->accounts, &owner->mappings, source->thread, content->stack, arguments[0],
                     arguments[1]);
        return true;
    case MESSAGE_UNMAP:
        mappings_remove(self->accounts, &owner->mappings, source->thread, arguments[0],
                        arguments[1]);
        return true;
    case MESSAGE_REMAP_BEGIN:
        mappings_begin_move(self->accounts, &owner->mappings, source->thread, arguments[0],
                            arguments[1]);
        return true;
    case MESSAGE_REMAP:
        mappings_end_move(self->accounts, &owner->mappings, source->thread, content->stack,
                          arguments[0], arguments[1], arguments[2] != 0);
        return true;
    case MESSAGE_POOL_ALLOC:
        pools_allocate(self->accounts, &owner->pools, source->thread, content->stack,
                       name_of(self, owner, arguments[0]), arguments[1], arguments[2]);
        return true;
    case MESSAGE_POOL_FREE:
        pools_release(self->accounts, &owner->pools, source->thread,
                      name_of(self, owner, arguments[0]), arguments[1]);
        return true;
    case MESSAGE_COUNT:
        add_amount(self, source, content->stack, ORIGIN_COUNT, name_of(self, owner, arguments[0]),
                   1, arguments[1]);
        return true;
    case MESSAGE_COZ:
        add_coz_gain(self, source, name_of(self, owner, arguments[0]), arguments[1], arguments[2]);
        return true;
    case MESSAGE_MARK:
        messages_add_mark(self, source, arguments[0], content->text);
        return true;
    case MESSAGE_SPAN_GUARD:
        note_guard(self, owner, content);
        return true;
    case MESSAGE_SPAN_TAG:
    case MESSAGE_SPAN_SIZE:
        annotate_call(self, source, content);
        return true;
    default:
        return handle_process_message(self, source, content);
    }
}
