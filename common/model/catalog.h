/* The things that a run's events refer to: code, stacks, span paths, processes and threads.
 *
 * An id is an index into its array. Item 0 of each array is a zeroed placeholder and id 0 means
 * "none". A parent's id is always below its child's. Strings belong to the catalog's pool, so
 * equal strings have equal addresses. They are the user's bytes: any but NUL, not always UTF-8.
 * While recording, arrays only grow; only processes, thread names and warnings change in place. */
#pragma once

#include "common/base/string_pool.h"

typedef struct {
    const char *path;
    const char *build_id; /* lower-case hexadecimal, or "" */
} module;

/* Joins the names of identical functions that the linker folded into one. */
#define FOLDED_SEPARATOR " | "

typedef struct {
    const char *function; /* demangled in full; NULL when unknown */
    const char *file;     /* NULL when unknown */
    uint32_t line;
} frame;

/* A call instruction, with its source frames: the innermost inlined function first. */
typedef struct {
    uint32_t module;                   /* 0 for generated code */
    uint32_t first_frame, frame_count; /* a resolved location has at least one frame */
    uint64_t offset; /* the return address less one, as an address of the module's ELF file */
    /* If the call asks for heap blocks of a known type: see common/sites/block_types.h. */
    const char *type;
    uint64_t unit_bytes; /* the size of each such block is a multiple of this */
} location;

/* A stack is its innermost call and the stack of its caller. All processes share the tree. */
typedef struct {
    uint32_t parent, location;
} stack_node;

typedef struct {
    uint32_t parent;
    const char *name; /* unescaped */
} span_path;

typedef enum {
    ORIGIN_HEAP,
    ORIGIN_COPY,
    ORIGIN_MAPPING,  /* anonymous mappings, apart from the heap */
    ORIGIN_POOL,     /* heapprof_pool_alloc, apart from the heap */
    ORIGIN_COUNT,    /* heapprof_count: `calls` are its events and `bytes` their total weight */
    ORIGIN_PROGRESS, /* `calls` are units of work; it has no stack */
    ORIGIN_KINDS
} origin_kind;

/* What an event is charged to. */
typedef struct {
    uint32_t process, stack, span;
    uint32_t kind; /* an origin_kind */
    /* Of the pool, count or progress point. For the heap of an inspected run, the allocation
     * function unless that is malloc: see common/wire/allocation_function.h. Otherwise NULL. */
    const char *name;
} origin;

typedef enum { END_NONE, END_UNKNOWN, END_EXIT, END_SIGNAL, END_EXEC } end_kind;
extern const char *const end_kind_names[]; /* in the file and in JSON; ends with NULL */

/* One process image: an exec ends one and starts the next, whose parent it is. */
typedef struct {
    uint32_t parent;
    int32_t pid;
    const char *command; /* the arguments, joined by spaces and quoted as a shell needs */
    uint64_t start_ns, end_ns;
    end_kind end;   /* END_NONE while it runs */
    int32_t status; /* the exit status or the signal */
    /* The evidence that budgets need: its calls were followed to its end, and no program can have
     * taken its place unnoticed. False until the recorder knows that. */
    bool is_followed_to_end;
    bool is_end_left_out; /* of the report, by a filter, so it needs no evidence; not stored */
    /* The name of the file that it runs, the last title that it gave itself, and its MPI rank in
     * decimal. Each is NULL if there is none, or the profile is older than these. */
    const char *program, *title, *rank;
} process;

typedef struct {
    uint32_t process;
    int32_t tid;
    const char *name;
    uint32_t span; /* the path that it inherited from the thread that started it, or 0 */
} thread;

typedef struct {
    uint32_t process;
    uint64_t time_ns;
    const char *name;
} mark;

typedef struct {
    string_pool strings;
    ARRAY(module) modules;
    ARRAY(frame) frames;
    ARRAY(location) locations;
    size_t renamings; /* how often frames have changed in place, as generated code got its names */
    ARRAY(stack_node) stacks;
    ARRAY(span_path) spans;
    ARRAY(origin) origins;
    ARRAY(process) processes;
    ARRAY(thread) threads;
    ARRAY(mark) marks;
} run_catalog;

void catalog_init(run_catalog *self);
void catalog_free(run_catalog *self);

/* Returns the names of a span and its ancestors, escaped and joined by "/". The caller frees it. */
char *catalog_span_path(const run_catalog *self, uint32_t span);
