/* The tables of inspections: one row in `inspections`, and a table for each of its lists. */
#pragma once

#include "common/model/profile.h"
#include "common/store/rows.h"

typedef struct {
    inspection found; /* without its lists */
    uint64_t leaked_bytes, leaked_blocks, suppressed_bytes, rss_bytes;
} inspection_row;

/* In the order of their tables. */
typedef enum {
    PART_NOTES,
    PART_LEAKS,
    PART_HOLDERS,
    PART_SHARES,
    PART_PAGES,
    PART_USES,
    PART_GROUPS,
    PART_ADVICE,
    PARTS
} part_kind;

/* A link to a leak group or a holder node is the id of its row. */
typedef struct {
    uint32_t inspection;
    union {
        const char *note;
        leak_group leak;
        holder_node holder;
        holder_share share;
        page_use pages;
        block_use use;
        heap_group group;
    };
} part_row;

extern const field inspection_fields[26], note_fields[2], leak_fields[13], holder_fields[17],
    heap_group_fields[9], share_fields[6], page_use_fields[9], block_use_fields[12];

/* Gives each row to `write`. `part` is PARTS for an inspection_row, and otherwise the kind of a
 * part_row. */
typedef void inspection_row_writer(void *context, part_kind part, size_t id, const void *row);
void inspection_tables_write(const profile *whole, inspection_row_writer *write, void *context);

/* Starts as all zeroes but for `out`, whose catalog is loaded. Rows come table by table. */
typedef struct {
    profile *out;
    ARRAY(size_t) holders_before; /* by inspection: how many rows of holders earlier ones have */
    part_kind part;
    uint32_t inspection; /* of the last row */
    uint64_t id;
} inspection_loader;

/* Each returns false for a row that cannot be right. */
bool inspection_tables_take(inspection_loader *self, uint64_t id, const inspection_row *row);
bool inspection_tables_take_part(inspection_loader *self, part_kind part, uint64_t id,
                                 const part_row *row);
