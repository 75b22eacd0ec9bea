/* The sections on the types that an inspection found, the paths to blocks, and the waste inside
 * them. */
#include "analyzer/sections/sections.h"
#include "common/sites/block_types.h"
#include "common/symbols/type_names.h"

/* Without --show, waste is listed only if it has that many bytes and that part of the heap. */
enum { NOTABLE_BYTES = 256 << 10, NOTABLE_PART = 20 };

static const struct {
    const char *name, *advice;
} KINDS[WASTE_KINDS] = {[WASTE_CAPACITY] = {"capacity", "unused capacity: reserve less, or shrink"},
                        [WASTE_ZERO] = {"zero", "all zeroes: allocate on first use"},
                        [WASTE_DUPLICATE] = {"duplicate", "duplicates: share one copy"},
                        [WASTE_PADDING] = {"padding", "padding: largest members first"},
                        [WASTE_ROUNDING] = {"rounding", "rounding: fit a size class"}};

typedef enum { SUM_TYPES, SUM_PATHS, SUM_WASTE } sum_kind;

typedef struct {
    const char *type, *path;
    uint32_t site, kind, number; /* in the order of finding */
    uint64_t bytes, blocks;
    bool has_other_paths;
} use_sum;

typedef ARRAY(use_sum) use_sum_list;

DEFINE_ORDER(compare_sums, use_sum, DESCENDING(item->bytes), item->number)

/* Sums the blocks by type, or by site and path, or their waste by site, type and kind. The path
 * stands for a site that has no line, as in a snapshot. The caller frees the list. */
static use_sum_list sum_uses(const report *whole, const inspection *only, sum_kind what)
{
    use_sum_list sums = {0};
    SCOPED id_map places = {0}, texts = {0}, pairs = {0};
    FOR_EACH_CHOSEN (found, whole->profile, only) {
        FOR_EACH (const block_use, use, found->uses) {
            uint32_t site_id =
                what != SUM_TYPES ? site_finder_find(report_finder(whole), use->origin) : 0;
            bool by_path = what == SUM_WASTE
                               ? site_id == 0 || report_site(whole, site_id)->line == 0
                               : what == SUM_PATHS;
            uint32_t type = what != SUM_PATHS ? id_map_number(&texts, (uintptr_t)use->type) : 0;
            uint32_t path = by_path ? id_map_number(&texts, (uintptr_t)use->path) : 0;
            uint32_t pair = id_map_number(&pairs, id_pair(type, path));
            for (uint32_t kind = 0; kind < (what == SUM_WASTE ? WASTE_KINDS : 1); kind++) {
                uint64_t bytes = what == SUM_WASTE ? use->waste_bytes[kind] : use->bytes;
                if (bytes == 0)
                    continue;
                use_sum *sum =
                    ITEM_BY_KEY(sums, places, id_pair(site_id, pair * WASTE_KINDS + kind),
                                (use_sum){use->type, use->path, site_id, kind,
                                          .number = (uint32_t)places.count});
                sum->bytes += bytes;
                sum->blocks += use->blocks;
                sum->has_other_paths |= use->path != sum->path;
            }
        }
    }
    ARRAY_SORT(sums, compare_sums);
    return sums;
}

void section_type_field(sheet *out, const char *key, const char *type)
{
    SCOPED char *brief = type_name_shorten(type ?: UNKNOWN_TYPE);
    row_text(out, key, type ?: UNKNOWN_TYPE);
    if (out->text != NULL)
        cell_text(out, key, "%s", brief);
}

static void add_site(sheet *out, uint32_t site_id)
{
    const site *where = site_id != 0 ? report_site(out->whole, site_id) : NULL;
    row_place(out, where ? where->function : "", where ? where->file : "", where ? where->line : 0);
    if (where != NULL && profile_snapshot(out->whole->profile) == NULL) {
        row_figure(out, "site", AS_SITE, site_id);
        cell_site(out, "place", where);
    }
}

