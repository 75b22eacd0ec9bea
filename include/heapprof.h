/* heapprof: spans and memory budgets, for C99 and C++11. docs/spans.md teaches them.
 *
 * This header is all that a program needs. Its calls reach libheapprof.so when that is preloaded
 * or linked; otherwise they do nothing, and return zero or false. Any thread may make any call.
 * Names are copied, and cut at 255 bytes.
 *
 *   -DHEAPPROF_DISABLE  compiles the calls away.
 *   -DHEAPPROF_TRACY    makes each HEAPPROF_SCOPE a Tracy zone too, if TRACY_ENABLE is defined.
 *
 * Names that end in an underscore are private. SPDX-License-Identifier: MIT */
#ifndef HEAPPROF_H
#define HEAPPROF_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if defined(HEAPPROF_TRACY) && defined(TRACY_ENABLE)
#include <tracy/TracyC.h>
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* Handles. Zero means none, and the library checks the rest, so a stale one does no harm. */
typedef uint64_t heapprof_span;
typedef uint64_t heapprof_context;

/* What one call of a span cost, with the spans inside it, on every thread. */
typedef struct heapprof_cost {
    uint64_t allocations, allocated_bytes;
    uint64_t peak_bytes;     /* the highest sum of the call's own live blocks */
    uint64_t retained_bytes; /* that sum when it ended */
    uint64_t copies, copied_bytes;
    uint64_t duration_ns;
} heapprof_cost;

/* A call of the program's own allocator that is under way. */
typedef uint64_t heapprof_heap_call;

/* What the library exports, as the object `heapprof_api`. Entries are only ever appended. */
struct heapprof_calls {
    size_t size; /* of the library's own copy of this struct */
    heapprof_span (*span_begin)(const char *name);
    void (*span_end)(heapprof_span span);
    void (*span_tag)(heapprof_span span, const char *key, const char *value);
    void (*span_size)(heapprof_span span, uint64_t work_bytes);
    bool (*span_measure)(heapprof_span span, heapprof_cost *cost, size_t cost_size);
    bool (*span_check)(heapprof_span span, const char *budget);
    heapprof_context (*context_get)(void);
    heapprof_context (*context_set)(heapprof_context context);
    void (*start)(void);
    void (*stop)(void);
    void (*flush)(void);
    void (*mark)(const char *name);
    void (*progress)(const char *name);
    void (*count)(const char *name, uint64_t weight);
    void (*pool_alloc)(const char *pool, const void *block, size_t size);
    void (*pool_free)(const char *pool, const void *block);
    bool (*active)(void);
    /* For bindings with an allocator of their own. */
    void (*probe)(void (*allocate_and_free)(void));
    bool (*span_verify)(heapprof_span span, const char *budget, char *text, size_t text_size);
    /* For bindings whose functions can be suspended: where the caller is, as it begins a span; and
     * that the span is about to end. The report then tells if it took another task's memory. */
    uintptr_t (*here)(void);
    void (*guard_ends)(heapprof_span span, uintptr_t begun_at);
    void (*inspect)(const char *name);
    heapprof_heap_call (*heap_begin)(const void *old);
    heapprof_heap_call (*heap_begin_free)(const void *block);
    void (*heap_end)(heapprof_heap_call call, const void *block, size_t size);
    /* For bindings whose span_check has frames of its own, where old pointers could hide a leak:
     * takes the inspection that the budget needs, if any, for the check that follows. */
    void (*span_inspect)(heapprof_span span, const char *budget, size_t budget_length);
};

/* ---- Finding the library. */

/* The library takes a stack from its return address, which must be in the user's own function. */
#define HEAPPROF_INLINE_ __inline__ __attribute__((__always_inline__, __unused__))
#define HEAPPROF_NO_TAIL_CALL_() __asm__ __volatile__("")

#if (defined(__x86_64__) || defined(__aarch64__)) && defined(__LP64__) && defined(__linux__) &&    \
    !defined(HEAPPROF_DISABLE)
#define HEAPPROF_LOADED_ __builtin_expect(!!heapprof_calls_(), 0)

/* Each module has one word for the table's address. The loader fills it if the linker has left the
 * weak reference open, which not all do in a program. If not, the library finds it by the note. */
