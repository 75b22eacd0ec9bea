#include "launcher/verdict.h"

#include "analyzer/render/budgets.h"
#include "analyzer/text/text.h"
#include "common/base/text.h"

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
    bool held = report_failed_limits(whole) == 0;
    if (!quiet) { /* the summary has shown the leaks */
        fputs("\n", stderr);
        render_verdicts(stderr, &whole->verdicts, 10);
    } else if (!held || whole->profile->run.stopped_ns > 0) {
        render_text_verdicts(stderr, whole);
    }
    report_destroy(whole);
    return held;
}
