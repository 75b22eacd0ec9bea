/* Lists the pages of a process that have content. The rules of system.h hold here too. */
#pragma once

#include "common/wire/inspect.h"

/* Answers QUESTION_PAGES, and returns whether it listed a page as swapped. If the page map cannot
 * be opened, the answer is about the calling process. For one thread at a time. */
bool pages_answer(wire_window *window, const char *pagemap_path, uint64_t page_bytes);
