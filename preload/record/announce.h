/* Tells the recorder of the modules that the unwinder has come across. */
#pragma once

#include "preload/core/lane.h"
#include "preload/unwind/modules.h"

/* Outside the system's folders, a file may be deleted a moment after it was loaded. */
bool announce_may_vanish(const char *path);

void announce_modules_slowly(lane *out);

/* Call between walking a stack and sending it, on a busy lane: the recorder must know a module
 * before any frame in it, whichever thread came across it first. May wait for the recorder. */
ALWAYS_INLINE void announce_new_modules(lane *out)
{
    if (UNLIKELY(atomic_load_explicit(&modules_have_news, memory_order_acquire)))
        announce_modules_slowly(out);
}

/* For a process that has just joined: announces the program, and what a forked parent knew. Runs
 * under shim_guarded. */
void announce_all_modules(lane *out);
