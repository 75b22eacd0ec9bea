/* Turns addresses into source frames, inlined ones included. Never guesses a name. */
#pragma once

#include "common/model/inspection.h"
#include "common/symbols/module_reader.h"

typedef struct symbolizer symbolizer;

symbolizer *symbolizer_create(void);
void symbolizer_destroy(symbolizer *self);

/* Hands over an open descriptor of a module's file, which still serves once the file is deleted
 * or rebuilt. Without one, the module's path is opened. Either is used only if its build id is the
 * module's. The symbolizer closes the descriptor. */
void symbolizer_adopt(symbolizer *self, uint32_t module_id, int descriptor);

/* Says that no process has a module mapped any longer, and that its locations are resolved. An open
 * file keeps its room on the disk, so it is closed: at once, or if it `may_return`, by
 * symbolizer_close_deleted once its path leads elsewhere. Adopting it again takes this back. */
void symbolizer_retire(symbolizer *self, uint32_t module_id, bool may_return);
void symbolizer_close_deleted(symbolizer *self, const run_catalog *catalog);

/* Whether a module or its debug file may have gone unread for want of a descriptor. The profile
 * then gets this warning. */
bool symbolizer_lacked_descriptors(const symbolizer *self);
#define SYMBOLS_DESCRIPTOR_WARNING                                                                 \
    "the recorder ran out of file descriptors, so names and lines may be missing; raise the hard " \
    "limit (ulimit -Hn), or give --debug-file"

/* Gives frames to the locations added to `catalog` since the last call, appending to its frames. */
void symbolizer_resolve(symbolizer *self, run_catalog *catalog);

/* A module's reader, or NULL. It lasts until another is asked for. */
module_reader *symbolizer_reader(symbolizer *self, run_catalog *catalog, uint32_t module_id);

/* Why a location has no line, and the way out, judged by the module's file as it is now. It is a
 * static text, to follow "MODULE has no line numbers: ". */
const char *symbols_explain_no_line(const run_catalog *catalog, uint32_t location_id);

/* Names the locations of a loaded catalog anew from `path`: a debug file or unstripped binary, or
 * a folder that is searched for them. Only modules with the same build id change, and it is an
 * error if there is none. Call it before making a site index of `catalog`. */
bool symbols_apply_debug_file(run_catalog *catalog, const char *path, error *failure);
