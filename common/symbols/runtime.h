/* Knows the libraries that come with the language, by the names of their files. */
#pragma once

#include "common/base/base.h"

/* The C, C++, Rust and Fortran runtimes, the loader, allocators and heapprof's own library. */
bool runtime_has_module(const char *path);

/* The same, less libc and the loader. malloc is no frame, so those two end a stack only where they
 * allocate for work of their own, such as fopen. */
bool runtime_allocates_for_callers(const char *path);

/* CPython with its standard modules, Node and the JVM, wherever they are installed. */
bool runtime_is_interpreter(const char *path);

/* The code that a process generates is one module, whose path is that of its perf map. */
#define PERF_MAP_PREFIX "/tmp/perf-"
bool runtime_is_generated(const char *path);
