/* The list of what each suppression accepted. */
#include "analyzer/sections/sections.h"

typedef struct {
    const char *label;
    uint64_t bytes, blocks;
} accepted;

static int compare_accepted(const void *first, const void *second)
{
    const accepted *left = first, *right = second;
    return number_order(right->bytes, left->bytes) ?: strcmp(left->label, right->label);
}

size_t section_list_suppressed(sheet *out, const inspection *only, bool follows_rows)
{
    static const list_form FORM = {
        "suppressions", "Suppressed", "--show leaks --top 0", CUT_BUT_IN_JSON,
        COLUMNS({"SUPPRESSED BY", "pattern"}, {"bytes", "bytes"}, {"blocks", "blocks"})};
    const profile *whole = out->whole->profile;
    /* Format 2 does not say what accepted its leaks, so its list may lack some. */
    if (whole->format_version == 2 && (out->text == NULL || !out->detailed))
        return 0;
    SCOPED ARRAY(accepted) sums = {0};
    SCOPED id_map numbers = {0}; /* by label, which is a pooled string */
    FOR_EACH_CHOSEN (found, whole, only)
        FOR_EACH (const leak_group, group, found->leaks) {
            if (group->suppression == NULL || group->blocks == 0)
                continue;
            accepted *sum = ITEM_BY_KEY(sums, numbers, (uintptr_t)group->suppression,
                                        (accepted){.label = group->suppression});
            sum->bytes += group->bytes;
            sum->blocks += group->blocks;
        }
    if (sums.count == 0)
        return 0;
    qsort(sums.items, sums.count, sizeof *sums.items, compare_accepted);
    if (follows_rows)
        sheet_gap(out);
    list_begin(out, &FORM);
    for (size_t i = 0; i < sums.count && list_row(out); i++) {
        row_text(out, "pattern", sums.items[i].label);
        row_figure(out, "bytes", AS_BYTES, sums.items[i].bytes);
        row_figure(out, "blocks", AS_COUNT, sums.items[i].blocks);
    }
    return list_end(out, sums.count);
}
