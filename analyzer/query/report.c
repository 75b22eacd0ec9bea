#include "analyzer/query/report.h"

#include "analyzer/compare/merge.h"
#include "analyzer/inspect/choice.h"
#include "analyzer/inspect/holdings.h"
#include "common/base/side_work.h"
#include "common/symbols/symbols.h"

static report *start_report(const report_options *options)
{
    report *self = memory_allocate(1, sizeof *self);
    self->options = options;
    self->metric = options->has_metric   ? options->metric
                   : options->at != NULL ? METRIC_LIVE
                                         : METRIC_PEAK;
    return self;
}

static void make_index(report *self)
{
    const report_options *options = self->options;
    fold_options folding = {options->wrappers.items, options->wrappers.count, options->no_fold,
                            options->libraries.items, options->libraries.count};
    self->index = site_index_create(&self->profile->catalog, &folding);

    /* A wrapper that matches nothing is only a warning: one list may serve for many programs. */
    error cause;
    FOR_EACH_POINTER (wrapper, options->wrappers)
        if (!function_pattern_check(&self->profile->catalog, self->index, wrapper, &cause))
            profile_warn(self->profile, "--wrapper: %s", cause.text);
    for (size_t i = 0; i < options->libraries.count; i++)
        if (!site_index_has_library(self->index, i))
            profile_warn(self->profile, "--library: no module, path or namespace matches \"%s\"",
                         options->libraries.items[i]);
}

static void find_answers(report *self)
{
    const figures *sums = &self->profile->figures;
    site_index_sum(self->index, sums->origins.items, sums->origins.count, &self->sites);
    for (size_t i = 0; i < self->profile->inspections.count; i++)
        holdings_join_alike(report_finder(self), &self->profile->inspections.items[i]);
    growth_find(self->profile, self->index, &self->sites, self->from_ns, &self->growing);
    if (self->metric != METRIC_PEAK)
        site_index_describe(self->index, sums->origins.items, sums->origins.count, self->metric,
                            &self->sites);
}

/* A debug file has to fit one of the files, the base of a diff included. */
static bool apply_debug_files(report *self, error *failure)
{
    FOR_EACH_POINTER (path, self->options->debug_files) {
        bool used = false;
        for (report *side = self; side != NULL; side = side->base)
            FOR_EACH (profile_source, file, side->sources)
                used |= symbols_apply_debug_file(&file->loaded.catalog, path, failure);
        if (!used)
            return false;
    }
    for (report *side = self; side != NULL && self->options->uses_debuginfod; side = side->base)
        for (size_t file = 0; file < side->sources.count; file++)
            debuginfod_name_modules(&side->sources.items[file].loaded);
    return true;
}

static bool is_of_each_program(const report_options *options)
{
    return options->each_program ||
           (options->budgets != NULL && ARRAY_FIND(*options->budgets, item->program != NULL));
}

static bool open_sources(report *self, const char *const *paths, size_t count, error *failure)
{
    self->filtered = filter_options_any(&self->options->filter);
    self->replayed = self->filtered || self->options->at != NULL || self->options->by == BY_TAG ||
                     is_of_each_program(self->options);
    for (size_t i = 0; i < count; i++)
        if (!source_open(ARRAY_PUSH(self->sources), paths[i], self->replayed, failure))
            return false;
    return true;
}

/* Drops the blind spots of the processes that are left out. Only --process also leaves out the
 * children that were never recorded. */
static void filter_blind_spots(report *self)
{
    ARRAY_KEEP(self->profile->blind_spots,
               item->kind == BLIND_ABSENT_CHILD
                   ? self->options->filter.processes.count == 0
                   : item->process == 0 || self->kept.processes[item->process]);
}

/* --at leaves out the processes that had ended, also those of a file that is shorter than the rest.
 * But at the very end every process is gone, and what they left is the more useful answer. */
