#include "launcher/verdict.h"

#include "analyzer/compare/evidence.h"
#include "analyzer/sections/sections.h"
#include "analyzer/text/text.h"

/* Only heapprof-analyze can leave out a process that makes a limit unmeasured. */
static void suggest_choosing(const launcher_options *asked, const char *path, const report *whole)
{
    const profile *run = whole->profile;
    error reason;
    bool lacks_evidence =
        ARRAY_FIND(whole->verdicts,
                   item->status == VERDICT_UNMEASURED &&
                       !evidence_supports(run, item->budget->span != NULL, item->kind, &reason));
    bool has_others = run->catalog.processes.count > 2 ||
                      ARRAY_FIND(run->blind_spots, item->kind == BLIND_ABSENT_CHILD);
    if (!lacks_evidence || !has_others || !evidence_is_exact(run, false, &reason))
        return;
    SCOPED text_builder command = {0};
    fputs("heapprof-analyze ", text_begin(&command));
    text_write_shell_word(command.out, path);
    for (size_t i = 0; i < asked->budget_words.count; i++) {
        fputc(' ', command.out);
        text_write_shell_word(command.out, asked->budget_words.items[i]);
    }
    fputs("To check the first process alone (--show processes lists the others):\n", stderr);
    text_write_line(stderr, "  %s --process pid:%d", text_finish(&command),
                    run->catalog.processes.items[1].pid);
}

bool verdict_check(const launcher_options *asked, const char *path)
{
    const budget_list *budgets = &asked->budgets;
    if (budgets->count == 0)
        return true;
    error failure = {"the run was not recorded"};
    report_options options = {.paths = {&path, 1, 1},
                              .budgets = budgets,
                              .each_program = asked->each_program,
                              .filter.excluded_processes = {asked->excluded_processes.items,
                                                            asked->excluded_processes.count, 0}};
    report *whole = path != NULL ? report_create(&options, &failure) : NULL;
    if (whole == NULL) {
        text_write_line(stderr, "heapprof: the budgets are unmeasured: %s", failure.text);
        return false;
    }
    bool held = report_failed_limits(whole) == 0;
    if (!asked->quiet) { /* the summary has shown the leaks */
        fputs("\n", stderr);
        sheet page = sheet_of_text(stderr, whole);
        section_budgets(&page);
    } else if (!held || whole->profile->run.stopped_ns > 0) {
        render_text_verdicts(stderr, whole);
    }
    suggest_choosing(asked, path, whole);
    report_destroy(whole);
    return held;
}
