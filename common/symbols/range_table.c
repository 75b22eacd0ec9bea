#include "common/symbols/range_table.h"

enum { DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS, SHORT_TABLE = 32, MOST_NESTED = 16 };

void range_table_add(range_table *self, uint64_t start, uint64_t end, size_t item)
{
    if (start < end)
        *ARRAY_PUSH(*self) = (range){start, end, item};
}

static void sort_by_insertion(range *items, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        range moved = items[i];
        size_t place = i;
        for (; place > 0 && items[place - 1].start > moved.start; place--)
            items[place] = items[place - 1];
        items[place] = moved;
    }
}

static void sort_by_digit(const range *from, range *to, size_t count, unsigned shift)
{
    size_t places[DIGITS + 1] = {0};
    for (size_t i = 0; i < count; i++)
        places[(from[i].start >> shift) % DIGITS + 1]++;
    for (size_t digit = 1; digit < DIGITS; digit++)
        places[digit] += places[digit - 1];
    for (size_t i = 0; i < count; i++)
        to[places[(from[i].start >> shift) % DIGITS]++] = from[i];
}

/* A radix sort: with qsort, libc's symbols would be most of what a short run waits for. */
void range_table_sort(range_table *self)
{
    if (self->count <= SHORT_TABLE) {
        sort_by_insertion(self->items, self->count);
        return;
    }
    uint64_t differing = 0;
    for (size_t i = 1; i < self->count; i++)
        differing |= self->items[i].start ^ self->items[0].start;

    SCOPED range *spare = memory_resize(NULL, self->count, sizeof *spare);
    for (unsigned shift = 0; shift < 64 && differing >> shift != 0; shift += DIGIT_BITS) {
        range *sorted = spare;
        sort_by_digit(self->items, sorted, self->count, shift);
        spare = self->items;
        self->items = sorted;
    }
    self->capacity = self->count;
}

const range *range_table_find(const range_table *self, uint64_t address)
{
    size_t low = SEARCH_UP_TO(*self, start, address);
    for (size_t back = 1; back <= low && back <= MOST_NESTED; back++)
        if (address < self->items[low - back].end)
            return &self->items[low - back];
    return NULL;
}
