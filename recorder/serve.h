/* The recorder's main loop. */
#pragma once

#include "recorder/recorder.h"

/* Records until the run's last process has ended and the file is closed. Returns NULL, or why
 * recording had to end early. */
const char *serve_run(recorder *self);
