/* Follows the flow of control through the machine code in a file. Addresses are the file's. */
#pragma once

#include "common/symbols/elf_file.h"
#include "recorder/patch/arch/instructions.h"

typedef struct {
    uint64_t address, size_bytes;
    const uint8_t *bytes;
    bool needs_landing_pads;
} code_segment;

typedef ARRAY(code_segment) machine_code;

/* Finds the segments that are executable and not writable. They last until the file is closed. */
machine_code code_walk_segments(const elf_file *file);

/* The code from an address to the end of its segment, or NULL. */
const uint8_t *code_walk_bytes(const machine_code *code, uint64_t address, size_t *size_bytes);

bool code_walk_decode(const machine_code *code, uint64_t address, instruction *out);

typedef enum { WALK_ON, WALK_TURN_BACK /* from this way only */, WALK_END } walk_choice;

typedef walk_choice code_visitor(void *context, uint64_t address, const instruction *found);

/* Visits the instructions that branches and jumps lead to from `start`, each once, and with
 * `into_calls` those of the functions called. Gives up after some tens of thousands.
 * Returns whether the visitor ended the walk. */
bool code_walk(const machine_code *code, uint64_t start, bool into_calls, code_visitor *visit,
               void *context);
