/* The layout of a chunk, and what the store needs of one. docs/schema.md has the number coding.
 * Each op's comment tells what it reads from which column. "+x" is a change of x. */
#pragma once

#include "common/base/columns.h"
#include "common/base/varint.h"
#include "common/store/chunk.h"

enum {
    COLUMN_OPS,
    COLUMN_ORIGINS,
    COLUMN_SIZES,
    COLUMN_BLOCKS,
    COLUMN_OLD_BLOCKS,
    COLUMN_AMOUNTS,
    COLUMN_TIMES,
    COLUMN_CONTEXT,
    COLUMN_TEXT,
    CHUNK_COLUMNS
};

/* The low half of an op's byte. The high half holds the event's flags. */
enum {
    OP_ALLOC,       /* of the next block number. origins: +origin; sizes: size */
    OP_FREE_NEWEST, /* nothing */
    OP_FREE_NEAR,   /* of a block allocated since the last OP_SET_BLOCK. blocks: +block */
    OP_FREE_OLD,    /* blocks: +block; old blocks: +origin, size */
    OP_AMOUNT,      /* a copy, count or progress. amounts: +origin, count, size */
    OP_SPAN_BEGIN,  /* also sets the call. times: +span time; context: call, parent call, span */
    OP_SPAN_END,    /* times: +span time; context: call */
    OP_SPAN_TAG,    /* text: up to 1,024 bytes, and a NUL */
    OP_SPAN_SIZE,   /* context: size */
    OP_MARK,        /* context: mark */
    OP_RSS,         /* context: process, size */
    OP_PROCESS_END, /* context: process */
    /* Markers: not events, but settings for the events that follow. */
    OP_SET_THREAD, /* context: thread */
    OP_SET_CALL,   /* context: call */
    OP_SET_TIME,   /* times: +time */
    OP_SET_BLOCK,  /* the next number, and OP_FREE_NEAR's previous one. context: block */
};

/* The sixteen codes above are all that half a byte holds. So OP_MARK with this id, which no mark
 * has, means that a longer code follows in context. Those up to UINT8_MAX are kinds of event, which
 * read context: process; amounts: count, size. The rest are free. */
enum { MARK_OF_EXTENDED_OP = 0, FIRST_EXTENDED_EVENT = EVENT_PROCESS_END + 1 };

enum {
    OP_FLAG_SHIFT = 4,
    OP_MAX_COLUMN_BYTES = 3 * VARINT_MAX_BYTES, /* what one op can take in a column of varints */
    CHUNK_FULL_OPS = 1 << 18,
    CHUNK_MAX_OPS = CHUNK_FULL_OPS + 4, /* the last event may come with every marker */
    CHUNK_MAX_COLUMN_BYTES = CHUNK_MAX_OPS * OP_MAX_COLUMN_BYTES,
};

/* What the encoder and the decoder both remember. It is all zeroes at the start of a chunk. */
typedef struct {
    uint32_t thread, call;
    uint64_t time_ns, span_time_ns;
    uint32_t origin, old_origin, amount_origin;
    uint64_t first_block, block_count; /* the blocks that a free can refer to */
    uint64_t near_block, old_block;    /* the last that each kind of free named */
} chunk_state;

typedef struct {
    blob data;
    uint64_t start_ns, end_ns; /* of its first event, and its latest */
} packed_chunk;

packed_chunk chunk_pack(const chunk *self, column_codec *codec);

/* Turns chunks back into events, checking each against a catalog that must not change meanwhile. */
typedef struct chunk_decoder chunk_decoder;

chunk_decoder *chunk_decoder_create(const run_catalog *catalog);
void chunk_decoder_destroy(chunk_decoder *self);

/* Starts on a packed chunk, which is not needed afterwards. Returns false if it is damaged. */
bool chunk_decoder_open(chunk_decoder *self, const void *packed, size_t size);

/* Gives the next events, which last until the next call; `*count` is 0 at the end of the chunk.
 * Returns false if the chunk is damaged. */
bool chunk_decoder_next(chunk_decoder *self, const event **events, size_t *count);
