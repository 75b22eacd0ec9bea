/* Puts the records of all rings in order. preload/wire.h says why this needs no waiting. */
#ifndef RECORD_MERGE_H
#define RECORD_MERGE_H

#include "record/recorder.h"

/* Handles every record that was published before the call, and maybe some more. */
void merge_round(recorder *self);

#endif
