/* Names the members that close a cycle of pointers. */
#pragma once

#include "recorder/types/heap_types.h"

/* As a cycle_namer of recorder/reach/lost.h. The text is in the view's pool. */
const char *cycles_name(const heap_types *types, const node_list *members);
