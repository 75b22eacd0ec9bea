/* Finds the stacks of a process's threads, running or ended, from glibc's thread descriptors.
 *
 * A thread that has ended and was not joined has a result, and a table that the loader allocated.
 * Both last for as long as the program has the thread's id. A stack that a fork has left without
 * its thread matters only if something points into it. Each of those gets a stand-in in the census.
 */
#pragma once

#include "recorder/inspect/capture.h"

/* What the stand-in at `id` points to. */
typedef struct {
    uint64_t id, table, result;
} unjoined_thread;

typedef ARRAY(unjoined_thread) unjoined_list; /* by id */

/* Paints stacks and thread-local storage. The census must have its index. The caller adds
 * `stand_ins` to it. Returns false if the descriptors are not laid out as expected. */
bool stacks_paint(process_capture *capture, block_list *stand_ins, unjoined_list *unjoined);
