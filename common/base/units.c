
#include <strings.h>

#include "common/base/base.h"

/* Numbers are worked out in integers: a double loses bytes, and prints in the locale's way. */
typedef unsigned __int128 wide;

static uint64_t rounded(uint64_t value, uint64_t scale, uint64_t unit)
{
    return (uint64_t)(((wide)value * scale + unit / 2) / unit);
}

static quantity with_unit(uint64_t scaled, int decimals, const char *unit)
{
    quantity out;
    uint64_t scale = decimals == 2 ? 100 : 10;
    if (decimals == 0)
        snprintf(out.text, sizeof out.text, "%" PRIu64 " %s", scaled, unit);
    else
        snprintf(out.text, sizeof out.text, "%" PRIu64 ".%0*u %s", scaled / scale, decimals,
                 (unsigned)(scaled % scale), unit);
    return out;
}

quantity format_bytes(uint64_t size_bytes)
{
    static const char *const names[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    if (size_bytes < 1024)
        return with_unit(size_bytes, 0, names[0]);
    size_t power = 1;
    while (rounded(size_bytes, 10, 1ULL << 10 * power) >= 10240)
        power++;
    return with_unit(rounded(size_bytes, 10, 1ULL << 10 * power), 1, names[power]);
}

quantity format_count(uint64_t count)
{
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%" PRIu64, count);
    quantity out = {{0}};
    for (int i = 0, used = 0; i < length; i++) {
        if (i > 0 && (length - i) % 3 == 0)
            out.text[used++] = ',';
        out.text[used++] = digits[i];
    }
    return out;
}

quantity format_duration(uint64_t duration_ns)
{
    static const struct {
        uint64_t unit_ns, scale, below;
        const char *name;
    } steps[] = {
        {1, 1, 1000, "ns"},
        {1000, 10, 1000, "us"},
        {1000, 1, 1000, "us"},
        {1000000, 10, 1000, "ms"},
        {1000000000, 100, 1000, "s"},
        {1000000000, 10, 6000, "s"},
        {60000000000, 10, 1200, "min"},
    };
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        uint64_t scaled = rounded(duration_ns, steps[i].scale, steps[i].unit_ns);
        if (scaled < steps[i].below)
            return with_unit(scaled, (steps[i].scale >= 10) + (steps[i].scale >= 100),
                             steps[i].name);
    }
    return with_unit(rounded(duration_ns, 10, 3600000000000), 1, "h");
}

typedef struct {
    wide whole;              /* stops growing once it is beyond 64 bits */
    uint64_t fraction, tens; /* the decimals are fraction / tens */
    const char *unit;
    size_t unit_length;
} number;

static size_t count_digits(const char *text)
{
    return strspn(text, "0123456789");
}

static const char *add_digits(number *self, const char *text)
{
    for (; *text >= '0' && *text <= '9'; text++)
        if (self->whole <= UINT64_MAX)
            self->whole = self->whole * 10 + (unsigned)(*text - '0');
    return text;
}

static bool read_number(const char *text, number *out, error *failure)
{
    *out = (number){.tens = 1};
    const char *start = text + strspn(text, " \t");
    size_t leading = count_digits(start);
    if (leading == 0 && !(*start == '.' && count_digits(start + 1) > 0))
        return error_set(failure, "\"%s\" is %s", text,
                         *start == '-' && count_digits(start + 1) > 0 ? "negative"
                                                                      : "not a number");

    const char *at = add_digits(out, start);
    char separator = *at;
    size_t groups = 0;
    if (separator != '\0' && strchr(",_' ", separator) != NULL && leading <= 3 && *start != '0')
        for (; *at == separator && count_digits(at + 1) == 3; groups++)
            at = add_digits(out, at + 1);
    if (separator == ',' && groups == 1 && *at != '.') {
        char decimal[16] = "";
        if (strspn(at + strspn(at, " \t"), "kKmMgGtT") > 0) /* only then may there be a fraction */
            snprintf(decimal, sizeof decimal, " or %.*s.%.3s", (int)leading, start, at - 3);
        return error_set(failure, "\"%s\" is ambiguous: write %.*s%.3s%s", text, (int)leading,
                         start, at - 3, decimal);
    }

    if ((*at == '.' || (*at == ',' && (groups == 0 || separator != ','))) &&
        count_digits(at + 1) > 0) {
        for (at++; *at >= '0' && *at <= '9'; at++) {
            if (out->tens <= UINT64_MAX / 10) {
                out->fraction = out->fraction * 10 + (unsigned)(*at - '0');
                out->tens *= 10;
            }
        }
    }
    out->unit = at + strspn(at, " \t");
    out->unit_length = strlen(out->unit);
    while (out->unit_length > 0 && strchr(" \t", out->unit[out->unit_length - 1]) != NULL)
        out->unit_length--;
    if (strpbrk(out->unit, "0123456789.,") != NULL)
        return error_set(failure, "\"%s\" is not a number", text);
    return true;
}

