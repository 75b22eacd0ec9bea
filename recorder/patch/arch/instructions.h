/* What planning needs to know of the processor: what an instruction does to the flow of control,
 * and how to write a site. */
#pragma once

#include "common/base/base.h"
#include "common/wire/patch_plan.h"

typedef enum {
    FLOW_NEXT,
    FLOW_BRANCH, /* to `target`, or on */
    FLOW_JUMP,
    FLOW_CALL,
    FLOW_POINTER_CALL,
    FLOW_IMPORT_JUMP, /* through a pointer at a fixed address, as in a PLT */
    FLOW_END,         /* a return, a trap, or any other jump through a pointer */
} instruction_flow;

typedef struct {
    uint64_t target; /* of a branch, jump or call; or the operand that is relative to the code */
    instruction_flow flow;
    uint8_t length;
    uint8_t relative_at; /* where in its bytes the distance to that operand is, or 0 */
    bool is_padding;     /* of the kind that fills the gaps between functions */
    bool is_landing_pad; /* which must stay where calls through pointers arrive */
    bool is_trap;
    bool is_movable;
} instruction;

/* The length of the jump that patches a function. */
extern const uint8_t instructions_jump_bytes;

/* Call before any other. It loads the decoder, which most runs never need. */
bool instructions_start(error *failure);

/* Whether the loader has the processor check the landing pads of a module with these properties,
 * which are the bytes of its PT_GNU_PROPERTY. */
bool instructions_need_landing_pads(const uint8_t *properties, size_t size);

/* Decodes the first instruction of `size` bytes that are at `address`. */
bool instructions_decode(const uint8_t *bytes, size_t size, uint64_t address, instruction *out);

/* Fills in `code`, `original`, `jump` and `moved` from the site's other fields. Returns false if
 * something is out of reach from where the site is. `landing_pad` is the function's, or 0. */
bool instructions_write_site(patch_site *site, uint32_t landing_pad);

typedef enum {
    USE_CALLS /* or jumps to */,
    USE_READS,
    USE_CHANGES /* or takes the address */
} use_kind;

typedef struct {
    uint64_t end; /* of the instruction */
    uint64_t target;
    use_kind kind;
} code_use;

typedef struct {
    const uint8_t *bytes;
    size_t size_bytes;
    uint64_t address;         /* of the first byte */
    uint64_t lowest, highest; /* targets beyond these may be passed over */
    size_t offset;            /* where the search goes on */
} use_search;

/* Finds the next bytes that read as a use of a fixed address. It decodes nothing, so it is quick
 * enough for all of a program's code. */
bool instructions_next_use(use_search *self, code_use *out);

static inline bool instruction_goes_on(const instruction *self)
{
    return self->flow != FLOW_JUMP && self->flow != FLOW_IMPORT_JUMP && self->flow != FLOW_END;
}
