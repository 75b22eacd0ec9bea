/* Judges whether memory can be of a type. A pointer may dangle or have been cast, so its type is
 * believed only where it fits. */
#pragma once

#include "recorder/types/containers.h"

typedef struct {
    process_view *view;
    container_contents contents; /* room for reading a container */
} fit_judge;

/* Whether the object's pointers and containers are well formed. */
bool fit_looks_right(fit_judge *self, data_type *type, uint64_t address);

/* How many objects fill the block from `address` on, or 0 if none do. The type `is_known` if a
 * vtable or a control block vouches for it. */
uint64_t fit_count_objects(fit_judge *self, const live_block *live, data_type *type,
                           uint64_t address, bool is_known);

/* Whether a pointer to `type`, or one of the first few that it leads to, starts a block which its
 * struct does not fill. That is what a dangling pointer finds once its address is used again. */
bool fit_leads_to_misfit(fit_judge *self, data_type *type, uint64_t address);

/* Whether the object is a node of a list or a tree that has links both ways, and is not its head.
 */
bool fit_is_inner_node(fit_judge *self, data_type *type, uint64_t address);
