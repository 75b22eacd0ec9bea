#include "analyzer/export/protobuf.h"

#include <zlib.h>

#include "common/base/varint.h"

enum { WIRE_VARINT = 0, WIRE_BYTES = 2, BUFFER_BYTES = 1 << 16 };

struct protobuf_file {
    FILE *out;
    z_stream zip;
    protobuf waiting;
};

void protobuf_item(protobuf *self, uint64_t value)
{
    size_t used = self->count;
    if (self->capacity - used < VARINT_MAX_BYTES)
        ARRAY_EXTEND(*self, used + VARINT_MAX_BYTES);
    self->count = (size_t)(varint_put(self->items + used, value) - self->items);
}

void protobuf_number(protobuf *self, unsigned field, uint64_t value)
{
    if (value == 0)
        return;
    protobuf_item(self, field << 3 | WIRE_VARINT);
    protobuf_item(self, value);
}

static void add_bytes(protobuf *self, unsigned field, const void *bytes, size_t size)
{
    protobuf_item(self, field << 3 | WIRE_BYTES);
    protobuf_item(self, size);
    ARRAY_EXTEND(*self, self->count + size);
    if (size > 0)
        memcpy(self->items + self->count - size, bytes, size);
}

void protobuf_text(protobuf *self, unsigned field, const char *text)
{
    add_bytes(self, field, text, strlen(text));
}

void protobuf_nest(protobuf *self, unsigned field, protobuf *part)
{
    add_bytes(self, field, part->items, part->count);
    part->count = 0;
}

protobuf_file *protobuf_open(FILE *out)
{
    enum { GZIP_WINDOW_BITS = 16 + MAX_WBITS, LEVEL = 3 /* higher ones triple the time */ };
    protobuf_file *self = memory_allocate(1, sizeof *self);
    self->out = out;
    if (deflateInit2(&self->zip, LEVEL, Z_DEFLATED, GZIP_WINDOW_BITS, MAX_MEM_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        memory_exhausted();
    return self;
}

static void compress_fields(protobuf_file *self, const protobuf *fields, int flush)
{
    uint8_t packed[BUFFER_BYTES];
    self->zip.next_in = fields->items;
    self->zip.avail_in = (uInt)fields->count;
    do {
        self->zip.next_out = packed;
        self->zip.avail_out = sizeof packed;
        deflate(&self->zip, flush);
        fwrite(packed, 1, sizeof packed - self->zip.avail_out, self->out);
    } while (self->zip.avail_out == 0);
}

void protobuf_write(protobuf_file *self, unsigned field, protobuf *part)
{
    protobuf_nest(&self->waiting, field, part);
    if (self->waiting.count >= BUFFER_BYTES) {
        compress_fields(self, &self->waiting, Z_NO_FLUSH);
        self->waiting.count = 0;
    }
}

size_t protobuf_written_bytes(const protobuf_file *self)
{
    return self->zip.total_in + self->waiting.count;
}

void protobuf_close(protobuf_file *self, const protobuf *rest)
{
    compress_fields(self, &self->waiting, Z_NO_FLUSH);
    compress_fields(self, rest, Z_FINISH);
    deflateEnd(&self->zip);
    ARRAY_FREE(self->waiting);
    free(self);
}
