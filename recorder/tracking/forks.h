/* Tells an inspection which blocks a forked child has inherited.
 *
 * A fork copies no table. The child has its parent's blocks that were allocated before the fork
 * ended, and not freed before it began. So while a child lives, its parent keeps a log of the older
 * blocks that it frees. What the parent's other threads allocate or free during the fork may be in
 * the child or not, and is taken to be. Such blocks can overlap others. */
#pragma once

#include "recorder/tracking/annotations.h"
#include "recorder/tracking/heap.h"

typedef struct lineage lineage;

/* The heap of one process. */
typedef struct process_blocks {
    uint32_t id; /* of the process, in the catalog */
    heap *live;  /* NULL once the process has ended */
    /* Where the fast path of a free looks: `live`, or an empty table while frees are logged. */
    heap *quickly_freed;
    lineage *family; /* NULL until it takes part in a fork, in a run that inspects */
} process_blocks;

/* The forks whose child has not been heard from, oldest first. All zeroes is an empty list. */
typedef ARRAY(struct inheritance *) fork_list;

/* `key` names the fork in all three calls. `last_block` is the run's newest block. */
void forks_begin(fork_list *self, uint64_t key, process_blocks *parent,
                 const annotation_set *annotations);
void forks_end(uint64_t key, process_blocks *parent, uint64_t last_block);

/* Also replaces the child's annotations by its parent's. Returns false if the fork is not known. */
bool forks_inherit(fork_list *self, uint64_t key, process_blocks *child,
                   annotation_set *annotations);

/* Call for each free in a process that has a family. `freed` is NULL if its table lacks the block.
 */
void forks_note_free(lineage *family, uint64_t address, const block *freed);

/* Calls `visit` for each inherited block that the process has not freed. They have no owner. */
void forks_visit_inherited(const process_blocks *child, block_visitor *visit, void *context);

/* Call as a process ends, while it still has its table. */
void forks_leave(process_blocks *ended);

void forks_free(fork_list *self);
