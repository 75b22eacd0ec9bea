/* The sections on the types that an inspection found, and on the waste inside their blocks. */
#include "analyzer/sections/sections.h"
#include "common/base/order.h"
#include "common/sites/block_types.h"

/* Without --show, waste is listed only if it has that many bytes and that part of the heap. */
enum { NOTABLE_BYTES = 256 << 10, NOTABLE_PART = 20 };

static const struct {
    const char *name, *advice;
} KINDS[WASTE_KINDS] = {[WASTE_CAPACITY] = {"capacity", "unused capacity: reserve less"},
                        [WASTE_ZERO] = {"zero", "all zeroes: allocate on first use"},
                        [WASTE_DUPLICATE] = {"duplicate", "duplicates: share one copy"},
                        [WASTE_PADDING] = {"padding", "padding: largest members first"},
                        [WASTE_ROUNDING] = {"rounding", "rounding: fit a size class"}};

typedef struct {
    const char *type;
    uint32_t site, kind, number; /* in the order of finding */
    uint64_t bytes, blocks;
} use_sum;

typedef ARRAY(use_sum) use_sum_list;

DEFINE_ORDER(compare_sums, use_sum, DESCENDING(item->bytes), item->number)

/* Sums the waste by site, type and kind, or else the blocks by type. The caller frees the list. */
static use_sum_list sum_uses(const report *whole, const inspection *only, bool of_waste)
{
    use_sum_list sums = {0};
    SCOPED id_map places = {0}, types = {0};
    FOR_EACH_CHOSEN (found, whole->profile, only) {
        FOR_EACH (const block_use, use, found->uses) {
            uint32_t site_id = of_waste ? site_finder_find(report_finder(whole), use->origin) : 0;
            uint32_t type = id_map_number(&types, (uintptr_t)use->type);
            for (uint32_t kind = 0; kind < (of_waste ? WASTE_KINDS : 1); kind++) {
                use_sum *sum = ITEM_BY_KEY(
                    sums, places, id_pair(site_id, type * WASTE_KINDS + kind),
                    (use_sum){use->type, site_id, kind, .number = (uint32_t)places.count});
                sum->bytes += of_waste ? use->waste_bytes[kind] : use->bytes;
                sum->blocks += use->blocks;
            }
        }
    }
    ARRAY_KEEP(sums, item->bytes > 0);
    ARRAY_SORT(sums, compare_sums);
    return sums;
}

size_t section_add_inner_waste(sheet *out, const inspection *only)
{
    SCOPED use_sum_list sums = sum_uses(out->whole, only, true);
    uint64_t live_bytes = 0;
    FOR_EACH_CHOSEN (found, out->whole->profile, only)
        live_bytes += found->live_bytes;
    if (out->text != NULL && !out->detailed)
        ARRAY_KEEP(sums, item->bytes >= NOTABLE_BYTES && item->bytes >= live_bytes / NOTABLE_PART);
    for (size_t i = 0; i < sums.count && list_row(out); i++) {
        const use_sum *one = &sums.items[i];
        const site *where = one->site != 0 ? report_site(out->whole, one->site) : NULL;
        row_text(out, "kind", KINDS[one->kind].name);
        row_place(out, where ? where->function : "", where ? where->file : "",
                  where ? where->line : 0);
        row_text(out, "type", one->type ?: UNKNOWN_TYPE);
        row_figure(out, "bytes", AS_BYTES, one->bytes);
        cell_text(out, "advice", "%s", KINDS[one->kind].advice);
        if (where != NULL) {
            row_figure(out, "site", AS_SITE, one->site);
            cell_site(out, "place", where);
        }
    }
    return sums.count;
}

static size_t list_types(sheet *out, const inspection *only)
{
    static const list_form TYPES = {
        "types", "Types", "--show types --top 0",
        COLUMNS({"TYPES", ""}, {"bytes", "bytes"}, {"blocks", "blocks"}, {"type", "name"})};
    SCOPED use_sum_list sums = sum_uses(out->whole, only, false);
    list_begin(out, &TYPES);
    for (size_t i = 0; i < sums.count && list_row(out); i++) {
        row_text(out, "name", sums.items[i].type ?: UNKNOWN_TYPE);
        row_figure(out, "bytes", AS_BYTES, sums.items[i].bytes);
        row_figure(out, "blocks", AS_COUNT, sums.items[i].blocks);
    }
    return list_end(out, sums.count);
}

size_t section_types(sheet *out)
{
    return out->detailed && !section_lacks_inspection(out, "types") ? list_types(out, NULL) : 0;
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
    } else if (!found->cause_is_inferred) {
        row_null(out, "types", "");
        row_null(out, "waste", "");
    }
}
