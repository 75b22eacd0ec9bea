/* An open ELF file, which may be anything that a path or a descriptor led to. */
#pragma once

#include <gelf.h>

#include "common/base/base.h"

enum { MAX_BUILD_ID_BYTES = 64 };

typedef struct {
    char text[2 * MAX_BUILD_ID_BYTES + 1]; /* lower-case hexadecimal, or "" */
} build_id;

/* All zeroes is a closed file. */
typedef struct {
    Elf *elf;
    int descriptor;
    struct stat status; /* when it was opened */
    bool mapped;        /* otherwise sections are copied as they are first used */
    build_id id;
} elf_file;

/* Takes the descriptor over, and closes it on failure: when it is no regular ELF file. */
bool elf_file_adopt(elf_file *self, int descriptor);
bool elf_file_open(elf_file *self, const char *path);
void elf_file_close(elf_file *self);

/* Opens a regular file for reading, and gives -1 for all else. Never waits. */
int open_regular_file(const char *path);

/* Whether two readings of a file's status are of the same file with the same contents. */
bool file_is_unchanged(const struct stat *before, const struct stat *after);

/* False once a mapped file has been written to, when touching its pages could fault. */
bool elf_file_is_readable(const elf_file *self);

/* A mapped file can also be cut short while it is being read. After this call, which handles SIGBUS
 * for the whole process, its missing pages read as zeroes. Readers take those for damaged data. */
void elf_file_survive_truncation(void);

bool elf_file_has_dwarf(const elf_file *self);

typedef struct {
    const Elf64_Sym *entries;
    size_t count;
    const char *strings; /* ends with a NUL */
    size_t strings_size;
} elf_symbols;

/* Reads the table of type SHT_SYMTAB or SHT_DYNSYM. It lasts until the file is closed. */
bool elf_file_symbols(const elf_file *self, uint32_t type, elf_symbols *out);

/* The string at `offset` among a table's names, or "". */
const char *elf_symbols_string(const elf_symbols *self, uint64_t offset);

/* The first section of a type, or NULL. */
Elf_Scn *elf_file_section(const elf_file *self, uint32_t type, GElf_Shdr *header);

/* Gives "" for a size below 1. */
build_id build_id_from_bytes(const void *bytes, ssize_t size);
