/* What one look inside a process's heap found: the leaks, who holds the rest, and what is resident.
 * Everything is by origin, so sites, stacks and spans all follow from it. Does no I/O.
 *
 * Strings are the catalog's. A `site` is only for the file's readers: it is set for each commit,
 * since site ids change. */
#pragma once

#include "common/base/id_table.h"
#include "common/model/catalog.h"

/* Lost blocks of one origin that hang from lost blocks of the same origins. The groups form a
 * forest. A group's ancestors are the origins whose blocks lead to its own, so a suppression can be
 * applied long after the run; the topmost is the origin of the head of the lost structure. */
typedef struct {
    uint32_t parent; /* a group's number, which is its index plus one; 0 at the top */
    uint32_t origin, site;
    uint64_t bytes, blocks;               /* 0 for a group that only leads to others */
    uint64_t direct_bytes, direct_blocks; /* the part of them that are heads */
    bool suppressed;                      /* see common/suppress/suppressions.h */
    const char *suppression; /* the label of what accepted it; NULL in profiles of format 2 */
    const char *tags;        /* of the span calls that own its blocks: see tag_list.h */
    uint64_t cycles;         /* how many of its heads are those of cycles */
    const char *cycle;       /* the fields that close one of those, a line each; or NULL */
} leak_group;

typedef enum {
    HOLDER_GLOBAL,
    HOLDER_THREAD_LOCAL,
    HOLDER_STACK, /* with the thread's registers */
    HOLDER_MAPPING,
    HOLDER_SHARED, /* blocks that several roots, or several members, reach */
    HOLDER_BLOCKS, /* a step below a holder: blocks that only its parent keeps alive */
    HOLDER_KINDS
} holder_kind;

/* A place in a module's file. For a thread-local variable, an offset in the module's TLS block. */
typedef struct {
    uint32_t module; /* 0 for none */
    uint64_t offset;
} module_address;

/* A node of the tree of fields, which is the dominator tree of the pointers that own. Like siblings
 * are one node, and so is a container, a list or a tree. Nodes without a parent are the holders.
 * Small nodes may be left out. */
typedef struct {
    uint32_t parent; /* a node's number, which is its index plus one, below its own; or 0 */
    holder_kind kind;
    uint64_t held_bytes, held_blocks; /* its own blocks and all below, left out or not */

    /* Of a holder: its root, or for HOLDER_SHARED one root that reaches it. */
    const char *root;        /* a variable's name, or as "stack of main" */
    module_address variable; /* of a global or thread-local */
    const char *file;        /* where the variable or the member is declared, or NULL */
    uint32_t line;

    /* Of HOLDER_SHARED and HOLDER_BLOCKS: the node's own blocks. A container counts as one. */
    uint32_t origin, site;
    uint64_t bytes, blocks;
    /* The way to them from the parent, or from `root`: "->rows[]", "", or NULL if it is unknown.
     * It may also be a whole expression: see member_stands_alone. */
    const char *member;
    const char *type;      /* of the blocks, or of a container's elements; or NULL */
    const char *container; /* "deque<Request*>", or NULL */
    uint64_t elements;     /* of all those containers */
} holder_node;

/* Whether a way starts with a name of its own, as a task and the variables of an async function
 * do: "worker::jobs". What leads there is a runtime's business, and is left out of expressions. */
static inline bool member_stands_alone(const char *member)
{
    return member != NULL && strchr(".-[", member[0]) == NULL;
}

/* What one holder keeps alive of one origin. */
typedef struct {
    uint32_t holder; /* the number of a node that has no parent */
    uint32_t origin, site;
    uint64_t bytes, blocks;
} holder_share;

/* How the live blocks of one origin, and with the same tags, lie on pages. */
typedef struct {
    uint32_t origin, site;
    uint64_t pinned_bytes;                  /* its share of the free parts of resident pages */
    uint64_t pinning_blocks, pinning_bytes; /* the blocks that have such a share, and their size */
    uint64_t untouched_bytes, untouched_blocks; /* whole pages never written, and in how many */
    const char *tags;
} page_use;

/* docs/inspect.md defines the kinds. Each byte counts under the first that fits. */
enum { WASTE_CAPACITY, WASTE_ZERO, WASTE_DUPLICATE, WASTE_PADDING, WASTE_ROUNDING, WASTE_KINDS };

/* The live blocks of one origin and one type that one field keeps alive. */
typedef struct {
    uint32_t origin, site;
    const char *type; /* or NULL */
    const char *path; /* from a root, as "cache->pages[].text"; NULL for lost blocks */
    uint64_t bytes, blocks, waste_bytes[WASTE_KINDS];
} block_use;

/* One arena of the allocator, or one size class in all arenas. Blocks have their usable sizes. */
typedef struct {
    uint32_t arena;      /* its number plus one; 0 for a size class */
    uint64_t size_bytes; /* of a class's largest block */
    uint64_t used_bytes, used_blocks, free_bytes, free_blocks;
    uint64_t free_resident_bytes;
    uint64_t releasable_bytes; /* of an arena: the part of those that trimming or purging frees */
} heap_group;

