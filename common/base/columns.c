#include "common/base/columns.h"

#include <zstd.h>

void column_codec_free(column_codec *self)
{
    ZSTD_freeCCtx(self->compressor);
    ZSTD_freeDCtx(self->decompressor);
    free(self->unpacked.items);
    *self = (column_codec){0};
}

/* A blob is nothing but one zstd frame a column, each of which knows its own sizes. */
blob columns_pack(column_codec *self, const column *columns, size_t count)
{
    if (self->compressor == NULL) {
        self->compressor = ZSTD_createCCtx();
        if (self->compressor == NULL)
            memory_exhausted();
        ZSTD_CCtx_setParameter(self->compressor, ZSTD_c_compressionLevel, 1);
        ZSTD_CCtx_setParameter(self->compressor, ZSTD_c_checksumFlag, 1);
    }
    size_t room = 0;
    for (size_t i = 0; i < count; i++)
        room += ZSTD_compressBound((size_t)(columns[i].end - columns[i].start));

    blob packed = {memory_resize(NULL, room, 1), 0};
    for (size_t i = 0; i < count; i++) {
        size_t size =
            ZSTD_compress2(self->compressor, packed.bytes + packed.size, room - packed.size,
                           columns[i].start, (size_t)(columns[i].end - columns[i].start));
        if (ZSTD_isError(size))
            memory_exhausted(); /* with room for the worst case, nothing else can fail */
        packed.size += size;
    }
    packed.bytes = memory_resize(packed.bytes, packed.size, 1);
    return packed;
}

bool columns_unpack(column_codec *self, const void *packed, size_t size, size_t max_column_bytes,
                    column *columns, size_t count)
{
    assert(count <= COLUMNS_MAX);
    if (packed == NULL)
        return false;
    size_t ends[COLUMNS_MAX], total_bytes = 0, offset = 0;
    for (size_t i = 0; i < count; i++) {
        const uint8_t *frame = (const uint8_t *)packed + offset;
        unsigned long long column_bytes = ZSTD_getFrameContentSize(frame, size - offset);
        size_t frame_bytes = ZSTD_findFrameCompressedSize(frame, size - offset);
        if (ZSTD_isError(frame_bytes) || column_bytes > max_column_bytes)
            return false;
        offset += frame_bytes;
        ends[i] = total_bytes += column_bytes;
    }
    if (self->decompressor == NULL && (self->decompressor = ZSTD_createDCtx()) == NULL)
        memory_exhausted();
    ARRAY_EXTEND(self->unpacked, total_bytes + COLUMN_PADDING_BYTES);
    uint8_t *bytes = self->unpacked.items;
    if (offset != size ||
        ZSTD_decompressDCtx(self->decompressor, bytes, total_bytes, packed, size) != total_bytes)
        return false;
    for (size_t i = 0; i < count; i++)
        columns[i] = (column){i == 0 ? bytes : columns[i - 1].end, bytes + ends[i]};
    return true;
}
