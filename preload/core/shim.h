/* The state that all parts of the shim share, its one lock, and its way to stderr. */
#pragma once

#include "common/wire/range.h"
#include "common/wire/system.h"
#include "heapprof.h"
#include "preload/elf/lookup.h"

enum { SPARE_ROOM_BYTES = 512 << 10 };

enum {
    FOLLOW_RESOLVED = 1, /* the shim has started, so hooks can forward their calls */
    FOLLOW_ALLOCATIONS = 2,
    FOLLOW_COPIES = 4,
    FOLLOW_MAPPINGS = 8,
    FOLLOW_RUN = 16, /* part of a run: frees, spans and processes are followed even when stopped */
    /* Allocations are followed and glibc serves them, so malloc and free can take their fast
     * paths: the first flag in an exact run, the second in a sampled one. */
    FOLLOW_EVERY_BLOCK = 32,
    FOLLOW_SOME_BLOCKS = 64,
    FOLLOW_STOPPED = 128, /* in a run and counting nothing, so a start from outside may come */
    /* Copies are followed, so memcpy can take its fast paths: in an exact run, in a sampled one. */
    FOLLOW_EVERY_COPY = 256,
    FOLLOW_SOME_COPIES = 512,
    /* Allocations are sampled. Without FOLLOW_SOME_BLOCKS, a call that is not picked must still be
     * marked as `in_allocator`. */
    FOLLOW_SOME_NESTED = 1024,
};

/* What belongs to one process. A forked child finds it zeroed, even if no fork handler ran. */
typedef struct {
    _Atomic uint32_t lock; /* shim_guarded acquires and releases it */
    int32_t pid;           /* 0 until it has joined the run */
    uint32_t id;
    struct producer_pool *pool;
    _Atomic uint32_t notices_given; /* a bit for each wire_notice; orders nothing */
    _Atomic uint32_t reallocs;      /* a futex; it and `gate` pair with each other: see gate.c */
    struct gate_waiter *_Atomic gate;
    wire_segment *first_segment;
    _Atomic bool has_failed, is_dying; /* an allocation; of a signal. Both order nothing. */
} process_state;

typedef struct {
    _Atomic uint32_t follow; /* FOLLOW_ flags; relaxed, as a late event is harmless */
    uint32_t follow_when_on; /* the flags that heapprof_start sets and heapprof_stop clears */
    _Atomic uint32_t switches_followed; /* released after `follow`: see switch.c */
    bool verify;                        /* compare each stack with a full unwind */
    bool glibc_alone;                   /* no other allocator is followed */
    bool inspects;                      /* the run inspects, and is exact */
    bool has_credit;                    /* it inspects at peaks or levels: see wire_segment */
    void *window_place;                 /* address space that is kept for the window, or NULL */
    void *spare_room;                   /* and for the stack of a failure: SPARE_ROOM_BYTES */
    size_t page_bytes;                  /* set if the run inspects */
    uint64_t sample_bytes;
    wire_control *control;
    process_state *process;
    address_range loader;        /* its code; its data may lie apart */
    const char *single_threaded; /* glibc's flag; where it has none, always false */
    bool came_late;              /* it was loaded by an attach, so its exports are not interposed */
    void (*after_run)(void *);   /* guarded work for when the process stops recording, or NULL */
    void (*answer_knock)(void);  /* this and `loan` are set if the run inspects */
    wire_loan loan;
    char **arguments;      /* the program's, with its first environment behind them */
    uintptr_t main_thread; /* its thread pointer, or 0 if unknown */
} shim_state;

/* One block for all layers, so that a hook finds all of it from one address. */
typedef struct {
    address_range signal_stack; /* an inspection reads it here, at the start */
    struct producer *producer;
    void *newest_block; /* the result of the thread's last allocation */
    bool in_allocator;  /* a hook has called an allocator, whose own calls must not count */
    bool guarded;       /* it is inside shim_guarded */
    bool probing;       /* its events are a probe's, and are dropped */
    uint8_t
        called; /* the allocation_function of the block that is being made, if the run inspects */
    bool has_several_producers;
    bool keeps_gate;
    bool has_children;            /* or has had any, so that SIGCHLD may be aimed at it */
    uint16_t realloc_depth;       /* counted if the run inspects */
    uint32_t ignoring_depth;      /* of __lsan_disable */
    struct producer *interrupted; /* the list of those that are kept through a fork */
    heapprof_span span;           /* the current one */
    int64_t bytes_to_sample[2];   /* allocations, copies */
    uint64_t random;
    size_t rounded_size, requested_size; /* of an operator new that is under way */
    heapprof_span inherited_span;        /* the one in which the thread was started, or 0 */
} thread_state;

extern HIDDEN shim_state shim;
extern __thread HIDDEN thread_state this_thread;

/* Checks a precondition in a debug build. libc's assert would allocate, and so enter the hooks. */
#ifdef HEAPPROF_DEBUG
#define SHIM_ASSERT(condition)                                                                     \
    (LIKELY(condition) ? (void)0 : shim_assertion_failed(__FILE__, __LINE__, #condition))
#else
#define SHIM_ASSERT(condition) ((void)sizeof(!(condition)))
#endif

_Noreturn void shim_assertion_failed(const char *file, unsigned line_number, const char *condition);

ALWAYS_INLINE uint32_t shim_follow_flags(void)
{
    return atomic_load_explicit(&shim.follow, memory_order_relaxed);
}

/* Whether events of this kind, a FOLLOW_ flag, are recorded now. */
ALWAYS_INLINE bool following(uint32_t kind)
{
    return LIKELY(shim_follow_flags() & kind);
}

/* Defines `name`, which saves its caller's registers on the stack, and begins the definition of
 * NAME_spilled, which it then calls. The first parameter is where the caller's roots start, and
 * the others are those of `name`. */
#define DEFINE_SPILLING(type, name, ...)                                                           \
    ARCH_DEFINE_SPILLING_CALL(name, name##_spilled);                                               \
    type name##_spilled(__VA_ARGS__);                                                              \
    type name##_spilled(__VA_ARGS__)

/* Sets up what shim_guarded and shim_say need. Returns false if there is no memory for it. */
bool shim_prepare(void);

/* Runs rare work under the process's one lock, with signals blocked, errno kept, and on a stack of
 * the shim's own, since the program's may be tiny. The work must not call the allocator or take
 * any lock of the program's. Calls may nest. */
void shim_guarded(void (*work)(void *), void *argument);

void shim_call_on_stack(void *argument, void (*function)(void *), void *stack_top);

/* Whether some thread is inside shim_guarded. Of use only while the others are stopped. */
bool shim_is_locked(void);

/* The program's environment, also before libc has set `environ`; and the one that it began with. */
char **shim_environment(void);
char **shim_first_environment(void);

/* Writes to descriptor 2, and raises no signal. */
void shim_write_to_stderr(const char *text, size_t length);

/* Writes "heapprof: " and both texts as one line, if descriptor 2 is still the file that it was at
 * start-up. */
void shim_say(const char *text, const char *rest);

/* Whether this is surely the only thread. Unlike shim.single_threaded, it may ask the kernel. */
bool shim_is_alone(void);

/* The extent of the loaded object that holds an address. */
address_range shim_object_range(const void *address);

/* As system_block_signals, for a pause. It leaves out those that come from outside and are ignored:
 * the kernel would queue a blocked one, and wake another thread from its call to take it. */
uint64_t shim_block_signals(void);
