#include "recorder/output/writer.h"

#include <pthread.h>

#include "common/sites/block_types.h"
#include "recorder/output/early_ends.h"
#include "recorder/output/findings.h"
#include "recorder/output/generated.h"
#include "recorder/output/pulse.h"

/* Enough for the seconds that the debug information of a very large program takes to read. */
enum { MAX_QUEUED_CHUNKS = 64, MAX_SPARE_CHUNKS = 2 };
enum { MAX_QUEUED_RETIREMENTS = 8 };

typedef struct queued_job {
    struct queued_job *next;
    writer_job work;
    reply answers[];
} queued_job;

struct writer {
    pthread_t thread;
    pthread_mutex_t lock; /* guards this group */
    pthread_cond_t work_added, work_done;
    queued_job *first, **last; /* the first is the one being done */
    size_t queued_chunks;
    ARRAY(chunk *) spare_chunks;
    figures *spare_figures;
    bool ending;

    /* The first three are hints for the main thread, which order nothing and so are relaxed. The
     * release of `failed` pairs with the acquire in writer_failure, and publishes `failure`. */
    _Atomic uint32_t queued_commits, queued_retirements;
    _Atomic bool wants_commit, failed;
    error failure;

    store *file; /* NULL once closed */
    int lock_descriptor;
    uint64_t chunk_bound_bytes;
    profile saved; /* without the origins' costs, and with some origins shelved in `costs` */
    cost_book costs;
    symbolizer *symbols;
    generated_names generated;
    id_map early_ends;
    site_index *folding;
    block_typer typer;
    bool lacks_site_sums; /* `folding` is new, and has not been given the costs yet */
    site_list sites;
    run_suppressions suppressions;
};

static void close_file(writer *self)
{
    store_close(self->file);
    if (self->lock_descriptor >= 0)
        close(self->lock_descriptor);
    self->file = NULL;
    self->lock_descriptor = -1;
}

static void fail(writer *self)
{
    store_abandon(self->file, self->failure.text);
    close_file(self);
    atomic_store_explicit(&self->failed, true, memory_order_release);
}

/* A blind spot may yet be withdrawn, so its warning is added for one commit at a time. */
static bool commit_with_blind_spots(writer *self)
{
    enum { MOST_WARNINGS = 20 };
    profile *saved = &self->saved;
    size_t lasting = saved->warnings.count;
    for (size_t i = 0;
         i < saved->blind_spots.count && saved->warnings.count < lasting + MOST_WARNINGS; i++)
        profile_warn(saved, "%s", saved->blind_spots.items[i].reason);
    bool done = store_commit(self->file, saved, &self->costs, &self->sites, &self->failure);
    saved->warnings.count = lasting;
    return done;
}

/* The program may give up on the recorder in the middle of a commit, which is then made again. */
static bool commit_with_stall(writer *self)
{
    if (!pulse_was_missed()) {
        bool done = commit_with_blind_spots(self);
        if (!done || !pulse_was_missed())
            return done;
    }
    self->saved.run.state = STATE_TRUNCATED;
    profile_warn(
        &self->saved,
        "the recorder was stopped, or stuck on its disk, so the program went on without it");
    return commit_with_blind_spots(self);
}

static void add_to_sites(void *folding, const origin *origins, const cost *changes, size_t count)
{
    site_index_add(folding, origins, changes, count);
}

static void update_costs(writer *self, cost_page *page)
{
    const run_catalog *catalog = &self->saved.catalog;
    if (cost_book_update(&self->costs, catalog, page) && !self->lacks_site_sums)
        site_index_add(self->folding, &catalog->origins.items[page->first], page->costs,
                       page->count);
    free(page->costs);
}

static void commit(writer *self, const writer_job *work)
{
    self->saved.figures = *work->commit.sums; /* borrowed until the end of this function */
    self->saved.run = work->commit.run;
    symbolizer_close_deleted(self->symbols, &self->saved.catalog);
    if (symbolizer_lacked_descriptors(self->symbols))
        profile_warn(&self->saved, SYMBOLS_DESCRIPTOR_WARNING);
    if (self->lacks_site_sums)
        cost_book_visit(&self->costs, &self->saved.catalog, add_to_sites, self->folding);
    self->lacks_site_sums = false;
    site_index_list(self->folding, &self->sites);
    inspection_room_enforce(&self->saved, store_max_size_bytes(self->file));
    findings_set_sites(&self->saved, self->folding);
    if (work->commit.final)
        early_ends_warn(&self->early_ends, &self->saved, &self->costs, self->folding);
    if (!commit_with_stall(self))
        fail(self);
    else if (work->commit.final)
        close_file(self);
    else if (self->saved.inspections.count == 0) /* each commit looks up their origins */
        cost_book_shelve(&self->costs, &self->saved.catalog, store_last_origin(self->file));
    self->saved.figures = (figures){0};
}

