/* The distribution of a figure, in bounded memory. Each power of two is split into 32 buckets, so
 * a bucket's middle is within 1/64 of all its values. Only the powers in use take memory. */
#pragma once

#include "common/model/figures.h"

enum { HISTOGRAM_ROW_BITS = 5, HISTOGRAM_ROWS = 64 - HISTOGRAM_ROW_BITS + 1 };

/* All zeroes is an empty one. Its owner frees `rows`. */
typedef struct {
    uint64_t count, total, min, max;
    uint64_t (*rows)[1 << HISTOGRAM_ROW_BITS]; /* in order of first use */
    uint8_t row_count;
    uint8_t places[HISTOGRAM_ROWS]; /* of each power's row in `rows`, from 1; 0 for none */
} histogram;

void histogram_add(histogram *self, uint64_t value);

/* A percentile is the smallest value that at least that share of the values do not exceed. */
distribution histogram_read(const histogram *self);

histogram histogram_copy(const histogram *self);
