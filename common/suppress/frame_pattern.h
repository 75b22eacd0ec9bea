/* One line of a stack in valgrind's suppressions: "fun:", "obj:", "src:" or "...".
 *
 * Valgrind compares the symbols of C++ and Rust in their mangled form, and a profile has only the
 * demangled one. So a whole symbol is demangled. For a pattern with wildcards, the start of a
 * frame's symbol is mangled again; its parameters and template arguments then match only a "*". */
#pragma once

#include "common/model/catalog.h"

typedef enum { PATTERN_ANY_FRAMES, PATTERN_FUNCTION, PATTERN_OBJECT, PATTERN_SOURCE } pattern_kind;

typedef struct {
    pattern_kind kind;
    char *glob;
    uint32_t line;                /* of a source; 0 for any */
    char *full_name, *short_name; /* of a function, if the glob names a whole one; or NULL */
} frame_pattern;

enum { FUNCTION_SYMBOLS = 3 };

/* The ways in which a pattern may spell one function. */
typedef struct {
    const char *full_name;
    char *short_name;
    bool has_parameters;
    char *symbols[FUNCTION_SYMBOLS]; /* what its symbol may be, for wildcards */
} function_names;

/* Free `*out` even after a failure. */
bool frame_pattern_read(const char *line, frame_pattern *out, error *failure);
void frame_pattern_free(frame_pattern *self);

/* `function` must outlive the result. */
function_names function_names_make(const char *function);
void function_names_free(function_names *self);

/* For any kind but PATTERN_ANY_FRAMES. `names` are those of the frame's function. */
bool frame_pattern_matches(const frame_pattern *self, const frame *source,
                           const function_names *names, bool is_inlined, const char *module_path);

/* For a function through which the C library starts the program or a thread, returns the one name
 * that stands for all of those, since they differ between versions and tools. Otherwise NULL. */
const char *function_start_up_name(const char *function);