__asm__(".ifndef heapprof_table_\n"
        ".pushsection .data.rel.ro.heapprof, \"awG\", @progbits, heapprof_table_, comdat\n"
        ".weak heapprof_api, heapprof_table_\n"
        ".hidden heapprof_table_\n"
        ".balign 8\n"
        "heapprof_table_: .quad heapprof_api\n"
        ".popsection\n"
        ".pushsection .note.heapprof, \"aG\", @note, heapprof_table_, comdat\n"
        ".balign 4\n"
        ".long 9, 4, 1\n"
        ".asciz \"heapprof\"\n"
        ".balign 4\n"
        ".long heapprof_table_ - .\n"
        ".popsection\n"
        ".endif");

/* The table's address, or null. It is read anew each time, since an attach fills it while a loop is
 * running. */
static HEAPPROF_INLINE_ const struct heapprof_calls *heapprof_calls_(void)
{
    const struct heapprof_calls *calls;
#ifdef __x86_64__
    __asm__ __volatile__("{movq heapprof_table_(%%rip), %0|mov %0, QWORD PTR heapprof_table_[rip]}"
                         : "=r"(calls));
#else
    __asm__ __volatile__("adrp %0, heapprof_table_\n\t"
                         "ldr %0, [%0, :lo12:heapprof_table_]"
                         : "=r"(calls));
#endif
    return calls;
}
#else
#define HEAPPROF_LOADED_ false

static HEAPPROF_INLINE_ const struct heapprof_calls *heapprof_calls_(void)
{
    return NULL;
}
#endif

/* Whether the library is loaded and recording. */
static HEAPPROF_INLINE_ bool heapprof_active(void)
{
    return HEAPPROF_LOADED_ && heapprof_calls_()->active();
}

/* ---- Spans. One call of a span owns the events made while it, or a span in it, is current. */

/* Begins a span inside the thread's current one, and makes it current. */
static HEAPPROF_INLINE_ heapprof_span heapprof_span_begin(const char *name)
{
    return HEAPPROF_LOADED_ ? heapprof_calls_()->span_begin(name) : 0;
}

/* Ends a span, on any thread. Where it was current, its parent becomes current. */
static HEAPPROF_INLINE_ void heapprof_span_end(heapprof_span span)
{
    /* Asked first, so that with no library the compiler leaves one test for begin and end. */
    if (span != 0 && HEAPPROF_LOADED_)
        heapprof_calls_()->span_end(span);
}

/* Describes this call of the span. `heapprof-analyze --by tag:KEY` sums the calls by value. */
static HEAPPROF_INLINE_ void heapprof_span_tag(heapprof_span span, const char *key,
                                               const char *value)
{
    if (HEAPPROF_LOADED_)
        heapprof_calls_()->span_tag(span, key, value);
}

/* Adds to the work that this call did, for throughput and for bytes allocated per byte of work. */
static HEAPPROF_INLINE_ void heapprof_span_size(heapprof_span span, uint64_t work_bytes)
{
    if (HEAPPROF_LOADED_)
        heapprof_calls_()->span_size(span, work_bytes);
}

/* Ends a span and gives its exact cost. Returns false, with zeroes, when it was not measured. */
static HEAPPROF_INLINE_ bool heapprof_span_measure(heapprof_span span, heapprof_cost *cost)
{
    if (HEAPPROF_LOADED_ && heapprof_calls_()->span_measure(span, cost, sizeof *cost))
        return true;
    if (cost) {
        cost->allocations = cost->allocated_bytes = cost->peak_bytes = cost->retained_bytes = 0;
        cost->copies = cost->copied_bytes = cost->duration_ns = 0;
    }
    return false;
}

/* Ends a span and checks it against limits such as "allocations <= 10, peak <= 64 KiB".
 * Returns false when a limit is broken or the span was not measured, and explains that on stderr.
 * With no library it returns false in silence. */
static HEAPPROF_INLINE_ bool heapprof_span_check(heapprof_span span, const char *budget)
{
    return HEAPPROF_LOADED_ && heapprof_calls_()->span_check(span, budget);
}

/* The same, but the explanation goes into `text`, as a string that is empty if the budget held.
 * HEAPPROF_TEXT_BYTES hold any. */
#define HEAPPROF_TEXT_BYTES 2048
static HEAPPROF_INLINE_ bool heapprof_span_verify(heapprof_span span, const char *budget,
                                                  char *text, size_t text_size)
{
#ifdef HEAPPROF_DISABLE
    const char *reason =
        "the budget was not measured: this code was compiled with HEAPPROF_DISABLE";
#else
    const char *reason =
        "the budget was not measured: libheapprof.so is not loaded; run the program "
        "under `heapprof`, or link it with `pkg-config --libs heapprof`";
#endif
    if (text_size > 0)
        text[0] = 0;
    if (HEAPPROF_LOADED_)
        return heapprof_calls_()->span_verify(span, budget, text, text_size);
    for (; text_size > 1 && *reason; text_size--) {
        *text++ = *reason++;
        *text = 0;
    }
    return false;
}

