/* The words that a program has left with the kernel, which hands them back later: the user data of
 * what an epoll watches and of an io_uring's requests, and the values of POSIX timers. One may be a
 * block's only pointer. */
#pragma once

#include "common/base/base.h"

typedef ARRAY(uint64_t) word_list;

typedef struct {
    word_list words;
    bool is_unlisted;             /* the process's descriptors could not be read */
    bool has_ring, has_busy_ring; /* the kernel does not show the data of a request under way */
    uint64_t memory_files, memory_file_bytes; /* those that it has open, and the pages in them */
} kernel_words;

/* Whether a file, by its name in /proc, has no disk behind it. */
static inline bool is_memory_file(const char *name)
{
    return text_starts_with(name, "/memfd:") || text_starts_with(name, "/dev/shm/");
}

/* Reads those of a stopped process from /proc. `tid` is any live thread. */
kernel_words kernel_words_read(int32_t pid, int32_t tid);

/* Adds those of one io_uring, given the path of its fdinfo. */
void kernel_words_add_ring(const char *path, kernel_words *out);
