/* Bytes as a file with a path, for what reads the files that people type. */
#pragma once

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define TYPED_FILE "/dev/fd/99"

/* Makes TYPED_FILE hold the bytes until the next call, and returns that path. */
static inline const char *typed_file(const void *bytes, size_t size)
{
    int file = memfd_create("typed", 0);
    if (file < 0 || write(file, bytes, size) != (ssize_t)size || dup2(file, 99) < 0)
        abort();
    close(file);
    return TYPED_FILE;
}