size_t section_add_inner_waste(sheet *out, const inspection *only)
{
    SCOPED use_sum_list sums = sum_uses(out->whole, only, SUM_WASTE);
    uint64_t live_bytes = 0;
    FOR_EACH_CHOSEN (found, out->whole->profile, only)
        live_bytes += found->live_bytes;
    if (out->text != NULL && !out->detailed)
        ARRAY_KEEP(sums, item->bytes >= NOTABLE_BYTES && item->bytes >= live_bytes / NOTABLE_PART);
    for (size_t i = 0; i < sums.count && list_row(out); i++) {
        const use_sum *one = &sums.items[i];
        const char *path = one->has_other_paths ? NULL : one->path;
        row_text(out, "kind", KINDS[one->kind].name);
        add_site(out, one->site);
        section_type_field(out, "type", one->type);
        row_figure(out, "bytes", AS_BYTES, one->bytes);
        cell_text(out, "advice", "%s", KINDS[one->kind].advice);
        row_text(out, "path", path);
        if (path != NULL && (one->site == 0 || report_site(out->whole, one->site)->line == 0))
            cell_name(out, "place", path, "", "");
    }
    return sums.count;
}

void section_list_paths(sheet *out, const inspection *only, uint32_t site_id)
{
    static const list_form PATHS = {
        "paths", "Kept alive by", "--top 0",
        COLUMNS({"KEPT ALIVE BY", "path"}, {"bytes", "bytes"}, {"blocks", "blocks"}),
        HTML_COLUMNS({"#", "site"}, {"site", "place"})};
    SCOPED use_sum_list sums = sum_uses(out->whole, only, SUM_PATHS);
    ARRAY_KEEP(sums, site_id == 0 || item->site == site_id);
    if (sums.count == 0 && only == NULL)
        return;
    sheet_gap(out);
    list_begin(out, &PATHS);
    for (size_t i = 0; i < sums.count && list_row(out); i++) {
        row_text(out, "path", sums.items[i].path);
        cell_name(out, "path", sums.items[i].path ?: "nothing: leaked", "", "");
        row_figure(out, "bytes", AS_BYTES, sums.items[i].bytes);
        row_figure(out, "blocks", AS_COUNT, sums.items[i].blocks);
        add_site(out, sums.items[i].site);
    }
    list_end(out, sums.count);
}

static size_t list_types(sheet *out, const inspection *only)
{
    static const list_form TYPES = {
        "types", "Types", "--show types --top 0",
        COLUMNS({"TYPES", ""}, {"bytes", "bytes"}, {"blocks", "blocks"}, {"type", "name"})};
    SCOPED use_sum_list sums = sum_uses(out->whole, only, SUM_TYPES);
    list_begin(out, &TYPES);
    for (size_t i = 0; i < sums.count && list_row(out); i++) {
        section_type_field(out, "name", sums.items[i].type);
        row_figure(out, "bytes", AS_BYTES, sums.items[i].bytes);
        row_figure(out, "blocks", AS_COUNT, sums.items[i].blocks);
    }
    return list_end(out, sums.count);
}

bool section_lacks_records(const sheet *out)
{
    const profile *whole = out->whole->profile;
    return whole->run.sample_bytes > 0 || whole->run.attached || profile_snapshot(whole) != NULL;
}

bool section_lacks_blocks(const sheet *out, const inspection *found)
{
    return section_lacks_records(out) && !found->is_walked && !found->cause_is_inferred;
}

void section_note_limits(sheet *out, const inspection *only)
{
    bool lacks_blocks = false;
    FOR_EACH_CHOSEN (found, out->whole->profile, only)
        lacks_blocks |= found->holders.count > 0 && section_lacks_blocks(out, found);
    if (lacks_blocks)
        sheet_line(out, "  Only recorded blocks are counted: the rest of this heap is unknown.");
    if (out->detailed &&
        ARRAY_FIND(out->whole->profile->inspections,
                   item->holders.count > 0 && item->uses.count == 0 && !item->cause_is_inferred))
        sheet_line(out,
                   "This run only checked for leaks. For members, types and waste, add --inspect.");
}

size_t section_types(sheet *out)
{
    if (!out->detailed || section_lacks_inspection(out, "types"))
        return 0;
    size_t shown = list_types(out, NULL);
    section_note_limits(out, NULL);
    return shown;
}

void section_list_block_use(sheet *out, const inspection *found)
{
    static const list_form WASTE = {"waste", "Waste inside blocks",
                                    COLUMNS({"WASTE", "site"}, {"bytes", "bytes"},
                                            {"what, and the fix", "advice"}, {"type", "type"},
                                            {"site", "place"})};
    if (found->uses.count > 0) {
        list_types(out, found);
        list_begin(out, &WASTE);
        list_end(out, section_add_inner_waste(out, found));
        section_list_paths(out, found, 0);
    } else if (!found->cause_is_inferred) {
        row_null(out, "types", "");
        row_null(out, "waste", "");
        row_null(out, "paths", "");
    }
}
