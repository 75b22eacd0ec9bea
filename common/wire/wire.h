/* What the shim and the recorder share: a control segment for the run, and segments of rings for
 * each process. Both come from one build, so this layout is no promise to anyone else.
 *
 * Order. The control segment holds a counter. Before it writes an event, a thread compares the
 * counter with its own last stamp. If they differ it increments the counter and writes the result
 * as a RECORD_STAMP, which covers its records up to the next. So an event's stamp is the value of
 * the counter at that comparison, and no two rings share a stamp. If event A happened before event
 * B of another ring, A therefore has the lower stamp. A was also published before B's comparison,
 * since a hook publishes before it lets the program go on.
 *
 * The recorder begins a round by incrementing the counter. It then reads the heads, and merges the
 * records stamped before its increment, without waiting for anyone. If B is among those, B's
 * comparison came before the increment. So A was published before any head was read, and is merged
 * in this round or was in an earlier one.
 *
 * Only reading the counter would not do. B's thread could go on using its stamp, so A and then B
 * could be written after the head of A's ring was read and before the head of B's, and B would be
 * merged without A. The increment makes B take a new stamp, which leaves it for the next round.
 *
 * Timed rounds. Threads that run at once would pass the counter's cache line around for each event.
 * So when three or more rings take many turns, the recorder sets WIRE_STAMP_TIMED as it begins a
 * round. Threads then only read the counter, and write a RECORD_TICKS before each event: the
 * processor's clock, read once all earlier loads are done. If A happened before B, A has the lower
 * ticks, which the kernel vouches for by using that clock as its own. A record that was stamped
 * before the previous round began has no earlier event left to wait for, so a round merges those
 * first, and then compares either stamps alone or ticks alone.
 *
 * Weak memory order. Two steps above need more than release and acquire. B's comparison must not be
 * made before the load by which its thread learned of A, which the program may have ordered by a
 * dependency alone: so arch_order_loads comes first. And the recorder must not read a head before
 * its increment can be seen: so both are sequentially consistent. With those, A's head was visible
 * to B's thread before the increment was. On x86-64 and AArch64 a store that one other core can see
 * is visible to all, so the recorder sees it too. POWER would need a full fence in each hook. */
#pragma once

#include <stddef.h>

#include "common/wire/moments.h"
#include "common/wire/steering.h"

enum {
    WIRE_VERSION = 1,
    WIRE_PAGE_BYTES = 4096, /* the smallest; arch_page_bytes gives the real size */
    WIRE_MAX_TEXT = 4095,
    WIRE_MAILBOXES = 64,
    WIRE_STACK_IDS = 1 << 12,
    WIRE_STACK_RECORD_FRAMES = 256,
    WIRE_MAX_FRAMES = 1 << 14,
    WIRE_MAX_NAME = 255,
    WIRE_NAMES = 1 << 14, /* ids are below this; id 0 stands for all that did not fit */
    WIRE_SPAN_SLOT_BITS = 20,
    WIRE_MAX_SPAN_DEPTH = 256,
    WIRE_MAX_RINGS = 1 << 15, /* of one process */
    WIRE_COST_FIGURES = 7,
    WIRE_RULE_MODULES = 1 << 10,
    WIRE_RULES = 1 << 16,
};

/* Adding this to the counter sends every thread through its slow path, where it reads the clock
 * and notices what has changed. */
#define WIRE_STAMP_ROUND ((uint64_t)1 << 20)

/* The counter's lowest bit is a flag, which a thread's increment leaves alone. */
enum { WIRE_STAMP_TIMED = 1, WIRE_STAMP_STEP = 2 };

