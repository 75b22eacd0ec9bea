#include "preload/patch/entry_hooks.h"

#include "preload/hooks/heap.h"
#include "preload/hooks/nesting.h"
#include "preload/patch/arch/arch.h"

/* An operator new may put a header of less than this before the block that it got from malloc. */
enum { MAX_HEADER_BYTES = 256 };

/* Every entry point takes integers or pointers, in registers, so one type serves to call them. */
#define PARAMETERS                                                                                 \
    uintptr_t first, uintptr_t second, uintptr_t third, uintptr_t fourth, uintptr_t fifth,         \
        uintptr_t sixth
#define ARGUMENTS first, second, third, fourth, fifth, sixth
typedef void *entry_function(PARAMETERS);
typedef struct {
    void *block;
    uintptr_t capacity_bytes;
} sized_block;
typedef sized_block pair_function(PARAMETERS);
typedef void free_function(void *block, uintptr_t second, uintptr_t third);

typedef struct {
    const patch_site *site;
    const uintptr_t *arguments;
    frame_registers caller;
    uintptr_t second_result; /* matters only for PATCH_ALLOCATES_PAIR */
} entry_call;

ALWAYS_INLINE const patch_site *site_in(double bits)
{
    union {
        double bits;
        const patch_site *site;
    } passed = {bits};
    return passed.site;
}

ALWAYS_INLINE bool is_outermost(void)
{
    return following(FOLLOW_RUN) && LIKELY(!this_thread.in_allocator);
}

ALWAYS_INLINE void *forward(entry_call *call)
{
    const uintptr_t *given = call->arguments;
    sized_block result = ((pair_function *)call->site->original)(given[0], given[1], given[2],
                                                                 given[3], given[4], given[5]);
    call->second_result = result.capacity_bytes;
    return result.block;
}

static void *forward_as_allocator(entry_call *call)
{
    this_thread.in_allocator = true;
    return leave_allocator(forward(call));
}

/* The personality routine of forward_to_arena, which the unwinder calls as an exception passes. */
__attribute__((used, visibility("hidden"))) int entry_hooks_on_throw(int version, int phase);
int entry_hooks_on_throw(UNUSED int version, int phase)
{
    enum { CLEANUP_PHASE = 2, CONTINUE_UNWINDING = 8 };
    if (phase & CLEANUP_PHASE)
        leave_allocator(NULL);
    return CONTINUE_UNWINDING;
}

/* As forward_as_allocator, for a function that may throw. */
static NOINLINE void *forward_to_arena(entry_call *call)
{
    __asm__(".cfi_personality 0x1b, entry_hooks_on_throw"); /* as a 4-byte relative address */
    this_thread.in_allocator = true;
    return leave_allocator(forward(call));
}

/* A function that may throw or call a new-handler cannot be marked as `in_allocator`: see hook_new.
 * If it calls a hooked function, the block is counted there. */
ALWAYS_INLINE void *allocate_or_throw(entry_call *call, size_t size)
{
    void *newest = this_thread.newest_block;
    this_thread.newest_block = NULL;
    nesting_enter_new(size);
    void *block = forward(call), *counted = this_thread.newest_block;
    nesting_new_bytes = 0;
    if (counted == NULL && block == NULL)
        this_thread.newest_block = newest;
    return block != NULL && (uintptr_t)block - (uintptr_t)counted < MAX_HEADER_BYTES
               ? block
               : record_result(record_called(CALLED_new, block), size, call->caller);
}

/* A delete is not marked as `in_allocator` either, since it may pass free another address. If it
 * passes the same, the recorder ignores the second record: nobody can have the block in between. */
ALWAYS_INLINE void note_free(const patch_site *site, void *block, uintptr_t caller)
{
    if (UNLIKELY(range_holds(shim.loader, caller)))
        hook_loader_free(block);
    record_free(block);
    this_thread.in_allocator = site->shape.action == PATCH_FREES;
}

ALWAYS_INLINE usable_size_function *usable_size_of(const patch_site *site)
{
    return (usable_size_function *)site->helper;
}

static uintptr_t argument(const entry_call *call, uint8_t number)
{
    return number != 0 ? call->arguments[number - 1] : 0;
}

static size_t size_asked(const entry_call *call)
{
    patch_shape shape = call->site->shape;
    size_t size = argument(call, shape.size), total;
    if (shape.count == 0)
        return as_requested(size);
    size_t count = as_unprofiled(argument(call, shape.count), size, call->caller.ip);
    return __builtin_mul_overflow(count, size, &total) ? SIZE_MAX : total;
}

