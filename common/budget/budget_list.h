/* Budgets as people write them: one a line, each with its span's name or path, or none. A line
 * "program NAME:" says that the budgets after it are on that program. */
#pragma once

#include "common/budget/budget.h"

typedef struct {
    char *span;   /* a name or path, unquoted; NULL for the whole run */
    char *source; /* where it was written: "budgets.txt:7" or "--budget" */
    limits limits;
    char *program; /* or NULL */
} budget;

/* All zeroes is an empty list. */
typedef ARRAY(budget) budget_list;

/* Appends the budgets in the value of an option. Having none is an error. */
bool budget_list_add_text(budget_list *self, const char *option, const char *text, error *failure);

/* The same for a file; "-" is standard input. An error in its text starts with "path:line: ". */
bool budget_list_add_file(budget_list *self, const char *path, error *failure);

void budget_list_free(budget_list *self);

/* Reads the span's name, if `*text` starts with one, and moves on to the limits. `*span` is to be
 * freed even after a failure. */
bool budget_read_span(const char **text, char **span, error *failure);

/* Writes what comes before a budget's limits: its span and ": ", or nothing for NULL. The span is
 * in quotes unless it is plain. The result is printable UTF-8; a byte that is no UTF-8 becomes an
 * escape from \udc80 to \udcff. */
void budget_write_lead(FILE *out, const char *span);
