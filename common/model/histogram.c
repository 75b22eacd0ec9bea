#include "common/model/histogram.h"

enum { ROW_BUCKETS = 1 << HISTOGRAM_ROW_BITS };

static __attribute__((noinline)) void add_row(histogram *self, unsigned row)
{
    if (self->row_count == 0)
        self->min = UINT64_MAX;
    self->rows = memory_resize(self->rows, self->row_count + 1U, sizeof *self->rows);
    memset(self->rows[self->row_count], 0, sizeof *self->rows);
    self->places[row] = ++self->row_count;
}

void histogram_add(histogram *self, uint64_t value)
{
    if (value == 0 && self->places[0] != 0 && self->min == 0) {
        self->rows[self->places[0] - 1][0]++;
        self->count++;
        return;
    }
    /* Rows 0 and 1 hold the values below 64, each in a bucket of its own. */
    unsigned shift = 63 - HISTOGRAM_ROW_BITS - (unsigned)__builtin_clzll(value | ROW_BUCKETS);
    unsigned row = shift + (value >= ROW_BUCKETS);
    if (self->places[row] == 0)
        add_row(self, row);
    self->rows[self->places[row] - 1][(value >> shift) % ROW_BUCKETS]++;
    self->count++;
    self->total += value;
    self->min = number_min(self->min, value);
    self->max = number_max(self->max, value);
}

static uint64_t bucket_middle(unsigned row, uint64_t bucket)
{
    if (row == 0)
        return bucket;
    uint64_t width = UINT64_C(1) << (row - 1);
    return (ROW_BUCKETS + bucket) * width + width / 2;
}

static uint64_t percentile(const histogram *self, unsigned percent)
{
    uint64_t rank = (self->count * percent + 99) / 100, seen = 0;
    for (unsigned row = 0; row < HISTOGRAM_ROWS && rank < self->count; row++) {
        for (unsigned bucket = 0; bucket < ROW_BUCKETS && self->places[row] != 0; bucket++) {
            seen += self->rows[self->places[row] - 1][bucket];
            if (seen >= rank)
                return number_min(number_max(bucket_middle(row, bucket), self->min), self->max);
        }
    }
    return self->max;
}

distribution histogram_read(const histogram *self)
{
    return (distribution){.total = self->total,
                          .min = self->min,
                          .p50 = percentile(self, 50),
                          .p95 = percentile(self, 95),
                          .p99 = percentile(self, 99),
                          .max = self->max};
}

histogram histogram_copy(const histogram *self)
{
    histogram copy = *self;
    copy.rows = memory_copy(self->rows, self->row_count, sizeof *self->rows);
    return copy;
}
