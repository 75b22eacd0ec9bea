/* The formats that other tools read, and what they have in common. */
#pragma once

#include "analyzer/render/renderer.h"
#include "common/sites/stacks.h"

renderer render_chrome, render_dhat, render_folded, render_junit, render_massif, render_pprof,
    render_speedscope;

/* The name of the one frame that stands for all that --top leaves out. */
#define OTHER_STACKS_NAME "[other stacks]"

/* The first process that the filters keep, or one with no pid and a command that says so. */
const process *export_main_process(const report *whole);

/* Whether --process keeps a process. */
bool export_keeps_process(const report *whole, uint32_t process_id);

/* Returns what a reader must know about the figures, a line each: that they are estimates, that
 * they are filtered, and the warnings. The strings are the catalog's. Free it with ARRAY_FREE. */
name_list export_notes(const report *whole);

void export_add_note(const report *whole, name_list *notes, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Spells a frame as valgrind's tools do: "0x11A8: grow (list.c:3)", or "... (in /lib/libc.so.6)"
 * where there is no source line. The caller frees it. */
char *export_valgrind_frame(const report *whole, uint32_t location_id, uint32_t depth);
