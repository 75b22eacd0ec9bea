#include "common/store/chunk_format.h"

enum { MIN_FULL_OPS = 4096, FILE_BYTES_PER_OP = 128 };

struct chunk {
    uint8_t *ends[CHUNK_COLUMNS];
    const uint8_t *full; /* the end of the ops of a full chunk */
    chunk_state state;
    size_t full_ops, column_bytes;
    uint8_t *memory;
};

static uint8_t *column_start(const chunk *self, size_t index)
{
    return self->memory + index * self->column_bytes;
}

chunk *chunk_create_for(uint64_t max_size_bytes)
{
    chunk *self = memory_allocate(1, sizeof *self);
    self->full_ops =
        number_min(number_max(max_size_bytes / FILE_BYTES_PER_OP, MIN_FULL_OPS), CHUNK_FULL_OPS);
    /* Each column has room for the most that a full chunk can put in it, so that adding an event
     * tests one limit only. The extra 448 bytes stagger the columns, so that the places being
     * written do not compete for one set of the processor's cache. */
    size_t max_ops = self->full_ops + CHUNK_MAX_OPS - CHUNK_FULL_OPS;
    self->column_bytes = max_ops * OP_MAX_COLUMN_BYTES + COLUMN_PADDING_BYTES + 448;
    self->memory = memory_resize(NULL, CHUNK_COLUMNS, self->column_bytes);
    chunk_clear(self);
    return self;
}

void chunk_destroy(chunk *self)
{
    if (self != NULL)
        free(self->memory);
    free(self);
}

void chunk_clear(chunk *self)
{
    for (size_t i = 0; i < CHUNK_COLUMNS; i++)
        self->ends[i] = column_start(self, i);
    self->full = self->ends[COLUMN_OPS] + self->full_ops;
    self->state = (chunk_state){0};
}

bool chunk_is_empty(const chunk *self)
{
    return self->ends[COLUMN_OPS] == column_start(self, COLUMN_OPS);
}

static inline void put(chunk *self, size_t index, uint64_t value)
{
    self->ends[index] = varint_put(self->ends[index], value);
}

/* Returns whether the chunk has room for more. */
static inline bool put_op(chunk *self, unsigned op, unsigned flags)
{
    assert(flags < 1U << (8 - OP_FLAG_SHIFT));
    uint8_t *at = self->ends[COLUMN_OPS];
    assert(at < self->full + (CHUNK_MAX_OPS - CHUNK_FULL_OPS));
    *at = (uint8_t)(op | flags << OP_FLAG_SHIFT);
    self->ends[COLUMN_OPS] = at + 1;
    return at + 1 < self->full;
}

static inline void put_origin(chunk *self, size_t index, uint32_t *previous, uint32_t origin_id)
{
    uint64_t change = (uint64_t)origin_id - *previous;
    *previous = origin_id;
    put(self, index, zigzag(change));
}

static inline void put_change(chunk *self, size_t index, uint64_t *previous, uint64_t value)
{
    uint64_t change = value - *previous;
    *previous = value;
    put(self, index, zigzag(change));
}

/* For values that nearly always fit one byte, where a branch is predicted and so is cheaper. */
static inline void put_small(chunk *self, size_t index, uint64_t value)
{
    if (__builtin_expect(value < 0x80, 1))
        *self->ends[index]++ = (uint8_t)value;
    else
        put(self, index, value);
}

static inline void set_thread(chunk *self, const event *next)
{
    if (next->thread != self->state.thread) {
        put_op(self, OP_SET_THREAD, 0);
        put_small(self, COLUMN_CONTEXT, self->state.thread = next->thread);
    }
}

static __attribute__((noinline)) void put_markers(chunk *self, const event *next)
{
    set_thread(self, next);
    if (next->call != self->state.call) {
        put_op(self, OP_SET_CALL, 0);
        put(self, COLUMN_CONTEXT, self->state.call = next->call);
    }
    if (next->time_ns != self->state.time_ns) {
        put_op(self, OP_SET_TIME, 0);
        put_change(self, COLUMN_TIMES, &self->state.time_ns, next->time_ns);
    }
}

static inline void set_context(chunk *self, const event *next)
{
    const chunk_state *state = &self->state;
    if (__builtin_expect(next->thread != state->thread || next->call != state->call ||
                             next->time_ns != state->time_ns,
                         0))
        put_markers(self, EVENT_COPY(next));
}

static __attribute__((noinline)) void set_block(chunk *self, uint64_t block)
{
    put_op(self, OP_SET_BLOCK, 0);
    put(self, COLUMN_CONTEXT, block);
    self->state.first_block = self->state.near_block = block;
    self->state.block_count = 0;
}

bool chunk_is_at(const chunk *self, uint64_t time_ns)
{
    return self->state.time_ns == time_ns && self->state.call == 0;
}

bool chunk_expects(const chunk *self, uint64_t block)
{
    return block == self->state.first_block + self->state.block_count;
}

static inline bool put_alloc(chunk *self, const event *next)
{
    self->state.block_count++;
    put_origin(self, COLUMN_ORIGINS, &self->state.origin, next->origin);
    put(self, COLUMN_SIZES, next->size);
    return put_op(self, OP_ALLOC, next->flags);
}

bool chunk_add_alloc(chunk *self, const event *next)
{
    set_context(self, next);
    if (__builtin_expect(!chunk_expects(self, next->block), 0))
        set_block(self, next->block);
    return put_alloc(self, next);
}

bool chunk_add_plain_alloc(chunk *self, const event *next)
{
    assert(next->call == 0 && chunk_is_at(self, next->time_ns) && chunk_expects(self, next->block));
    set_thread(self, next);
    return put_alloc(self, next);
}

