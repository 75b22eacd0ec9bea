/* Finds the local variables of a stopped thread, by unwinding its stack. */
#pragma once

#include "recorder/types/process_view.h"

typedef struct {
    view_root found;  /* without its node */
    const char *name; /* "main::server" */
    frame place;      /* its declaration, or the call that names it */
    bool is_librarys; /* of a library's or a runtime's function */
} local_variable;

typedef ARRAY(local_variable) local_list;

/* Appends them, the outermost and oldest first. `registers` have DWARF's numbers, and are used up.
 * If the thread `is_in_call`, its program counter is a return address. */
void locals_find(process_view *view, uint64_t registers[ARCH_REGISTERS], bool is_in_call,
                 local_list *out);
