/* Learns how a process has set up LeakSanitizer, whose settings count here too. */
#pragma once

#include "recorder/inspect/roots.h"

/* Reads what /proc has, so call it while the process is stopped. `strings` may be any pool. */
void sanitizer_read_process(int32_t pid, string_pool *strings, sanitizer_settings *out);

/* Calls those of the sanitizer's hooks that the program defines. */
void sanitizer_call_hooks(process_capture *capture, root_table *roots, string_pool *strings,
                          sanitizer_settings *out);
