#include "analyzer/query/span_calls.h"

#include "common/model/call_table.h"

enum { MOST_TAGS = 64 }; /* of one call */

typedef struct {
    const report *whole;
    const profile_source *file;
    call_table costs;
    ARRAY(listed_call) open; /* by number; one with a serial of 0 is not open */
    uint64_t last_serial;
    uint64_t latest_ns; /* of the begins and ends in this file */

    size_t limit;
    limit_kind score;
    uint64_t least_score; /* that can still be among the highest */
    call_list *out;
} collector;

static void free_tags(listed_call *call)
{
    for (uint32_t i = 0; i < call->tag_count; i++)
        free(call->tags[i]);
    free(call->tags);
}

DEFINE_ORDER(compare_serials, listed_call, item->serial)

DEFINE_ORDER(compare_scores, listed_call, DESCENDING(item->score), item->serial)

static void keep_highest(collector *self)
{
    call_list *out = self->out;
    ARRAY_SORT(*out, compare_scores);
    while (out->count > self->limit)
        free_tags(&out->items[--out->count]);
    self->least_score = out->items[out->count - 1].score;
}

static listed_call *find_open(const collector *self, uint64_t number)
{
    bool is_open = number < self->open.count && self->open.items[number].serial != 0;
    return is_open ? &self->open.items[number] : NULL;
}

static void end_call(collector *self, const event *end)
{
    listed_call *call = find_open(self, end->call);
    if (call == NULL)
        return;
    /* An unfinished call's end has a coarse time, which can be earlier than the calls inside it.
     * The latest exact time is used instead. */
    self->latest_ns = number_max(self->latest_ns, end->time_ns);
    call->cost = call_table_cost(&self->costs, end->call,
                                 end->flags & EVENT_UNFINISHED ? self->latest_ns : end->time_ns);
    call_table_end(&self->costs, end);
    call->flags = end->flags;
    call->end_thread = end->flags & EVENT_UNFINISHED ? 0 : end->thread;
    call->score = self->score == LIMIT_KINDS ? call->cost.duration_ns
                                             : limit_actual(self->score, &call->cost);

    bool counts = !(end->flags & EVENT_UNRECORDED);
    self->out->total += counts;
    if (counts && call->score >= self->least_score)
        *ARRAY_PUSH(*self->out) = *call;
    else
        free_tags(call);
    call->serial = 0;
    if (self->limit > 0 && self->out->count == 2 * self->limit)
        keep_highest(self);
}

static void abandon_call(collector *self, uint32_t number, uint64_t time_ns)
{
    end_call(self, &(event){.flags = EVENT_UNFINISHED, .call = number, .time_ns = time_ns});
}

static void begin_call(collector *self, const event *begin)
{
    if (begin->call == 0 || begin->call >= EVENT_MAX_CALLS)
        return;
    abandon_call(self, begin->call, begin->time_ns);
    self->latest_ns = number_max(self->latest_ns, begin->time_ns);
    call_table_begin(&self->costs, begin);
    ARRAY_EXTEND(self->open, (size_t)begin->call + 1);
    const listed_call *parent = find_open(self, begin->parent_call);
    self->open.items[begin->call] =
        (listed_call){.serial = ++self->last_serial,
                      .parent_serial = parent != NULL ? parent->serial : 0,
                      .start_ns = begin->time_ns,
                      .span = begin->span,
                      .thread = begin->thread};
}

static void describe_call(collector *self, const event *next)
{
    listed_call *call = find_open(self, next->call);
    if (call != NULL && next->kind == EVENT_SPAN_SIZE)
        call->work_bytes += next->size;
    if (call != NULL && next->kind == EVENT_SPAN_TAG && call->tag_count < MOST_TAGS) {
        call->tags = memory_resize(call->tags, call->tag_count + 1, sizeof *call->tags);
        call->tags[call->tag_count++] = memory_copy_text(next->text);
    }
}

static bool collect(void *context, const event *events, size_t count)
{
    collector *self = context;
    for (const event *next = events; next < events + count; next++) {
        if (next->call == 0)
            continue;
        if (next->kind <= EVENT_AMOUNT)
            call_table_add(&self->costs, &self->whole->profile->catalog, next,
                           self->file->loaded.run.sample_bytes);
        else if (next->kind == EVENT_SPAN_BEGIN)
            begin_call(self, next);
        else if (next->kind == EVENT_SPAN_END)
            end_call(self, next);
        else
            describe_call(self, next);
    }
    return true;
}

static void end_file(collector *self)
{
    for (uint32_t number = 1; number < self->open.count; number++)
        abandon_call(self, number, source_to_ns(self->file));
    self->open.count = 0;
    self->latest_ns = 0;
}

static void begin_file(void *context, size_t file_index, UNUSED const seed_list *seeds)
{
    collector *self = context;
    end_file(self);
    self->file = &self->whole->sources.items[file_index];
}

bool span_calls_find(const report *whole, size_t limit, limit_kind score, call_list *out,
                     error *failure)
{
    *out = (call_list){0};
    if (whole->profile->catalog.spans.count <= 1)
        return true;
    collector self = {.whole = whole, .limit = limit, .score = score, .out = out};
    bool done = report_replay(whole, &(replay_sink){begin_file, collect, &self}, failure);
    end_file(&self);
    if (limit > 0 && out->count > limit)
        keep_highest(&self);
    ARRAY_SORT(*out, compare_serials);
    call_table_free(&self.costs);
    ARRAY_FREE(self.open);
    return done;
}

const listed_call *span_calls_lookup(const call_list *self, uint64_t serial)
{
    listed_call key = {.serial = serial};
    return self->count > 0 ? bsearch(&key, self->items, self->count, sizeof key, compare_serials)
                           : NULL;
}

void span_calls_free(call_list *self)
{
    ARRAY_FREE_WITH(*self, free_tags(item));
}
