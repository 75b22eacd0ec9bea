/* Writes JSON that is valid whatever bytes its strings hold.
 *
 * Each call adds one value. `key` names it inside an object, and is NULL elsewhere. Invalid UTF-8
 * becomes U+FFFD. Control characters, "</" and "<!" are written with escapes, so the result is safe
 * on a terminal and inside an HTML script element. Write errors show in ferror. */
#pragma once

#include "common/base/base.h"

/* Start one as `json_writer json = {.out = out, .line_depth = 2}`. */
typedef struct {
    FILE *out;
    unsigned line_depth; /* values nested up to this deep start a line; 0 leaves out all spaces */
    bool cuts_long_text; /* a string of over 1,000 bytes loses its middle */
    unsigned depth;
    bool has_values; /* in the innermost open object or array */
} json_writer;

void json_open(json_writer *self, const char *key, char bracket);
void json_close(json_writer *self, char bracket);
#define json_begin_object(self, key) json_open(self, key, '{')
#define json_end_object(self) json_close(self, '}')
#define json_begin_array(self, key) json_open(self, key, '[')
#define json_end_array(self) json_close(self, ']')

/* NULL gives null. */
void json_string(json_writer *self, const char *key, const char *text);
void json_unsigned(json_writer *self, const char *key, uint64_t value);
void json_signed(json_writer *self, const char *key, int64_t value);

/* Up to 15 significant digits. Infinity and NaN give null. */
void json_real(json_writer *self, const char *key, double value);

/* A value that the caller has already spelt as JSON. */
void json_literal(json_writer *self, const char *key, const char *text);
#define json_bool(self, key, value) json_literal(self, key, (value) ? "true" : "false")
#define json_null(self, key) json_literal(self, key, "null")