/* A record is one or more 64-bit words. The first holds a kind, a stack id and a value. */
typedef enum {
    RECORD_ALLOC = 1,     /* stack, size; address */
    RECORD_FREE,          /* see wire_free_header */
    RECORD_COPY,          /* stack, size */
    RECORD_REALLOC,       /* stack, size; new address or 0 if not counted; a wire_free_header */
    RECORD_REALLOC_BEGIN, /* as a free: the address may be handed out before the call returns */
    RECORD_STACK,         /* id, frame count; frames kept of the last stack; frames, outer first */
    RECORD_STAMP,         /* ; stamp */
    RECORD_TICKS,         /* see wire_ticks_header */
    RECORD_TIME,          /* ; ticks */
    RECORD_WRAP,          /* the next record is at the start of the ring */
    RECORD_SPAN_BEGIN,    /* name and SPAN_INHERITED; handle; ticks */
    RECORD_SPAN_END,      /* SPAN_LEFT and SPAN_JUDGED; handle; ticks */
    RECORD_CONTEXT,       /* whether the thread was started in that span; handle */
    RECORD_PROGRESS,      /* name */
    RECORD_FUNCTION,      /* stack, the allocation_function of its later blocks */
    RECORD_HUGE_ALLOC,    /* stack; address; a size above WIRE_MAX_VALUE */

    /* Messages. The value is the length of the text; three arguments and the text follow. */
    MESSAGE_START,       /* ppid, shim's code address, stopped; the command's arguments */
    MESSAGE_PROGRAM,     /* ; the name of its file. Follows the start, unless that is a fork's. */
    MESSAGE_THREAD,      /* tid, the number of the thread's first ring; name */
    MESSAGE_THREAD_NAME, /* tid; name */
    MESSAGE_MODULE,      /* start, end, load bias; build id, NUL, path */
    MESSAGE_UNLOAD,      /* start */
    MESSAGE_NAME,        /* id; name */
    MESSAGE_REALLOC_FAILED, /* */
    MESSAGE_FAILURE,        /* stack: the size of an allocation that failed */
    MESSAGE_MAP,            /* stack: address, size */
    MESSAGE_UNMAP,          /* address, size */
    MESSAGE_REMAP_BEGIN,    /* old address, old size */
    MESSAGE_REMAP,          /* stack: new address or 0 on failure, new size, counted */
    MESSAGE_POOL_ALLOC,     /* stack: name, address, size */
    MESSAGE_POOL_FREE,      /* name, address */
    MESSAGE_COUNT,          /* stack: name, weight */
    MESSAGE_COZ,            /* name, count, type */
    MESSAGE_MARK,           /* ticks; name */
    MESSAGE_SWITCH,         /* whether recording is on from here */
    MESSAGE_SPAN_TAG,       /* handle; "key=value" */
    MESSAGE_SPAN_SIZE,      /* handle, bytes */
    MESSAGE_SPAN_GUARD,     /* stack: handle, and the start and end of the code that began it */
    MESSAGE_NOTICE,         /* wire_notice; what it is about */
    MESSAGE_EXEC,           /* pid, wire_fate, ticks before the call; program */
    MESSAGE_EXEC_FAILED,    /* pid */
    MESSAGE_FORKED,         /* pid */
    MESSAGE_SHELL,          /* of system or popen: the tid that has it as a child now, or 0 */
    MESSAGE_REAPED,         /* pid or 0 if unknown, wait status, the page faults collected */
    MESSAGE_PATCHED,        /* module's start, flags (patch_plan.h); why not, if not */
    MESSAGE_ANNOTATE,       /* wire_annotation, address, size */
    /* Requests: messages whose last argument is a ticket, which the reply repeats. */
    REQUEST_MEASURE, /* of the span that this ring ended last: handle, has a budget; the budget */
    REQUEST_LIMITS_LEAKS, /* ; a budget. The reply's `success` tells if it has such a limit. */
    REQUEST_PATCH,        /* module's start; a patch_request */
    REQUEST_LEAKS,        /* whether this ring's last inspection found any; see CAUSE_LEAK_QUERY */
    REQUEST_FLUSH,
    REQUEST_SYNC,    /* answered as soon as it is read */
    REQUEST_STOP,    /* of the other threads: the window, or -1 for good; the tid to spare */
    REQUEST_INSPECT, /* see inspect.h: window or obstacle, wire_cause; name */
    REQUEST_MOMENT,  /* whether an allocation has failed; if not, the credit is used up */
    REQUEST_UNWIND,  /* return address, the number of the frame pointer; see wire_unwind_answer */
    REQUEST_EXITING, /* by a way that no hook sees; events may still follow */
    REQUEST_EXIT,    /* status */
    RECORD_KINDS
} record_kind;

enum { WIRE_MESSAGE_WORDS = 4 };

enum {
    SPAN_INHERITED = WIRE_NAMES, /* it was open in the parent when this process was forked */
    SPAN_LEFT = 1,               /* its parent becomes the thread's current span */
    SPAN_JUDGED = 2,             /* a REQUEST_MEASURE follows */
};

