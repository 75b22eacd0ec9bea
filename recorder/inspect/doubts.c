#include "recorder/inspect/doubts.h"

#include <stdarg.h>
#include <stdio.h>

#include "common/base/locals.h"
#include "common/base/text.h"
#include "common/base/units.h"

/* What all the regions add up to. */
typedef struct {
    uint64_t huge_bytes, lazy_bytes, swap_bytes, shared_swap_bytes;
    bool has_ring;
} region_totals;

static region_totals sum_regions(const memory_map *map)
{
    region_totals sum = {0};
    FOR_EACH (const region, next, map->regions) {
        sum.huge_bytes += next->huge_bytes;
        sum.lazy_bytes += next->lazily_freed_bytes;
        sum.swap_bytes += next->swap_bytes;
        sum.shared_swap_bytes += next->shared && !next->is_marked ? next->swap_bytes : 0;
        sum.has_ring |= strcmp(next->name, "anon_inode:[io_uring]") == 0;
    }
    return sum;
}

static __attribute__((format(printf, 3, 4))) void add_note(string_pool *strings, inspection *out,
                                                           const char *format, ...)
{
    char text[320];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    *ARRAY_PUSH(out->notes) = string_pool_add(strings, text);
}

void doubts_note(const process_capture *capture, string_pool *strings, inspection *out)
{
    region_totals sum = sum_regions(&capture->map);
    uint64_t unstopped = 0;
    for (size_t i = 0; i < capture->threads.count; i++)
        unstopped += !capture->threads.items[i].stopped;
    if (capture->unknown_blocks != NULL)
        add_note(strings, out, "%s: they count as kept by the allocator, and may hide leaks",
                 capture->unknown_blocks);
    if (unstopped > 0)
        add_note(
            strings, out,
            "%s of %s threads could not be stopped, so stale words on their stacks may hide leaks",
            format_count(unstopped).text, format_count(capture->threads.count).text);
    FOR_EACH (const loaded_module, one, capture->modules) {
        const char *name = text_base_name(one->file.path ?: "");
        if (!out->sanitizer.has_python_malloc &&
            text_starts_with(name + 3 * text_starts_with(name, "lib"), "python3"))
            out->caveat = "Python's own pools keep the pointers of freed objects, which can hide "
                          "leaks; record with PYTHONMALLOC=malloc to see those";
    }
    if (out->caveat != NULL)
        add_note(strings, out, "%s", out->caveat);
    if (sum.huge_bytes > 0)
        add_note(strings, out, "%s is in huge pages, where what was never written is resident too",
                 format_bytes(sum.huge_bytes).text);
    if (sum.lazy_bytes > 0)
        add_note(strings, out,
                 "%s of the RSS was given back with MADV_FREE, and stays until the system "
                 "needs it",
                 format_bytes(sum.lazy_bytes).text);
    if (capture->process.window->page_source == PAGES_UNKNOWN)
        add_note(strings, out,
                 "what is resident is not known: the process may not read its page map");
}

const char *doubts_against_scan(const process_capture *capture, bool knows_stacks)
{
    region_totals sum = sum_regions(&capture->map);
    if (capture->map.regions.count == 0)
        return "the process cannot read its own /proc files";
    if (capture->map.has_unlisted)
        return "the process has a mapping that is too large to search for the pages in use";
    if (sum.swap_bytes > 0 && capture->process.window->page_source == PAGES_FROM_MINCORE)
        return "the process has swapped pages, and may not read its own page map";
    return knows_stacks ? NULL : "the stacks of this C library's threads could not be found";
}

/* Why a block may have a pointer that was not read, or NULL. */
static const char *why_pointers_are_missing(const process_capture *capture)
{
    region_totals sum = sum_regions(&capture->map);
    if (capture->process.window->has_running_threads)
        return "blocks that seem lost may be held in the registers of threads that could not be "
               "stopped: that takes ptrace, or threads that end before the process does";
    if (capture->process.missed_protected)
        return "blocks that seem lost may be held from protected memory, which could not be read";
    if (sum.shared_swap_bytes > 0)
        return "blocks that seem lost may be held from shared memory that is swapped out";
    if (capture->in_kernel.has_busy_ring || (sum.has_ring && !capture->in_kernel.has_ring))
        return "blocks that seem lost may be held by requests of io_uring that are under way";
    return NULL;
}

void doubts_judge_leaks(const process_capture *capture, bool relies_on_unrecorded,
                        string_pool *strings, inspection *out)
{
    if (out->leaks.count > 0)
        out->unmeasured = why_pointers_are_missing(capture);
    if (relies_on_unrecorded && capture->lacks_inherited)
        out->unmeasured = "blocks from before the fork are not known, and may hide leaks";
    if (out->unmeasured == NULL && out->leaks.count > 0 && capture->in_kernel.is_unlisted)
        add_note(strings, out,
                 "the process's descriptors could not be read; a block that only an epoll holds "
                 "would seem lost");
}
