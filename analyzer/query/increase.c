#include "query/increase.h"

#include <string.h>

#include "base/number.h"
#include "base/suggest.h"
#include "base/text.h"
#include "base/units.h"
#include "model/budget.h"
#include "query/span_match.h"

static char *copy_trimmed(const char *start, const char *end)
{
    while (start < end && strchr(" \t\n", *start) != NULL)
        start++;
    while (start < end && strchr(" \t\n", end[-1]) != NULL)
        end--;
    return memcpy(memory_allocate((size_t)(end - start) + 1, 1), start, (size_t)(end - start));
}

static limit_kind find_kind(const char *name)
{
    limit_kind kind = 0;
    while (kind < LIMIT_KINDS && strcasecmp(name, limit_name(kind)) != 0)
        kind++;
    return strcasecmp(name, "live") == 0 ? LIMIT_RETAINED : kind;
}

static bool read_figure(const char *name, increase_limit *limit, error *failure)
{
    limit_kind kind = find_kind(name);
    if (kind < LIMIT_KINDS) {
        limit->figure = limit_name(kind);
        limit->is_bytes = limit_is_bytes(kind);
        return true;
    }
    suggestion near = suggest_start(name);
    for (kind = 0; kind < LIMIT_KINDS; kind++)
        suggest_offer(&near, limit_name(kind));
    return error_set(failure, "no limit named \"%s\"%s", name, suggest_hint(&near).text);
}

static bool read_amount(const char *text, increase_limit *limit, error *failure)
{
    text += text[0] == '+';
    limit->relative = text_ends_with(text, "%");
    if (!limit->relative)
        return limit->is_bytes ? parse_exact_size(text, &limit->amount, failure)
                               : parse_count(text, &limit->amount, failure);
    char *end;
    limit->percent = strtod(text, &end);
    return (end > text && end == text + strspn(text, "0123456789.") &&
            strcmp(end + strspn(end, " "), "%") == 0) ||
           error_set(failure, "\"%s\" is not a percentage", text);
}

static bool parse_limit(increase_limit *limit, error *failure)
{
    const char *text = limit->text, *sign = strstr(text, "<=");
    size_t sign_length = 2;
    if (sign == NULL) {
        sign = strstr(text, "\u2264");
        sign_length = strlen("\u2264");
    }
    if (sign == NULL)
        return error_set(failure, "\"%s\" is not a limit such as peak<=5%% or allocations<=0",
                         text);
    char *name = copy_trimmed(text, sign);
    char *amount = copy_trimmed(sign + sign_length, text + strlen(text));
    bool read = read_figure(name, limit, failure) && read_amount(amount, limit, failure);
    free(name);
    free(amount);
    return read;
}

bool increase_parse(const char *text, increase_list *out, error *failure)
{
    const char *colon = strrchr(text, ':'), *start = colon != NULL ? colon + 1 : text;
    do {
        /* A comma between digits belongs to a number. */
        const char *end = start + strcspn(start, ",");
        while (*end == ',' && end[1] >= '0' && end[1] <= '9')
            end += 1 + strcspn(end + 1, ",");
        increase_limit *limit = ARRAY_PUSH(*out);
        limit->text = copy_trimmed(start, end);
        limit->span = colon != NULL ? copy_trimmed(text, colon) : NULL;
        if (!parse_limit(limit, failure))
            return false;
        start = end + strspn(end, ", \t\n");
    } while (*start != '\0');
    return true;
}

/* Returns false when the span had no calls. */
static bool measure(const profile *whole, const increase_limit *limit, uint64_t *value)
{
    limit_kind kind = find_kind(limit->figure);
    const cost *heap = &whole->figures.totals[ORIGIN_HEAP];
    const cost *copy = &whole->figures.totals[ORIGIN_COPY];
    if (limit->span == NULL) {
        call_cost run = {heap->calls,
                         heap->bytes,
                         heap->peak_bytes,
                         heap->live_bytes,
                         copy->calls,
                         copy->bytes,
                         0};
        *value = limit_actual(kind, &run);
        return true;
    }
    bool ran = false;
    *value = 0;
    for (uint32_t span = 1; span < whole->figures.spans.count; span++) {
        const span_figures *spent = &whole->figures.spans.items[span];
        if (spent->calls == 0 || !span_matches(&whole->catalog, span, limit->span))
            continue;
        uint64_t part = limit_actual(kind, &spent->total);
        *value = kind == LIMIT_PEAK ? number_max(*value, part) : number_plus(*value, part);
        ran = true;
    }
    return ran;
}

static const char *why_unmeasured(const run_facts *run, limit_kind kind)
{
    if (run->state == STATE_TRUNCATED)
        return "a profile is truncated";
    if (run->lost_events > 0)
        return "events were lost";
    if (run->recorded_ns == 0)
        return "recording was stopped throughout";
    if (!run->copies && (kind == LIMIT_COPIES || kind == LIMIT_COPIED))
        return "copies were not recorded";
    return NULL;
}

bool increase_check(increase_list *list, const profile *before, const profile *after,
                    error *failure)
{
    for (size_t i = 0; i < list->count; i++) {
        increase_limit *limit = &list->items[i];
        limit_kind kind = find_kind(limit->figure);
        bool ran_before = measure(before, limit, &limit->before);
        bool ran_after = measure(after, limit, &limit->after);
        if (!ran_before && !ran_after && !span_pattern_check(&after->catalog, limit->span, failure))
            return false;
        limit->unmeasured = ran_after ? why_unmeasured(&after->run, kind) : "the span never ran";
        if (limit->unmeasured == NULL)
            limit->unmeasured = why_unmeasured(&before->run, kind);

        uint64_t rise = number_less(limit->after, limit->before);
        limit->held =
            limit->unmeasured == NULL &&
            (limit->relative ? (double)rise * 100 <= limit->percent * (double)limit->before
                             : rise <= limit->amount);
    }
    return true;
}

void increase_free(increase_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        free(list->items[i].text);
        free(list->items[i].span);
    }
    ARRAY_FREE(*list);
}
