#include "common/store/inspection_tables.h"

static const char *const holder_kinds[] = {"global", "thread-local", "stack", "mapping",
                                           "shared", "blocks",       NULL};

_Static_assert(COUNT_OF(holder_kinds) == HOLDER_KINDS + 1, "each kind of holder has a name");

#define ROW inspection_row
const field inspection_fields[] = {
    FIELD(TEXT, "name", found.name),
    FIELD(ID, "process", found.process),
    FIGURE("time_ns", found.time_ns),
    FIGURE("pause_ns", found.pause_ns),
    FIGURE("live_bytes", found.live_bytes),
    FIGURE("live_blocks", found.live_blocks),
    FIELD(U64_OR_NULL, "leaked_bytes", leaked_bytes),
    FIELD(U64_OR_NULL, "leaked_blocks", leaked_blocks),
    FIGURE("suppressed_bytes", suppressed_bytes),
    FIGURE("ignored_bytes", found.ignored_bytes),
    FIGURE("ignored_blocks", found.ignored_blocks),
    FIELD(TEXT_OR_NULL, "unmeasured", found.unmeasured),
    FIGURE("rss_bytes", rss_bytes),
    FIGURE("rss_live_bytes", found.resident_bytes[RESIDENT_LIVE]),
    FIGURE("rss_allocator_bytes", found.resident_bytes[RESIDENT_ALLOCATOR]),
    FIGURE("rss_mapped_bytes", found.resident_bytes[RESIDENT_MAPPED]),
    FIGURE("rss_file_bytes", found.resident_bytes[RESIDENT_FILE]),
    FIGURE("rss_stack_bytes", found.resident_bytes[RESIDENT_STACK]),
    FIGURE("rss_profiler_bytes", found.resident_bytes[RESIDENT_PROFILER]),
    FIGURE("rss_other_bytes", found.resident_bytes[RESIDENT_OTHER]),
    ADDED_CHOICE("cause", found.cause, inspection_cause_names),
    ADDED(U64, "stands_for", found.stands_for),
    ADDED(TEXT_OR_NULL, "hides_leaks", found.hides_leaks),
    ADDED(U64, "rss_unknown_bytes", found.resident_bytes[RESIDENT_UNKNOWN]),
    ADDED(TEXT_OR_NULL, "allocator", found.allocator),
    ADDED(BOOL, "is_walked", found.is_walked),
};
#undef ROW

