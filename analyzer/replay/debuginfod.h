/* Names stripped modules from debuginfod's cache, and from its servers if DEBUGINFOD_URLS is set.
 */
#pragma once

#include "common/model/profile.h"

/* Call it before making a site index of the catalog. A server that fails gives a warning. */
void debuginfod_name_modules(profile *loaded);
