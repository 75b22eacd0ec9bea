/* Decides whose code each frame is, from its module, its file and its name. */
#pragma once

#include "common/sites/sites.h"

/* In rising order of claim to be a site. */
typedef enum {
    ROLE_WRAPPER,       /* hands out memory for its caller */
    ROLE_NAMED_WRAPPER, /* the same, on the user's word */
    ROLE_RUNTIME,       /* a standard library, start-up code, an allocator or heapprof */
    ROLE_INTERPRETER,   /* the engine of Python, JavaScript or Java */
    ROLE_LIBRARY,       /* the system's code with no source lines, or a dependency's source */
    ROLE_INSTALLED,     /* in a system folder, with source lines */
    ROLE_OWN,
} frame_role;

typedef struct {
    const char *name; /* short, or "module+0xoffset"; the catalog's */
    const char *file; /* NULL when unknown */
    uint32_t line;
    uint32_t module;
    uint8_t role; /* a frame_role */
    bool named;
    bool starts_rust;      /* the C `main` that calls it is the compiler's, not the user's */
    bool prints_backtrace; /* its megabytes of symbols are no cost of the line that panicked */
} judged_frame;

/* Whose code a source file is, by its path alone. */
frame_role frame_role_of_file(const char *path);

typedef struct frame_judge frame_judge;

/* `catalog` must outlive the judge. The names in `options` are copied. */
frame_judge *frame_judge_create(run_catalog *catalog, const fold_options *options);
void frame_judge_destroy(frame_judge *self);

judged_frame frame_judge_frame(frame_judge *self, const location *call, const frame *source);

/* Whether a pattern of the options' `libraries` has matched a frame that was judged. */
bool frame_judge_met_library(const frame_judge *self, size_t library);

/* Whether a pattern of --library is whole parts of a path: "vendor" and "vendor/json" match
 * "/src/vendor/json/parse.c". A library may lack its "lib", its ".so" and its version. */
bool library_matches_path(const char *pattern, const char *path);

/* Whether the pattern is the leading scopes of a short name, or with a wildcard all of it. */
bool library_matches_name(const char *pattern, const char *short_name);
