/* Matches the source lines of one function across builds in which they have moved. */
#ifndef ANALYZER_COMPARE_LINE_MATCH_H
#define ANALYZER_COMPARE_LINE_MATCH_H

#include "common/base/id_map.h"
#include "common/base/memory.h"

/* Functions and builds are the caller's own numbers. Build 0 is unknown, and never matched. */
typedef struct {
    uint32_t function, line, build;
} function_line;

typedef ARRAY(function_line) function_line_list;

/* All zeroes is an empty matcher. */
typedef struct {
    function_line_list known; /* each function's lines, as the first file that had it gave them */
    id_map starts;            /* by function: where its lines start in `known`, plus 1 */
    id_map moves;             /* by function and line, for the latest file */
} line_matcher;

/* Takes all the lines of the next file, and reorders them. Where an earlier file has a function
 * from another build with just as many lines, they are taken to be the same lines, in order. */
void line_matcher_add_file(line_matcher *self, function_line_list *lines);

/* Returns the number that a line of the file added last has in the merged profile. */
uint32_t line_matcher_find(const line_matcher *self, uint32_t function, uint32_t line);

void line_matcher_free(line_matcher *self);

#endif
