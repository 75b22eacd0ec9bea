/* Lists the pages of a process that have content. The rules of system.h hold here too. */
#include "common/wire/inspect.h"

#include <sys/ioctl.h>

enum { PAGES_PER_READ = 4096 };

/* The bits of an entry of /proc/PID/pagemap. */
#define PAGEMAP_PRESENT ((uint64_t)1 << 63)
#define PAGEMAP_SWAPPED ((uint64_t)1 << 62)
#define PAGEMAP_FILE ((uint64_t)1 << 61)
#define PAGEMAP_GUARD ((uint64_t)1 << 58)
#define PAGEMAP_EXCLUSIVE ((uint64_t)1 << 56)

/* Gives entries as pagemap does. A process that has changed its ids may not open that file. */
static bool read_pages(wire_page_source source, long pagemap, uint64_t start, size_t count,
                       uint64_t page_bytes, uint64_t *entries)
{
    if (source == PAGES_FROM_PAGEMAP)
        return SYSCALL(pread64, pagemap, entries, count * sizeof *entries,
                       start / page_bytes * sizeof *entries) == (long)(count * sizeof *entries);
    if (source == PAGES_FROM_MINCORE && SYSCALL(mincore, start, count * page_bytes, entries) != 0)
        return false;
    while (count-- > 0)
        entries[count] = source == PAGES_UNKNOWN                 ? PAGEMAP_SWAPPED
                         : ((const uint8_t *)entries)[count] & 1 ? PAGEMAP_PRESENT
                                                                 : 0;
    return true;
}

/* Returns whether the page is listed as swapped. */
static bool add_page(wire_window *window, uint64_t address, uint64_t page_bytes, uint64_t entry)
{
    if (!(entry & (PAGEMAP_PRESENT | PAGEMAP_SWAPPED | PAGEMAP_GUARD)))
        return false;
    wire_page_state state = entry & PAGEMAP_GUARD                        ? PAGE_GUARD
                            : !(entry & PAGEMAP_PRESENT)                 ? PAGE_SWAPPED
                            : entry & (PAGEMAP_EXCLUSIVE | PAGEMAP_FILE) ? PAGE_RESIDENT
                                                                         : PAGE_SHARED;
    address_range *next = (address_range *)window->data + window->length;
    if (window->length > 0 && next[-1].start + next[-1].size == (address | state)) {
        next[-1].size += page_bytes;
    } else {
        *next = (address_range){address | state, page_bytes};
        window->length++;
    }
    return state == PAGE_SWAPPED;
}

/* Moves `*start` on to the next page that has content, or to `end`. This needs the kernel's
 * PAGEMAP_SCAN, which came with Linux 6.7. */
static bool skip_hole(long pagemap, uint64_t *start, uint64_t end)
{
    enum { PRESENT_OR_SWAPPED = 1 << 3 | 1 << 4 };
    struct {
        uint64_t start, end, categories;
    } found = {0};
    struct {
        uint64_t size, flags, start, end, walk_end, found, found_count, most_pages;
        uint64_t inverted, all_of, any_of, returned;
    } scan = {sizeof scan,
              .start = *start,
              .end = end,
              .found = (uintptr_t)&found,
              .found_count = 1,
              .most_pages = 1,
              .any_of = PRESENT_OR_SWAPPED};
    long count = SYSCALL(ioctl, pagemap, _IOWR('f', 16, scan), &scan);
    if (count >= 0)
        *start = count > 0 ? found.start : end;
    return count >= 0;
}

bool pages_answer(wire_window *window, const char *pagemap_path, uint64_t page_bytes)
{
    static uint64_t entries[PAGES_PER_READ];
    const size_t most_runs = WINDOW_DATA_BYTES / sizeof(address_range) - PAGES_PER_READ;
    long pagemap = SYSCALL(openat, AT_FDCWD, pagemap_path, O_RDONLY | O_CLOEXEC);
    /* A service's filter often kills for mincore and ioctl. */
    bool has_filter = SYSCALL(prctl, PR_GET_SECCOMP) > 0, has_swapped = false;
    window->page_source = pagemap >= 0 ? PAGES_FROM_PAGEMAP
                          : has_filter ? PAGES_UNKNOWN
                                       : PAGES_FROM_MINCORE;
    window->length = 0;
    for (uint32_t i = 0; i < window->range_count && window->length <= most_runs; i++) {
        uint64_t start = window->ranges[i].start, end = start + window->ranges[i].size;
        while (start < end && window->length <= most_runs) {
            if (!has_filter && end - start > PAGES_PER_READ * page_bytes)
                window->skips_holes = skip_hole(pagemap, &start, end);
            size_t count = (end - start) / page_bytes;
            count = count < PAGES_PER_READ ? count : PAGES_PER_READ;
            bool known =
                read_pages(window->page_source, pagemap, start, count, page_bytes, entries);
            for (size_t page = 0; known && page < count; page++)
                has_swapped |=
                    add_page(window, start + page * page_bytes, page_bytes, entries[page]);
            window->argument = start += count * page_bytes;
        }
    }
    if (pagemap >= 0)
        SYSCALL(close, pagemap);
    return has_swapped;
}
