/* Infers what the profiles of earlier formats do not store, from what they do. */
#ifndef COMMON_STORE_MIGRATE_H
#define COMMON_STORE_MIGRATE_H

#include "common/model/profile.h"

/* Call once the whole profile is loaded. Does nothing to one of the current format. */
void migrate_profile(profile *loaded);

#endif
