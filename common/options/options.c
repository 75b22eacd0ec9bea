#include "common/options/options.h"

#include <getopt.h>
#include <strings.h>

#include "common/base/suggest.h"
#include "common/wire/moments.h"

/* ---- Values. */

bool option_store(const option_spec *spec, const char *value, bool is_valid, uint64_t number,
                  void *field, error *failure)
{
    if (!is_valid || number < spec->least || number > spec->most)
        return error_set(failure, "%s: \"%.64s\" is not %s", spec->name, value, spec->wanted);
    if (spec->size == sizeof(uint32_t))
        *(uint32_t *)field = (uint32_t)number;
    else
        *(uint64_t *)field = number;
    return true;
}

bool option_switch(const option_spec *spec, const char *value, void *field, error *failure)
{
    static const char *const words[] = {"0", "1", "no", "yes", "off", "on", "false", "true"};
    size_t place = SCAN(0, COUNT_OF(words), at, strcasecmp(value, words[at]) != 0);
    if (place == COUNT_OF(words))
        return error_set(failure, "%s is \"%s\", but must be 0 or 1", spec->name, value);
    *(bool *)field = place % 2 == 1;
    return true;
}

bool option_text(const option_spec *spec, const char *value, void *field, error *failure)
{
    (void)spec, (void)failure;
    *(const char **)field = value;
    return true;
}

bool option_number(const option_spec *spec, const char *value, void *field, error *failure)
{
    char *end;
    uint64_t number = strtoull(value, &end, 10);
    bool is_valid = end > value && *end == '\0' && strchr(value, '-') == NULL;
    return option_store(spec, value, is_valid, number, field, failure);
}

bool option_size(const option_spec *spec, const char *value, void *field, error *failure)
{
    uint64_t size_bytes;
    error cause;
    return parse_size(value, &size_bytes, &cause)
               ? option_store(spec, value, true, size_bytes, field, failure)
               : error_set(failure, "%s: %s", spec->name, cause.text);
}

bool option_duration(const option_spec *spec, const char *value, void *field, error *failure)
{
    uint64_t duration_ns = 0;
    bool is_valid = parse_duration(value, &duration_ns);
    return option_store(spec, value, is_valid, duration_ns, field, failure);
}

static bool read_moment(const char *word, wire_moments *out)
{
    uint64_t number = 0;
    if (text_starts_with(word, "every="))
        return out->every_ns == 0 && parse_duration(word + strlen("every="), &out->every_ns) &&
               out->every_ns > 0;
    if (strcmp(word, "peak") == 0)
        return out->at_peak = true;
    if (!text_starts_with(word, "rss=") || out->level_count == WIRE_MAX_LEVELS)
        return false;
    word += strlen("rss=");
    bool is_share = strcmp(word + strspn(word, "0123456789"), "%") == 0;
    if (is_share)
        out->levels[out->level_count++].percent = number = strtoull(word, NULL, 10);
    else if (parse_size(word, &number, &(error){""}))
        out->levels[out->level_count++].bytes = number;
    return number > 0 && (!is_share || number < 100);
}

bool option_moments(const option_spec *spec, const char *value, void *field, error *failure)
{
    SCOPED char *list = memory_copy_text(value);
    for (char *rest = list, *word; *value != '\0' && (word = strsep(&rest, ",")) != NULL;)
        if (!read_moment(word, field))
            return error_set(
                failure,
                "%s: cannot use \"%.64s\": it takes peak, one interval such as every=30s, "
                "and up to %d levels such as rss=2GiB or rss=90%% (1 to 99)",
                spec->name, word, WIRE_MAX_LEVELS);
    return true;
}

/* ---- The command line. */

bool options_have(const option_parser *self, const char *name)
{
    return ARRAY_FIND(self->given, strcmp((*item)->name, name) == 0) != NULL;
}

static bool take(option_parser *self, const option_spec *spec, const char *value, error *failure)
{
    if (spec->value_name == NULL)
        value = spec->implied ?: "1";
    else if (value == NULL || (*value == '\0' && spec->variable != NULL))
        return error_set(failure, "%s needs a value: %s %s", spec->name, spec->name,
                         spec->value_name);
    SCOPED char *list = spec->is_list && options_have(self, spec->name)
                            ? text_format("%s,%s", getenv(spec->variable), value)
                            : NULL;
    if (!options_have(self, spec->name))
        *ARRAY_PUSH(self->given) = spec;
    else if (spec->once)
        return error_set(failure, "%s is given twice", spec->name);
    if (spec->variable != NULL)
        setenv(spec->variable, list ?: value, 1);
    return spec->read(spec, value, (char *)self->values + spec->offset, failure);
}

