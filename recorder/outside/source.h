/* The memory of a process that has no shim. A source answers
 * a channel's questions, and fills in the window, as the shim would. */
#ifndef RECORDER_OUTSIDE_SOURCE_H
#define RECORDER_OUTSIDE_SOURCE_H

#include <stdio.h>

#include "common/wire/outside.h"
#include "recorder/inspect/capture.h"

typedef struct {
    outside_job *job;
    int32_t pid;
    int32_t tid; /* through which /proc is read */
    int file;    /* /proc/PID/mem of the process or of its copy */
    FILE *smaps;
    memory_map map;            /* of a running process, only its regions before the stop */
    char name[16], *arguments; /* which are separated by NULs */
    size_t argument_bytes;
    uint64_t auxiliary[128]; /* the start of its auxiliary vector */
    ARRAY(struct found_module) modules;
} memory_source;

/* Each takes a source that has only its job, and a file of -1. Free it whatever the result. */
bool source_open_process(memory_source *self, error *failure);
void source_free(memory_source *self);

/* Has the tracer take its next step. Returns false if it has given up. */
bool source_step(const memory_source *self);

/* The `answer` of a channel. */
bool source_answer(void *source, wire_question question);

/* Returns how many bytes were read, and zeroes the rest. */
size_t source_read(const memory_source *self, uint64_t address, void *out, size_t size_bytes);

/* The value of an AT_ entry of the auxiliary vector, or 0. */
uint64_t source_auxiliary(const memory_source *self, uint64_t type);

/* Finds the modules from memory alone, so they may be static and stripped. Adds them to the draft
 * and to `code`, and tells the window which is libc and which an allocator. */
void source_find_modules(memory_source *source, profile_draft *draft, code_map *code);

/* Gives a capture their files, which stay open, and the places of their thread-local variables. */
void source_complete_modules(const memory_source *source, process_capture *capture);

#endif
