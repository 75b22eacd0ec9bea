#include "preload/record/clear.h"

/* In a larger range, asking which pages are resident is cheaper than faulting them in to look. */
enum { ASK_FROM_BYTES = 32 * 1024, PAGES_PER_QUESTION = 256, STEP_BYTES = 512 };
/* Where mincore may not be called, a larger range is not cleared. It is nearly always a new
 * mapping, and so zero already. */
enum { MOST_UNASKED_BYTES = 32 << 20 };
/* Asking takes time for each page, so what follows a longer hole is taken to be new as well. */
enum { MOST_HOLE_BYTES = 1 << 30 };

_Atomic uint64_t clear_usable_sizes[WINDOW_SIZE_RANGES];

/* Writes only where something is not zero, so only to pages that have been written before. */
static void clear_words(uintptr_t start, uintptr_t end)
{
    while (start < end) {
        uintptr_t step_end = (start | (STEP_BYTES - 1)) + 1;
        uintptr_t *stop = (uintptr_t *)(step_end < end ? step_end : end);
        uintptr_t *word = (uintptr_t *)start;
        while (word < stop && *word == 0)
            word++;
        while (word < stop)
            *word++ = 0;
        start = (uintptr_t)stop;
    }
}

static NOINLINE void clear_resident_pages(uintptr_t start, uintptr_t end)
{
    uintptr_t page_bytes = shim.page_bytes;
    if (SYSCALL(prctl, PR_GET_SECCOMP) > 0) { /* a service's filter often kills for mincore */
        clear_words(start, end - start <= MOST_UNASKED_BYTES ? end : start);
        return;
    }
    for (uintptr_t page = start & -page_bytes, hole = page;
         page < end && page - hole < MOST_HOLE_BYTES;) {
        uint8_t resident[PAGES_PER_QUESTION] = {0};
        uintptr_t asked = end - page;
        if (asked > sizeof resident * page_bytes)
            asked = sizeof resident * page_bytes;
        if (SYSCALL(mincore, page, asked, resident) != 0)
            return;
        for (size_t i = 0; i < sizeof resident && page < end; i++, page += page_bytes) {
            if (!(resident[i] & 1))
                continue;
            hole = page + page_bytes;
            clear_words(page > start ? page : start, hole < end ? hole : end);
        }
    }
}

void clear_range(uintptr_t start, uintptr_t end)
{
    start = (start + sizeof(uintptr_t) - 1) & -sizeof(uintptr_t);
    end &= -sizeof(uintptr_t);
    if (LIKELY(end < start + ASK_FROM_BYTES))
        clear_words(start, end);
    else
        clear_resident_pages(start, end);
}
