#include "recorder/output/findings.h"

#include <string.h>
#include <sys/stat.h>

#include "common/base/text.h"

static void read_file(run_suppressions *self, const char *path)
{
    /* A pipe could keep the recorder waiting, and with it the program. */
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        error_set(&self->problem, "%s: not a regular file", path);
    else
        suppressions_add_file(&self->patterns, path, &self->problem);
}

void findings_read_suppressions(run_suppressions *out)
{
    *out = (run_suppressions){0};
    const char *own = getenv("HEAPPROF_SUPPRESS"), *options = getenv("LSAN_OPTIONS");
    char *paths = memory_copy_text(own != NULL ? own : ""), *rest = paths;
    for (const char *path; (path = strsep(&rest, ":")) != NULL;)
        if (*path != '\0')
            read_file(out, path);
    free(paths);
    char *named = options != NULL ? suppressions_file_in_options(options) : NULL;
    if (named != NULL)
        read_file(out, named);
    free(named);
}

static void note_problem(run_catalog *catalog, inspection *found, const error *problem)
{
    *ARRAY_PUSH(found->notes) = string_pool_take(
        &catalog->strings, text_format("some suppressions were not applied: %s", problem->text));
}

void findings_suppress(const run_suppressions *rules, run_catalog *catalog, inspection *found)
{
    suppressions_apply(&rules->patterns, catalog, found, 1);
    if (rules->problem.text[0] != '\0')
        note_problem(catalog, found, &rules->problem);
    if (found->suppressions == NULL)
        return;
    suppression_list own = {0};
    error problem;
    if (!suppressions_add_text(&own, "__lsan_default_suppressions", found->suppressions, &problem))
        note_problem(catalog, found, &problem);
    suppressions_apply(&own, catalog, found, 1);
    suppressions_free(&own);
}

void findings_add(profile *saved, symbolizer *symbols, const run_suppressions *rules,
                  const inspection *found)
{
    inspection kept;
    inspection_copy(&kept, found, &saved->catalog.strings);
    symbolizer_name_holders(symbols, &saved->catalog, &kept);
    findings_suppress(rules, &saved->catalog, &kept);

    /* A small heap is done before a large one that was inspected earlier. */
    ARRAY_EXTEND(saved->inspections, saved->inspections.count + 1);
    size_t place = saved->inspections.count - 1;
    for (; place > 0 && saved->inspections.items[place - 1].time_ns > kept.time_ns; place--)
        saved->inspections.items[place] = saved->inspections.items[place - 1];
    saved->inspections.items[place] = kept;
}

#define SET_SITES(rows)                                                                            \
    for (size_t row = 0; row < (rows).count; row++)                                                \
    (rows).items[row].site =                                                                       \
        (rows).items[row].origin != 0                                                              \
            ? site_index_find(folding, origins[(rows).items[row].origin].stack)                    \
            : 0

void findings_set_sites(profile *saved, const site_index *folding)
{
    const origin *origins = saved->catalog.origins.items;
    for (size_t i = 0; i < saved->inspections.count; i++) {
        inspection *found = &saved->inspections.items[i];
        SET_SITES(found->leaks);
        SET_SITES(found->holders);
        SET_SITES(found->shares);
        SET_SITES(found->pages);
    }
}
