/* One process's own mappings of memory. Any range of pages may be unmapped, or mapped over. */
#pragma once

#include "recorder/tracking/accounts.h"

typedef struct {
    uint64_t start;
    block record;
    uint64_t cut_from; /* if it is what was left of a larger mapping, where that started; or 0 */
} mapping;

typedef struct {
    void *root; /* a tsearch tree of mappings, by address */
} mapping_list;

void mappings_add(event_accounts *accounts, mapping_list *list, thread_view *view, uint32_t stack,
                  uint64_t start, uint64_t size);

/* A size of 0 stands for all that is left of the mapping that was made there, as with shmdt. */
void mappings_remove(event_accounts *accounts, mapping_list *list, thread_view *view,
                     uint64_t start, uint64_t size);

/* The two halves of mremap. `start` is 0 if it failed; `counted` is false while stopped. */
void mappings_begin_move(event_accounts *accounts, mapping_list *list, thread_view *view,
                         uint64_t old_start, uint64_t old_size);
void mappings_end_move(event_accounts *accounts, mapping_list *list, thread_view *view,
                       uint32_t stack, uint64_t start, uint64_t size, bool counted);

/* Empties the list of a process that has ended. Its mappings stay live in the figures. */
void mappings_drop(span_tracker *spans, mapping_list *list);
