#include "recorder/output/findings.h"

#include <libgen.h>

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
    *out = (run_suppressions){.folder = getcwd(NULL, 0)};
    SCOPED char *paths = memory_copy_text(getenv("HEAPPROF_SUPPRESS") ?: "");
    for (char *rest = paths, *path; (path = strtok_r(NULL, ":", &rest)) != NULL;)
        read_file(out, path);
}

void findings_free_suppressions(run_suppressions *self)
{
    suppressions_free(&self->patterns);
    free(self->folder);
}

/* Reads `name` from `folder`, which may be NULL, if it is there. Returns whether it was. */
static bool read_from(run_suppressions *out, const char *folder, const char *name)
{
    SCOPED char *path = text_format("%s/%s", folder ?: "", name);
    bool exists = folder != NULL && access(path, F_OK) == 0;
    if (exists)
        read_file(out, path);
    return exists;
}

/* LSAN_OPTIONS overrides the program's defaults. A process that has none takes the run's. */
static void read_options_file(run_suppressions *out, const sanitizer_settings *settings,
                              const char *run_folder)
{
    const char *given = settings->options ?: getenv("LSAN_OPTIONS");
    SCOPED char *options = text_format("%s:%s", settings->default_options ?: "", given ?: "");
    SCOPED char *name = suppressions_file_in_options(options);
    SCOPED char *program = settings->program != NULL ? memory_copy_text(settings->program) : NULL;
    if (name != NULL && *name == '/')
        read_file(out, name);
    else if (name != NULL && !read_from(out, settings->folder, name) &&
             !read_from(out, run_folder, name) &&
             !read_from(out, program != NULL ? dirname(program) : NULL, name))
        error_set(&out->problem, "%s: no such file in the working folder, or beside the program",
                  name);
}

static void apply(const run_suppressions *rules, run_catalog *catalog, inspection *found)
{
    suppressions_apply(&rules->patterns, catalog, found, 1);
    if (rules->problem.text[0] == '\0')
        return;
    char *note = text_format("some suppressions were not applied: %s", rules->problem.text);
    *ARRAY_PUSH(found->notes) = string_pool_take(&catalog->strings, note);
}

void findings_suppress(const run_suppressions *rules, run_catalog *catalog, inspection *found)
{
    const sanitizer_settings *settings = &found->sanitizer;
    for (size_t i = 0; i < found->leaks.count && settings->is_turned_off; i++) {
        found->leaks.items[i].suppressed = true;
        found->leaks.items[i].suppression =
            string_pool_add(&catalog->strings, "__lsan_is_turned_off()");
    }
    apply(rules, catalog, found);
    if (found->leaks.count == 0)
        return;
    SCOPED_BY(findings_free_suppressions) run_suppressions own = {0};
    read_options_file(&own, settings, rules->folder);
    if (settings->suppressions != NULL)
        suppressions_add_text(&own.patterns, "__lsan_default_suppressions", settings->suppressions,
                              &own.problem);
    apply(&own, catalog, found);
}

void findings_add(profile *saved, const run_suppressions *rules, const inspection *found)
{
    inspection kept;
    inspection_copy(&kept, found, &saved->catalog.strings);
    findings_suppress(rules, &saved->catalog, &kept);

    /* A small heap is done before a large one that was inspected earlier. */
    size_t place = saved->inspections.count;
    while (place > 0 && saved->inspections.items[place - 1].time_ns > kept.time_ns)
        place--;
    *ARRAY_INSERT(saved->inspections, place) = kept;
}

#define SET_SITES(rows)                                                                            \
    FOR_EACH (*(rows).items, row, rows)                                                            \
    row->site = row->origin != 0 ? site_index_find(folding, origins[row->origin].stack) : 0

void findings_set_sites(profile *saved, const site_index *folding)
{
    const origin *origins = saved->catalog.origins.items;
    FOR_EACH (inspection, found, saved->inspections) {
        SET_SITES(found->leaks);
        SET_SITES(found->holders);
        SET_SITES(found->shares);
        SET_SITES(found->pages);
        SET_SITES(found->uses);
    }
}
