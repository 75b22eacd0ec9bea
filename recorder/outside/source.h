/* The memory of a process that has no shim, running or in a core file. A source answers
 * a channel's questions, and fills in the window, as the shim would. */
#pragma once

#include "common/symbols/elf_file.h"
#include "common/wire/outside.h"
#include "recorder/inspect/capture.h"

typedef struct {
    address_range range;
    uint64_t offset; /* in the core file */
} stored_range;

typedef struct {
    outside_job *job;
    int32_t pid;
    int32_t tid; /* through which /proc is read; 0 for a core, whose pid may be another's by now */
    int file, copy_file; /* /proc/PID/mem of the process, and of its copy once it has one */
    FILE *smaps;
    memory_map map;            /* of a running process, only its regions before the stop */
    char name[16], *arguments; /* which are separated by NULs */
    size_t argument_bytes;
    uint64_t auxiliary[128]; /* the start of its auxiliary vector */
    ARRAY(struct found_module) modules;
    code_range program;

    elf_file core;              /* closed for a running process */
    ARRAY(stored_range) stored; /* by address */
    uint64_t whole_bytes;       /* the size that the file should have */
    uint32_t vector_word_count;
    int fatal_signal; /* or 0 */
} memory_source;

/* Each takes a source that has only its job, and a file of -1. Free it whatever the result. */
bool source_open_process(memory_source *self, error *failure);
bool source_open_core(memory_source *self, const char *path, error *failure);
void source_free(memory_source *self);

/* Has the tracer take its next step. Returns false if it has given up. */
bool source_step(const memory_source *self);

/* The `answer` of a channel. */
bool source_answer(void *source, wire_question question);

/* Returns how many bytes were read, and zeroes the rest. */
size_t source_read(const memory_source *self, uint64_t address, void *out, size_t size_bytes);

/* The value of an AT_ entry of the auxiliary vector, or 0. */
static inline uint64_t source_auxiliary(const memory_source *self, uint64_t type)
{
    for (size_t i = 0; i < COUNT_OF(self->auxiliary); i += 2)
        if (self->auxiliary[i] == type)
            return self->auxiliary[i + 1];
    return 0;
}

/* Finds the modules from memory alone, so they may be static and stripped. Adds them to the draft
 * and to `code`, and tells the window which is libc and which an allocator. */
void source_find_modules(memory_source *source, profile_draft *draft, code_map *code);

/* Gives a capture their files, which stay open, and the places of their thread-local variables. */
void source_complete_modules(const memory_source *source, process_capture *capture);

/* Call after source_find_modules. Writes the smaps that the process would have had, and warns of a
 * core that is cut short or filtered. Returns what memory it lacks, as a reason; or NULL. */
const char *source_describe_core(memory_source *self, profile_draft *draft);

/* A core's part of source_read, which returns as pread does, and of QUESTION_PAGES. */
ssize_t source_read_core(const memory_source *self, uint64_t address, void *out, size_t size_bytes);
void source_list_core_pages(const memory_source *self, wire_window *window);
