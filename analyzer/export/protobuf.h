/* Writes a gzipped protocol buffer, one outermost field at a time. Write errors show in ferror. */
#pragma once

#include "common/base/base.h"

/* Encoded fields, or the items of a packed list. All zeroes is an empty one. */
typedef ARRAY(uint8_t) protobuf;

/* An item of a packed list. */
void protobuf_item(protobuf *self, uint64_t value);

/* A 0 is left out, since it is the default. */
void protobuf_number(protobuf *self, unsigned field, uint64_t value);
void protobuf_text(protobuf *self, unsigned field, const char *text);

/* Adds `part` as a message or a packed list, and empties it for the next use. */
void protobuf_nest(protobuf *self, unsigned field, protobuf *part);

typedef struct protobuf_file protobuf_file;

protobuf_file *protobuf_open(FILE *out);

/* Adds `part` as a field of the outermost message, and empties it. */
void protobuf_write(protobuf_file *self, unsigned field, protobuf *part);

/* The size of the fields so far, before they are compressed. */
size_t protobuf_written_bytes(const protobuf_file *self);

/* Adds the fields in `rest` to the outermost message, and ends the file. `out` stays open. */
void protobuf_close(protobuf_file *self, const protobuf *rest);
