/* What one file has of allocators: how to patch them, and which calls that leaves unseen. An
 * allocator counts as seen only on evidence that each way into it is patched or unused. */
#pragma once

#include "recorder/patch/planner.h"

/* All zeroes is a file that was not read. Texts are NULL, or sentences that follow its path. */
typedef struct {
    bool is_read, is_planned;
    struct stat file; /* when it was read */
    entry_list entries;
    char *unpatched;  /* what is missed as long as the module is not patched */
    char *unfollowed; /* what is missed in any case */
    planned_sites sites;
    char *failure; /* why it cannot be patched */
    char *gap;     /* what is missed although it is patched */
} module_study;

/* Fills in the fields before `sites`. Every module is read, so this is quick for most. */
void study_read(module_study *self, const elf_file *file, const char *path, bool is_program);

/* Fills in the rest, after study_read. */
void study_plan(module_study *self, const elf_file *file, const char *path, bool is_program);

void study_free(module_study *self);