static bool forgets_ended_processes(const report *self, const profile_source *one)
{
    const char *at = self->options->at;
    if (at == NULL)
        return false;
    return one->criteria.has_to ||
           (strcmp(at, "end") != 0 && one->criteria.to.time_ns < self->profile->run.duration_ns);
}

static bool refigure_sources(report *self, error *failure)
{
    const report_options *options = self->options;
    const char *to = options->at ?: options->filter.to;
    bool has_tags = options->filter.tags.count == 0;
    self->to_ns = 0;
    FOR_EACH (profile_source, one, self->sources) {
        if (!source_select(one, &self->kept, options->filter.from, to, failure) ||
            !source_select_tags(one, &options->filter.tags, &has_tags, failure))
            return false;
        if (options->at != NULL && one->criteria.to.mark == 0 &&
            one->criteria.to.time_ns > self->profile->run.duration_ns)
            return error_set(failure, "\"%s\" is after the end of the run, at %s", to,
                             format_duration(self->profile->run.duration_ns).text);
        if (!source_refigure(one, forgets_ended_processes(self, one), failure))
            return false;
        self->from_ns = number_max(self->from_ns, source_from_ns(one));
        self->to_ns = number_max(self->to_ns, source_to_ns(one));
    }
    if (ARRAY_FIND(self->sources, !item->criteria.to.is_early) == NULL)
        return error_set(failure, "\"%s\" is before the start of the run", to);
    return has_tags ||
           error_set(
               failure,
               "no span call has the tags of --tag KEY=VALUE (--by tag:KEY lists the values)");
}

/* A budget needs no evidence of an end that the filters leave out: that of a process which was not
 * chosen, or which ran on after a detach when the report is about a period before that. */
static void leave_out_ends(report *self)
{
    const report_options *options = self->options;
    run_catalog *catalog = &self->profile->catalog;
    bool has_period = options->at != NULL || options->filter.to != NULL;
    FOR_EACH_ID (process, one, id, catalog->processes)
        one->is_end_left_out = !self->kept.processes[id] || (has_period && one->end == END_NONE);
}

static void fold_stacks(void *index)
{
    site_index_fold(index);
}

static bool apply_filters(report *self, error *failure)
{
    enum { MANY_STACKS = 20000 };
    const run_catalog *catalog = &self->profile->catalog;
    filter_options filter = self->options->filter;
    filter.excluded_may_be_absent = self->options->diff_base != NULL;
    if (!selection_make(catalog, self->index, &filter, &self->kept, failure))
        return false;
    if (memchr(self->kept.processes + 1, true, catalog->processes.count - 1) == NULL &&
        filter.excluded_processes.count > 0)
        return error_set(failure, "--exclude-process leaves no process");
    filter_blind_spots(self);
    side_work folding;
    side_work_start(&folding, catalog->stacks.count >= MANY_STACKS, fold_stacks, self->index);
    bool done = refigure_sources(self, failure);
    side_work_finish(&folding);
    leave_out_ends(self);
    for (size_t i = 0; done && i < self->sources.count; i++) {
        const profile_source *one = &self->sources.items[i];
        uint64_t events_from_ns = one->loaded.run.events_from_ns;
        if (events_from_ns > 0 && source_from_ns(one) == events_from_ns)
            profile_warn(self->profile,
                         "these figures cover only %s to %s: older events gave way to the size "
                         "bound (HEAPPROF_MAX_SIZE), and blocks from before %s",
                         format_duration(events_from_ns).text,
                         format_duration(source_to_ns(one)).text,
                         one->seeded ? "count only as live and in the peak" : "are left out");
    }
    return done;
}