static inline bool add_old_free(chunk *self, const event *next)
{
    put_change(self, COLUMN_BLOCKS, &self->state.old_block, next->block);
    put_origin(self, COLUMN_OLD_BLOCKS, &self->state.old_origin, next->origin);
    put(self, COLUMN_OLD_BLOCKS, next->size);
    return put_op(self, OP_FREE_OLD, next->flags);
}

static inline bool put_free(chunk *self, const event *next)
{
    uint64_t index = next->block - self->state.first_block;
    if (index >= self->state.block_count)
        return add_old_free(self, next);
    if (index + 1 == self->state.block_count)
        return put_op(self, OP_FREE_NEWEST, next->flags);
    put_change(self, COLUMN_BLOCKS, &self->state.near_block, next->block);
    return put_op(self, OP_FREE_NEAR, next->flags);
}

bool chunk_add_free(chunk *self, const event *next)
{
    set_context(self, next);
    return put_free(self, next);
}

bool chunk_add_plain_free(chunk *self, const event *next)
{
    assert(next->call == 0 && chunk_is_at(self, next->time_ns));
    set_thread(self, next);
    return put_free(self, next);
}

static bool add_span_edge(chunk *self, const event *next)
{
    set_thread(self, next);
    put_change(self, COLUMN_TIMES, &self->state.span_time_ns, next->time_ns);
    put_small(self, COLUMN_CONTEXT, next->call);
    if (next->kind == EVENT_SPAN_END)
        return put_op(self, OP_SPAN_END, next->flags);
    self->state.call = next->call; /* what follows is likely to belong to the new call */
    put_small(self, COLUMN_CONTEXT, next->parent_call);
    put_small(self, COLUMN_CONTEXT, next->span);
    return put_op(self, OP_SPAN_BEGIN, next->flags);
}

static bool add_tag(chunk *self, const event *next)
{
    uint8_t *end =
        mempcpy(self->ends[COLUMN_TEXT], next->text, strnlen(next->text, EVENT_MAX_TEXT));
    *end++ = 0;
    self->ends[COLUMN_TEXT] = end;
    size_t text_bytes = (size_t)(end - column_start(self, COLUMN_TEXT));
    return put_op(self, OP_SPAN_TAG, next->flags) && text_bytes < 4 * self->full_ops;
}

static bool add_extended(chunk *self, const event *next)
{
    assert(next->kind >= FIRST_EXTENDED_EVENT);
    put(self, COLUMN_CONTEXT, MARK_OF_EXTENDED_OP);
    put(self, COLUMN_CONTEXT, next->kind);
    put(self, COLUMN_CONTEXT, next->process);
    put(self, COLUMN_AMOUNTS, next->count);
    put(self, COLUMN_AMOUNTS, next->size);
    return put_op(self, OP_MARK, next->flags);
}

static __attribute__((noinline)) bool add_other(chunk *self, const event *next)
{
    set_context(self, next);
    switch (next->kind) {
    case EVENT_AMOUNT:
        put_origin(self, COLUMN_AMOUNTS, &self->state.amount_origin, next->origin);
        put(self, COLUMN_AMOUNTS, next->count);
        put(self, COLUMN_AMOUNTS, next->size);
        return put_op(self, OP_AMOUNT, next->flags);
    case EVENT_SPAN_TAG:
        return add_tag(self, next);
    case EVENT_SPAN_SIZE:
        put(self, COLUMN_CONTEXT, next->size);
        return put_op(self, OP_SPAN_SIZE, next->flags);
    case EVENT_MARK:
        assert(next->mark != MARK_OF_EXTENDED_OP);
        put(self, COLUMN_CONTEXT, next->mark);
        return put_op(self, OP_MARK, next->flags);
    case EVENT_RSS:
        put(self, COLUMN_CONTEXT, next->process);
        put(self, COLUMN_CONTEXT, next->size);
        return put_op(self, OP_RSS, next->flags);
    case EVENT_PROCESS_END:
        put(self, COLUMN_CONTEXT, next->process);
        return put_op(self, OP_PROCESS_END, next->flags);
    default:
        return add_extended(self, next);
    }
}

bool chunk_add(chunk *self, const event *next)
{
    if (next->kind == EVENT_ALLOC)
        return chunk_add_alloc(self, next);
    if (next->kind == EVENT_FREE)
        return chunk_add_free(self, next);
    if (next->kind == EVENT_SPAN_BEGIN || next->kind == EVENT_SPAN_END)
        return add_span_edge(self, next);
    return add_other(self, next);
}

/* The current time and the span time both start at 0. So the first event's time is the first value
 * in the column of times, unless the event comes before any op that reads one: then it is 0. */
static uint64_t first_time_ns(const column *columns)
{
    const uint8_t *times = columns[COLUMN_TIMES].start;
    for (const uint8_t *at = columns[COLUMN_OPS].start; at < columns[COLUMN_OPS].end; at++) {
        unsigned op = *at % (1U << OP_FLAG_SHIFT);
        if (op == OP_SET_TIME || op == OP_SPAN_BEGIN || op == OP_SPAN_END)
            return unzigzag(varint_get(&times));
        if (op < OP_SET_THREAD)
            break;
    }
    return 0;
}

packed_chunk chunk_pack(const chunk *self, column_codec *codec)
{
    column columns[CHUNK_COLUMNS];
    for (size_t i = 0; i < CHUNK_COLUMNS; i++)
        columns[i] = (column){column_start(self, i), self->ends[i]};
    return (packed_chunk){columns_pack(codec, columns, CHUNK_COLUMNS), first_time_ns(columns),
                          number_max(self->state.time_ns, self->state.span_time_ns)};
}