static bool scale_number(const char *text, const number *value, uint64_t factor, uint64_t *out,
                         error *failure)
{
    /* "1.000" is a thousand in much of the world. */
    if (factor == 1 && value->tens == 1000)
        return error_set(failure, "\"%s\" is ambiguous: write a whole number with no point", text);
    if (factor == 1 && value->fraction != 0)
        return error_set(failure, "\"%s\" is not a whole number", text);
    wide result = value->whole * factor + (wide)value->fraction * factor / value->tens;
    if (result > UINT64_MAX)
        return error_set(failure, "\"%s\" is too large", text);
    *out = (uint64_t)result;
    return true;
}

static bool is_word(const char *text, size_t length, const char *word)
{
    return length == strlen(word) && strncasecmp(text, word, length) == 0;
}

/* Returns 0 for what is no unit. */
static uint64_t unit_factor(const char *unit, size_t length)
{
    static const char prefixes[] = "kmgt";
    if (length == 0 || is_word(unit, length, "b") || is_word(unit, length, "byte") ||
        is_word(unit, length, "bytes"))
        return 1;
    const char *prefix = strchr(prefixes, *unit | 0x20);
    if (prefix == NULL)
        return 0;
    uint64_t base = 0, factor = 1;
    if (is_word(unit + 1, length - 1, "b"))
        base = 1000;
    else if (length == 1 || is_word(unit + 1, length - 1, "i") ||
             is_word(unit + 1, length - 1, "ib"))
        base = 1024;
    for (const char *power = prefixes; power <= prefix; power++)
        factor *= base;
    return factor;
}

static bool read_size(const char *text, bool exact, uint64_t *size_bytes, error *failure)
{
    number value;
    if (!read_number(text, &value, failure))
        return false;
    uint64_t factor = unit_factor(value.unit, value.unit_length);
    if (factor == 0)
        return error_set(failure, "\"%s\" has an unknown unit: use B, KiB, MiB, GiB, kB, MB or GB",
                         text);
    if (exact && factor > 1 && value.unit_length == 1) {
        char prefix = (char)(*value.unit & ~0x20);
        return error_set(failure, "\"%s\" is ambiguous: write %ciB (powers of 1,024) or %cB", text,
                         prefix, prefix == 'K' ? 'k' : prefix);
    }
    return scale_number(text, &value, factor, size_bytes, failure);
}

bool parse_size(const char *text, uint64_t *size_bytes, error *failure)
{
    return read_size(text, false, size_bytes, failure);
}

bool parse_exact_size(const char *text, uint64_t *size_bytes, error *failure)
{
    return read_size(text, true, size_bytes, failure);
}

bool parse_count(const char *text, uint64_t *count, error *failure)
{
    number value;
    if (!read_number(text, &value, failure))
        return false;
    if (value.unit_length > 0)
        return error_set(failure, "\"%s\" is not a count: write a number with no unit", text);
    return scale_number(text, &value, 1, count, failure);
}

bool parse_duration(const char *text, uint64_t *duration_ns)
{
    static const struct {
        const char *name;
        double ns;
    } UNITS[] = {{"", 1e9},   {"s", 1e9},  {"ms", 1e6},   {"us", 1e3},  {"\u00b5s", 1e3},
                 {"ns", 1e0}, {"m", 60e9}, {"min", 60e9}, {"h", 3600e9}};
    size_t length = strspn(text, "0123456789.");
    char *end;
    double amount = strtod(text, &end);
    if (length == 0 || end != text + length)
        return false;
    end += strspn(end, " ");
    for (size_t i = 0; i < COUNT_OF(UNITS); i++) {
        if (strcmp(end, UNITS[i].name) == 0) {
            double rounded = amount * UNITS[i].ns + 0.5;
            *duration_ns = rounded < 1e19 ? (uint64_t)rounded : UINT64_MAX;
            return true;
        }
    }
    return false;
}