static void *reallocate(entry_call *call, void *old, size_t size)
{
    patch_action action = call->site->shape.action;
    uint64_t replaced = begin_realloc(old);
    size_t kept = clear_kept_bytes(usable_size_of(call->site), old);
    void *block = clear_new(usable_size_of(call->site), forward_as_allocator(call), kept, size);
    record_called(old != NULL ? CALLED_realloc : CALLED_realloc_null, block);
    bool freed = action == PATCH_REALLOCATES_OR_FREES || (action == PATCH_REALLOCATES && size == 0);
    size = block == NULL && action == PATCH_EXPANDS ? 0 : size;
    if (block == NULL && freed && replaced != 0)
        record_failure(size);
    return finish_realloc(replaced, block, size, block == NULL && !freed, call->caller);
}

static void *record_string(const entry_call *call, void *text)
{
    return record_result(text, text != NULL ? chars_length(text, SIZE_MAX) + 1 : 0, call->caller);
}

/* mi_wcsdup copies 16-bit characters in older versions, and wchar_t in newer ones. To the former a
 * string of wchar_t ends after one letter, so only the latter copies a second. */
static size_t wide_string_bytes(const uint16_t *copy, const uint16_t *source)
{
    const uint32_t *wide_copy = (const void *)copy, *wide_source = (const void *)source;
    size_t count = 0, wide_count = 1;
    while (copy[count] != 0)
        count++;
    while (count == 1 && (uintptr_t)source % sizeof *wide_source == 0 &&
           wide_copy[wide_count] != 0 &&
           system_can_read((uintptr_t)&wide_source[wide_count] & -sizeof(uintptr_t)) &&
           wide_copy[wide_count] == wide_source[wide_count])
        wide_count++;
    return wide_count > 1 ? (wide_count + 1) * sizeof *wide_copy : (count + 1) * sizeof *copy;
}

/* For a function that stores its block in `*place`, as posix_memalign does. Its result is an int,
 * which is 0 on success. */
static void *allocate_through(entry_call *call, void **place, size_t size)
{
    bool reallocates = call->site->shape.action == PATCH_REALLOCATES_THROUGH && place != NULL;
    uint64_t replaced = begin_realloc(reallocates ? *place : NULL);
    void *result = forward_as_allocator(call);
    bool failed = (int)(uintptr_t)result != 0 || place == NULL;
    if (!failed && !reallocates)
        clear_new(usable_size_of(call->site), *place, 0, size);
    finish_realloc(replaced, failed ? NULL : *place, size, failed, call->caller);
    return result;
}

/* xallocx(block, size, extra, flags) aims for between `size` and `size + extra` bytes. */
static void *resize(entry_call *call, void *block, size_t size)
{
    uint64_t replaced = begin_realloc(block);
    size_t given = (size_t)forward_as_allocator(call), extra = call->arguments[2];
    bool failed = given < size;
    size = given - size > extra ? size + extra : given;
    finish_realloc(replaced, failed ? NULL : block, failed ? 0 : size, failed, call->caller);
    return (void *)given;
}

/* Counts a free and then an allocation. That is right whether the function calls a hooked realloc
 * or has it inlined. */
static void *reallocate_or_throw(entry_call *call, void *old, size_t size)
{
    if (old != NULL)
        record_free(old);
    return allocate_or_throw(call, size);
}

static bool free_visited(UNUSED const void *heap, UNUSED const void *area, void *block,
                         UNUSED size_t size, UNUSED void *unused)
{
    if (block != NULL)
        record_free(block);
    return true;
}

static void *destroy_heap(entry_call *call)
{
    typedef bool visit_function(uintptr_t heap, bool blocks, __typeof__(free_visited) *, void *);
    this_thread.in_allocator = true;
    if (call->arguments[0] != 0)
        ((visit_function *)call->site->helper)(call->arguments[0], true, free_visited, NULL);
    return forward_as_allocator(call);
}

