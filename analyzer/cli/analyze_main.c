/* heapprof-analyze: options in, a report and an exit status out. */
#include <sys/resource.h>

#include "analyzer/cli/analyze_options.h"
#include "analyzer/json/json.h"
#include "analyzer/push/push.h"
#include "analyzer/render/budgets.h"
#include "analyzer/text/text.h"
#include "analyzer/watch/watch.h"
#include "common/store/sql.h"

enum { EXIT_FINE, EXIT_BROKEN_LIMIT, EXIT_TROUBLE };

static bool write_about(const report_options *options, error *failure)
{
    output out;
    output_open(&out, NULL, failure);
    if (options->help)
        analyze_write_help(out.stream);
    else
        fputs("heapprof-analyze " HEAPPROF_VERSION "\n", out.stream);
    return output_close(&out, true, failure);
}

/* --sql and --format sqlite, which need no report. */
static bool use_database(const report_options *options, error *failure)
{
    SCOPED_BY(source_close) profile_source file;
    if (!source_open(&file, options->paths.items[0], false, failure))
        return false;
    if (options->sql == NULL)
        return store_export(file.file, &file.loaded, options->output_path, failure);
    output out;
    bool as_json = options->format->render == render_json;
    return output_open(&out, options->output_path, failure) &&
           output_close(&out, render_sql(out.stream, &file, options->sql, as_json, failure),
                        failure);
}

static bool read_budgets(const report_options *options, budget_list *out, error *failure)
{
    return !ARRAY_FIND(options->budget_paths, !budget_list_add_file(out, *item, failure)) &&
           !ARRAY_FIND(options->budget_texts,
                       !budget_list_add_text(out, "--budget", *item, failure));
}

static bool write_budgets(FILE *out, const report *whole, error *failure)
{
    unsigned percent = whole->options->headroom_percent;
    bool done = whole->programs != NULL ||
                render_budget_file(out, whole->profile, whole->replayed, percent, failure);
    const char *name;
    for (size_t i = 0; done && (name = programs_name(whole->programs, i)) != NULL; i++)
        done =
            render_budget_file(out, programs_view(whole->programs, name), true, percent, failure);
    return done;
}

static int write_report(const report_options *options, const report *whole, error *failure)
{
    output out;
    if (!output_open(&out, options->output_path, failure))
        return EXIT_TROUBLE;
    bool done = options->write_budgets ? write_budgets(out.stream, whole, failure)
                                       : options->format->render(out.stream, whole, failure);
    if (!output_close(&out, done, failure))
        return EXIT_TROUBLE;
    if (report_failed_limits(whole) == 0)
        return EXIT_FINE;
    /* A CI log should say why the job failed, even when the report went elsewhere. */
    if (options->format->render != render_text || options->output_path != NULL ||
        options->write_budgets)
        render_text_verdicts(stderr, whole);
    return EXIT_BROKEN_LIMIT;
}

static int analyze(report_options *options, error *failure)
{
    if (options->help || options->version)
        return write_about(options, failure) ? EXIT_FINE : EXIT_TROUBLE;
    FOR_EACH (const char *, path, options->suppression_paths)
        if (!suppressions_add_file(&options->suppressions, *path, failure))
            return EXIT_TROUBLE;
    if (options->push_url != NULL)
        return push_run(options, failure) ? EXIT_FINE : EXIT_TROUBLE;
    if (options->watch)
        return watch_run(options, failure) ? EXIT_FINE : EXIT_TROUBLE;
    memory_prefer_huge_pages();
    if (!output_check(options, failure))
        return EXIT_TROUBLE;
    if (options->sql != NULL || options->format->render == NULL)
        return use_database(options, failure) ? EXIT_FINE : EXIT_TROUBLE;

    SCOPED_BY(budget_list_free) budget_list budgets = {0};
    if (options->budget_texts.count > 0 || options->budget_paths.count > 0)
        options->budgets = &budgets;
    report *whole =
        read_budgets(options, &budgets, failure) ? report_create(options, failure) : NULL;
    int status = whole != NULL ? write_report(options, whole, failure) : EXIT_TROUBLE;
    report_destroy(whole);
    options->budgets = NULL;
    return status;
}

/* Every file stays open, and a job can have thousands of ranks. */
static void allow_many_files(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

int main(int count, char **arguments)
{
    allow_many_files();
    signal(SIGXFSZ, SIG_IGN); /* so that a limit on file size is a write error like any other */

    report_options options;
    error failure;
    int status = analyze_options_parse(count, arguments, &options, &failure)
                     ? analyze(&options, &failure)
                     : EXIT_TROUBLE;
    if (status == EXIT_TROUBLE)
        text_write_line(stderr, "heapprof-analyze: %s", failure.text);
    analyze_options_free(&options);
    return status;
}
