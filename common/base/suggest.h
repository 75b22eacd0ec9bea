/* Finds the name that a mistyped one most likely meant.
 *
 *     suggestion near = suggest_start("prase");
 *     for (each known name)
 *         suggest_offer(&near, name);
 *     error_set(failure, "no span named \"prase\"%s", suggest_hint(&near).text);
 */
#pragma once

#include "common/base/base.h"

enum { SUGGEST_MAX_NAMES = 3, SUGGEST_MAX_LENGTH = 200 };

typedef struct {
    const char *typed;
    size_t distance; /* of the names below; lower is nearer */
    size_t count;
    char names[SUGGEST_MAX_NAMES][SUGGEST_MAX_LENGTH + 1]; /* the nearest, in the order offered */
} suggestion;

typedef struct {
    char text[SUGGEST_MAX_NAMES * (SUGGEST_MAX_LENGTH + 8) + 32];
} suggestion_hint;

/* `typed` must outlive the suggestion. */
suggestion suggest_start(const char *typed);

/* Keeps a copy of `name` if none nearer was offered. A name is near when it differs by letter case,
 * by a few edits, or by holding the typed text as a part. NULL is ignored. */
void suggest_offer(suggestion *self, const char *name);

/* Gives ` (did you mean "parse"?)`, with its leading space, or "" when no name was near. */
suggestion_hint suggest_hint(const suggestion *self);