static void *count_call(entry_call *call)
{
    void *block = (void *)argument(call, call->site->shape.block), *result;
    size_t size = size_asked(call);
    switch ((patch_action)call->site->shape.action) {
    case PATCH_ALLOCATES:
        result = clear_new(usable_size_of(call->site), forward_as_allocator(call), 0, size);
        record_called(call->site->shape.count != 0 ? CALLED_calloc : CALLED_malloc, result);
        return record_result(result, size, call->caller);
    case PATCH_ALLOCATES_OR_THROWS:
    case PATCH_ALLOCATES_PAIR:
        return clear_block(allocate_or_throw(call, size), size);
    case PATCH_ALLOCATES_IN_ARENA:
        return record_result(clear_block(forward_to_arena(call), size), size, call->caller);
    case PATCH_ALLOCATES_STRING:
        result = forward_as_allocator(call);
        return block == NULL ? record_string(call, result) : result;
    case PATCH_ALLOCATES_WIDE_STRING:
        result = forward_as_allocator(call);
        size = result != NULL ? wide_string_bytes(result, (const void *)call->arguments[0]) : 0;
        return record_result(result, size, call->caller);
    case PATCH_ALLOCATES_STRING_THROUGH:
        result = forward_as_allocator(call);
        if ((int)(uintptr_t)result == 0 && block != NULL)
            record_string(call, *(void **)block);
        return result;
    case PATCH_ALLOCATES_THROUGH:
    case PATCH_REALLOCATES_THROUGH:
        return allocate_through(call, block, size);
    case PATCH_FREES:
    case PATCH_DELETES:
        if (block != NULL)
            note_free(call->site, block, call->caller.ip);
        return leave_allocator(forward(call));
    case PATCH_REALLOCATES_OR_THROWS:
        return reallocate_or_throw(call, block, size);
    case PATCH_RESIZES:
        return resize(call, block, size);
    case PATCH_IS_INTERNAL:
        return forward_as_allocator(call);
    case PATCH_DESTROYS_HEAP:
        return destroy_heap(call);
    default:
        return reallocate(call, block, size);
    }
}

static sized_block on_any_call(PARAMETERS, double site)
{
    if (!is_outermost())
        return ((pair_function *)site_in(site)->original)(ARGUMENTS);
    entry_call call = {site_in(site), (uintptr_t[]){ARGUMENTS}, .caller = ARCH_CALLER()};
    void *result = count_call(&call);
    return (sized_block){result, call.second_result};
}

/* Functions shaped like malloc, operator new and free have faster hooks of their own. */
static void *on_allocation(PARAMETERS, double site)
{
    entry_function *original = (entry_function *)site_in(site)->original;
    if (!is_outermost())
        return original(ARGUMENTS);
    this_thread.in_allocator = true;
    void *block =
        clear_new(usable_size_of(site_in(site)), leave_allocator(original(ARGUMENTS)), 0, first);
    return record_result(block, UNLIKELY(first == 1) ? as_requested(first) : first, ARCH_CALLER());
}

static void *on_new(PARAMETERS, double site)
{
    if (!is_outermost())
        return ((entry_function *)site_in(site)->original)(ARGUMENTS);
    entry_call call = {site_in(site), (uintptr_t[]){ARGUMENTS}, .caller = ARCH_CALLER()};
    return clear_block(allocate_or_throw(&call, first), first);
}

static void on_free(void *block, uintptr_t second, uintptr_t third, double site)
{
    free_function *original = (free_function *)site_in(site)->original;
    if (block == NULL || !is_outermost()) {
        original(block, second, third);
        return;
    }
    note_free(site_in(site), block, (uintptr_t)__builtin_return_address(0));
    original(block, second, third);
    leave_allocator(NULL);
}

static __attribute__((used)) bool has_wide_vectors;

static __attribute__((used)) void on_saved_call(arch_saved_call *saved)
{
    entry_call call = {saved->site, saved->arguments, .caller = arch_saved_caller(saved)};
    void *result = is_outermost() ? count_call(&call) : forward(&call);
    patch_action action = call.site->shape.action;
    if (action != PATCH_FREES && action != PATCH_DELETES && action != PATCH_DESTROYS_HEAP)
        saved->result = (uintptr_t)result;
    if (action == PATCH_ALLOCATES_PAIR)
        saved->arguments[ARCH_SECOND_RESULT] = call.second_result;
}

ARCH_DEFINE_SAVING_HOOK(entry_hooks_save_and_call, on_saved_call, has_wide_vectors);
HIDDEN void entry_hooks_save_and_call(void);

void entry_hooks_bind(patch_site *site)
{
    patch_shape shape = site->shape;
    bool size_is_first = shape.size == 1 && shape.count == 0;
    if (site->keeps_registers) {
        has_wide_vectors = arch_has_wide_vectors();
        site->hook = (uintptr_t)entry_hooks_save_and_call;
    } else if (shape.action == PATCH_ALLOCATES && size_is_first) {
        site->hook = (uintptr_t)on_allocation;
    } else if (shape.action == PATCH_ALLOCATES_OR_THROWS && size_is_first) {
        site->hook = (uintptr_t)on_new;
    } else if ((shape.action == PATCH_FREES || shape.action == PATCH_DELETES) && shape.block == 1) {
        site->hook = (uintptr_t)on_free;
    } else {
        site->hook = (uintptr_t)on_any_call;
    }
}
