/* What every file outside the shim may use: the common parts of libc, and the helpers of this
 * folder that are needed everywhere. Each module's header leads here, so no file includes these
 * itself. */
#pragma once

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "common/base/error.h"
#include "common/base/locals.h"
#include "common/base/number.h"
#include "common/base/order.h"
#include "common/base/search.h"
#include "common/base/text.h"
#include "common/base/units.h"