static void name_generated_code(writer *self)
{
    if (!generated_resolve(&self->generated, &self->saved))
        return;
    self->saved.catalog.renamings++;
    site_index_destroy(self->folding);
    self->typer.index = self->folding = site_index_create(&self->saved.catalog, NULL);
    self->lacks_site_sums = true;
}

static void find_rule(writer *self, const writer_job *asked)
{
    frame_rule rule = {0};
    uint64_t *out = asked->unwind.figures;
    module_reader *reader = symbolizer_reader(self->symbols, &self->saved.catalog, asked->module);
    out[WIRE_UNWIND_ANSWER] = reader == NULL
                                  ? WIRE_NO_RULES
                                  : module_reader_unwind(reader, asked->unwind.offset,
                                                         asked->unwind.frame_pointer, &rule);
    out[WIRE_CFA_REGISTER] = rule.cfa_register;
    out[WIRE_CFA_OFFSET] = (uint64_t)rule.cfa_offset;
    out[WIRE_RETURN_OFFSET] = (uint64_t)rule.return_offset;
    out[WIRE_FRAME_POINTER_OFFSET] = (uint64_t)rule.frame_pointer_offset;
}

static void perform(writer *self, writer_job *work)
{
    if (work->kind == JOB_MODULE) {
        if (work->module >= self->saved.catalog.modules.count)
            symbolizer_close_deleted(self->symbols, &self->saved.catalog);
        symbolizer_adopt(self->symbols, work->module, work->descriptor);
    } else if (work->kind == JOB_RETIRE) {
        symbolizer_retire(self->symbols, work->module, work->may_return);
        atomic_fetch_sub_explicit(&self->queued_retirements, 1, memory_order_relaxed);
    } else if (work->kind == JOB_GENERATED) {
        generated_add_module(&self->generated, work->module, work->process);
    } else if (work->kind == JOB_EARLY_END) {
        id_map_add(&self->early_ends, work->location, work->location);
    } else if (work->kind == JOB_UNWIND) {
        find_rule(self, work);
    } else if (work->kind == JOB_UPDATE) {
        update_apply(work->news, &self->saved);
        symbolizer_resolve(self->symbols, &self->saved.catalog);
        name_generated_code(self);
        site_index_fold(self->folding); /* now, and not in the commit that an exit waits for */
        block_types_resolve(&self->typer, self->symbols);
    } else if (work->kind == JOB_COSTS) {
        update_costs(self, &work->page);
    } else if (work->kind == JOB_INSPECTION) {
        cost_book_restore(&self->costs, &self->saved.catalog);
        block_types_complete(&self->typer, work->found);
        findings_add(&self->saved, &self->suppressions, work->found);
        inspection_free(work->found);
        free(work->found);
    } else if (self->file == NULL) {
        return;
    } else if (work->kind == JOB_COMMIT) {
        commit(self, work);
    } else if (work->kind == JOB_EXPLAIN) {
        cost_book_restore(&self->costs, &self->saved.catalog);
        explain_budget(&work->budget, self->file, &self->saved.catalog, self->folding);
    } else if (work->kind == JOB_CHUNK) {
        store_add_chunk(self->file, work->events);
    }
    atomic_store_explicit(&self->wants_commit, self->file != NULL && store_wants_commit(self->file),
                          memory_order_relaxed);
    for (size_t i = 0; i < work->answer_count && writer_failure(self) == NULL; i++)
        reply_give(work->answers[i]);
}

static void destroy_figures(figures *sums)
{
    if (sums != NULL)
        figures_free(sums);
    free(sums);
}

/* Takes the finished job off the queue, and keeps its buffers for reuse. Call it under the lock. */
static void recycle(writer *self, queued_job *first)
{
    const writer_job *done = &first->work;
    if (done->kind == JOB_CHUNK) {
        self->queued_chunks--;
        if (self->spare_chunks.count < MAX_SPARE_CHUNKS)
            *ARRAY_PUSH(self->spare_chunks) = done->events;
        else
            chunk_destroy(done->events);
    } else if (done->kind == JOB_COMMIT) {
        destroy_figures(self->spare_figures);
        self->spare_figures = done->commit.sums;
        atomic_fetch_sub_explicit(&self->queued_commits, 1, memory_order_relaxed);
    }
    self->first = first->next;
    if (self->first == NULL)
        self->last = &self->first;
    free(first);
}

static void *work_loop(void *argument)
{
    writer *self = argument;
    pthread_mutex_lock(&self->lock);
    while (self->first != NULL || !self->ending) {
        queued_job *first = self->first;
        if (first == NULL) {
            pthread_cond_wait(&self->work_added, &self->lock);
            continue;
        }
        pthread_mutex_unlock(&self->lock);
        pulse_begin_job();
        perform(self, &first->work);
        pulse_end_job();
        pthread_mutex_lock(&self->lock);
        recycle(self, first);
        pthread_cond_signal(&self->work_done);
    }
    pthread_mutex_unlock(&self->lock);
    return NULL;
}

