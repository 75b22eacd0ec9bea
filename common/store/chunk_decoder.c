#include "common/store/chunk_format.h"

enum { BATCH_OPS = 256 };

_Static_assert(BATCH_OPS *OP_MAX_COLUMN_BYTES < COLUMN_PADDING_BYTES,
               "a batch that overruns a column stays within the padding");

typedef enum { TAKES_NOTHING, TAKES_BLOCKS, TAKES_AMOUNTS } origin_use;

typedef struct {
    uint64_t size;
    uint32_t origin;
} known_block;

struct chunk_decoder {
    const run_catalog *catalog;
    uint8_t *uses; /* an origin_use by origin: a byte each, so a check rarely misses the cache */
    size_t origin_count;
    column_codec codec;
    column columns[CHUNK_COLUMNS]; /* the part of each that is not read yet */
    chunk_state state;
    known_block *blocks; /* those that this chunk allocated, from `state.first_block` on */
    event batch[BATCH_OPS];
};

chunk_decoder *chunk_decoder_create(const run_catalog *catalog)
{
    chunk_decoder *self = memory_allocate(1, sizeof *self);
    self->catalog = catalog;
    self->blocks = memory_resize(NULL, CHUNK_MAX_OPS, sizeof *self->blocks);
    self->origin_count = catalog->origins.count;
    self->uses = memory_allocate(self->origin_count, 1);
    for (size_t id = 1; id < self->origin_count; id++) {
        uint32_t kind = catalog->origins.items[id].kind;
        bool blocks = kind == ORIGIN_HEAP || kind == ORIGIN_MAPPING || kind == ORIGIN_POOL;
        self->uses[id] = blocks ? TAKES_BLOCKS : TAKES_AMOUNTS;
    }
    return self;
}

void chunk_decoder_destroy(chunk_decoder *self)
{
    if (self == NULL)
        return;
    column_codec_free(&self->codec);
    free(self->blocks);
    free(self->uses);
    free(self);
}

bool chunk_decoder_open(chunk_decoder *self, const void *packed, size_t size)
{
    self->state = (chunk_state){0};
    const column *ops = &self->columns[COLUMN_OPS];
    if (columns_unpack(&self->codec, packed, size, CHUNK_MAX_COLUMN_BYTES, self->columns,
                       CHUNK_COLUMNS) &&
        ops->end - ops->start <= CHUNK_MAX_OPS)
        return true;
    memset(self->columns, 0, sizeof self->columns);
    return false;
}

static inline uint64_t get(chunk_decoder *self, size_t index)
{
    return varint_get(&self->columns[index].start);
}

static inline bool get_origin(chunk_decoder *self, size_t index, uint32_t *previous, origin_use use,
                              event *out)
{
    uint64_t id = *previous + unzigzag(get(self, index));
    out->origin = *previous = (uint32_t)id;
    return id < self->origin_count && self->uses[id] == use;
}

/* Reads an id from `lowest` up to, but without, `count`. */
static bool get_id(chunk_decoder *self, uint64_t lowest, uint64_t count, uint32_t *out)
{
    uint64_t id = get(self, COLUMN_CONTEXT);
    *out = (uint32_t)id;
    return id >= lowest && id < count;
}

static bool get_text(chunk_decoder *self, event *out)
{
    column *text = &self->columns[COLUMN_TEXT];
    size_t room = number_min((size_t)(text->end - text->start), EVENT_MAX_TEXT + 1);
    const uint8_t *end = memchr(text->start, 0, room);
    if (end == NULL)
        return false;
    out->text = (const char *)text->start;
    text->start = end + 1;
    return true;
}

static bool decode_marker(chunk_decoder *self, unsigned op)
{
    chunk_state *state = &self->state;
    switch (op) {
    case OP_SET_THREAD:
        return get_id(self, 0, self->catalog->threads.count, &state->thread);
    case OP_SET_CALL:
        return get_id(self, 0, EVENT_MAX_CALLS, &state->call);
    case OP_SET_TIME:
        state->time_ns += unzigzag(get(self, COLUMN_TIMES));
        return true;
    default:
        state->first_block = state->near_block = get(self, COLUMN_CONTEXT);
        state->block_count = 0;
        return true;
    }
}

static bool decode_span_edge(chunk_decoder *self, event *out)
{
    out->time_ns = self->state.span_time_ns += unzigzag(get(self, COLUMN_TIMES));
    if (!get_id(self, 0, EVENT_MAX_CALLS, &out->call))
        return false;
    if (out->kind == EVENT_SPAN_END)
        return true;
    self->state.call = out->call;
    out->parent_call = get(self, COLUMN_CONTEXT);
    return out->parent_call < EVENT_MAX_CALLS &&
           get_id(self, 1, self->catalog->spans.count, &out->span);
}

static bool decode_extended(chunk_decoder *self, event *out)
{
    uint32_t code;
    if (!get_id(self, FIRST_EXTENDED_EVENT, UINT8_MAX + 1, &code))
        return false;
    out->kind = (uint8_t)code;
    out->count = get(self, COLUMN_AMOUNTS);
    out->size = get(self, COLUMN_AMOUNTS);
    return get_id(self, 1, self->catalog->processes.count, &out->process);
}

