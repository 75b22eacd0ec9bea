#include "analyzer/cli/analyze_options.h"

#include "analyzer/render/budgets.h"
#include "analyzer/text/text.h"
#include "common/base/suggest.h"
#include "common/options/options.h"

static const char *metric_name_at(size_t index)
{
    return index < METRIC_KINDS ? metric_describe((metric)index)->name : NULL;
}

static const char *format_name_at(size_t index)
{
    return OUTPUT_FORMATS[index].name;
}

/* `name_at` gives the names that there are to choose from, and NULL after the last. */
static bool find_choice(const char *noun, const char *(*name_at)(size_t), const char *name,
                        size_t *index, error *failure)
{
    suggestion near = suggest_start(name);
    for (*index = 0; name_at(*index) != NULL; ++*index) {
        if (strcmp(name, name_at(*index)) == 0)
            return true;
        suggest_offer(&near, name_at(*index));
    }
    return error_set(failure, "no %s named \"%s\"%s", noun, name,
                     near.count > 0 ? suggest_hint(&near).text : " (--help lists them)");
}

static bool read_name(UNUSED const option_spec *spec, const char *value, void *list,
                      UNUSED error *failure)
{
    *ARRAY_PUSH(*(name_list *)list) = value;
    return true;
}

static bool read_section(const option_spec *spec, const char *value, void *list, error *failure)
{
    return find_choice("section", text_section_name, value, &(size_t){0}, failure) &&
           read_name(spec, value, list, failure);
}

/* Takes a number as reports print it: "1,000,000", or "#3" for a site. */
static bool read_count(const option_spec *spec, const char *value, void *field, error *failure)
{
    uint64_t count = 0;
    bool is_valid = parse_count(value + (value[0] == '#'), &count, failure);
    return option_store(spec, value, is_valid, count, field, failure);
}

static bool read_percent(const option_spec *spec, const char *value, void *field, error *failure)
{
    size_t digits = strspn(value, "0123456789");
    bool is_valid = digits > 0 && (value[digits] == '\0' || strcmp(value + digits, "%") == 0);
    return option_store(spec, value, is_valid, strtoull(value, NULL, 10), field, failure);
}

static bool read_breakdown(const option_spec *spec, const char *value, void *field, error *failure)
{
    breakdown_key *key = field;
    *key = strcmp(value, "function") == 0                                     ? BY_FUNCTION
           : strcmp(value, "module") == 0                                     ? BY_MODULE
           : strcmp(value, "type") == 0                                       ? BY_TYPE
           : text_starts_with(value, "tag:") && value[strlen("tag:")] != '\0' ? BY_TAG
                                                                              : BY_NOTHING;
    report_options *all = (void *)((char *)field - spec->offset);
    all->by_tag = *key == BY_TAG ? value + strlen("tag:") : NULL;
    return *key != BY_NOTHING ||
           error_set(failure, "%s takes function, module, type or tag:KEY, and not \"%s\"",
                     spec->name, value);
}

static bool read_metric(const option_spec *spec, const char *value, void *field, error *failure)
{
    size_t index;
    bool is_valid = find_choice(spec->name + strlen("--"), metric_name_at, value, &index, failure);
    *(metric *)field = (metric)index;
    return is_valid;
}

static bool read_format(const option_spec *spec, const char *value, void *field, error *failure)
{
    size_t index;
    bool is_valid = find_choice(spec->name + strlen("--"), format_name_at, value, &index, failure);
    *(const output_format **)field = &OUTPUT_FORMATS[index];
    return is_valid;
}

/* NOLINTBEGIN(bugprone-sizeof-expression): a field may be a pointer. */
static const option_spec OPTIONS[] = {
#define OPTION(type, field, ...) {__VA_ARGS__, OPTION_FIELD(report_options, field)},
#define FILTER(field, ...)                                                                         \
    OPTION(, filter.field, __VA_ARGS__, .kind = "filters", .refuses = MODES_WITHOUT_REPLAY)
#include "analyzer/query/option_list.h"
    {0},
};
/* NOLINTEND(bugprone-sizeof-expression) */