/* An inspection has no times or threads of blocks, so it cannot answer under such filters. */
static bool choose_inspections(report *self, error *failure)
{
    const report_options *options = self->options;
    profile *whole = self->profile;
    bool any =
        self->sources.count > 1 && ARRAY_FIND(self->sources, item->loaded.inspections.count > 0);
    for (size_t i = 0; any && i < self->sources.count; i++) {
        const profile_source *one = &self->sources.items[i];
        choice_merge(&one->loaded, one->place.origin_shift, one->place.process_shift, whole);
    }
    bool applies = options->at == NULL && options->filter.from == NULL &&
                   options->filter.to == NULL && options->filter.threads.count == 0;
    FOR_EACH (const profile_source, one, self->sources)
        applies &= one->loaded.format_version >= 3 ||
                   (options->filter.tags.count == 0 && options->by != BY_TAG);
    if (!applies &&
        (options->inspection != NULL || metric_describe(self->metric)->needs_inspection))
        return error_set(
            failure,
            "an inspection cannot be filtered by time or thread, nor one of format 2 by tag");
    if (self->filtered || !applies)
        choice_filter(whole, applies ? self->kept.processes : NULL, self->kept.origins,
                      options->filter.tags.items, options->filter.tags.count);
    if (whole->inspections.count == 0 && metric_describe(self->metric)->needs_inspection)
        return error_set(failure, "--metric %s needs an inspection: record with heapprof --inspect",
                         metric_describe(self->metric)->name);
    suppressions_apply(&options->suppressions, &whole->catalog, whole->inspections.items,
                       whole->inspections.count);
    if (!choice_make(whole, options->inspection, failure))
        return false;
    if (!choice_knows_all_leaks(whole, &self->why_no_leaks) && self->metric == METRIC_LEAKED)
        profile_warn(whole, "%s", self->why_no_leaks.text);
    return true;
}

static bool find_figures(report *self, error *failure)
{
    const report_options *options = self->options;
    self->profile = &self->sources.items[0].loaded;
    if (self->sources.count > 1) {
        self->profile = memory_allocate(1, sizeof *self->profile);
        profile_init(self->profile);
        merge_catalogs(self->sources.items, self->sources.count, self->profile);
    }
    make_index(self);

    self->to_ns = self->profile->run.duration_ns;
    /* --what-if replays the stored events. If older ones were dropped, the real peak that it is
     * compared with must come from the same replay. */
    self->replayed |= options->what_if && self->profile->run.events_from_ns > 0;
    if (self->replayed && !apply_filters(self, failure))
        return false;
    if (self->sources.count > 1)
        merge_figures(self->sources.items, self->sources.count, self->profile);
    if (!choose_inspections(self, failure))
        return false;
    if (is_of_each_program(options)) {
        self->programs = programs_create(self->profile, self->kept.processes);
        if (!report_replay(self, &(replay_sink){NULL, programs_visit, self->programs}, failure))
            return false;
        programs_finish(self->programs);
    }
    find_answers(self);
    return true;
}

static bool ask_what_if(report *self, profile_source *one, error *failure)
{
    const origin *origins = self->profile->catalog.origins.items + one->place.origin_shift;
    size_t origin_count = one->loaded.catalog.origins.count;
    SCOPED uint32_t *site_ids = memory_allocate(origin_count, sizeof *site_ids);
    for (size_t id = 1; id < origin_count; id++)
        site_ids[id] = site_index_find(self->index, origins[id].stack);

    return what_if_find(one, site_ids, self->sites.count, self->peak_without_bytes, failure);
}

static compared_run as_compared(const report *self)
{
    return (compared_run){self->profile, self->replayed, self->index, &self->sites, self->programs};
}

static bool compare_with_base(report *self, error *failure)
{
    error cause;
    if (!find_figures(self->base, &cause))
        return error_set(failure, "in the base profile: %s", cause.text);
    diff_make(self->base->profile, &self->base->sites, self->profile, &self->sites, self->metric,
              &self->changes);
    if (self->programs != NULL)
        diff_add_programs(self->base->programs, self->programs, self->metric, &self->changes);
    const site_change *gone = ARRAY_FIND(self->changes.programs, item->site_after == 0);
    if (gone != NULL && self->increases.count > 0)
        profile_warn(
            self->profile,
            "%zu of the base's programs did not run, so no limit was checked on them, such as %s",
            (size_t)ARRAY_SUM(self->changes.programs, item->site_after == 0), gone->function);
    if (profile_snapshot(self->profile) != NULL)
        self->profile->base_snapshot = profile_snapshot(self->base->profile);
    if ((self->base->profile->run.sample_bytes == 0) != (self->profile->run.sample_bytes == 0))
        profile_warn(self->profile,
                     "only one of the two runs was sampled, so small changes are noise");
    FOR_EACH (const char *, warning, self->base->profile->warnings)
        profile_warn(self->profile, "%s: %s", self->options->diff_base, *warning);
    return increase_check(&self->increases, as_compared(self->base), as_compared(self), failure);
}

