#include "recorder/tracking/mappings.h"

#include <search.h>

#include "recorder/tracking/blocks.h"

#define ADDRESS_LIMIT ((uint64_t)1 << 57)

static uint64_t whole_pages(uint64_t size)
{
    return (size + arch_page_bytes() - 1) & -arch_page_bytes();
}

/* Mappings never overlap, so one that compares equal to a range has a byte in it. */
static int compare_ranges(const void *left_item, const void *right_item)
{
    const mapping *left = left_item, *right = right_item;
    return (left->start >= right->start + right->record.size) -
           (right->start >= left->start + left->record.size);
}

static void insert(mapping_list *list, mapping added)
{
    if (tsearch(memory_copy(&added, 1, sizeof added), &list->root, compare_ranges) == NULL)
        memory_exhausted();
}

static mapping take_out(mapping_list *list, mapping *found)
{
    mapping taken = *found;
    tdelete(found, &list->root, compare_ranges);
    free(found);
    return taken;
}

static void keep_part(event_accounts *accounts, mapping_list *list, thread_view *view,
                      const mapping *whole, uint64_t start, uint64_t size)
{
    block part = blocks_emit_non_heap(accounts, view, whole->record.origin, whole->record.owner,
                                      size, EVENT_REMAINDER);
    insert(list, (mapping){start, part, whole->cut_from != 0 ? whole->cut_from : whole->start});
}

/* A mapping with any byte in the range, or NULL. */
static mapping *find_overlap(const mapping_list *list, uint64_t start, uint64_t end)
{
    if (start >= ADDRESS_LIMIT)
        return NULL;
    mapping *const *found =
        tfind(&(mapping){.start = start, .record.size = end - start}, &list->root, compare_ranges);
    return found != NULL ? *found : NULL;
}

static bool is_range(uint64_t start, uint64_t size)
{
    return size > 0 && size < ADDRESS_LIMIT && start < ADDRESS_LIMIT;
}

static void remove_range(event_accounts *accounts, mapping_list *list, thread_view *view,
                         uint64_t start, uint64_t size)
{
    uint64_t end = start + whole_pages(size);
    for (mapping *found; is_range(start, size) && (found = find_overlap(list, start, end));) {
        mapping old = take_out(list, found);
        scopes_hold(&accounts->spans, old.record.owner);
        blocks_emit_free(accounts, view, &old.record, 0);
        if (old.start + old.record.size > end)
            keep_part(accounts, list, view, &old, end, old.start + old.record.size - end);
        if (old.start < start)
            keep_part(accounts, list, view, &old, old.start, start - old.start);
        scopes_release(&accounts->spans, old.record.owner);
    }
}

/* Removes the parts, between two addresses, of the mapping that was made at `cut_from`. */
static void remove_parts(event_accounts *accounts, mapping_list *list, thread_view *view,
                         uint64_t cut_from, uint64_t start, uint64_t end)
{
    for (const mapping *found; start < end && (found = find_overlap(list, start, end)) != NULL;) {
        mapping part = *found;
        if (part.cut_from == cut_from)
            remove_range(accounts, list, view, part.start, part.record.size);
        remove_parts(accounts, list, view, cut_from, start, part.start);
        start = part.start + part.record.size;
    }
}

void mappings_remove(event_accounts *accounts, mapping_list *list, thread_view *view,
                     uint64_t start, uint64_t size)
{
    const mapping *whole = size == 0 ? find_overlap(list, start, start + 1) : NULL;
    if (whole != NULL && whole->start == start && whole->cut_from == 0)
        size = whole->record.size;
    if (size != 0)
        remove_range(accounts, list, view, start, size);
    else if (start != 0)
        remove_parts(accounts, list, view, start, start, ADDRESS_LIMIT);
}

void mappings_add(event_accounts *accounts, mapping_list *list, thread_view *view, uint32_t stack,
                  uint64_t start, uint64_t size)
{
    if (!is_range(start, size))
        return;
    remove_range(accounts, list, view, start, size);
    uint32_t origin_id = blocks_charge(accounts, view, stack, ORIGIN_MAPPING, NULL).origin;
    block record = blocks_emit_non_heap(accounts, view, origin_id, view->scope, size, 0);
    insert(list, (mapping){.start = start, .record = record});
}

void mappings_begin_move(event_accounts *accounts, mapping_list *list, thread_view *view,
                         uint64_t old_start, uint64_t old_size)
{
    const mapping *old = find_overlap(list, old_start, old_start + 1);
    view->remapping = (block){0};
    if (old != NULL) {
        uint64_t known = old->start + old->record.size - old_start;
        view->remapping_start = old_start;
        view->remapping =
            (block){.size = old_size < known ? old_size : known, .origin = old->record.origin};
    }
    remove_range(accounts, list, view, old_start, old_size);
}

void mappings_end_move(event_accounts *accounts, mapping_list *list, thread_view *view,
                       uint32_t stack, uint64_t start, uint64_t size, bool counted)
{
    mapping old = {.start = view->remapping_start, .record = view->remapping};
    view->remapping = (block){0};
    if (start == 0 && old.record.size > 0) {
        remove_range(accounts, list, view, old.start, old.record.size);
        keep_part(accounts, list, view, &old, old.start, old.record.size);
    } else if (start != 0 && old.record.origin != 0 && counted) {
        mappings_add(accounts, list, view, stack, start, size);
    } else if (start != 0) {
        remove_range(accounts, list, view, start, size);
    }
}

void mappings_drop(span_tracker *spans, mapping_list *list)
{
    while (list->root != NULL)
        scopes_release(spans, take_out(list, *(mapping **)list->root).record.owner);
}
