/* Gets the shim into a process, through a borrowed thread. */
#pragma once

#include "common/trace/borrow.h"
#include "launcher/attach/survey.h"

#define CALL_FAILED "it ended, or a call into it failed"

/* Has the thread dlopen the shim: by its path if the process can read that, or else from a copy. */
bool delivery_load_shim(borrowed_thread *thread, const process_survey *survey, const char *path,
                        error *failure);

/* Finds the entry point of the shim in the process, if that is the same build as the file. */
bool delivery_find_entry(const tracer *process, const process_survey *survey, const char *path,
                         uint64_t *entry, error *failure);

/* A file that the process has been given as a descriptor. */
typedef struct {
    int descriptor; /* the process's; -1 if it has none */
    char path[64];  /* by which the thread can open it */
} handed_file;

/* Whether the process has some file at this path. */
bool delivery_is_visible(const borrowed_thread *thread, const char *path);

/* Copies a file into the process. Take it back with delivery_close, whatever the result. */
bool delivery_hand_over(borrowed_thread *thread, const char *path, handed_file *out);
void delivery_close(borrowed_thread *thread, const handed_file *file);
