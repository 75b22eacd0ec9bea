/* The user's text, made safe to show. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>

#include "common/base/locals.h"

/* Writes `text` for a terminal: control characters and invalid UTF-8 become visible escapes. */
void text_write_safe(FILE *out, const char *text);

/* The same for what printf would write. The second adds a line ending. */
void text_print(FILE *out, const char *format, ...) __attribute__((format(printf, 2, 3)));
void text_write_line(FILE *out, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Returns what text_write_safe would write. The caller frees it. */
char *text_copy_safe(const char *text);

/* Writes text that is already safe for a terminal as XML content or as a quoted attribute. */
void text_write_xml(FILE *out, const char *text);

/* Writes `word` so that a POSIX shell takes it as one argument, in single quotes if need be. */
void text_write_shell_word(FILE *out, const char *word);

/* Decodes the UTF-8 character that `text` starts with, and returns its length in bytes. Returns 0
 * when the bytes are not valid UTF-8. Never reads past a NUL. */
size_t text_decode(const char *text, uint32_t *code_point);

/* Writes one character as UTF-8. */
void text_encode(FILE *out, uint32_t code_point);

/* Whether a terminal would act on the character, or reorder the line for it. */
bool text_is_control(uint32_t code_point);

/* Whether a part of `text` matches a pattern in which only "*" is special, and stands for any text.
 * The flags say whether that part must begin where `text` does, and whether it must end there. */
bool text_matches(const char *text, const char *pattern, size_t pattern_length, bool from_start,
                  bool to_end);

bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);

/* Whether `text` equals one of `words`, which end with NULL; or one of the further arguments. */
bool text_is_among(const char *text, const char *const *words);
#define TEXT_IS_ONE_OF(text, ...) text_is_among(text, (const char *const[]){__VA_ARGS__, NULL})

/* The part of a path after its last "/". */
const char *text_base_name(const char *path);

/* Collects what is written to `out` as a string. It must not move between the two calls. */
typedef struct {
    char *text;
    size_t length;
    FILE *out;
} text_builder;

FILE *text_begin(text_builder *self);

/* Returns the string, which the caller frees. Its length stays in `self->length`. */
char *text_finish(text_builder *self);

/* Each returns what printf would write, as a string that the caller frees. */
char *text_format(const char *format, ...) __attribute__((format(printf, 1, 2)));
char *text_format_list(const char *format, va_list arguments) __attribute__((format(printf, 1, 0)));

/* The same for the `format` and the `...` of the function around it. */
#define TEXT_OF_ARGUMENTS(format)                                                                  \
    __extension__({                                                                                \
        va_list text_arguments;                                                                    \
        va_start(text_arguments, format);                                                          \
        char *formatted_text = text_format_list(format, text_arguments);                           \
        va_end(text_arguments);                                                                    \
        formatted_text;                                                                            \
    })
