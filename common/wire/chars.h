/* Strings and the environment, without libc: the shim runs before it is ready, and a program may
 * bring its own getenv. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Builds a string in a fixed buffer. What does not fit is dropped, and it always ends in a NUL. */
typedef struct {
    char *start;
    size_t length, capacity;
} line;

#define LINE_IN(array) line_over(array, sizeof(array))

line line_over(char *buffer, size_t capacity);
void line_add(line *self, const char *text);
void line_add_bytes(line *self, const char *bytes, size_t count);
void line_add_number(line *self, uint64_t number, unsigned base, unsigned min_digits);
void line_add_errno(line *self, long negative_errno);

/* Adds what printf would write, but knows only %s, %lu and %lx. Returns the whole text. */
const char *line_print(line *self, const char *format, ...) __attribute__((format(printf, 2, 3)));
#define PRINT_IN(array, ...) line_print(&(line){array, 0, sizeof(array)}, __VA_ARGS__)

/* As memmove, but it passes no hook, so the profile never counts it. */
void *bytes_copy(void *target, const void *source, size_t count);

size_t chars_length(const char *text, size_t limit);
bool chars_equal(const char *left, const char *right);
bool chars_contain(const char *text, const char *part);
uint64_t chars_hash(const char *text, size_t length);

/* Returns what follows `prefix`, or NULL if the text does not start with it. */
const char *chars_after(const char *text, const char *prefix);

/* Returns what follows the last slash. */
const char *chars_base_name(const char *path);

/* How many texts come before the NULL that ends a list. The list itself may be NULL. */
size_t chars_count(char *const *list);

/* Returns the value of a variable. `prefix` is its name and "="; `environment` may be NULL. */
const char *environment_find(char *const *environment, const char *prefix);

enum { ENVIRONMENT_SPARE_WORDS = 128 };

/* Returns a new array without the entries that start with `prefix`, and with `added` at its end
 * unless that is NULL. Zeroed spare words follow its NULL. Returns NULL if there is no memory. */
char **environment_edit(char *const *environment, const char *prefix, char *added);