void writer_submit(writer *self, writer_job work)
{
    queued_job *copy = memory_allocate(1, sizeof *copy + work.answer_count * sizeof *work.answers);
    for (size_t i = 0; i < work.answer_count; i++)
        copy->answers[i] = work.answers[i];
    copy->work = work;
    copy->work.answers = copy->answers;
    atomic_fetch_add_explicit(&self->queued_commits, work.kind == JOB_COMMIT, memory_order_relaxed);
    atomic_fetch_add_explicit(&self->queued_retirements, work.kind == JOB_RETIRE,
                              memory_order_relaxed);

    pthread_mutex_lock(&self->lock);
    self->queued_chunks += work.kind == JOB_CHUNK;
    *self->last = copy;
    self->last = &copy->next;
    pthread_mutex_unlock(&self->lock);
    pthread_cond_signal(&self->work_added);
}

static void free_writer(writer *self)
{
    close_file(self);
    ARRAY_FREE_WITH(self->spare_chunks, chunk_destroy(*item));
    destroy_figures(self->spare_figures);
    findings_free_suppressions(&self->suppressions);
    free(self->sites.items);
    block_types_free(&self->typer);
    site_index_destroy(self->folding);
    symbolizer_destroy(self->symbols);
    generated_free(&self->generated);
    id_map_free(&self->early_ends);
    cost_book_free(&self->costs);
    profile_free(&self->saved);
    free(self);
}

writer *writer_create(store *file, int lock_descriptor, uint64_t chunk_bound_bytes, error *failure)
{
    writer *self = memory_allocate(1, sizeof *self);
    pthread_mutex_init(&self->lock, NULL);
    pthread_cond_init(&self->work_added, NULL);
    pthread_cond_init(&self->work_done, NULL);
    self->last = &self->first;
    self->file = file;
    self->lock_descriptor = lock_descriptor;
    self->chunk_bound_bytes = chunk_bound_bytes;
    findings_read_suppressions(&self->suppressions);
    profile_init(&self->saved);
    self->symbols = symbolizer_create();
    self->generated.started = time(NULL);
    self->typer.catalog = &self->saved.catalog;
    self->typer.index = self->folding = site_index_create(&self->saved.catalog, NULL);
    int cause = pthread_create(&self->thread, NULL, work_loop, self);
    if (cause == 0)
        return self;
    error_set(failure, "the recorder cannot start a thread: %s", strerror(cause));
    free_writer(self);
    return NULL;
}

void writer_destroy(writer *self)
{
    pthread_mutex_lock(&self->lock);
    self->ending = true;
    pthread_cond_signal(&self->work_added);
    pthread_mutex_unlock(&self->lock);
    pthread_join(self->thread, NULL);
    free_writer(self);
}

chunk *writer_new_chunk(const writer *self)
{
    return chunk_create_for(self != NULL ? self->chunk_bound_bytes : 0);
}

chunk *writer_exchange_chunk(writer *self, chunk *full)
{
    writer_submit(self, (writer_job){JOB_CHUNK, .events = full});
    pthread_mutex_lock(&self->lock);
    while (self->queued_chunks >= MAX_QUEUED_CHUNKS)
        pthread_cond_wait(&self->work_done, &self->lock);
    chunk *spare =
        self->spare_chunks.count > 0 ? self->spare_chunks.items[--self->spare_chunks.count] : NULL;
    pthread_mutex_unlock(&self->lock);
    return spare != NULL ? spare : writer_new_chunk(self);
}

void writer_reply_in_step(writer *self, reply answer)
{
    if (self != NULL && atomic_load_explicit(&self->queued_retirements, memory_order_relaxed) >=
                            MAX_QUEUED_RETIREMENTS)
        writer_submit(self, (writer_job){JOB_REPLY, .answers = &answer, 1});
    else
        reply_give(answer);
}

figures *writer_spare_figures(writer *self)
{
    pthread_mutex_lock(&self->lock);
    figures *spare = self->spare_figures;
    self->spare_figures = NULL;
    pthread_mutex_unlock(&self->lock);
    return spare != NULL ? spare : memory_allocate(1, sizeof *spare);
}

void writer_wait_until_idle(writer *self)
{
    pthread_mutex_lock(&self->lock);
    while (self->first != NULL)
        pthread_cond_wait(&self->work_done, &self->lock);
    pthread_mutex_unlock(&self->lock);
}

void writer_judge_leaks(writer *self, inspection *found, char *text, size_t text_bytes)
{
    writer_wait_until_idle(self);
    cost_book_restore(&self->costs, &self->saved.catalog);
    findings_suppress(&self->suppressions, &self->saved.catalog, found);
    explain_leaks(found, &self->saved.catalog, self->folding, text, text_bytes);
}

bool writer_is_committing(writer *self)
{
    return atomic_load_explicit(&self->queued_commits, memory_order_relaxed) > 0;
}

bool writer_wants_commit(writer *self)
{
    return atomic_load_explicit(&self->wants_commit, memory_order_relaxed);
}

const char *writer_failure(writer *self)
{
    return atomic_load_explicit(&self->failed, memory_order_acquire) ? self->failure.text : NULL;
}
