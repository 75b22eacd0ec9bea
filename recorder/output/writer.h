/* The recorder's second thread. It compresses, resolves symbols and writes, so that the first one
 * never leaves the rings for long. Jobs are done in the order given. */
#pragma once

#include "common/store/store.h"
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

/* Takes over the open file of a module, whose catalog row follows in a later update. */
void writer_adopt_module(writer *self, uint32_t id, int descriptor);

/* See symbolizer_retire. */
void writer_retire_module(writer *self, uint32_t id, bool may_return);

/* Lets a program go on that has loaded a module: at once, unless the files of many that it is done
 * with are still open here. `self` may be NULL. */
void writer_reply_in_step(writer *self, reply answer);

/* Sends what is new in the catalog, and has its symbols resolved. */
void writer_update(writer *self, const profile *live, update_marks *sent);

/* Takes over an allocated inspection, for the next commit. The catalog must be up to date, and the
 * strings must outlast the writer. */
void writer_add_inspection(writer *self, inspection *found);

/* Takes over a page from tally_read_changes, for the next commit. The catalog must be up to date.
 */
void writer_update_costs(writer *self, cost_page page);

/* Returns figures to fill and pass to writer_commit. */
figures *writer_spare_figures(writer *self);

/* Commits, closes the file if `final`, and then gives the replies. After a failure it gives none:
 * those who wait learn of it from the run's state. */
void writer_commit(writer *self, const run_facts *run, figures *sums, bool final,
                   const reply *answers, size_t answer_count);

/* Adds the sites behind a broken budget to its text, and then gives the reply. */
void writer_explain(writer *self, const broken_budget *budget, reply answer);

/* Applies the suppressions to the leaks of one call, and writes the sites of the rest as text. The
 * catalog must be up to date. Waits for the writer, and then works on the caller's thread. */
void writer_judge_leaks(writer *self, inspection *found, char *text, size_t text_bytes);

void writer_wait_until_idle(writer *self);
bool writer_is_committing(writer *self);
bool writer_wants_commit(writer *self);

/* Why the file could not be written and has been closed; or NULL. */
const char *writer_failure(writer *self);

/* Says which process generates the code of a module, before any update has its locations. */
void writer_add_generated(writer *self, uint32_t module_id, uint32_t process_id);

/* Says that the stacks which start at a location have lost their callers. */
void writer_note_early_end(writer *self, uint32_t location_id);

typedef struct {
    uint32_t module;
    int frame_pointer;
    uint64_t offset;
    uint64_t *figures; /* of the reply to REQUEST_UNWIND */
} unwind_question;

/* Looks for a rule in the module's debug data, and then gives the answer. */
void writer_unwind(writer *self, const unwind_question *question, reply answer);