typedef enum {
    NOTICE_SPAN_ENDED_TWICE,
    NOTICE_SPAN_OUT_OF_ORDER,
    NOTICE_SPAN_TOO_DEEP,
    NOTICE_TOO_MANY_SPANS,
    NOTICE_TOO_MANY_NAMES,
    NOTICE_NULL_NAME,
    NOTICE_LONG_NAME,
    NOTICE_SHELL_UNPROFILED,
    NOTICE_PROBE_UNSEEN,
    NOTICE_DEEP_BIND,
    NOTICE_NAMESPACE,
    NOTICE_OWN_MALLOC,
    NOTICE_NO_LIBUNWIND,
    NOTICE_KINDS
} wire_notice;

/* Set in the outermost frame of a RECORD_STACK if it has callers that could not be found. */
#define WIRE_ENDS_EARLY ((uint64_t)1 << 63)

/* The figures of the reply to REQUEST_UNWIND. Offsets are signed, and the last is 0 for none. */
enum {
    WIRE_UNWIND_ANSWER,
    WIRE_CFA_REGISTER,
    WIRE_CFA_OFFSET,
    WIRE_RETURN_OFFSET,
    WIRE_FRAME_POINTER_OFFSET
};

typedef enum {
    WIRE_NO_RULE,
    WIRE_RULE,
    WIRE_OUTERMOST,
    /* These two hold for the whole module. */
    WIRE_NO_RULES,
    WIRE_GO_CODE, /* its frame pointers are truer than its rules where it switches stacks */
} wire_unwind_answer;

/* What the environment given to a new program means for it. */
typedef enum { FATE_JOINS, FATE_UNPROFILED, FATE_ELSEWHERE } wire_fate;

enum { COZ_PROGRESS = 1, COZ_BEGIN, COZ_END };

#define WIRE_MAX_VALUE (UINT64_MAX >> 18)

static inline uint64_t wire_header(record_kind kind, uint32_t stack, uint64_t value)
{
    return (uint64_t)kind | (uint64_t)stack << 6 | value << 18;
}

static inline record_kind wire_kind(uint64_t header)
{
    return (record_kind)(header & 63);
}

static inline uint32_t wire_stack(uint64_t header)
{
    return (header >> 6) & (WIRE_STACK_IDS - 1);
}

static inline uint64_t wire_value(uint64_t header)
{
    return header >> 18;
}

/* `newest`: the thread has made no allocation, counted or not, since the one at this address. */
static inline uint64_t wire_free_header(record_kind kind, uintptr_t address, bool newest)
{
    return (uint64_t)kind | (uint64_t)newest << 6 | (uint64_t)address << 8;
}

static inline uint64_t wire_free_address(uint64_t header)
{
    return header >> 8;
}

static inline bool wire_free_is_newest(uint64_t header)
{
    return (header >> 6) & 1;
}

/* `ticks` count from the start of the run, and are below WIRE_MAX_TICKS. */
#define WIRE_MAX_TICKS ((uint64_t)1 << 58)

static inline uint64_t wire_ticks_header(uint64_t ticks)
{
    return RECORD_TICKS | ticks << 6;
}

static inline uint64_t wire_ticks(uint64_t header)
{
    return header >> 6;
}

static inline uint32_t wire_span_slot(uint64_t handle)
{
    return handle & ((1U << WIRE_SPAN_SLOT_BITS) - 1);
}

/* Only RUN_STALLED is not set by the recorder, but by whoever gives up waiting for it. */
typedef enum { RUN_STARTING, RUN_OPEN, RUN_CLOSED, RUN_FAILED, RUN_STALLED } wire_run_state;
enum { LAUNCHER_RUNNING, LAUNCHER_WAITING, LAUNCHER_ANSWERED };
typedef enum { RECORDER_BUSY, RECORDER_NAPPING, RECORDER_ASLEEP } wire_recorder_pace;