/* Arguments and conditions that are not options, but that the parser treats as options. */
static const option_spec PROFILE = {"FILE", "FILE", read_name, OPTION_FIELD(report_options, paths)};
static const option_spec SEVERAL_FILES = {"several files", .refuses = MODES_WITHOUT_REPLAY};
static const option_spec SQLITE_COPY = {"--format sqlite", .mode = MODE_DATABASE,
                                        .does = "takes one profile as it is"};

static void write_choices(FILE *out, const char *lead, const char *(*name_at)(size_t))
{
    SCOPED text_builder line;
    text_begin(&line);
    for (size_t i = 0; name_at(i) != NULL; i++)
        fprintf(line.out, "%s%s", i > 0 ? ", " : "", name_at(i));
    grid_write_wrapped(out, lead, text_finish(&line), SCREEN_COLUMNS);
}

void analyze_write_help(FILE *out)
{
    fputs("Usage: heapprof-analyze FILE... [options]\n\n"
          "Reports on a profile that heapprof recorded. Several files are summed.\n",
          out);
    options_write_help(out, OPTIONS);
    fputs("\n", out);
    write_choices(out, "Metrics:  ", metric_name_at);
    write_choices(out, "Formats:  ", format_name_at);
    write_choices(out, "Sections: ", text_section_name);
    fputs("\nExit status: 0 fine, 1 a budget or limit is broken, 2 bad usage or an unreadable "
          "file.\n",
          out);
}

static bool choose_format(report_options *self, error *failure)
{
    if (self->output_path != NULL && strcmp(self->output_path, "-") == 0)
        self->output_path = NULL;
    if (self->format != NULL)
        return true;
    bool by_ending = self->output_path != NULL && !self->write_budgets &&
                     strchr(text_base_name(self->output_path), '.') != NULL;
    self->format = by_ending ? formats_find_by_path(self->output_path) : OUTPUT_FORMATS;
    if (self->format == NULL && self->sql != NULL)
        self->format = OUTPUT_FORMATS;
    return self->format != NULL ||
           error_set(failure, "%s: no format has that ending: choose one with --format",
                     self->output_path);
}

static bool check_combination(option_parser *parser, report_options *asked, error *failure)
{
    if (asked->paths.count == 0)
        return error_set(failure, "no profile given (--help shows the usage)");
    if (asked->paths.count > 1)
        *ARRAY_PUSH(parser->given) = &SEVERAL_FILES;
    if (!options_check_modes(parser, failure) || !choose_format(asked, failure))
        return false;
    for (size_t i = 0; i < parser->given.count; i++)
        if (parser->given.items[i]->mode & MODES_OF_SOME_FORMATS & ~asked->format->shows)
            return error_set(failure, "the %s format cannot show %s; choose another with --format",
                             asked->format->name, parser->given.items[i]->name);
    if (asked->format->render == NULL)
        *ARRAY_PUSH(parser->given) = &SQLITE_COPY;
    return options_check_modes(parser, failure);
}

bool analyze_options_parse(int count, char **arguments, report_options *out, error *failure)
{
    *out = (report_options){.headroom_percent = USUAL_HEADROOM_PERCENT, .uses_debuginfod = true};
    option_parser parser = {.specs = OPTIONS, .operand = &PROFILE, .values = out};
    bool valid = options_parse(&parser, count, arguments, failure) &&
                 (out->help || out->version || check_combination(&parser, out, failure));
    out->has_top = options_have(&parser, "--top");
    out->has_metric = options_have(&parser, "--metric");
    ARRAY_FREE(parser.given);
    return valid;
}

void analyze_options_free(report_options *self)
{
    ARRAY_FREE(self->paths);
    suppressions_free(&self->suppressions);
    for (const option_spec *spec = OPTIONS; spec->name != NULL; spec++)
        if (spec->read == read_name || spec->read == read_section)
            ARRAY_FREE(*(name_list *)(void *)((char *)self + spec->offset));
}
