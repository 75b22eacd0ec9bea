#include "analyzer/render/spell.h"

static quantity prefixed(const char *prefix, quantity figure)
{
    quantity result;
    snprintf(result.text, sizeof result.text, "%.2s%.29s", prefix, figure.text);
    return result;
}

static bool is_estimated(const report *whole, figure_type type)
{
    return (type == AS_HEAP_COUNT || type == AS_HEAP_BYTES) && whole->profile->run.sample_bytes > 0;
}

static quantity spell_exact(figure_type type, uint64_t value)
{
    if (type == AS_BYTES || type == AS_HEAP_BYTES)
        return format_bytes(value);
    if (type == AS_COUNT || type == AS_HEAP_COUNT)
        return format_count(value);
    if (type == AS_TIME)
        return format_duration(value);
    quantity result;
    snprintf(result.text, sizeof result.text, "%*" PRIu64, type == AS_NUMBER ? 1 : 3, value);
    return result;
}

figure_type spell_type(origin_kind kind, bool is_bytes)
{
    if (kind == ORIGIN_HEAP || kind == ORIGIN_COPY)
        return is_bytes ? AS_HEAP_BYTES : AS_HEAP_COUNT;
    return is_bytes ? AS_BYTES : AS_COUNT;
}

quantity spell_figure(const report *whole, figure_type type, uint64_t value)
{
    quantity exact = spell_exact(type, value);
    return is_estimated(whole, type) ? prefixed("~", exact) : exact;
}

quantity spell_change(const report *whole, figure_type type, uint64_t before, uint64_t after)
{
    if (before == after)
        return (quantity){""};
    quantity change = after > before ? prefixed("+", spell_exact(type, after - before))
                                     : prefixed("-", spell_exact(type, before - after));
    return prefixed(is_estimated(whole, type) || is_estimated(whole->base, type) ? "~" : "",
                    change);
}

quantity spell_ratio(double value, bool is_estimate)
{
    quantity result = format_count(spell_round(value));
    if (value > 0 && value < 0.01)
        strcpy(result.text, "<0.01");
    else if (value < 100 && value != (double)spell_round(value))
        snprintf(result.text, sizeof result.text, "%.*f", value < 1 ? 2 : 1, value);
    return prefixed(is_estimate ? "~" : "", result);
}

quantity spell_share(uint64_t part, uint64_t whole)
{
    quantity result = {"0%"};
    double percent = whole > 0 ? 100 * (double)part / (double)whole : 0;
    if (percent > 0 && percent < 0.5)
        strcpy(result.text, "<1%");
    else if (percent >= 99.5 && part < whole)
        strcpy(result.text, ">99%");
    else
        snprintf(result.text, sizeof result.text, "%.0f%%", percent);
    return result;
}

quantity spell_rise(double percent)
{
    quantity result;
    if (percent > -0.05 && percent < 0.05)
        strcpy(result.text, "<0.1%");
    else
        snprintf(result.text, sizeof result.text, "%+.1f%%",
                 percent > -100 && percent < -99.9 ? -99.9 : percent);
    return result;
}
