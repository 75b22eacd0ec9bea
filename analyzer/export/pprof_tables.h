/* The tables that a pprof profile's samples refer to. An entry is written when it is first asked
 * for, so each table's ids are 1, 2, 3 in order, which Parca demands. */
#pragma once

#include "analyzer/export/protobuf.h"
#include "analyzer/query/report.h"

/* The fields of the outermost message. */
enum {
    PPROF_SAMPLE_TYPE = 1,
    PPROF_SAMPLE,
    PPROF_MAPPING,
    PPROF_LOCATION,
    PPROF_FUNCTION,
    PPROF_STRING,
    PPROF_TIME_NS = 9,
    PPROF_DURATION_NS,
    PPROF_PERIOD_TYPE,
    PPROF_PERIOD,
    PPROF_COMMENT,
    PPROF_DEFAULT_SAMPLE_TYPE,
};

/* Longer strings are cut: Pyroscope refuses such a label. */
enum { PPROF_MAX_TEXT_BYTES = 2048 };

typedef struct {
    const report *whole;
    protobuf_file *file;
    protobuf rest; /* the strings, and the profile's single fields */
    protobuf message, part;
    id_map strings, mappings, functions, locations;
} pprof_tables;

pprof_tables pprof_tables_open(FILE *out, const report *whole);

/* Ends the file. */
void pprof_tables_close(pprof_tables *self);

/* The size of the profile so far, before it is compressed. */
size_t pprof_tables_bytes(const pprof_tables *self);

/* Returns `text` as a profile holds it, for the caller to free. It is escaped, since readers print
 * strings as they are and some reject invalid UTF-8, and it is cut to PPROF_MAX_TEXT_BYTES. */
char *pprof_tables_fit_text(const char *text);

/* The index of a string, which must be constant or the catalog's; 0 for NULL. */
uint32_t pprof_tables_string(pprof_tables *self, const char *text);

/* The id of one of the catalog's locations. */
uint32_t pprof_tables_location(pprof_tables *self, uint32_t location_id);

/* The id of a location that has no address, such as a site or "[unknown]". */
uint32_t pprof_tables_place(pprof_tables *self, const char *name, const char *file, uint32_t line);