static void check_budgets(report *self)
{
    const budget_list *budgets = self->options->budgets;
    budgets_check(budgets, self->profile, self->replayed, self->index, &self->sites,
                  &self->verdicts);
    if (self->programs == NULL)
        return;
    SCOPED_BY(string_pool_free) string_pool names = {0};
    FOR_EACH (const budget, one, *budgets)
        string_pool_add(&names, one->program);
    for (size_t i = 0; programs_name(self->programs, i) != NULL; i++)
        string_pool_add(&names, programs_name(self->programs, i));
    FOR_EACH (char *, name, names.texts)
        budgets_check(budgets, programs_view(self->programs, *name), true, self->index,
                      &self->sites, &self->verdicts);
}

static bool fill_report(report *self, error *failure)
{
    const report_options *options = self->options;
    error cause;
    for (size_t i = 0; i < options->max_increases.count; i++)
        if (!increase_parse(options->max_increases.items[i], &self->increases, &cause))
            return error_set(failure, "--max-increase: %s", cause.text);
    if (!open_sources(self, options->paths.items, options->paths.count, failure))
        return false;
    if (options->diff_base != NULL) {
        self->base = start_report(options);
        if (!open_sources(self->base, &options->diff_base, 1, failure))
            return false;
    }
    if (!apply_debug_files(self, failure) || !find_figures(self, failure))
        return false;
    if (options->site > self->sites.count)
        return error_set(failure, "no site %u: the report has %s", options->site,
                         self->sites.count > 0 ? format_count(self->sites.count).text : "none");
    if (options->what_if) {
        self->peak_without_bytes = memory_allocate(self->sites.count, sizeof(uint64_t));
        for (size_t i = 0; i < self->sources.count; i++)
            if (!ask_what_if(self, &self->sources.items[i], failure))
                return false;
    }
    if (options->budgets != NULL)
        check_budgets(self);
    return self->base == NULL || compare_with_base(self, failure);
}

report *report_create(const report_options *options, error *failure)
{
    assert(options->paths.count > 0);
    report *self = start_report(options);
    if (fill_report(self, failure))
        return self;
    report_destroy(self);
    return NULL;
}

report *report_from_profile(profile *loaded, const report_options *options)
{
    report *self = start_report(options);
    self->profile = loaded;
    self->to_ns = loaded->run.duration_ns;
    make_index(self);
    choose_inspections(self, &(error){""});
    find_answers(self);
    return self;
}

void report_destroy(report *self)
{
    while (self != NULL) {
        report *base = self->base;
        programs_destroy(self->programs);
        site_index_destroy(self->index);
        if (self->sources.count > 1 && self->profile != NULL) {
            profile_free(self->profile);
            free(self->profile);
        }
        ARRAY_FREE_WITH(self->sources, source_close(item));
        ARRAY_FREE(self->sites);
        ARRAY_FREE(self->growing);
        selection_free(&self->kept);
        verdicts_free(&self->verdicts);
        diff_free(&self->changes);
        increase_free(&self->increases);
        free(self->peak_without_bytes);
        free(self);
        self = base;
    }
}

size_t report_failed_limits(const report *self)
{
    return ARRAY_SUM(self->verdicts, item->status != VERDICT_HELD) +
           ARRAY_SUM(self->increases, item->status != VERDICT_HELD);
}

