#include "recorder/types/fit.h"

#include <fnmatch.h>

enum { WORD_BYTES = sizeof(uint64_t), LEAST_ADDRESS = 4096, LEAST_GUARDED_ARRAY = 4 };
enum { MOST_TRIED_OBJECTS = 16, MOST_NODE_BYTES = 4096 };

bool fit_looks_right(fit_judge *self, data_type *type, uint64_t address)
{
    const container *known = container_of(type);
    if (known != NULL)
        return known->shape >= SHAPE_UNIQUE ||
               container_read(known, self->view, address, &self->contents);
    if (type->kind == TYPE_POINTER && !type->is_rust) {
        uint64_t word = view_word(self->view, address);
        return word == 0 || (word >= LEAST_ADDRESS && word == census_untagged(word));
    }
    FOR_EACH (const type_member, member, type->members)
        if (type->kind == TYPE_RECORD &&
            !fit_looks_right(self, member->type, address + member->offset))
            return false;
    return true;
}

static bool links_to_itself(data_type *type)
{
    FOR_EACH (const type_member, member, type->members)
        if (member->type->kind == TYPE_POINTER && data_type_target(member->type) == type)
            return true;
    return false;
}

/* In C, a struct that starts with another is often a multiple of its size, so an array of structs
 * needs more evidence. */
uint64_t fit_count_objects(fit_judge *self, const live_block *live, data_type *type,
                           uint64_t address, bool is_known)
{
    uint64_t size = type->size_bytes, offset = address - live->start;
    if (size == 0 || size > live->size - offset)
        return size == 0 && is_known;
    if ((offset == 0 || is_known) &&
        (type->is_open ||
         view_fits(self->view->census, live, align_up(offset + size, offset > 0 ? WORD_BYTES : 1))))
        return 1;
    uint64_t count = (live->size - offset) / size;
    if (type->is_rust || is_known)
        return 0;
    if (offset > 0) { /* new[] puts the count before objects that have a destructor */
        count = number_min(count + 1, view_word(self->view, address - WORD_BYTES));
        return offset == number_max(WORD_BYTES, type->alignment) && type->kind == TYPE_RECORD &&
                       view_fits(self->view->census, live, offset + count * size)
                   ? count
                   : 0;
    }
    if (type->kind == TYPE_RECORD && (count < LEAST_GUARDED_ARRAY || links_to_itself(type)))
        return 0;
    for (uint64_t i = 0; i < number_min(count, LEAST_GUARDED_ARRAY); i++)
        if (!fit_looks_right(self, type, address + i * size))
            return 0;
    return view_fits(self->view->census, live, count * size) ? count : 0;
}

typedef ARRAY(object_run) object_list;

static void list_targets(process_view *view, data_type *type, uint64_t address, object_list *out)
{
    if (type->kind == TYPE_POINTER)
        *ARRAY_PUSH(*out) =
            (object_run){.type = data_type_target(type), .address = view_word(view, address)};
    FOR_EACH (const type_member, member, type->members)
        if (type->kind == TYPE_RECORD && !type->is_library)
            list_targets(view, member->type, address + member->offset, out);
}

bool fit_leads_to_misfit(fit_judge *self, data_type *type, uint64_t address)
{
    const block_census *census = self->view->census;
    SCOPED object_list targets = {0};
    *ARRAY_PUSH(targets) = (object_run){.type = type, .address = address};
    for (size_t i = 0, tried = 0; i < targets.count && tried < MOST_TRIED_OBJECTS; i++) {
        object_run next = targets.items[i];
        uint32_t block = census_find(census, next.address);
        if (block == CENSUS_NONE || census->blocks.items[block].start != next.address ||
            next.type == NULL || next.type->kind != TYPE_RECORD || next.type->is_polymorphic ||
            next.type->is_rust)
            continue;
        if (fit_count_objects(self, &census->blocks.items[block], next.type, next.address, false) ==
            0)
            return true;
        list_targets(self->view, next.type, next.address, &targets);
        tried++;
    }
    return false;
}

static bool has_word(process_view *view, object_run object, uint64_t word)
{
    for (uint64_t at = 0; at < number_min(object.type->size_bytes, MOST_NODE_BYTES);
         at += WORD_BYTES)
        if (view_word(view, object.address + at) == word)
            return true;
    return false;
}

/* Counts the links within a part of `node` that lead to a neighbour which links back. One that is
 * named as a way back counts twice. */
static unsigned count_mutual_links(process_view *view, object_run node, data_type *part,
                                   uint64_t address)
{
    unsigned count = 0;
    FOR_EACH (const type_member, member, part->members) {
        data_type *type = member->type;
        if (type->kind == TYPE_RECORD && type->has_pointers && !type->is_library)
            count += count_mutual_links(view, node, type, address + member->offset);
        uint64_t word = type->kind == TYPE_POINTER ? view_word(view, address + member->offset) : 0;
        if (word != node.address && census_may_hold(view->census, word) &&
            data_type_target(type) == node.type &&
            has_word(view, (object_run){.type = node.type, .address = word}, node.address))
            count += 1 + (fnmatch("*@(prev|parent)*", member->name ?: "",
                                  FNM_EXTMATCH | FNM_CASEFOLD) == 0);
    }
    return count;
}

bool fit_is_inner_node(fit_judge *self, data_type *type, uint64_t address)
{
    return type->kind == TYPE_RECORD && !type->is_library &&
           count_mutual_links(self->view, (object_run){.type = type, .address = address}, type,
                              address) >= 2;
}