static inline void start_event(const chunk_state *state, unsigned op_byte, event *out)
{
    out->flags = (uint8_t)(op_byte >> OP_FLAG_SHIFT);
    out->thread = state->thread;
    out->call = state->call;
    out->time_ns = state->time_ns;
}

static bool decode_other(chunk_decoder *self, unsigned op, event *out)
{
    _Static_assert(OP_PROCESS_END - OP_AMOUNT == EVENT_PROCESS_END - EVENT_AMOUNT,
                   "these ops are in the order of their events");
    out->kind = (uint8_t)(op - OP_AMOUNT + EVENT_AMOUNT);
    out->origin = 0;
    out->size = out->count = 0;
    bool valid = true;
    switch (op) {
    case OP_SPAN_BEGIN:
    case OP_SPAN_END:
        return decode_span_edge(self, out);
    case OP_SPAN_TAG:
        return get_text(self, out);
    case OP_SPAN_SIZE:
        out->size = get(self, COLUMN_CONTEXT);
        return true;
    case OP_MARK:
        valid = get_id(self, 0, self->catalog->marks.count, &out->mark);
        return valid && (out->mark != MARK_OF_EXTENDED_OP || decode_extended(self, out));
    default:
        valid = get_id(self, 1, self->catalog->processes.count, &out->process);
        if (op == OP_RSS)
            out->size = get(self, COLUMN_CONTEXT);
        return valid;
    }
}

/* Decodes ops for as long as they are blocks or amounts, which nearly all are, with the state in
 * registers. Moves `*ops` and `*events` on. Returns false if one cannot be right. */
static inline bool decode_plain(chunk_decoder *self, const uint8_t **ops, const uint8_t *end,
                                event **events)
{
    chunk_state *state = &self->state;
    const uint8_t *at = *ops, *origins = self->columns[COLUMN_ORIGINS].start,
                  *sizes = self->columns[COLUMN_SIZES].start;
    uint64_t block_count = state->block_count, origin_id = state->origin;
    event *out = *events;
    for (unsigned op; at < end && (op = *at % (1U << OP_FLAG_SHIFT)) <= OP_AMOUNT; at++, out++) {
        start_event(state, *at, out);
        if (op == OP_ALLOC) {
            origin_id += unzigzag(varint_get(&origins));
            if (origin_id >= self->origin_count || self->uses[origin_id] != TAKES_BLOCKS)
                return false;
            known_block added = {varint_get(&sizes), (uint32_t)origin_id};
            out->kind = EVENT_ALLOC;
            out->origin = added.origin;
            out->size = added.size;
            out->block = state->first_block + block_count;
            self->blocks[block_count++] = added;
        } else if (op <= OP_FREE_NEAR) {
            uint64_t index = block_count - 1;
            if (op == OP_FREE_NEAR)
                index =
                    (state->near_block += unzigzag(get(self, COLUMN_BLOCKS))) - state->first_block;
            if (index >= block_count)
                return false;
            out->kind = EVENT_FREE;
            out->block = state->first_block + index;
            out->origin = self->blocks[index].origin;
            out->size = self->blocks[index].size;
        } else if (op == OP_FREE_OLD) {
            out->kind = EVENT_FREE;
            out->block = state->old_block += unzigzag(get(self, COLUMN_BLOCKS));
            if (!get_origin(self, COLUMN_OLD_BLOCKS, &state->old_origin, TAKES_BLOCKS, out))
                return false;
            out->size = get(self, COLUMN_OLD_BLOCKS);
        } else {
            out->kind = EVENT_AMOUNT;
            if (!get_origin(self, COLUMN_AMOUNTS, &state->amount_origin, TAKES_AMOUNTS, out))
                return false;
            out->count = get(self, COLUMN_AMOUNTS);
            out->size = get(self, COLUMN_AMOUNTS);
        }
    }
    self->columns[COLUMN_ORIGINS].start = origins;
    self->columns[COLUMN_SIZES].start = sizes;
    state->block_count = block_count;
    state->origin = (uint32_t)origin_id;
    *ops = at;
    *events = out;
    return true;
}

/* No column may be overrun, and when the ops are used up, so are all the others. */
static bool columns_agree(const column *columns)
{
    bool finished = columns[COLUMN_OPS].start == columns[COLUMN_OPS].end;
    for (size_t i = 0; i < CHUNK_COLUMNS; i++)
        if (finished ? columns[i].start != columns[i].end : columns[i].start > columns[i].end)
            return false;
    return true;
}

bool chunk_decoder_next(chunk_decoder *self, const event **events, size_t *count)
{
    column *ops = &self->columns[COLUMN_OPS];
    event *out = self->batch;
    while (out == self->batch && ops->start != ops->end) {
        const uint8_t *at = ops->start;
        const uint8_t *end = ops->start += number_min((size_t)(ops->end - at), BATCH_OPS);
        while (at < end) {
            unsigned op = *at % (1U << OP_FLAG_SHIFT);
            bool valid;
            if (op <= OP_AMOUNT) {
                valid = decode_plain(self, &at, end, &out);
            } else if (op >= OP_SET_THREAD) {
                valid = decode_marker(self, op);
                at++;
            } else {
                start_event(&self->state, *at++, out);
                valid = decode_other(self, op, out++);
            }
            if (!valid)
                return false;
        }
        if (!columns_agree(self->columns))
            return false;
    }
    *events = self->batch;
    *count = (size_t)(out - self->batch);
    return true;
}
