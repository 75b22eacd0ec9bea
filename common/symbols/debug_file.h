/* Finds the separate files that hold a module's debug information. Never uses the network. */
#pragma once

#include <elfutils/libdw.h>

#include "common/symbols/elf_file.h"

/* Opens the debug file of `binary`, which was loaded from `path`. It is looked for by build id and
 * by debug link: beside the binary, in HEAPPROF_DEBUG_DIRS and in /usr/lib/debug. It must have the
 * binary's build id or, where there is none, the link's checksum. */
bool debug_file_open(elf_file *out, const elf_file *binary, const char *path);

/* How large the DWARF of the module at `path` is once it is unpacked, wherever that is kept. */
uint64_t debug_file_dwarf_bytes(const char *path);

/* Opens a module that was loaded from `path`, or its debug file, in those places. */
bool debug_file_open_module(elf_file *out, build_id id, const char *path);

/* Opens the file in which dwz put what `dwarf`, read from `owner`, shares with other modules.
 * Returns false if one is needed and is missing. If none is needed, `out` stays closed. */
bool debug_file_open_shared(elf_file *out, Dwarf *dwarf, const elf_file *owner);

/* The build id of that shared file for the debug file at `path`, or "". */
build_id debug_file_shared_id(const char *path);

/* Opens PATH.dwp, the package of the split DWARF of `binary`, which was loaded from `path`. It is
 * looked for where a debug file is. Its units have ids, so another build's does no harm. */
bool debug_file_open_package(elf_file *out, const elf_file *binary, const char *path);
