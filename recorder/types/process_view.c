#include "recorder/types/process_view.h"

enum { WORD_BYTES = sizeof(uint64_t), KEPT_WORDS = 16 };

static uint64_t most_kept_words(const live_block *block)
{
    return block->start % WORD_BYTES == 0 ? number_min(block->size / WORD_BYTES, KEPT_WORDS) : 0;
}

/* The part of the room that is never written takes no memory. */
static void make_room(process_view *self)
{
    uint64_t count = 1 + ARRAY_SUM(self->census->blocks, most_kept_words(item));
    self->kept = memory_allocate(number_min(count, UINT32_MAX), WORD_BYTES);
    ARRAY_RESERVE(self->first_kept, self->census->blocks.count + 1);
    *ARRAY_PUSH(self->first_kept) = 0;
}

/* Text and other bulk data after a block's last pointer are seldom read, and would be a second copy
 * of the heap. They start with several words too large for a size. Returns the block's new end. */
static uint32_t drop_payload(process_view *self, uint32_t first, uint32_t end)
{
    enum { CONVINCING_WORDS = 3 };
    uint32_t cut = end, run = 0;
    for (uint32_t i = end; i-- > first && !census_may_hold(self->census, self->kept[i]);) {
        run = self->kept[i] >> ARCH_ADDRESS_BITS != 0 ? run + 1 : 0;
        cut = run >= CONVINCING_WORDS ? i : cut;
    }
    memset(self->kept + cut, 0, (size_t)(end - cut) * WORD_BYTES);
    return cut;
}

void view_keep(process_view *self, uint64_t address, const uint64_t *words, size_t count)
{
    if (self->kept == NULL)
        make_room(self);
    for (uint64_t end = address + count * WORD_BYTES;; self->recent++) {
        const live_block *block = &self->census->blocks.items[self->recent];
        uint32_t *first = &self->first_kept.items[self->recent];
        if (self->first_kept.count == self->recent + 1U)
            self->first_kept.items[self->first_kept.count++] =
                (uint32_t)number_min(first[0] + most_kept_words(block), UINT32_MAX);
        uint64_t stop = block->start + (uint64_t)(first[1] - first[0]) * WORD_BYTES;
        uint64_t from = number_max(block->start, address), to = number_min(stop, end);
        if (from < to)
            memcpy(self->kept + first[0] + (from - block->start) / WORD_BYTES,
                   words + (from - address) / WORD_BYTES, to - from);
        if (stop > end || self->recent + 1 == self->census->blocks.count)
            return;
        first[1] = drop_payload(self, first[0], first[1]);
    }
}

static uint64_t whole_word(process_view *self, uint64_t address)
{
    if (address >= VIEW_ASSEMBLED) {
        uint64_t index = (address - VIEW_ASSEMBLED) / WORD_BYTES;
        return index < self->assembled.count ? self->assembled.items[index] : 0;
    }
    const live_block *blocks = self->census->blocks.items;
    if (address - blocks[self->recent].start >= blocks[self->recent].size) {
        uint32_t block = census_find(self->census, address);
        self->recent = block != CENSUS_NONE ? block : self->recent;
    }
    uint64_t index = (address - blocks[self->recent].start) / WORD_BYTES;
    const uint32_t *first =
        self->recent + 1U < self->first_kept.count ? &self->first_kept.items[self->recent] : NULL;
    return first != NULL && index < first[1] - first[0] ? self->kept[first[0] + index]
                                                        : self->read_word(self->context, address);
}

uint64_t view_number(process_view *self, uint64_t address, uint64_t size_bytes)
{
    uint64_t value = whole_word(self, address - address % WORD_BYTES) >> address % WORD_BYTES * 8;
    return size_bytes < WORD_BYTES ? value & (((uint64_t)1 << size_bytes * 8) - 1) : value;
}

bool view_fits(const block_census *census, const live_block *block, uint64_t wanted_bytes)
{
    /* A block that nobody recorded has the allocator's rounded size. */
    enum { MOST_ROUNDING_BYTES = 32, SIZE_CLASSES_TO_DOUBLE = 4 };
    uint64_t extra_bytes = block->size - wanted_bytes;
    return extra_bytes == 0 ||
           (!census_is_recorded(census, block) && wanted_bytes < block->size &&
            extra_bytes < number_max(MOST_ROUNDING_BYTES, wanted_bytes / SIZE_CLASSES_TO_DOUBLE));
}

void process_view_free(process_view *self)
{
    ARRAY_FREE(self->assembled);
    ARRAY_FREE(self->first_kept);
    free(self->kept);
}
