#include "recorder/inspect/doubts.h"
#include "recorder/inspect/contents.h"

static __attribute__((format(printf, 3, 4))) void add_note(string_pool *strings, inspection *out,
                                                           const char *format, ...)
{
    *ARRAY_PUSH(out->notes) = string_pool_take(strings, TEXT_OF_ARGUMENTS(format));
}

void doubts_note(const process_capture *capture, walk_outcome walked, string_pool *strings,
                 inspection *out)
{
    uint64_t unstopped = ARRAY_SUM(capture->threads, !item->stopped);
    uint64_t huge_bytes = ARRAY_SUM(capture->map.regions, item->huge_bytes);
    uint64_t lazy_bytes = ARRAY_SUM(capture->map.regions, item->lazily_freed_bytes);
    if (capture->unknown_blocks != NULL && capture->process.answer == NULL)
        add_note(strings, out, "%s: %s may hide leaks", capture->unknown_blocks,
                 out->is_walked ? "they have no site, and old pointers in them"
                                : "those that cannot be told apart count as unknown, and");
    /* Threads that are stopped inside the allocator leave small flaws, which matter only to blocks
     * that were not recorded. */
    bool may_be_in_use = capture->threads.count > 1 && capture->unknown_blocks == NULL;
    if (walked.damage != 0 && !may_be_in_use && capture->process.incomplete == NULL)
        add_note(strings, out,
                 "the heap is damaged near 0x%" PRIx64 ", or a thread was changing it; a write "
                 "past a block's end or after its free does that",
                 walked.damage);
    if (walked.doubtful_bytes > 0 && !out->is_walked && !may_be_in_use)
        add_note(strings, out,
                 "the walk of the heap is off by %s from the allocator's own counts, so what is "
                 "free is not known",
                 format_bytes(walked.doubtful_bytes).text);
    if (unstopped > 0)
        add_note(
            strings, out,
            "%s of %s threads could not be stopped, so stale words on their stacks may hide leaks",
            format_count(unstopped).text, format_count(capture->threads.count).text);
    if (huge_bytes > 0)
        add_note(strings, out, "%s is in huge pages, where what was never written is resident too",
                 format_bytes(huge_bytes).text);
    if (lazy_bytes > 0)
        add_note(strings, out,
                 "%s of the RSS was given back with MADV_FREE, and stays until the system "
                 "needs it",
                 format_bytes(lazy_bytes).text);
    if (capture->process.is_core)
        add_note(strings, out, "a core does not tell what was resident; this one stores %s",
                 format_bytes(ARRAY_SUM(capture->map.regions, item->swap_bytes)).text);
    else if (capture->process.window->page_source == PAGES_UNKNOWN)
        add_note(strings, out,
                 "what is resident is not known: the process may not read its page map");
}

/* A pool has 4 KiB, or 16 KiB since Python 3.10, and blocks of one size. Its header has six words:
 * the second points to a free block, and the last two give the size class and two offsets. */
enum { POOL_ALIGNMENT = 4096, POOL_HEADER_BYTES = 48, POOL_STEP_BYTES = 16, POOL_CLASSES = 32 };

static bool is_python_pool(uint64_t address, const uint64_t *header)
{
    uint64_t size_class = header[4] >> 32, block_bytes = (size_class + 1) * POOL_STEP_BYTES;
    uint64_t unused_offset = (uint32_t)header[5], pool_bytes = (header[5] >> 32) + block_bytes;
    return size_class < POOL_CLASSES && (pool_bytes == 4096 || pool_bytes == 16384) &&
           unused_offset > POOL_HEADER_BYTES && unused_offset <= pool_bytes &&
           (unused_offset - POOL_HEADER_BYTES) % block_bytes == 0 &&
           (header[1] == 0 || header[1] - address < pool_bytes);
}

void doubts_seek_python_pool(uint64_t address, const uint64_t *words, size_t count,
                             string_pool *strings, inspection *out)
{
    for (uint64_t offset = -address % POOL_ALIGNMENT;
         out->hides_leaks == NULL && offset + POOL_HEADER_BYTES <= count * sizeof *words;
         offset += POOL_ALIGNMENT) {
        if (!is_python_pool(address + offset, words + offset / sizeof *words))
            continue;
        out->hides_leaks = "Python's own allocator for small objects is in use, and can hide "
                           "leaks; record with PYTHONMALLOC=malloc";
        add_note(strings, out, "%s", out->hides_leaks);
    }
}

const char *doubts_against_scan(const process_capture *capture, bool knows_stacks)
{
    if (capture->map.regions.count == 0)
        return "the process cannot read its own /proc files";
    if (capture->map.has_unlisted)
        return "the process has a mapping that is too large to search for the pages in use";
    if (ARRAY_FIND(capture->map.regions, item->swap_bytes > 0) &&
        capture->process.window->page_source == PAGES_FROM_MINCORE)
        return "the process has swapped pages, and may not read its own page map";
    return knows_stacks || capture->process.incomplete != NULL
               ? NULL
               : "the stacks of this C library's threads could not be found";
}

/* Why a block may have a pointer that was not read, or NULL. */
static const char *why_pointers_are_missing(const process_capture *capture)
{
    if (capture->process.window->has_running_threads)
        return "blocks that seem lost may be held in the registers of threads that could not be "
               "stopped: that takes ptrace, or threads that end before the process does";
    if (capture->process.missed_protected)
        return "blocks that seem lost may be held from protected memory, which could not be read";
    if (ARRAY_FIND(capture->map.regions, item->shared && !item->is_marked && item->swap_bytes > 0))
        return "blocks that seem lost may be held from shared memory that is swapped out";
    bool maps_ring =
        ARRAY_FIND(capture->map.regions, strcmp(item->name, "anon_inode:[io_uring]") == 0);
    if (capture->in_kernel.has_busy_ring || (maps_ring && !capture->in_kernel.has_ring))
        return "blocks that seem lost may be held by requests of io_uring that are under way";
    return NULL;
}

void doubts_judge_leaks(const process_capture *capture, walk_outcome walked,
                        bool relies_on_unrecorded, string_pool *strings, inspection *out)
{
    if (out->leaks.count > 0)
        out->unmeasured = why_pointers_are_missing(capture);
    if (out->leaks.count > 0 && walked.damage != 0 && walked.found_blocks > 0)
        out->unmeasured = "the heap is damaged or was being changed, so blocks that seem lost may "
                          "be free";
    if (out->leaks.count > 0 &&
        ARRAY_FIND(capture->map.regions, item->writable && contents_is_read_late(capture, item)))
        add_note(strings, out,
                 "shared memory was read after the pause; a block that only it held may seem lost");
    if (relies_on_unrecorded && capture->lacks_inherited)
        out->unmeasured = "blocks from before the fork are not known, and may hide leaks";
    if (capture->process.answer != NULL && !out->is_walked)
        out->unmeasured = walked.is_off || walked.damage != 0
                              ? "its heap does not add up"
                              : "only the blocks of glibc and of jemalloc 5 can be told apart "
                                "afterwards; start it under heapprof --inspect";
    if (capture->process.incomplete != NULL)
        out->unmeasured = capture->process.incomplete;
    if (out->unmeasured == NULL && out->leaks.count > 0 && capture->in_kernel.is_unlisted)
        add_note(
            strings, out,
            capture->process.is_core
                ? "a block that only an epoll holds seems lost in a core, as may one held from "
                  "MADV_DONTDUMP memory"
                : "the process's descriptors could not be read; a block that only an epoll holds "
                  "would seem lost");
}
