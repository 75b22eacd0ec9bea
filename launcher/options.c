#include "launcher/options.h"

#include <limits.h>
#include <string.h>

#include "common/base/memory.h"
#include "common/base/suggest.h"
#include "common/base/units.h"
#include "launcher/verdict.h"

typedef struct {
    const char *name, *letter;
    const char *variable;
    const char *value;   /* what the variable is set to, or NULL if the option takes it */
    const char *operand; /* what it takes */
    const char *help;
} launcher_option;

static const launcher_option known[] = {
    {"--output", "-o", "HEAPPROF_OUT", NULL, "FILE",
     "the profile; expands %p pid, %e program, %h host, %q{VAR}"},
    {"--no-file", NULL, NULL, NULL, NULL,
     "keep no profile, for tests that only check budgets in code"},
    {"--no-copies", NULL, "HEAPPROF_COPIES", "0", NULL, "leave memcpy and memmove out"},
    {"--no-children", NULL, "HEAPPROF_CHILDREN", "0", NULL, "record the first process only"},
    {"--stopped", NULL, "HEAPPROF_START", "0", NULL,
     "count nothing until heapprof_start() or --control start"},
    {"--sample", NULL, "HEAPPROF_SAMPLE", NULL, "SIZE", "sample once in SIZE bytes, as in 512KiB"},
    {"--mmap", NULL, "HEAPPROF_MMAP", "1", NULL, "follow the program's anonymous mappings too"},
    {"--inspect", NULL, "HEAPPROF_INSPECT", "1", NULL,
     "find leaks, holders and what is resident, at exit"},
    {"--max-size", NULL, "HEAPPROF_MAX_SIZE", NULL, "SIZE", "bound the file; 1GiB by default"},
    {"--pid", "-p", NULL, NULL, "PID", "attach to a running process; Ctrl-C detaches"},
    {"--duration", NULL, NULL, NULL, "TIME", "with -p: detach after TIME, as in 30s or 5min"},
    {"--budget", NULL, NULL, NULL, "BUDGET", "end with 1 unless it holds: 'leaked <= 0'"},
    {"--budgets", NULL, NULL, NULL, "FILE", "the same for the budgets in FILE"},
    {"--suppress", NULL, NULL, NULL, "FILE",
     "leave out the leaks that match its leak:PATTERN lines"},
    {"--control", NULL, NULL, NULL, "PROFILE", "steer the run that is writing PROFILE"},
    {"--quiet", "-q", NULL, NULL, NULL, "print no summary"},
    {"--help", "-h", NULL, NULL, NULL, "print this"},
    {"--version", NULL, NULL, NULL, NULL, "print the version"},
};

void launcher_write_help(FILE *out)
{
    fputs("usage: heapprof [options] [--] PROGRAM [ARGUMENT...]\n"
          "       heapprof [options] -p PID\n"
          "       heapprof --control PROFILE start|stop|flush|mark NAME|inspect [NAME]|detach\n\n"
          "Runs PROGRAM and records its allocations and copies, and those of its children, in\n"
          "heapprof.PROGRAM.PID.sqlite. Prints a summary on stderr, and ends as PROGRAM ended.\n"
          "heapprof-analyze reads the profile.\n\n",
          out);
    for (const launcher_option *option = known; option < known + COUNT_OF(known); option++) {
        char form[40];
        snprintf(form, sizeof form, "%s %s", option->name, option->operand ? option->operand : "");
        fprintf(out, "  %2s%s %-18s%s\n", option->letter ? option->letter : "",
                option->letter ? "," : " ", form, option->help);
    }
}