#define ROW part_row
const field note_fields[] = {
    FIELD(ID, "inspection", inspection),
    FIELD(TEXT, "text", note),
};
const field leak_fields[] = {
    FIELD(ID, "inspection", inspection),
    FIELD(ID, "parent", leak.parent),
    FIELD(ID, "origin", leak.origin),
    FIELD(ID, "site", leak.site),
    FIGURE("bytes", leak.bytes),
    FIGURE("blocks", leak.blocks),
    FIGURE("direct_bytes", leak.direct_bytes),
    FIGURE("direct_blocks", leak.direct_blocks),
    FIELD(BOOL, "is_suppressed", leak.suppressed),
    ADDED(TEXT_OR_NULL, "suppression", leak.suppression),
    ADDED(TEXT_OR_NULL, "tags", leak.tags),
    ADDED(U64, "cycles", leak.cycles),
    ADDED(TEXT_OR_NULL, "cycle", leak.cycle),
};
const field holder_fields[] = {
    FIELD(ID, "inspection", inspection),
    FIELD(ID, "parent", holder.parent),
    CHOICE("kind", holder.kind, holder_kinds),
    FIGURE("held_bytes", holder.held_bytes),
    FIGURE("held_blocks", holder.held_blocks),
    FIELD(TEXT_OR_NULL, "root", holder.root),
    FIELD(TEXT_OR_NULL, "file", holder.file),
    FIELD(U32, "line", holder.line),
    FIELD(TEXT_OR_NULL, "member", holder.member),
    FIELD(TEXT_OR_NULL, "type", holder.type),
    FIELD(ID, "origin", holder.origin),
    FIELD(ID, "site", holder.site),
    FIGURE("bytes", holder.bytes),
    FIGURE("blocks", holder.blocks),
    FIELD(ID, "module", holder.variable.module),
    ADDED(TEXT_OR_NULL, "container", holder.container),
    ADDED(U64, "elements", holder.elements),
};
const field share_fields[] = {
    FIELD(ID, "inspection", inspection), FIELD(ID, "holder", share.holder),
    FIELD(ID, "origin", share.origin),   FIELD(ID, "site", share.site),
    FIGURE("bytes", share.bytes),        FIGURE("blocks", share.blocks),
};
const field block_use_fields[] = {
    FIELD(ID, "inspection", inspection),
    FIELD(ID, "origin", use.origin),
    FIELD(ID, "site", use.site),
    FIELD(TEXT_OR_NULL, "type", use.type),
    FIELD(TEXT_OR_NULL, "path", use.path),
    FIGURE("bytes", use.bytes),
    FIGURE("blocks", use.blocks),
    FIGURE("capacity_bytes", use.waste_bytes[WASTE_CAPACITY]),
    FIGURE("zero_bytes", use.waste_bytes[WASTE_ZERO]),
    FIGURE("duplicate_bytes", use.waste_bytes[WASTE_DUPLICATE]),
    FIGURE("padding_bytes", use.waste_bytes[WASTE_PADDING]),
    FIGURE("rounding_bytes", use.waste_bytes[WASTE_ROUNDING]),
};
const field heap_group_fields[] = {
    FIELD(ID, "inspection", inspection),
    FIELD(ID, "arena", group.arena),
    FIGURE("size_bytes", group.size_bytes),
    FIGURE("used_bytes", group.used_bytes),
    FIGURE("used_blocks", group.used_blocks),
    FIGURE("free_bytes", group.free_bytes),
    FIGURE("free_blocks", group.free_blocks),
    FIGURE("free_resident_bytes", group.free_resident_bytes),
    FIGURE("releasable_bytes", group.releasable_bytes),
};
const field page_use_fields[] = {
    FIELD(ID, "inspection", inspection),
    FIELD(ID, "origin", pages.origin),
    FIELD(ID, "site", pages.site),
    FIGURE("pinned_bytes", pages.pinned_bytes),
    FIGURE("pinning_blocks", pages.pinning_blocks),
    FIGURE("pinning_bytes", pages.pinning_bytes),
    FIGURE("untouched_bytes", pages.untouched_bytes),
    FIGURE("untouched_blocks", pages.untouched_blocks),
    ADDED(TEXT_OR_NULL, "tags", pages.tags),
};
#undef ROW

static uint32_t shifted(uint32_t link, size_t rows_before)
{
    return link != 0 ? (uint32_t)(link + rows_before) : 0;
}

void inspection_tables_write(const profile *whole, inspection_row_writer *write, void *context)
{
    size_t ids[PARTS] = {0};
    for (uint32_t id = 1; id <= whole->inspections.count; id++) {
        const inspection *found = &whole->inspections.items[id - 1];
        leak_totals lost = inspection_leak_totals(found);
        if (found->unmeasured != NULL)
            lost.bytes = lost.blocks = FIELD_NULL;
        write(context, PARTS, id,
              &(inspection_row){*found, lost.bytes, lost.blocks, lost.suppressed_bytes,
                                inspection_rss_bytes(found)});
        size_t leaks_before = ids[PART_LEAKS], holders_before = ids[PART_HOLDERS];
        part_row row = {.inspection = id};
        for (size_t i = 0; i < found->notes.count; i++) {
            row.note = found->notes.items[i];
            write(context, PART_NOTES, ++ids[PART_NOTES], &row);
        }
        for (size_t i = 0; i < found->advice.count; i++) {
            row.note = found->advice.items[i];
            write(context, PART_ADVICE, ++ids[PART_ADVICE], &row);
        }
        for (size_t i = 0; i < found->groups.count; i++) {
            row.group = found->groups.items[i];
            write(context, PART_GROUPS, ++ids[PART_GROUPS], &row);
        }
        for (size_t i = 0; i < found->leaks.count; i++) {
            row.leak = found->leaks.items[i];
            row.leak.parent = shifted(row.leak.parent, leaks_before);
            write(context, PART_LEAKS, ++ids[PART_LEAKS], &row);
        }
        for (size_t i = 0; i < found->holders.count; i++) {
            row.holder = found->holders.items[i];
            row.holder.parent = shifted(row.holder.parent, holders_before);
            write(context, PART_HOLDERS, ++ids[PART_HOLDERS], &row);
        }
        for (size_t i = 0; i < found->shares.count; i++) {
            row.share = found->shares.items[i];
            row.share.holder = shifted(row.share.holder, holders_before);
            write(context, PART_SHARES, ++ids[PART_SHARES], &row);
        }
        for (size_t i = 0; i < found->pages.count; i++) {
            row.pages = found->pages.items[i];
            write(context, PART_PAGES, ++ids[PART_PAGES], &row);
        }
        for (size_t i = 0; i < found->uses.count; i++) {
            row.use = found->uses.items[i];
            write(context, PART_USES, ++ids[PART_USES], &row);
        }
    }
}

