/* pprof's profile.proto: a sample for each origin. */
#pragma once

#include "analyzer/export/export.h"

/* The heap's first types are Go's: two of what was allocated, then two of what is live. */
enum { PPROF_GO_TYPES = 4 };

/* What Pyroscope lets a tenant send at once, as it is installed. It counts the unpacked bytes. */
enum { PPROF_ROOM_BYTES = 2 << 20 };

typedef struct {
    origin_kind kind;
    const ranked *only_origins; /* NULL for all; otherwise each `index` is the id of one */
    size_t only_count;
    size_t room_bytes;
    size_t most_frames; /* of a deeper stack, only the inner calls are written; 0 for no limit */
    const cost *costs;  /* by origin */
    size_t first_type, type_count; /* of those that the kind has, from 0; a count of 0 takes all */
    uint64_t time_unix_ns;
    uint64_t duration_ns;   /* above 0, Parca takes every value for a difference */
    bool labels_span_alone; /* a server keeps a series for each set of labels */
} pprof_content;

/* Unless --top says otherwise, the profile stays within its room: the smallest stacks are summed by
 * site and span. The totals are the same. Returns the profile's size before it is compressed. */
size_t pprof_write(FILE *out, const report *whole, const pprof_content *content);