/* Takes "--name", "--name=value", "-x" and "-xvalue". `*value` is NULL if none is attached. */
static const launcher_option *find(const char *argument, const char **value, error *failure)
{
    size_t length = strcspn(argument, "=");
    char name[64];
    snprintf(name, sizeof name, "%.*s", (int)length, argument);
    suggestion near = suggest_start(name);
    for (const launcher_option *option = known; option < known + COUNT_OF(known); option++) {
        *value = argument[length] == '=' ? argument + length + 1 : NULL;
        if (strcmp(name, option->name) == 0)
            return option;
        *value = argument[2] != '\0' ? argument + 2 : NULL;
        if (option->letter != NULL && strncmp(argument, option->letter, 2) == 0)
            return option;
        suggest_offer(&near, option->name);
    }
    error_set(failure, "unknown option %s%s; --help lists them", name, suggest_hint(&near).text);
    return NULL;
}

static bool read_pid(const char *text, launcher_options *out, error *failure)
{
    char *end;
    long pid = strtol(text, &end, 10);
    if (out->pid != 0)
        return error_set(failure, "--pid is given twice; a run attaches to one process");
    out->pid = (int)pid;
    return (*end == '\0' && pid > 0 && pid <= INT_MAX) ||
           error_set(failure, "--pid: \"%.64s\" is not the number of one process", text);
}

static bool read_duration(const char *text, launcher_options *out, error *failure)
{
    return (parse_duration(text, &out->duration_ns) && out->duration_ns > 0) ||
           error_set(failure, "--duration: \"%.64s\" is not a time such as 30s or 5min", text);
}

static bool apply(const launcher_option *option, const char *value, launcher_options *out,
                  error *failure)
{
    uint64_t size_bytes;
    error cause;
    if (option->operand == NULL && value != NULL)
        return error_set(failure, "%s takes no value", option->name);
    if (option->operand != NULL && (value == NULL || *value == '\0'))
        return error_set(failure, "%s needs a %s", option->name, option->operand);
    if (value != NULL && strcmp(option->operand, "SIZE") == 0 &&
        !parse_size(value, &size_bytes, &cause))
        return error_set(failure, "%s: %s", option->name, cause.text);
    if (option->variable != NULL)
        setenv(option->variable, value != NULL ? value : option->value, 1);
    if (value != NULL && strcmp(option->name, "--pid") == 0)
        return read_pid(value, out, failure);
    if (strcmp(option->name, "--duration") == 0)
        return read_duration(value, out, failure);
    if (strcmp(option->name, "--control") == 0)
        out->control = value;
    out->no_file |= strcmp(option->name, "--no-file") == 0;
    out->quiet |= strcmp(option->name, "--quiet") == 0;
    out->help |= strcmp(option->name, "--help") == 0;
    out->version |= strcmp(option->name, "--version") == 0;
    return verdict_read_option(&out->budgets, option->name, value, failure);
}

bool launcher_options_apply(char **arguments, launcher_options *out, error *failure)
{
    *out = (launcher_options){0};
    while (*arguments != NULL && (*arguments)[0] == '-' && (*arguments)[1] != '\0') {
        const char *argument = *arguments++, *value;
        if (strcmp(argument, "--") == 0)
            break;
        const launcher_option *option = find(argument, &value, failure);
        if (option != NULL && option->operand != NULL && value == NULL && *arguments != NULL)
            value = *arguments++;
        if (option == NULL || !apply(option, value, out, failure))
            return false;
    }
    out->command = arguments;
    if (out->budgets.count > 0 && (out->no_file || out->control != NULL))
        return error_set(failure, "budgets cannot go with --no-file or --control");
    if (out->pid != 0 && out->no_file)
        return error_set(failure, "--no-file cannot go with -p");
    if (out->pid != 0)
        return (*arguments == NULL && out->control == NULL) ||
               error_set(failure, "-p attaches to a running process, so it takes no %s",
                         out->control != NULL ? "--control" : "program and no second pid");
    if (out->duration_ns != 0)
        return error_set(failure, "--duration goes with -p PID");
    const char *output = getenv("HEAPPROF_OUT");
    if (out->no_file && !out->version && output != NULL && *output != '\0')
        return error_set(failure, "--no-file cannot go with --output or HEAPPROF_OUT");
    return *arguments != NULL || out->help || out->version || out->control != NULL ||
           error_set(failure,
                     "no program to run; usage: heapprof [options] [--] PROGRAM [ARGUMENT...]");
}