/* Acts on what getopt_long returned for `word`. It takes any start of a long name, and has no
 * suggestions, so long names are looked up here. */
static bool take_word(option_parser *self, int code, const char *word, error *failure)
{
    bool is_long = word[1] == '-';
    int letter = code == ':' ? optopt : code;
    char typed[SUGGEST_MAX_LENGTH];
    snprintf(typed, sizeof typed, "%.*s", (int)strcspn(word, "="), word);
    /* The dashes make a name longer, which lets more slips pass. That is the second choice. */
    suggestion near = suggest_start(typed + 1 + is_long), farther = suggest_start(typed);
    for (const option_spec *spec = self->specs; spec->name != NULL; spec++) {
        if (is_long ? strcmp(typed, spec->name) == 0 : letter == spec->letter)
            return code != '?' ? take(self, spec, code != ':' ? optarg : NULL, failure)
                               : error_set(failure, "%s takes no value", spec->name);
        suggest_offer(&near, spec->name + 2);
        suggest_offer(&farther, spec->name);
    }
    if (near.count + farther.count == 0)
        return error_set(failure, "unknown option %s (--help lists the options)", typed);
    return error_set(failure, "unknown option %s (did you mean --%s?)", typed,
                     near.count > 0 ? near.names[0] : farther.names[0] + 2);
}

bool options_parse(option_parser *self, int count, char **arguments, error *failure)
{
    enum { OPERAND = 1 }; /* what getopt_long returns for one, under "-" */
    SCOPED ARRAY(struct option) names = {0};
    /* With either sign, getopt_long never reorders the words. */
    char letters[128] = {self->operand != NULL ? '-' : '+', ':'};
    for (const option_spec *spec = self->specs; spec->name != NULL; spec++) {
        bool has_value = spec->value_name != NULL;
        *ARRAY_PUSH(names) = (struct option){.name = spec->name + 2, .has_arg = has_value};
        if (spec->letter != '\0')
            snprintf(strchr(letters, '\0'), 3, "%c%s", spec->letter, has_value ? ":" : "");
    }
    ARRAY_EXTEND(names, names.count + 1);

    bool valid = true;
    for (int at = optind, code;
         valid && (code = getopt_long(count, arguments, letters, names.items, NULL)) != -1;
         at = optind)
        valid = code == OPERAND && self->operand != NULL
                    ? take(self, self->operand, optarg, failure)
                    : take_word(self, code, arguments[at], failure);
    self->rest = arguments + (optind < count ? optind : count);
    while (valid && self->operand != NULL && *self->rest != NULL) /* those after "--" */
        valid = take(self, self->operand, *self->rest++, failure);
    return valid;
}

static bool refuse(const option_spec *ruling, const option_spec *spec, error *failure)
{
    SCOPED char *what = spec->kind != NULL ? text_format("%s (%s)", spec->kind, spec->name)
                                           : memory_copy_text(spec->name);
    if (ruling->does == NULL)
        return error_set(failure, "%s cannot go with %s", ruling->name, what);
    return error_set(failure, "%s %s, so it cannot go with %s", ruling->name, ruling->does, what);
}

bool options_check_modes(const option_parser *self, error *failure)
{
    FOR_EACH_POINTER (spec, self->given) {
        FOR_EACH_POINTER (ruling, self->given)
            if (spec->refuses & ruling->mode)
                return refuse(ruling, spec, failure);
        for (const option_spec *other = self->specs; other->name != NULL; other++)
            if ((spec->needs & other->mode) && !options_have(self, other->name))
                return error_set(failure, "%s needs %s %s", spec->name, other->name,
                                 other->value_name != NULL ? other->value_name : "too");
    }
    return true;
}

void options_write_help(FILE *out, const option_spec *specs)
{
    for (const option_spec *spec = specs; spec->name != NULL; spec++) {
        char usage[64], letter[] = {'-', spec->letter, ',', ' ', '\0'};
        snprintf(usage, sizeof usage, "%s%s %s", spec->letter != '\0' ? letter : "", spec->name,
                 spec->value_name != NULL ? spec->value_name : "");
        if (spec->heading != NULL)
            fprintf(out, "\n%s:\n", spec->heading);
        fprintf(out, "  %-22s %s\n", usage, spec->help);
    }
}