/* ---- Contexts carry the current span to wherever its work runs. A new thread starts in the span
 * of the thread that creates it. A pool's thread can leave that with heapprof_context_set(0). */

/* The thread's current span. Once that has ended, the context means its nearest open ancestor. */
static HEAPPROF_INLINE_ heapprof_context heapprof_context_get(void)
{
    return HEAPPROF_LOADED_ ? heapprof_calls_()->context_get() : 0;
}

/* Makes `context` current on this thread, and returns the one to put back afterwards. */
static HEAPPROF_INLINE_ heapprof_context heapprof_context_set(heapprof_context context)
{
    return HEAPPROF_LOADED_ ? heapprof_calls_()->context_set(context) : 0;
}

/* ---- Recording, for the whole process. */

/* Counts events again, after heapprof_stop() or under HEAPPROF_START=0. */
static HEAPPROF_INLINE_ void heapprof_start(void)
{
    if (HEAPPROF_LOADED_)
        heapprof_calls_()->start();
}

/* Counts nothing until heapprof_start(), but for the frees of blocks that were counted. */
static HEAPPROF_INLINE_ void heapprof_stop(void)
{
    if (HEAPPROF_LOADED_)
        heapprof_calls_()->stop();
}

/* Returns when every event so far is in the profile. */
static HEAPPROF_INLINE_ void heapprof_flush(void)
{
    if (HEAPPROF_LOADED_)
        heapprof_calls_()->flush();
}

/* Names this instant, for the timeline and for `heapprof-analyze --at`. */
static HEAPPROF_INLINE_ void heapprof_mark(const char *name)
{
    if (HEAPPROF_LOADED_)
        heapprof_calls_()->mark(name);
}

/* Under --inspect: finds what has leaked, who holds the rest and what is resident, as of now. Other
 * threads pause briefly. The result enters the profile under this name, soon after the return. */
static HEAPPROF_INLINE_ void heapprof_inspect(const char *name)
{
    if (HEAPPROF_LOADED_)
        heapprof_calls_()->inspect(name);
}

/* ---- Events of the program's own. */

/* One unit of work is done. The report gives the rate, and allocations and bytes per unit. */
static HEAPPROF_INLINE_ void heapprof_progress(const char *name)
{
    if (HEAPPROF_LOADED_)
        heapprof_calls_()->progress(name);
}

/* An ad hoc event, charged to the caller's stack and span. */
static HEAPPROF_INLINE_ void heapprof_count(const char *name, uint64_t weight)
{
    if (HEAPPROF_LOADED_) {
        heapprof_calls_()->count(name, weight);
        HEAPPROF_NO_TAIL_CALL_();
    }
}

/* A block that the program's own allocator handed out. It is kept apart from the heap. */
static HEAPPROF_INLINE_ void heapprof_pool_alloc(const char *pool, const void *block, size_t size)
{
    if (HEAPPROF_LOADED_) {
        heapprof_calls_()->pool_alloc(pool, block, size);
        HEAPPROF_NO_TAIL_CALL_();
    }
}

/* A block went back to the pool that it came from. */
static HEAPPROF_INLINE_ void heapprof_pool_free(const char *pool, const void *block)
{
    if (HEAPPROF_LOADED_)
        heapprof_calls_()->pool_free(pool, block);
}

/* ---- An allocator that the library cannot find by its symbols. Its blocks count as the heap.
 * It brackets each call on one thread, and nothing between the two counts: not even a malloc. */

/* Call before allocating. `old` is the block that is to be reallocated, or NULL. */
static HEAPPROF_INLINE_ heapprof_heap_call heapprof_heap_begin(const void *old)
{
    return HEAPPROF_LOADED_ ? heapprof_calls_()->heap_begin(old) : 0;
}

/* Call before freeing a block. */
static HEAPPROF_INLINE_ heapprof_heap_call heapprof_heap_begin_free(const void *block)
{
    return HEAPPROF_LOADED_ ? heapprof_calls_()->heap_begin_free(block) : 0;
}

