/* Divides an address space by what each part is used for. */
#pragma once

#include "common/base/base.h"
#include "common/wire/range.h"

typedef enum {
    USE_NONE, /* unmapped, or a file or a part of the kernel that holds no pointers */
    USE_PROFILER,
    USE_ALLOCATOR,
    USE_WALKED,      /* the allocator's too, and a walk has found all blocks in it */
    USE_ENDED_STACK, /* of a thread that has ended */
    USE_IDLE_STACK,  /* below a stack pointer, or a signal stack that is not in use */
    USE_GLOBAL,
    USE_THREAD_LOCAL,
    USE_STACK,
    USE_MAPPED,      /* by the program */
    USE_SHARED_FILE, /* a file on a disk, which the program may write to */
    USE_UNKNOWN,     /* anonymous, and mapped by the loader or by a raw system call */
} area_use;

typedef struct {
    uint64_t start; /* it ends where the next one starts */
    area_use use;
    uint32_t thread; /* the index of the owner of a stack or of thread-local storage */
} area;

/* Sorted by address. The addresses before the first area are USE_NONE, and so is the last area. */
typedef ARRAY(area) area_list;

/* Gives `painted.start` up to `end` a new use. */
void areas_paint(area_list *self, area painted, uint64_t end);
void areas_paint_range(area_list *self, address_range range, area_use use, size_t thread);

/* As areas_paint, but only where `may_change` holds for the old use. */
void areas_repaint(area_list *self, area painted, uint64_t end, bool (*may_change)(area_use));

area_list areas_copy(const area_list *self);

/* Returns the area that holds an address, and its end. */
area areas_find(const area_list *self, uint64_t address, uint64_t *end);

static inline area_use areas_use(const area_list *self, uint64_t address)
{
    return areas_find(self, address, &(uint64_t){0}).use;
}

/* Whether an allocator may have blocks there that no walk has found yet. */
static inline bool area_is_unclaimed(area_use use)
{
    return use == USE_UNKNOWN || use == USE_ALLOCATOR;
}

static inline bool area_is_root(area_use use)
{
    return use == USE_GLOBAL || use == USE_THREAD_LOCAL || use == USE_STACK || use == USE_MAPPED ||
           use == USE_SHARED_FILE || use == USE_UNKNOWN;
}
