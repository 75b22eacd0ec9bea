/* Finds the heaps that glibc's malloc has mapped, which no hook sees, by their headers. Their free
 * chunks are full of old pointers, so they must not be taken for roots. */
#ifndef RECORDER_INSPECT_GLIBC_HEAPS_H
#define RECORDER_INSPECT_GLIBC_HEAPS_H

#include "recorder/inspect/capture.h"

/* Paints those among the USE_UNKNOWN areas as USE_ALLOCATOR. The census must have its index. */
void glibc_heaps_paint(process_capture *capture);

#endif
