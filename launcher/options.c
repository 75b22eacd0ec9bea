#include "launcher/options.h"

#include "common/options/options.h"
#include "common/suppress/suppressions.h"

enum { ATTACH = 1 << 0, CONTROL = 1 << 1, NO_FILE = 1 << 2, SNAPSHOT = 1 << 3, CORE = 1 << 4 };

static budget_list *note_budget_option(launcher_options *self, const char *name, const char *value)
{
    *ARRAY_PUSH(self->budget_words) = name;
    *ARRAY_PUSH(self->budget_words) = value;
    return &self->budgets;
}

static bool read_budget(const option_spec *spec, const char *text, void *options, error *failure)
{
    return budget_list_add_text(note_budget_option(options, spec->name, text), spec->name, text,
                                failure);
}

static bool read_budgets(const option_spec *spec, const char *path, void *options, error *failure)
{
    return budget_list_add_file(note_budget_option(options, spec->name, path), path, failure);
}

static bool read_excluded(const option_spec *spec, const char *name, void *options,
                          UNUSED error *failure)
{
    note_budget_option(options, spec->name, name);
    *ARRAY_PUSH(((launcher_options *)options)->excluded_processes) = name;
    return true;
}

/* Only checks the file. The recorder reads it again, since heapprof_span_check needs it too. */
static bool read_suppress(const option_spec *spec, const char *path, UNUSED void *unused,
                          error *failure)
{
    struct stat status;
    if (strchr(path, ':') != NULL || strcmp(path, "-") == 0 ||
        (stat(path, &status) == 0 && !S_ISREG(status.st_mode)))
        return error_set(failure, "%s %s: must be a regular file with no \":\" in its path",
                         spec->name, path);
    const char *others = getenv("HEAPPROF_SUPPRESS");
    SCOPED char *paths =
        others != NULL ? text_format("%s:%s", others, path) : memory_copy_text(path);
    setenv("HEAPPROF_SUPPRESS", paths, 1);
    SCOPED_BY(suppressions_free) suppression_list patterns = {0};
    return suppressions_add_file(&patterns, path, failure);
}

#define FIELD(member) OPTION_FIELD(launcher_options, member)
#define SETTING(type, field, name, usual, ...) {__VA_ARGS__, .variable = name, FIELD(field)},
#define ONLY_SETTINGS_WITH_OPTIONS

static const option_spec OPTIONS[] = {
    {"--output", "FILE", option_text, "the profile; expands %p pid, %e program, %h host, %q{VAR}",
     .letter = 'o', .variable = "HEAPPROF_OUT", FIELD(output)},
    {"--no-file", NULL, option_switch, "keep no profile, for tests that only check budgets in code",
     .mode = NO_FILE, .refuses = ATTACH, FIELD(no_file)},
#include "common/wire/setting_list.h"
    {"--pid", "PID", option_number, "attach to a running process; Ctrl-C detaches", .letter = 'p',
     .once = true, .least = 1, .most = INT_MAX, .wanted = "the number of one process",
     .mode = ATTACH, FIELD(pid)},
    {"--duration", "TIME", option_duration, "with -p: detach after TIME, as in 30s or 5min",
     .least = 1, .most = UINT64_MAX, .wanted = "a time such as 30s or 5min", .needs = ATTACH,
     FIELD(duration_ns)},
    {"--snapshot", "PID", option_number, "inspect all that a running process holds now",
     .once = true, .least = 1, .most = INT_MAX, .wanted = "the number of one process",
     .mode = SNAPSHOT, .refuses = ATTACH | CONTROL | NO_FILE, FIELD(snapshot_pid)},
    {"--core", "FILE", option_text, "the same for a core file of the kernel or of gcore",
     .once = true, .mode = CORE, .refuses = ATTACH | CONTROL | NO_FILE | SNAPSHOT, FIELD(core)},
    {"--budget", "BUDGET", read_budget, "end with 1 unless it holds: 'leaked <= 0'",
     .refuses = NO_FILE | CONTROL | SNAPSHOT | CORE},
    {"--budgets", "FILE", read_budgets, "the same for the budgets in FILE",
     .refuses = NO_FILE | CONTROL | SNAPSHOT | CORE},
    {"--each-program", NULL, option_switch, "check the budgets on each program of the run",
     FIELD(each_program)},
    {"--exclude-process", "P", read_excluded,
     .help = "check the budgets without this process, by pid or command"},
    {"--suppress", "FILE", read_suppress,
     .help = "accept the leaks in a file for LeakSanitizer or valgrind"},
    {"--control", "PROFILE", option_text, "steer the run that is writing PROFILE", .mode = CONTROL,
     .refuses = ATTACH, FIELD(control)},
    {"--quiet", NULL, option_switch, "print no summary", .letter = 'q', FIELD(quiet)},
    {"--help", NULL, option_switch, "print this", .letter = 'h', FIELD(help)},
    {"--version", NULL, option_switch, "print the version", FIELD(version)},
    {0},
};