bool inspection_tables_take(inspection_loader *self, uint64_t id, const inspection_row *row)
{
    *ARRAY_PUSH(self->out->inspections) = row->found;
    ARRAY_EXTEND(self->holders_before, self->out->inspections.count);
    return id == self->out->inspections.count && row->found.process != 0 &&
           row->found.process < self->out->catalog.processes.count;
}

/* Turns the id of one of the `count` rows after `rows_before` into its number among those. */
static bool unshift(uint32_t *link, size_t rows_before, size_t count)
{
    if (*link == 0)
        return true;
    bool sound = *link > rows_before && *link - rows_before <= count;
    *link = (uint32_t)(*link - rows_before);
    return sound;
}

static bool add_part(inspection_loader *self, part_kind part, uint64_t id, part_row row)
{
    inspection *found = &self->out->inspections.items[row.inspection - 1];
    size_t *holders_before = &self->holders_before.items[row.inspection - 1];
    size_t origins = self->out->catalog.origins.count;
    switch (part) {
    case PART_NOTES:
        *ARRAY_PUSH(found->notes) = row.note;
        return true;
    case PART_ADVICE:
        *ARRAY_PUSH(found->advice) = row.note;
        return true;
    case PART_GROUPS:
        *ARRAY_PUSH(found->groups) = row.group;
        return true;
    case PART_LEAKS:
        if (!unshift(&row.leak.parent, id - 1 - found->leaks.count, found->leaks.count))
            return false;
        *ARRAY_PUSH(found->leaks) = row.leak;
        return row.leak.origin < origins;
    case PART_HOLDERS:
        *holders_before = id - 1 - found->holders.count;
        if (!unshift(&row.holder.parent, *holders_before, found->holders.count))
            return false;
        *ARRAY_PUSH(found->holders) = row.holder;
        return row.holder.origin < origins &&
               row.holder.variable.module < self->out->catalog.modules.count;
    case PART_USES:
        *ARRAY_PUSH(found->uses) = row.use;
        return row.use.origin < origins;
    case PART_SHARES:
        if (row.share.holder == 0 ||
            !unshift(&row.share.holder, *holders_before, found->holders.count))
            return false;
        *ARRAY_PUSH(found->shares) = row.share;
        return row.share.origin < origins;
    default:
        *ARRAY_PUSH(found->pages) = row.pages;
        return row.pages.origin < origins;
    }
}

bool inspection_tables_take_part(inspection_loader *self, part_kind part, uint64_t id,
                                 const part_row *row)
{
    if (part != self->part)
        self->id = self->inspection = 0;
    bool in_order = id == ++self->id && row->inspection >= self->inspection &&
                    row->inspection != 0 && row->inspection <= self->out->inspections.count;
    self->part = part;
    self->inspection = row->inspection;
    return in_order && add_part(self, part, id, *row);
}
