/* The recorder's second thread. It compresses, resolves symbols and writes, so that the first one
 * never leaves the rings for long. Jobs are done in the order given. */
#pragma once

#include "recorder/output/explain.h"
#include "recorder/output/reply.h"
#include "recorder/output/update.h"

typedef struct writer writer;

/* Takes over the store, and the descriptor that holds its lock, which may be -1. Reads the run's
 * suppression files. Chunks are sized to suit a file of `chunk_bound_bytes`. */
writer *writer_create(store *file, int lock_descriptor, uint64_t chunk_bound_bytes, error *failure);

/* Returns an empty chunk, of a size that suits the file's bound. */
chunk *writer_new_chunk(const writer *self);

/* Waits for the queued jobs to finish. */
void writer_destroy(writer *self);

/* Queues a chunk for storing, and returns a spare one, which the caller must clear. Waits if very
 * many are queued. */
chunk *writer_exchange_chunk(writer *self, chunk *full);

/* Each is followed by the members of writer_job that it needs. */
typedef enum {
    JOB_CHUNK,     /* events: see writer_exchange_chunk */
    JOB_MODULE,    /* module, descriptor: takes over its open file; its row follows in an update */
    JOB_RETIRE,    /* module, may_return: see symbolizer_retire */
    JOB_GENERATED, /* module, process: who generates its code; before any update has its locations
                    */
    JOB_EARLY_END, /* location: the stacks that start there have lost their callers */
    JOB_UNWIND,    /* module, unwind: looks for a rule in the module's debug data */
    JOB_UPDATE,    /* news: takes that over, and resolves its symbols */
    JOB_EXPLAIN,   /* budget: adds the sites behind it to its text */
    JOB_REPLY,     /* only gives its answers */
    /* These take over what they are given, for the next commit. The catalog must be up to date. */
    JOB_COSTS,      /* page, from tally_read_changes */
    JOB_INSPECTION, /* found, which is allocated, and whose strings must outlast the writer */
    JOB_COMMIT,     /* commit: also closes the file if `final` */
} job_kind;

typedef struct {
    job_kind kind;
    uint32_t module;
    union {
        chunk *events;
        int descriptor;
        bool may_return;
        uint32_t process, location;
        struct {
            uint64_t offset;
            int frame_pointer;
            uint64_t *figures; /* of the reply to REQUEST_UNWIND */
        } unwind;
        update *news;
        broken_budget budget;
        cost_page page;
        inspection *found;
        struct {
            run_facts run;
            figures *sums; /* from writer_spare_figures */
            bool final;
        } commit;
    };
    /* Given once the job is done. After a failure none is: those who wait learn of that from the
     * run's state. */
    const reply *answers;
    size_t answer_count;
} writer_job;

/* Queues a copy of the job and of its answers, and returns without waiting. */
void writer_submit(writer *self, writer_job work);
void writer_wait_until_idle(writer *self);

/* Lets a program go on that has loaded a module: at once, unless the files of many that it is done
 * with are still open here. `self` may be NULL. */
void writer_reply_in_step(writer *self, reply answer);

/* Returns figures to fill for a JOB_COMMIT. */
figures *writer_spare_figures(writer *self);

/* Applies the suppressions to the leaks of one call, and writes the sites of the rest as text. The
 * catalog must be up to date. Waits for the writer, and then works on the caller's thread. */
void writer_judge_leaks(writer *self, inspection *found, char *text, size_t text_bytes);
bool writer_is_committing(writer *self);
bool writer_wants_commit(writer *self);

/* Why the file could not be written and has been closed; or NULL. */
const char *writer_failure(writer *self);