typedef struct {
    _Alignas(128) _Atomic uint64_t counter; /* its orders are explained at the top */

    /* Set by whoever creates the run. */
    _Alignas(128) uint64_t token; /* tells this segment from a later one with the same id */
    uint32_t version;
    int32_t first_pid, launcher_pid;
    bool keep_file;
    bool attached;    /* the first process was running before the run began */
    bool cycle_clock; /* ticks are processor cycles rather than nanoseconds */
    uint64_t start_ticks;
    char program[256];

    /* Set by the recorder, and published by its release of `state`. */
#define SETTING(type, field, ...) type field;
#include "common/wire/setting_list.h"
    uint32_t recorder_uid;
    _Atomic uint32_t state; /* a wire_run_state; a futex; its readers acquire the settings */
    /* A robust futex: the kernel marks it when the recorder dies. control_failure acquires it. */
    _Atomic uint32_t lifeline;
    _Atomic uint32_t failure_said, musl_said; /* so that each is said once in a run; relaxed */
    /* Grows with each start or stop from outside, and is odd after a start. Relaxed: the recorder
     * then releases `counter`. */
    _Atomic uint32_t switches;

    /* The futex that the recorder sleeps on. Whoever rings releases it, and each round acquires it.
     */
    _Alignas(128) _Atomic uint32_t doorbell;
    _Atomic uint32_t pace;         /* a wire_recorder_pace; only a hint, so relaxed */
    _Atomic uint32_t silent_polls; /* see control_wait; relaxed */
    /* A segment's id plus one, until the recorder has attached it or given up; futexes. Each side
     * releases what it stores, and the other acquires it. */
    _Alignas(128) _Atomic uint32_t mailboxes[WIRE_MAILBOXES];
    /* The launcher releases LAUNCHER_WAITING after it has stored the wait status, and the recorder
     * releases LAUNCHER_ANSWERED. Each acquires the other's. A futex. */
    _Atomic uint32_t launcher_step;
    int32_t first_status;

    /* Statistics, all relaxed. */
    _Atomic uint64_t lost_events, lost_processes, waited_ticks, verified_stacks, wrong_stacks;
    _Atomic uint64_t sample_streams;
    _Atomic bool has_subreaper;   /* see run_may_leave_orphan */
    _Atomic bool has_blind_spots; /* as of the last commit; tells a quiet launcher to look */

    wire_steering steering;

    char message[1024]; /* a line for the user; with RUN_FAILED, the reason */
    char path[4096];

    /* Shared among the shims alone: see preload/unwind/run_rules.h. */
    _Alignas(128) _Atomic uint64_t rule_modules[WIRE_RULE_MODULES], rules[WIRE_RULES];
} wire_control;

/* The words of a ring follow its header. The shim writes at `head` and the recorder reads at
 * `tail`, both counted in words. They are equal only when the ring is empty. */
typedef struct {
    _Alignas(128) _Atomic uint32_t head; /* release, after the records; the recorder acquires */
    _Alignas(128) _Atomic uint32_t tail; /* release, once they are read; the shim acquires */
    _Atomic uint32_t closed;             /* nobody will read on; relaxed */
    _Atomic uint32_t waiting;      /* the shim sleeps on `tail`; pairs with the store of `tail` */
    _Atomic uint32_t extent_words; /* how much of the ring has been used; relaxed */
    _Alignas(128) _Atomic uint32_t ticket; /* release, after the reply below; a futex */
    bool success;
    uint64_t figures[WIRE_COST_FIGURES]; /* in the order of heapprof_cost */
    char text[2048];
} wire_ring;

enum { LOAN_STUB_BYTES = 48 };

/* The addresses with which the tracer has an idle process inspect itself. It stops all threads and
 * borrows one. That one's first call returns the id of a window, or -1 at a bad moment. The tracer
 * adds the threads to the window, and the second call takes the inspection. */
typedef struct {
    uint64_t open_window, inspect;
    uint64_t errno_function, stack_top, stubs; /* for borrow_begin */
    uint64_t segment;                          /* the header that holds this */
} wire_loan;

/* A segment is this header, then its rings. */
typedef struct {
    uint64_t token;
    _Atomic uint32_t process; /* its id: the recorder releases this to accept the segment */
    uint32_t continues;       /* that id, if this is not the first segment of the process */
    uint32_t forked_from;
    int32_t pid; /* as the process itself sees it */
    uint32_t ring_count, ring_bytes;
    /* In the first segment: the recorder wants an inspection. The thread that takes it clears this.
     * It publishes nothing, and is relaxed.
     */
    _Atomic bool knocked;
    /* Likewise: how much the process may allocate before a peak or a level of RSS could be due. It
     * then waits for the recorder, which renews this and may knock. */
    _Atomic int64_t credit_bytes;
    wire_loan loan;
} wire_segment;

enum { WIRE_SEGMENT_HEADER_BYTES = 128 };

static inline size_t wire_ring_offset(size_t ring_bytes, size_t index)
{
    return WIRE_SEGMENT_HEADER_BYTES + index * ring_bytes;
}

static inline uint32_t wire_ring_words(size_t ring_bytes)
{
    return (uint32_t)((ring_bytes - sizeof(wire_ring)) / sizeof(uint64_t));
}
