/* A plan to patch one module: the recorder makes it, and the shim applies it.
 *
 * A patch is a jump at a function's entry. It leads to the `code` of a patch_site, where a stub
 * jumps on to a hook of the shim. After the stub comes the trampoline: the instructions that the
 * jump replaced, and a jump back. Neither makes a call, so no frame ever returns into a site, and
 * a site needs no unwind rules.
 *
 * The shim sends REQUEST_PATCH with `area` 0, and learns how many sites there are. It then maps an
 * array of that many near the module, and asks for its contents, a batch at a time. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    PATCH_MAX_SITES = 512,
    PATCH_BATCH_SITES = 10,
    PATCH_ARGUMENTS = 6,
    PATCH_CODE_BYTES = 96,
    PATCH_JUMP_BYTES = 8,       /* at most */
    PATCH_DISPLACED_BYTES = 24, /* at most */
};

/* What a function does to the heap. */
typedef enum {
    PATCH_ALLOCATES,
    PATCH_ALLOCATES_OR_THROWS,
    PATCH_ALLOCATES_PAIR,     /* the same, and it returns a second word: the block's capacity */
    PATCH_ALLOCATES_IN_ARENA, /* it may throw, and what it takes from malloc is its own */
    PATCH_ALLOCATES_STRING,   /* unless the caller gives a buffer in `block` */
    PATCH_ALLOCATES_WIDE_STRING,
    PATCH_ALLOCATES_STRING_THROUGH,
    PATCH_ALLOCATES_THROUGH, /* as posix_memalign: `block` says where the result goes */
    PATCH_FREES,
    PATCH_DELETES,     /* as PATCH_FREES, but it may be the program's wrapper around free */
    PATCH_REALLOCATES, /* NULL is a failure, unless the size is 0 */
    PATCH_REALLOCATES_OR_THROWS,
    PATCH_REALLOCATES_OR_FREES,
    PATCH_REALLOCATES_THROUGH,
    PATCH_EXPANDS,       /* in place: returns the block, or NULL */
    PATCH_RESIZES,       /* in place, as xallocx: returns the size that the block now has */
    PATCH_IS_INTERNAL,   /* what it allocates or maps is the allocator's own */
    PATCH_DESTROYS_HEAP, /* as mi_heap_destroy; `helper` is mi_heap_visit_blocks */
} patch_action;

typedef struct {
    uint8_t action;             /* a patch_action */
    uint8_t block, size, count; /* which argument each is, from 1; or 0 */
} patch_shape;

typedef struct {
    _Alignas(64) uint8_t code[PATCH_CODE_BYTES];
    /* The stub's target, which the shim fills in. It gets the function's integer arguments, and the
     * bits of `self` as its first floating-point one. */
    uint64_t hook;
    uint64_t self;     /* the address of this site */
    uint64_t original; /* the trampoline: call it as the function */
    uint64_t function;
    uint64_t address; /* of the jump: the function's, or just after its landing pad */
    uint64_t helper; /* the allocator's malloc_usable_size, or 0, unless the action names another */
    patch_shape shape;
    /* The compiler may have let callers keep values in registers that the function does not touch.
     * The stub then changes no register to pass `self`, and `hook` must save them all. */
    bool keeps_registers;
    bool needs_landing_pads; /* in its module, the processor checks where pointers lead */
    uint8_t jump_bytes, displaced_bytes;
    uint8_t jump[PATCH_JUMP_BYTES], displaced[PATCH_DISPLACED_BYTES];
    /* A thread that stands at `address + i`, for an i above 0, must go on at `code + moved[i]`.
     * 0 where no instruction starts. */
    uint8_t moved[PATCH_JUMP_BYTES];
} patch_site;

/* The text of REQUEST_PATCH. */
typedef struct {
    uint64_t area;
    uint32_t first_site;
    uint32_t flags;
} patch_request;

enum {
    PATCH_EXPORTED = 1,   /* its dynamic symbols show an allocator */
    PATCH_INTERPOSED = 2, /* calls by libc's and C++'s names reach it through the shim */
    PATCH_REPORTS = 4,    /* in MESSAGE_PATCHED: it was not patched, but reports its own calls */
};

/* The figures of the reply, which is in the ring's header. On success its text is the batch of
 * sites from `first_site` on. On failure it says why. */
enum { PATCH_REPLY_SITES };