void launcher_write_help(FILE *out)
{
    fputs("usage: heapprof [options] [--] PROGRAM [ARGUMENT...]\n"
          "       heapprof [options] -p PID\n"
          "       heapprof [options] --snapshot PID | --core FILE\n"
          "       heapprof --control PROFILE start|stop|flush|mark NAME|inspect [NAME]|detach\n\n"
          "Runs PROGRAM and records its allocations and copies, and those of its children, in\n"
          "heapprof.PROGRAM.PID.sqlite. Prints a summary on stderr, and ends as PROGRAM ended.\n"
          "heapprof-analyze reads the profile.\n\n",
          out);
    options_write_help(out, OPTIONS);
}

static bool check_command(const launcher_options *self, error *failure)
{
    const char *output = getenv("HEAPPROF_OUT");
    if (self->no_file && output != NULL && *output != '\0')
        return error_set(failure, "--no-file cannot go with --output or HEAPPROF_OUT");
    if (self->budgets.count == 0 && (self->each_program || self->excluded_processes.count > 0))
        return error_set(failure,
                         "--each-program and --exclude-process need --budget or --budgets");
    if (self->pid != 0 && self->command[0] != NULL)
        return error_set(
            failure, "-p attaches to a running process, so it takes no program and no second pid");
    if (self->snapshot_pid != 0 || self->core != NULL)
        return (self->command[0] == NULL && self->sample_bytes == 0 && !self->mappings &&
                !moments_are_given(&self->moments)) ||
               error_set(failure,
                         "%s records no calls, so it takes no program, "
                         "no --inspect-at, no --sample and no --mmap",
                         self->core != NULL ? "--core" : "--snapshot");
    return self->command[0] != NULL || self->pid != 0 || self->control != NULL ||
           error_set(failure,
                     "no program to run; usage: heapprof [options] [--] PROGRAM [ARGUMENT...]");
}

bool launcher_options_apply(int count, char **arguments, launcher_options *out, error *failure)
{
    option_parser parser = {.specs = OPTIONS, .values = out};
    bool valid = options_parse(&parser, count, arguments, failure);
    out->command = parser.rest;
    if (valid && !out->help && !out->version)
        valid = options_check_modes(&parser, failure) && check_command(out, failure);
    ARRAY_FREE(parser.given);
    if (out->inspect || moments_are_given(&out->moments))
        unsetenv("HEAPPROF_TYPES"); /* which an outer run may have set */
    if (ARRAY_FIND(out->budgets, item->limits.given[LIMIT_LEAKED]) != NULL) {
        if (getenv("HEAPPROF_INSPECT") == NULL && getenv("HEAPPROF_INSPECT_AT") == NULL)
            setenv("HEAPPROF_TYPES", "0", 1);
        setenv("HEAPPROF_INSPECT", "1", 1);
    }
    return valid;
}