bool report_mixes_programs(const report *self)
{
    bool applies =
        ARRAY_FIND(self->verdicts, item->budget->span == NULL && item->kind != LIMIT_LEAKED) ||
        ARRAY_FIND(self->increases, item->span == NULL);
    const char *first = NULL;
    const run_catalog *catalog = &self->profile->catalog;
    for (size_t id = 1; applies && self->programs == NULL && id < catalog->processes.count; id++) {
        const process *one = &catalog->processes.items[id];
        if (!one->is_end_left_out && (first = first ?: one->program) != one->program)
            return true;
    }
    return false;
}

bool report_keeps_thread(const report *self, uint32_t thread_id)
{
    assert(thread_id < self->profile->catalog.threads.count);
    uint32_t process_id = self->profile->catalog.threads.items[thread_id].process;
    return (self->kept.threads == NULL || self->kept.threads[thread_id]) &&
           (self->kept.processes == NULL || self->kept.processes[process_id]);
}

uint64_t report_recorded_ns(const report *self)
{
    return number_min(number_less(self->to_ns, self->from_ns), self->profile->run.recorded_ns);
}

bool report_is_cut_short(const report *self)
{
    return self->to_ns < self->profile->run.duration_ns || self->options->at != NULL;
}

quantity report_metric_title(const report *self, metric which)
{
    quantity title;
    bool is_running = self->profile->run.state == STATE_RUNNING;
    if (which == METRIC_LIVE && report_is_cut_short(self))
        snprintf(title.text, sizeof title.text, "Live at %.20s", format_duration(self->to_ns).text);
    else
        snprintf(title.text, sizeof title.text, "%s",
                 which == METRIC_LIVE && is_running ? "Live now" : metric_describe(which)->title);
    return title;
}

ranking report_rank_sites(const report *self, metric which, size_t limit)
{
    return ARRAY_RANK(self->sites, limit, metric_among(which, item->costs) > 0,
                      metric_among(which, item->costs));
}

bool report_measures(const report *self, metric which)
{
    const metric_facts *facts = metric_describe(which);
    return facts->needs_inspection         ? self->why_no_leaks.text[0] == '\0'
           : facts->kind == ORIGIN_COPY    ? self->profile->run.copies
           : facts->kind == ORIGIN_MAPPING ? self->profile->run.mappings
                                           : profile_snapshot(self->profile) == NULL;
}

uint64_t report_saving(const report *self, size_t place)
{
    assert(self->peak_without_bytes != NULL && place < self->sites.count);
    return number_less(self->profile->figures.totals[ORIGIN_HEAP].peak_bytes,
                       self->peak_without_bytes[place]);
}

typedef struct {
    const replay_sink *sink;
    const placement *place;
    bool stopped;
    ARRAY(event) moved;
} placing;

static bool visit_placed(void *context, const event *events, size_t count)
{
    placing *self = context;
    if (self->place->spans != NULL) {
        ARRAY_EXTEND(self->moved, count);
        for (size_t i = 0; i < count; i++) {
            self->moved.items[i] = events[i];
            merge_place_event(self->place, &self->moved.items[i]);
        }
        events = self->moved.items;
    }
    self->stopped = !self->sink->visit(self->sink->context, events, count);
    return !self->stopped;
}

bool report_replay(const report *self, const replay_sink *sink, error *failure)
{
    placing state = {.sink = sink};
    bool done = true;
    for (size_t i = 0; i < self->sources.count && done && !state.stopped; i++) {
        profile_source *one = &self->sources.items[i];
        state.place = &one->place;
        if (sink->begin_file != NULL && (done = source_seed(one, failure))) {
            SCOPED seed_list seeds = {0};
            FOR_EACH (const live_seed, seed, one->seeds)
                *ARRAY_PUSH(seeds) = (live_seed){seed->origin + one->place.origin_shift,
                                                 seed->live_bytes, seed->live_blocks};
            sink->begin_file(sink->context, i, &seeds);
        }
        done = done && source_replay(one, "Replaying events", visit_placed, &state, failure);
    }
    ARRAY_FREE(state.moved);
    return done;
}
