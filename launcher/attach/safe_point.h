/* Decides whether a stopped process can be worked on now, and on which thread. */
#ifndef LAUNCHER_ATTACH_SAFE_POINT_H
#define LAUNCHER_ATTACH_SAFE_POINT_H

#include "launcher/attach/survey.h"

/* Whether no thread holds a lock of the loader. One that does is first given a moment to finish. */
bool safe_point_free_loader(tracer *process, const process_survey *survey);

/* Returns a thread that can make calls, or NULL. `for_dlopen` says that they use the allocator. */
traced_thread *safe_point_find(tracer *process, const process_survey *survey, bool for_dlopen);

#endif
