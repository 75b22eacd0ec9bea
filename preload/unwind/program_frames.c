#include "preload/unwind/program_frames.h"

#include "preload/unwind/cfi.h"

/* An exit handler is called by a function of libc's that has no name, and that by `exit`. */
enum { FRAMES_OF_EXIT = 2 };

typedef struct {
    uintptr_t *registers;
    address_range shim_code;
    uintptr_t exit, quick_exit;
    uint32_t kept_frames; /* since the last one that is skipped */
    uintptr_t first_kept_sp;
    bool is_found;
} frame_search;

static bool judge_frame(void *context, uintptr_t ip, uintptr_t sp)
{
    frame_search *self = context;
    uintptr_t function = cfi_function_at(ip - 1).start;
    if (self->kept_frames == 0 && range_holds(self->shim_code, ip))
        return true;
    if (self->kept_frames++ == 0)
        self->first_kept_sp = sp;
    else if (function == self->exit || function == self->quick_exit)
        self->kept_frames = 0;
    return self->kept_frames < FRAMES_OF_EXIT;
}

static bool is_before_kept(void *context, UNUSED uintptr_t ip, uintptr_t sp)
{
    frame_search *self = context;
    self->is_found = sp == self->first_kept_sp;
    return !self->is_found;
}

static void search(void *context)
{
    frame_search *self = context;
    self->shim_code = shim_object_range(&shim);
    self->exit = (uintptr_t)lookup_find_in_libc("exit");
    self->quick_exit = (uintptr_t)lookup_find_in_libc("quick_exit");
    cfi_walk(self->registers, judge_frame, self, NULL);
    cfi_walk(self->registers, is_before_kept, self, self->registers);
}

NOINLINE bool program_frames_find(uintptr_t registers[ARCH_REGISTERS])
{
    frame_search self = {.registers = registers};
    for (size_t i = 0; i < ARCH_REGISTERS; i++)
        registers[i] = 0;
    ARCH_SAVE_REGISTERS(registers);
    shim_guarded(search, &self);
    return self.is_found;
}
