/* All that names one module's addresses: its file, its debug file, and their tables. */
#pragma once

#include "common/debuginfo/frame_rule.h"
#include "common/symbols/dwarf_index.h"
#include "common/symbols/variables.h"
#include "common/wire/wire.h"

typedef struct module_reader module_reader;

/* Takes over `file`, which was loaded from `path`. `strings` must outlive the reader. */
module_reader *module_reader_create(elf_file *file, const char *path, bool with_dwarf,
                                    string_pool *strings);
void module_reader_destroy(module_reader *self);

/* See elf_file_is_readable. A reader that is not may only be destroyed. */
bool module_reader_is_readable(const module_reader *self);

/* Whether it found more than the dynamic symbols that a stripped file keeps. */
bool module_reader_has_symbols(const module_reader *self);

/* At most how much of its files the reader has copied into memory. */
uint64_t module_reader_copied_bytes(const module_reader *self);

/* Fills `out`, innermost first, and returns how many frames there are, which is at least one. */
size_t module_reader_find(module_reader *self, uint64_t address, frame out[MAX_INLINED_FRAMES]);

/* Finds the type that the frame at `depth` of a call allocates, if DWARF tells: the type argument
 * of a function that `is_generic`, or else the class whose constructor follows a `new`. The second
 * gives its name and size to the call. */
bool module_reader_allocated(module_reader *self, uint64_t address, size_t depth, bool is_generic,
                             Dwarf_Die *out);
void module_reader_type_call(module_reader *self, location *call, size_t depth, bool is_generic);

/* Both last as long as the reader. The second is NULL for a module without DWARF. */
const variable_table *module_reader_variables(module_reader *self);
dwarf_index *module_reader_dwarf(module_reader *self);
Dwarf_CFI *module_reader_frames(module_reader *self); /* its .eh_frame, or NULL */

/* How to unwind from an address that .eh_frame does not cover. See frame_rule_find. */
wire_unwind_answer module_reader_unwind(module_reader *self, uint64_t address, int frame_pointer,
                                        frame_rule *out);

typedef enum {
    LACK_SYMBOLS,        /* it is stripped */
    LACK_DWARF,          /* it has symbols alone */
    LACK_DEBUG_FILE,     /* which it links to */
    LACK_READABLE_DWARF, /* that is damaged, or its dwz file is missing */
    LACK_SPLIT_DWARF,
    LACK_IN_PART, /* its DWARF does not cover all its code */
} lines_lack;

/* Why the addresses that were looked up have no lines. */
lines_lack module_reader_lack(const module_reader *self);

/* Appends `frames` to the catalog, as those of `call`. */
void location_set_frames(run_catalog *catalog, location *call, const frame *frames, size_t count);
