#include "launcher/verdict.h"

#include <string.h>
#include <sys/stat.h>

#include "analyzer/render/budgets.h"
#include "analyzer/text/text.h"
#include "common/base/text.h"

/* The recorder reads the file again, since heapprof_span_check needs it too. */
static bool add_suppressions(const char *path, error *failure)
{
    struct stat status;
    if (strchr(path, ':') != NULL || strcmp(path, "-") == 0 ||
        (stat(path, &status) == 0 && !S_ISREG(status.st_mode)))
        return error_set(failure, "--suppress %s: must be a regular file with no \":\" in its path",
                         path);
    suppression_list patterns = {0};
    bool valid = suppressions_add_file(&patterns, path, failure);
    suppressions_free(&patterns);
    const char *others = getenv("HEAPPROF_SUPPRESS");
    char *paths = others != NULL ? text_format("%s:%s", others, path) : memory_copy_text(path);
    setenv("HEAPPROF_SUPPRESS", paths, 1);
    free(paths);
    return valid;
}

bool verdict_read_option(budget_list *budgets, const char *option, const char *value,
                         error *failure)
{
    size_t before = budgets->count;
    if (strcmp(option, "--suppress") == 0)
        return add_suppressions(value, failure);
    if ((strcmp(option, "--budget") == 0 &&
         !budget_list_add_text(budgets, option, value, failure)) ||
        (strcmp(option, "--budgets") == 0 && !budget_list_add_file(budgets, value, failure)))
        return false;
    for (size_t i = before; i < budgets->count; i++)
        if (budgets->items[i].limits.given[LIMIT_LEAKED])
            setenv("HEAPPROF_INSPECT", "1", 1);
    return true;
}

bool verdict_check(const budget_list *budgets, const char *path, bool quiet)
{
    if (budgets->count == 0)
        return true;
    error failure = {"the run was not recorded"};
    report_options options = {.paths = {&path, 1, 1}, .budgets = budgets};
    report *whole = path != NULL ? report_create(&options, &failure) : NULL;
    if (whole == NULL) {
        fputs("heapprof: the budgets are unmeasured: ", stderr);
        text_write_safe(stderr, failure.text);
        fputs("\n", stderr);
        return false;
    }
    bool held = report_passed(whole);
    if (!quiet) { /* the summary has shown the leaks */
        fputs("\n", stderr);
        render_verdicts(stderr, &whole->verdicts, 10);
    } else if (!held) {
        render_text_verdicts(stderr, whole);
    }
    report_destroy(whole);
    return held;
}
