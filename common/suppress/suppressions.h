/* Files of leaks to accept. One may hold both of these syntaxes:
 *
 * LeakSanitizer's lines of "leak:PATTERN". A pattern matches any part of a function's name, a
 * source file or a module. "*" stands for any text, "^" for the start and "$" for the end.
 *
 * Valgrind's entries in braces, which list the frames that a stack starts with. */
#pragma once

#include "common/model/inspection.h"
#include "common/suppress/frame_pattern.h"

enum { SUPPRESSIONS_MAX_FILE_BYTES = 1 << 20 };

typedef struct {
    char *label;                 /* for reports: "leak:PATTERN", or the name of valgrind's entry */
    const char *pattern;         /* the end of `label`; NULL for valgrind's entry */
    ARRAY(frame_pattern) frames; /* of valgrind's entry, innermost first */
    bool takes_definite, takes_indirect; /* its match-leak-kinds: heads, and what they point to */
} suppression;

/* All zeroes is an empty list. */
typedef ARRAY(suppression) suppression_list;

/* Each appends. An error starts with "name:line: ", and what is whole before it has been added.
 * Valgrind's entries for other errors than leaks are skipped. */
bool suppressions_add_file(suppression_list *self, const char *path, error *failure);
bool suppressions_add_text(suppression_list *self, const char *name, const char *text,
                           error *failure);
void suppressions_free(suppression_list *self);

/* Returns the file that a value of LSAN_OPTIONS names, which the caller frees; or NULL. */
char *suppressions_file_in_options(const char *options);

/* Whether one of LeakSanitizer's patterns matches a text, which may be NULL. */
bool suppression_matches(const char *pattern, const char *text);

/* Marks the leaks that match, and all that those keep alive, with the label of what accepted them.
 * What is marked already stays so. Every location must be resolved. */
void suppressions_apply(const suppression_list *self, run_catalog *catalog, inspection *found,
                        size_t count);
