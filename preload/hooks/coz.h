/* The body of the hook through which coz.h asks for the counter of a progress point. */
#ifndef PRELOAD_HOOKS_COZ_H
#define PRELOAD_HOOKS_COZ_H

#include "preload/record/coz.h"

typedef coz_counter *coz_get_function(int type, const char *name);

/* `original` is NULL unless Coz itself is loaded. */
coz_counter *hook_coz_get_counter(coz_get_function *original, int type, const char *name);

#endif
