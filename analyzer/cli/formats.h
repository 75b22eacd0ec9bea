/* The output formats. A new one is a `renderer`, declared in its folder's header, and a row in
 * formats.c. */
#pragma once

#include "analyzer/render/renderer.h"

/* The options that change what other options mean. See common/options/options.h. */
enum {
    MODE_DIFF = 1 << 0,
    MODE_SITE = 1 << 1,
    MODE_WHAT_IF = 1 << 2,
    MODE_BY = 1 << 3,
    MODE_SHOW = 1 << 4,
    MODE_WRITE_BUDGETS = 1 << 5,
    MODE_DATABASE = 1 << 6, /* --sql, or the sqlite format */
    MODE_PUSH = 1 << 7,
    MODE_EVERY = 1 << 8,
    MODE_WATCH = 1 << 9,
    MODE_TO = 1 << 10,

    MODES_WITHOUT_REPORT = MODE_PUSH | MODE_WATCH,
    MODES_WITHOUT_ANSWERS = MODES_WITHOUT_REPORT | MODE_DATABASE,
    /* --every and --watch would have to replay the whole run each time they read the file. */
    MODES_WITHOUT_REPLAY = MODE_EVERY | MODE_WATCH | MODE_DATABASE,
    MODES_OF_VIEWS = MODE_DIFF | MODE_SITE | MODE_WHAT_IF,
    MODES_OF_SOME_FORMATS =
        MODES_OF_VIEWS | MODE_BY | MODE_SHOW | MODE_WRITE_BUDGETS | MODE_DATABASE,
};

typedef struct output_format {
    const char *name;      /* as --format spells it */
    const char *endings;   /* of the file names that choose it, each followed by a space */
    renderer *render;      /* NULL for sqlite, which is a copy of the file and no report */
    unsigned shows;        /* which of MODES_OF_SOME_FORMATS it can show */
    bool is_binary;        /* never written to a terminal */
    const char *beginning; /* of file names that choose it when no ending does, or NULL */
} output_format;

/* The formats, ended by one whose name is NULL. The first is the default. */
extern const output_format OUTPUT_FORMATS[];

/* The format with the longest ending that `path` has, or NULL. */
const output_format *formats_find_by_path(const char *path);
