/* Reads a captured process's memory as it was when the process was stopped.
 *
 * Most of it comes from a copy of the process. That copy lacks the regions that a fork leaves out
 * and those that map files, and sees later writes to shared ones, so their pointers are saved while
 * the process stands still.
 */
#pragma once

#include "recorder/inspect/capture.h"

/* The regions that the copy must let go of. */
region_list contents_list_dropped(const process_capture *capture);

/* Saving a database's shared buffers would take seconds. A snapshot reads such a region from the
 * process itself, after the pause. */
bool contents_is_read_late(const process_capture *capture, const region *candidate);

/* Chooses the regions to save, and returns how many of their bytes are resident. */
uint64_t contents_choose_saved(process_capture *capture);

/* Saves their words. If `pointers_only`, which needs the census's index, just those to blocks. */
void contents_save(process_capture *capture, bool pointers_only);

/* As channel_read. The ranges of one reader must rise. */
void contents_read(channel_reader *reader, const process_capture *capture, uint64_t start,
                   uint64_t end);

/* Gives `take` the USE_UNKNOWN areas, less the larger blocks in them. */
void contents_read_unknown(process_capture *capture, word_taker *take, void *context);

/* Reads words at once. One that has no content is 0. */
void contents_fetch(process_capture *capture, uint64_t address, uint64_t *words, size_t count);

/* The same through a cache, which suits millions of small reads, in any order. It rounds
 * `address` down to a whole word. Neither may be called from a reader's `take`. */
uint64_t contents_word(process_capture *capture, uint64_t address);
