/* LeakSanitizer's suppressions: lines of "leak:PATTERN". A pattern matches any part of a function's
 * name, a source file or a module. "*" stands for any text, "^" for the start and "$" for the end.
 */
#ifndef COMMON_SUPPRESS_SUPPRESSIONS_H
#define COMMON_SUPPRESS_SUPPRESSIONS_H

#include "common/base/error.h"
#include "common/model/inspection.h"

enum { SUPPRESSIONS_MAX_FILE_BYTES = 1 << 20 };

/* The patterns. All zeroes is an empty list. */
typedef ARRAY(char *) suppression_list;

/* Each appends. An error starts with "name:line: ", and the lines before it have been added. */
bool suppressions_add_file(suppression_list *self, const char *path, error *failure);
bool suppressions_add_text(suppression_list *self, const char *name, const char *text,
                           error *failure);
void suppressions_free(suppression_list *self);

/* Returns the file that a value of LSAN_OPTIONS names, which the caller frees; or NULL. */
char *suppressions_file_in_options(const char *options);

bool suppression_matches(const char *pattern, const char *text);

/* Marks the leaks with a matching frame anywhere on their stack, and all that those keep alive.
 * What is marked already stays so. Every location must be resolved. */
void suppressions_apply(const suppression_list *self, const run_catalog *catalog, inspection *found,
                        size_t count);

#endif
