/* The recorder's main loop. */
#ifndef RECORD_SERVE_H
#define RECORD_SERVE_H

#include "record/recorder.h"

/* Records until the run's last process has ended and the file is closed. Returns NULL, or why
 * recording had to end early. */
const char *serve_run(recorder *self);

#endif