typedef enum {
    RESIDENT_LIVE,
    RESIDENT_ALLOCATOR, /* kept by the allocator outside live blocks */
    RESIDENT_MAPPED,    /* the program's own anonymous mappings */
    RESIDENT_FILE,
    RESIDENT_STACK,
    RESIDENT_PROFILER,
    RESIDENT_OTHER,
    RESIDENT_UNKNOWN, /* an allocator's, whose blocks cannot be told apart */
    RESIDENT_PARTS
} resident_part;

/* Why an inspection was taken. The file stores these by name, and a new one raises its version. */
typedef enum {
    INSPECTION_BY_CALL,    /* of the program's own, such as heapprof_inspect */
    INSPECTION_BY_REQUEST, /* of `heapprof --control` */
    INSPECTION_AT_EXIT,
    INSPECTION_AT_EXEC,       /* just before the call, which may yet have failed */
    INSPECTION_BY_LEAK_CHECK, /* __lsan_do_leak_check, which stands for the one at exit */
    INSPECTION_AT_SIGNAL,     /* just before a signal ended the process */
    INSPECTION_AT_FAILURE,    /* at the process's first failed allocation */
    INSPECTION_AT_PEAK,
    INSPECTION_AT_RSS,   /* a level of RSS, or a share of a limit, was passed */
    INSPECTION_BY_TIMER, /* --inspect-at every=T */
    INSPECTION_OF_SNAPSHOT,
    INSPECTION_OF_CORE,
    INSPECTION_CAUSES
} inspection_cause;

/* How a process has set up LeakSanitizer. What it has not set, or is not known, is NULL. */
typedef struct {
    const char *suppressions, *default_options; /* what its __lsan_default_ functions gave */
    const char *options;                        /* its LSAN_OPTIONS */
    const char *folder, *program;               /* where a relative file of suppressions may be */
    bool is_turned_off;
} sanitizer_settings;

extern const char *const inspection_cause_names[INSPECTION_CAUSES + 1]; /* ends with NULL */

typedef struct {
    const char *name; /* the user's label, which means nothing */
    inspection_cause cause;
    bool cause_is_inferred; /* its file is of format 2, which stores none */
    uint32_t process;
    /* Above 0, this is no inspection, but stands for so many of its process that were dropped to
     * keep the file within its size bound. Their names are not known, and it is unmeasured. */
    uint64_t stands_for;
    uint64_t time_ns, pause_ns;
    uint64_t live_bytes, live_blocks;
    uint64_t ignored_bytes, ignored_blocks; /* lost, but for the program's own __lsan_ calls */

    sanitizer_settings sanitizer; /* not stored */

    /* Why leaks and holders could not be found, as "the process was killed"; NULL if they were. */
    const char *unmeasured;
    ARRAY(const char *) notes; /* what else could not be known or is blurred, a line each */
    const char *hides_leaks;   /* the note, if any, by which no limit on leaks may hold */

    ARRAY(leak_group) leaks;
    ARRAY(holder_node) holders;
    ARRAY(holder_share) shares;
    ARRAY(page_use) pages;
    ARRAY(block_use) uses;                   /* empty if types and waste were not measured */
    uint64_t resident_bytes[RESIDENT_PARTS]; /* they sum to the RSS; all 0 if it is not known */

    const char *allocator;      /* the one that has most memory, or NULL */
    bool is_walked;             /* its heap added up; or else the groups have no free memory */
    ARRAY(heap_group) groups;   /* largest first; empty if not even the used blocks are known */
    ARRAY(const char *) advice; /* why there is more memory than live blocks; largest first */

    bool is_chosen; /* the one of its process that a report is about; not stored */
} inspection;

typedef struct {
    uint64_t bytes, blocks;    /* without what is suppressed */
    uint64_t suppressed_bytes; /* by a pattern, or ignored by the program */
} leak_totals;

leak_totals inspection_leak_totals(const inspection *self);

void inspection_free(inspection *self);

/* Makes `*out` a copy whose strings are in another pool. */
void inspection_copy(inspection *out, const inspection *from, string_pool *strings);

uint64_t inspection_rss_bytes(const inspection *self);
heap_group inspection_heap_total(const inspection *self); /* its `arena` is their count */

extern const char *const holder_kind_names[HOLDER_KINDS + 1]; /* "thread-local"; ends with NULL */
extern const char *const resident_part_names[RESIDENT_PARTS]; /* "allocator" */

/* Sorts lost blocks into groups. Start one with only `found`, and free `known` at the end.
 *
 * A trail stands for the origins of the lost blocks that lead to a block; 0 is the empty one. Walk
 * each lost structure from its head. For each block, extend the trail of the block that points to
 * it by its origin, and add it with the result. For a lost cycle, first extend the trail by the
 * head's origin and then by that of every member, since each member leads to all the others. */
typedef struct {
    inspection *found;
    id_table known;
} leak_grouper;

uint32_t leak_grouper_extend(leak_grouper *self, uint32_t trail, uint32_t origin_id);
/* Returns the block's group, which may move with the next call. */
leak_group *leak_grouper_add(leak_grouper *self, uint32_t trail, uint32_t origin_id,
                             uint64_t size_bytes, bool is_head, const char *tags);
