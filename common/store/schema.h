/* The tables of a profile, and the struct that holds a row of each. docs/schema.md describes them.
 */
#pragma once

#include "common/model/profile.h"
#include "common/store/chunk_format.h"
#include "common/store/rows.h"

typedef enum {
    TABLE_RUN,             /* run_row */
    TABLE_WARNINGS,        /* const char * */
    TABLE_TOTALS,          /* totals_row */
    TABLE_SITES,           /* site */
    TABLE_SPANS,           /* span_totals_row */
    TABLE_SPAN_PATHS,      /* span_path_row */
    TABLE_WORST_CALLS,     /* worst_call_row */
    TABLE_PROCESSES,       /* process_row */
    TABLE_THREADS,         /* thread */
    TABLE_MARKS,           /* mark */
    TABLE_TIMELINE,        /* timeline_point */
    TABLE_COUNTS,          /* named_sum */
    TABLE_PROGRESS,        /* named_sum */
    TABLE_MODULES,         /* module */
    TABLE_LOCATIONS,       /* location */
    TABLE_LOCATION_FRAMES, /* frame_row */
    TABLE_NAMES,           /* const char * */
    TABLE_PAGES,           /* packed_page_row */
    TABLE_CHUNKS,          /* packed_chunk */
    TABLE_BLIND_SPOTS,     /* blind_spot */
    TABLE_INSPECTIONS, /* inspection_row; the tables of its lists follow, and each has a part_row */
    TABLE_INSPECTION_NOTES,
    TABLE_LEAKS,
    TABLE_HOLDERS,
    TABLE_HOLDER_SHARES,
    TABLE_PAGE_USE,
    TABLE_BLOCK_USE,
    TABLE_HEAP_GROUPS,
    TABLE_ADVICE,
    TABLE_FAILURES, /* failed_allocation */
    TABLE_KINDS
} table_kind;

/* A list is a table that holds one ARRAY of the profile, with item N as the row of id N + 1. It
 * needs no code: it is written, loaded and checked by its description. Lists are loaded after all
 * other tables. */
/* clang-format off */
#define LIST(member)                                                                               \
    .list_offset = offsetof(profile, member), .row_bytes = sizeof *((profile *)NULL)->member.items
/* A part is the same for one ARRAY of every inspection, in their order. */
#define PART(member) .is_added = true, .is_part = true,                                            \
    .list_offset = offsetof(inspection, member), .row_bytes = sizeof *((inspection *)0)->member.items
/* A uint32_t of a row that is 0 or an id in the catalog, as in catalog.stacks. */
#define ID_IN(label, member, array)                                                                \
    {FIELD_PARTS(ID, label, member), .link_offset = offsetof(profile, array)}
/* clang-format on */

/* Any ARRAY, whatever its items. */
typedef ARRAY(char) any_list;

/* The ARRAY at that offset in a profile, or for a part in an inspection. */
any_list schema_list_at(const void *owner, size_t offset);

typedef struct {
    run_facts facts;
    uint64_t peak_time_ns;
    uint32_t peak_origin, stack_count, origin_count;
    const char *version;
} run_row;

typedef struct {
    cost costs[ORIGIN_KINDS];
    uint64_t frees, peak_rss_bytes, peak_pss_bytes;
} totals_row;

typedef struct {
    const char *path;
    span_figures sums;
    uint64_t mean_ns;
} span_totals_row;

typedef struct {
    span_path path;
    uint64_t unmeasured_calls; /* a path with no calls has no span_totals_row, but may have these */
} span_path_row;

typedef struct {
    uint32_t span;
    span_call call;
} worst_call_row;

typedef struct {
    process image;
    process_figures sums;
} process_row;

typedef struct {
    const char *name;
    uint64_t events, total;
} named_sum;

typedef struct {
    uint32_t location, depth;
    uint32_t function, file; /* ids of names */
    uint32_t line;
} frame_row;

typedef struct {
    inspection found; /* without its lists */
    uint64_t leaked_bytes, leaked_blocks, suppressed_bytes, rss_bytes;
} inspection_row;

typedef struct {
    union {
        /* In a table with a `linked_kind`, an item starts with the number of a leak group or a
         * holder node. The row has the id of that one's row in its place. */
        uint32_t link;
        const char *note;
        leak_group leak;
        holder_node holder;
        holder_share share;
        page_use pages;
        block_use use;
        heap_group group;
    };
    uint32_t inspection;
} part_row;

_Static_assert(offsetof(part_row, leak.parent) == 0 && offsetof(part_row, holder.parent) == 0 &&
                   offsetof(part_row, share.holder) == 0,
               "a link comes first");

/* The kinds take turns in the ids of `pages`, so a new kind needs a table of its own. */
typedef enum {
    PACKED_PAGE_STACKS,  /* its columns: id less the parent's id, location */
    PACKED_PAGE_ORIGINS, /* process, change of stack, span, kind, id in `names` or 0 */
    PACKED_PAGE_COSTS,   /* the stored figures of COST_TABLE, by their places */
    PACKED_PAGE_HISTORY, /* origin less the previous origin, live bytes */
    PACKED_PAGE_KINDS
} packed_page_kind;

typedef struct {
    packed_page_kind kind;
    uint32_t row_count;
    uint64_t time_ns, allocations; /* of a snapshot */
    blob data;
} packed_page_row;

/* The id in `pages` of page `number`, counted from 0, of a kind. */
uint64_t schema_page_id(packed_page_kind kind, uint64_t number);

extern const table_layout schema_tables[TABLE_KINDS];

/* What follows "CREATE VIEW" or "CREATE TEMP VIEW" for the one view. */
extern const char schema_frames_view[];

/* Returns the statements that make an empty profile. The caller frees them. */
char *schema_definition(void);