/* Call after either, with the new block and the size that was asked for; after a free, with NULL
 * and 0. NULL with any other size is a failure, which leaves `old` as it was. */
static HEAPPROF_INLINE_ void heapprof_heap_end(heapprof_heap_call call, const void *block,
                                               size_t size)
{
    if (call != 0 && HEAPPROF_LOADED_) {
        heapprof_calls_()->heap_end(call, block, size);
        HEAPPROF_NO_TAIL_CALL_();
    }
}

#ifdef __cplusplus
}
#endif

/* ---- Macros. Under HEAPPROF_DISABLE they do not evaluate `name`. */

/* A span from here to the end of the block, however the block is left, but for longjmp. */
#define HEAPPROF_SCOPE(name) HEAPPROF_SCOPE_(name, HEAPPROF_JOIN_(heapprof_scope_, __COUNTER__))

#ifdef HEAPPROF_DISABLE
#define HEAPPROF_PROGRESS(name) (false ? heapprof_progress(name) : (void)0)
#else
#define HEAPPROF_PROGRESS(name) heapprof_progress(name)
#endif

#define HEAPPROF_JOIN_(left, right) HEAPPROF_PASTE_(left, right)
#define HEAPPROF_PASTE_(left, right) left##right

/* Declares `variable`, and passes its address to `end` when the block is left. C++ gets a
 * destructor, since compilers do not all run a cleanup attribute when a coroutine is destroyed. */
#ifdef __cplusplus
extern "C++" {
template <typename Type, void (*End)(const Type *)> struct heapprof_guard_ {
    Type value;
    HEAPPROF_INLINE_ ~heapprof_guard_()
    {
        End(&value);
    }
};
}
#define HEAPPROF_ENDING_ HEAPPROF_INLINE_
#define HEAPPROF_GUARD_(type, variable, value, end)                                                \
    const heapprof_guard_<type, end> variable                                                      \
    {                                                                                              \
        value                                                                                      \
    }
#else
#define HEAPPROF_ENDING_ static HEAPPROF_INLINE_
#define HEAPPROF_GUARD_(type, variable, value, end)                                                \
    const type variable __attribute__((__cleanup__(end), __unused__)) = value
#endif

HEAPPROF_ENDING_ void heapprof_end_scope_(const heapprof_span *span)
{
    heapprof_span_end(*span);
}

#ifdef HEAPPROF_DISABLE
#define HEAPPROF_SPAN_(name, id) (void)(false ? heapprof_span_begin(name) : 0)
#else
#define HEAPPROF_SPAN_(name, id)                                                                   \
    HEAPPROF_GUARD_(heapprof_span, id, heapprof_span_begin(name), heapprof_end_scope_)
#endif

#if defined(HEAPPROF_TRACY) && defined(TRACY_ENABLE)
HEAPPROF_ENDING_ void heapprof_end_zone_(const TracyCZoneCtx *zone)
{
    TracyCZoneEnd(*zone)
}

static HEAPPROF_INLINE_ TracyCZoneCtx heapprof_name_zone_(TracyCZoneCtx zone, bool named,
                                                          const char *name)
{
    if (!named && name) {
        TracyCZoneName(zone, name, __builtin_strlen(name))
    }
    return zone;
}

/* A literal names the zone's source location, by which Tracy groups its statistics. Any other name
 * is given to each zone. The zone encloses the span, so Tracy's own work is not the span's cost. */
/* clang-format off */
#define HEAPPROF_SCOPE_(name, id)                                                                  \
    static const bool HEAPPROF_JOIN_(id, _literal) = __builtin_constant_p(name);                   \
    const char *const HEAPPROF_JOIN_(id, _name) = (name);                                          \
    TracyCZoneN(HEAPPROF_JOIN_(id, _zone), __builtin_constant_p(name) ? (name) : NULL, 1)          \
    HEAPPROF_GUARD_(TracyCZoneCtx, HEAPPROF_JOIN_(id, _guard),                                     \
                    heapprof_name_zone_(HEAPPROF_JOIN_(id, _zone), HEAPPROF_JOIN_(id, _literal),   \
                                        HEAPPROF_JOIN_(id, _name)),                                \
                    heapprof_end_zone_);                                                           \
    HEAPPROF_SPAN_(HEAPPROF_JOIN_(id, _name), id)
/* clang-format on */
#else
#define HEAPPROF_SCOPE_(name, id) HEAPPROF_SPAN_(name, id)
#endif

#endif
