/* A run of one inspection, of a process that has no shim or of a core file. */
#pragma once

#include "recorder/outside/source.h"
#include "recorder/recorder.h"

/* Inspects an open source, and finishes the profile. If the tracer is why it fails, the job has the
 * reason. */
bool snapshot_record(recorder *self, memory_source *source, error *failure);
