/* Walks arbitrary bytes as a process's memory, with both walks. The input is a list of changes to
 * memory that is otherwise zero: two bytes for the index of a word, and eight for its value. */
#include "recorder/walk/walk.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A heap, and after it libc's data. fuzz_walks.seeds has the same layout. */
enum { START = 0x40000000, HEAP_BYTES = 32768, LIBC_BYTES = 8192, CHANGE_BYTES = 10 };
enum { WORDS = (HEAP_BYTES + LIBC_BYTES) / 8, ARENA_BYTES = 4 << 20 };

static uint64_t read_word(void *words, uint64_t address)
{
    return address - START < WORDS * 8UL ? ((uint64_t *)words)[(address - START) / 8] : 0;
}

static void check(heap_walk *walk)
{
    uint64_t end = 0;
    FOR_EACH (const heap_piece, piece, walk->pieces) {
        if (piece->start < end || piece->start < START)
            abort();
        end = (uint64_t)piece->start + piece->size;
    }
    ARRAY_FREE(walk->pieces);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static uint64_t words[WORDS];
    memset(words, 0, sizeof words);
    for (size_t at = 0; at + CHANGE_BYTES <= size; at += CHANGE_BYTES)
        memcpy(&words[(data[at] | data[at + 1] << 8) % WORDS], data + at + 2, sizeof *words);

    area_list areas = {0};
    walk_memory memory = {read_word,
                          words,
                          4096,
                          .libc = {START + HEAP_BYTES, LIBC_BYTES},
                          .break_heap = {START, HEAP_BYTES / 2},
                          .areas = &areas,
                          .most_pieces = 1 << 16};
    *ARRAY_PUSH(memory.written) = (address_range){START, sizeof words};
    *ARRAY_PUSH(memory.thread_locals) = (address_range){START + sizeof words - 1024, 1024};
    heap_walk glibc = {.memory = &memory}, jemalloc = {.memory = &memory};
    areas_paint_range(&areas, (address_range){START, ARENA_BYTES}, USE_UNKNOWN, 0);
    walk_jemalloc(&jemalloc);
    areas_paint_range(&areas, (address_range){START, ARENA_BYTES}, USE_UNKNOWN, 0);
    areas_paint_range(&areas, memory.libc, USE_GLOBAL, 0);
    walk_glibc(&glibc, size % 2);
    check(&glibc);
    check(&jemalloc);
    ARRAY_FREE(areas);
    ARRAY_FREE(memory.written);
    ARRAY_FREE(memory.thread_locals);
    return 0;
}
