#include "common/base/suggest.h"

#define FAR SIZE_MAX

static char lower(char letter)
{
    return letter >= 'A' && letter <= 'Z' ? (char)(letter - 'A' + 'a') : letter;
}

/* Counts insertions, deletions, substitutions and swaps of neighbours, ignoring letter case. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
    size_t rows[3][SUGGEST_MAX_LENGTH + 1];
    for (size_t j = 0; j <= b_length; j++)
        rows[0][j] = j;
    for (size_t i = 1; i <= a_length; i++) {
        size_t *row = rows[i % 3], *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];
        row[0] = i;
        for (size_t j = 1; j <= b_length; j++) {
            row[j] = number_min(number_min(above[j], row[j - 1]) + 1,
                                above[j - 1] + (lower(a[i - 1]) != lower(b[j - 1])));
            if (i > 1 && j > 1 && lower(a[i - 1]) == lower(b[j - 2]) &&
                lower(a[i - 2]) == lower(b[j - 1]))
                row[j] = number_min(row[j], two_above[j - 2] + 1);
        }
    }
    return rows[a_length % 3][b_length];
}

static size_t distance_between(const char *typed, const char *name)
{
    size_t typed_length = strlen(typed), name_length = strlen(name);
    if (typed_length > SUGGEST_MAX_LENGTH || name_length > SUGGEST_MAX_LENGTH)
        return FAR;
    size_t allowed = number_min(3, (typed_length + 1) / 3);
    if (name_length <= typed_length + allowed && typed_length <= name_length + allowed) {
        size_t edits = edit_distance(typed, typed_length, name, name_length);
        if (edits <= allowed)
            return edits;
    }
    /* A name that only contains the typed text ranks behind every name that is a few edits away. */
    if (typed_length >= 3 && strcasestr(name, typed) != NULL)
        return allowed + 1;
    return FAR;
}

suggestion suggest_start(const char *typed)
{
    return (suggestion){.typed = typed, .distance = FAR};
}

void suggest_offer(suggestion *self, const char *name)
{
    size_t distance = name != NULL ? distance_between(self->typed, name) : FAR;
    if (distance == FAR || distance > self->distance)
        return;
    if (distance < self->distance)
        self->count = 0;
    self->distance = distance;
    for (size_t i = 0; i < self->count; i++)
        if (strcmp(self->names[i], name) == 0)
            return;
    if (self->count < SUGGEST_MAX_NAMES)
        memcpy(self->names[self->count++], name, strlen(name) + 1);
}

suggestion_hint suggest_hint(const suggestion *self)
{
    suggestion_hint hint = {""};
    size_t length = 0;
    for (size_t i = 0; i < self->count; i++) {
        bool last = i + 1 == self->count;
        const char *before = i == 0 ? " (did you mean " : last ? " or " : ", ";
        length += (size_t)snprintf(hint.text + length, sizeof hint.text - length, "%s\"%s\"%s",
                                   before, self->names[i], last ? "?)" : "");
    }
    return hint;
}
