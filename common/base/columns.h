/* Columns of bytes, compressed one by one into a blob. Chunks and pages are both made of them. */
#pragma once

#include "common/base/base.h"

enum {
    COLUMNS_MAX = 16,
    /* This many bytes past the end of an unpacked column are safe to read, so a decoder need check
     * for the end only once a batch. */
    COLUMN_PADDING_BYTES = 16384,
};

typedef struct {
    const uint8_t *start, *end;
} column;

typedef struct {
    uint8_t *bytes;
    size_t size;
} blob;

/* The compressor's state and buffers, kept between calls. All zeroes is a new one. */
typedef struct {
    struct ZSTD_CCtx_s *compressor;
    struct ZSTD_DCtx_s *decompressor;
    ARRAY(uint8_t) unpacked;
} column_codec;

void column_codec_free(column_codec *self);

/* The caller frees the bytes. */
blob columns_pack(column_codec *self, const column *columns, size_t count);

/* Fills `columns`, which last until the next call. Returns false if the blob is damaged, or a
 * column is longer than `max_column_bytes`. */
bool columns_unpack(column_codec *self, const void *packed, size_t size, size_t max_column_bytes,
                    column *columns, size_t count);
