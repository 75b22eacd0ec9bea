/* How the recorder looks inside a process, with no right to trace it: the process itself answers.
 *
 * The inspecting thread makes a segment called the window, and sends REQUEST_STOP. The recorder's
 * tracer stops the other threads if it may, and describes them there. The thread then sends
 * REQUEST_INSPECT, and the recorder asks questions through the window, one at a time. */
#pragma once

#include "common/wire/range.h"
#include "common/wire/system.h"

#define COPY_NAME "heapprof-copy"

enum {
    WINDOW_DATA_BYTES = 1 << 20,
    WINDOW_RANGES = 4096,
    WINDOW_TLS_MODULES = 256,
    WINDOW_THREADS = 1 << 15,
    WINDOW_VECTOR_WORDS = 1 << 16,
    WINDOW_SIZE_RANGES = 64 * 56,
};

/* Sorts sizes into ranges, 8 bytes wide at first and then 64 to a doubling. No allocator has a
 * boundary between size classes inside one. */
static inline size_t wire_size_range(uint64_t size_bytes)
{
    uint64_t last_word = size_bytes > 0 ? (size_bytes - 1) / 8 : 0;
    unsigned shift = 57 - (unsigned)__builtin_clzl(last_word | 64);
    return (size_t)shift * 64 + (last_word >> shift);
}

typedef enum {
    /* The next `length` bytes of the process's smaps; 0 at the end. */
    QUESTION_MAPS,
    /* The pages of `ranges` that have content, as `length` address_ranges with a wire_page_state in
     * the low bits of `start`. The answer covers the addresses below `argument`. */
    QUESTION_PAGES,
    /* Lets the program go on, if `argument` allows a copy of it to answer the remaining questions.
     * The copy first drops the `length` address_ranges in `data`. */
    QUESTION_RESUME,
    /* The contents of `ranges`, one after the other. `length` bytes could not be read, and are 0.
     */
    QUESTION_READ,
    /* The text that the function at `argument` returns. */
    QUESTION_CALL,
    /* As `length`, 1 if the int that the function at `argument` returns is not 0, or else 0. */
    QUESTION_TEST,
    QUESTION_END, /* has no answer */
} wire_question;

typedef enum {
    PAGE_RESIDENT,
    PAGE_SHARED, /* anonymous, and either the kernel's page of zeroes or shared through a fork */
    PAGE_SWAPPED,
    PAGE_GUARD, /* by MADV_GUARD_INSTALL: it faults, though its mapping is readable */
    PAGE_STATE_MASK = 3
} wire_page_state;

typedef enum {
    PAGES_FROM_PAGEMAP,
    PAGES_FROM_MINCORE, /* swapped pages are not listed, and all resident ones as shared */
    PAGES_UNKNOWN,      /* all are listed as swapped */
} wire_page_source;

/* The first argument of REQUEST_INSPECT is the id of the window, or else one of these, negated. */
typedef enum {
    OBSTACLE_NO_WINDOW = 1,
    OBSTACLE_NO_THREAD_LIST,
    OBSTACLE_IN_REALLOC,
    OBSTACLE_KINDS
} wire_obstacle;

/* The second argument of REQUEST_INSPECT: why the inspection is taken. */
typedef enum {
    CAUSE_CALL,
    CAUSE_EXIT,
    CAUSE_EXEC,
    CAUSE_KNOCK,
    CAUSE_SPAN,
    CAUSE_SIGNAL,
    CAUSE_LEAK_CHECK, /* __lsan_do_leak_check */
    CAUSE_LEAK_QUERY, /* its recoverable form, which is not stored: a REQUEST_LEAKS follows */
} wire_cause;

/* The first argument of MESSAGE_ANNOTATE. */
typedef enum {
    ANNOTATE_MAPPED, /* by the program itself */
    ANNOTATE_MAPPED_BY_ALLOCATOR,
    ANNOTATE_UNMAPPED,
    ANNOTATE_NOT_FORKED, /* by MADV_DONTFORK */
    ANNOTATE_ROOT,
    ANNOTATE_NO_ROOT,
    ANNOTATE_IGNORED,
    ANNOTATE_FIBER_STACK,
    /* These take the key of a fork in place of an address. The last is the child's. */
    ANNOTATE_FORK_BEGINS,
    ANNOTATE_FORK_ENDS,
    ANNOTATE_FORKED,
} wire_annotation;

typedef struct {
    int32_t tid;
    bool stopped;       /* so that all its registers are known */
    uint32_t last_seen; /* the pass over the threads that last found it alive */
    char name[16];
    /* Of a thread that is not stopped, these are 0 where they are not known. */
    uint64_t thread_pointer, stack_start; /* the lowest address of its stack that is in use */
    uint32_t first_vector_word, vector_word_count; /* in the window's `vector_words` */
    uint64_t registers[ARCH_CONTEXT_REGISTERS];
} wire_thread;

typedef struct {
    uint64_t module_address; /* any in the module */
    int64_t offset;          /* of its thread-local variables, from a thread pointer */
} wire_tls_module;

typedef struct {
    /* The recorder releases the next number in `asked` after a question, and the process releases
     * it in `answered` after the answer. Both are futexes. */
    _Atomic uint32_t asked, answered;
    /* The tracer holds the threads while the process wants it, and says so. Both are futexes,
     * and relaxed: they order nothing but system calls. */
    _Atomic uint32_t wants_hold, is_held;
    bool has_all_threads;     /* the tracer has stopped every one */
    bool has_running_threads; /* neither the tracer nor the gate has stopped some */
    uint32_t question;        /* a wire_question */
    uint32_t range_count;
    bool reads_by_kernel; /* a plain read might fault, or wait for a stopped thread */
    uint64_t argument, length;

    uint64_t span;       /* the handle, with CAUSE_SPAN */
    uint64_t stopped_ns; /* when the program was stopped, by CLOCK_MONOTONIC */
    uint64_t resumed_ns; /* 0 until it goes on */
    bool glibc_alone;    /* no other allocator is in use */
    wire_page_source page_source;
    bool skips_holes; /* the time of QUESTION_PAGES does not grow with untouched address space */
    address_range shim, libc, loader, allocator; /* modules */
    address_range control, window, environment;
    address_range static_tls, shim_tls; /* these start at an offset from a thread pointer */
    uint32_t tls_module_count, thread_count;
    wire_tls_module tls_modules[WINDOW_TLS_MODULES];

    /* By wire_size_range: the largest usable size that a block of such a size was given, or 0. */
    uint64_t usable_sizes[WINDOW_SIZE_RANGES];

    address_range ranges[WINDOW_RANGES];
    uint64_t data[WINDOW_DATA_BYTES / sizeof(uint64_t)];
    uint64_t vector_words[WINDOW_VECTOR_WORDS];
    wire_thread threads[WINDOW_THREADS];
} wire_window;

/* Answers QUESTION_PAGES, and returns whether it listed a page as swapped. If the page map cannot
 * be opened, the answer is about the calling process. For one thread at a time. */
bool pages_answer(wire_window *window, const char *pagemap_path, uint64_t page_bytes);
