/* Every instruction is one word, and only a few kinds depend on where they are. So this needs no
 * decoder. */

#include "recorder/patch/arch/instructions.h"

enum { WORD = 4, TRAMPOLINE_OFFSET = 32 };

#define JUMP 0x14000000U
#define JUMP_X16 0xd61f0200U
#define JUMP_X17 0xd61f0220U
#define LOAD_X 0x58000000U /* from an address relative to the code */
#define LOAD_D 0x5c000000U
#define NOTHING 0xd503201fU
#define LANDING_PAD 0xd503245fU /* bti c */
#define LANDING_PAD_FOR_JUMPS 0xd50324dfU
#define SIGN_WITH_A 0xd503233fU /* paciasp, which is a landing pad too */
#define SIGN_WITH_B 0xd503237fU
#define STRIP_SIGNATURE 0xd50320ffU

const uint8_t instructions_jump_bytes = WORD;

bool instructions_start(UNUSED error *failure)
{
    return true;
}

static uint32_t word_at(const uint8_t *bytes)
{
    uint32_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

/* GNU's note has 16 bytes of header, and AArch64's features come first: their type, their size,
 * and a word whose lowest bit is BTI. */
bool instructions_need_landing_pads(const uint8_t *properties, size_t size)
{
    return size >= 28 && word_at(properties + 16) == 0xc0000000 && word_at(properties + 24) & 1;
}

static uint64_t signed_field(uint32_t word, unsigned lowest, unsigned bits)
{
    uint64_t sign = (uint64_t)1 << (bits - 1);
    return ((word >> lowest & (2 * sign - 1)) ^ sign) - sign;
}

static bool is_jump_or_call(uint32_t word)
{
    return (word & 0x7c000000) == JUMP;
}

/* The width of the distance in a conditional branch, which starts at bit 5; or 0 for no such. */
static unsigned branch_bits(uint32_t word)
{
    if (word >> 24 == 0x54 || (word & 0x7e000000) == 0x34000000) /* b.cond, cbz, cbnz */
        return 19;
    return (word & 0x7e000000) == 0x36000000 ? 14 : 0; /* tbz, tbnz */
}

static bool makes_address(uint32_t word)
{
    return (word & 0x1f000000) == 0x10000000; /* adr, adrp */
}

static bool calls_pointer(uint32_t word)
{
    return (word & 0xfeff0000) == 0xd63f0000; /* blr, and its forms that authenticate */
}

static uint64_t target_of(uint32_t word, uint64_t address)
{
    if (is_jump_or_call(word))
        return address + signed_field(word, 0, 26) * WORD;
    if (branch_bits(word) != 0)
        return address + signed_field(word, 5, branch_bits(word)) * WORD;
    uint64_t distance = signed_field(word, 5, 19) * 4 + (word >> 29 & 3);
    return word >> 31 ? (address & -(uint64_t)4096) + distance * 4096 : address + distance;
}

static bool is_trap(uint32_t word)
{
    return word >> 16 == 0 || word >> 21 == 0xd42 >> 1; /* udf, brk */
}

static instruction_flow flow_of(uint32_t word)
{
    if (is_jump_or_call(word))
        return word >> 31 ? FLOW_CALL : FLOW_JUMP;
    if (branch_bits(word) != 0)
        return FLOW_BRANCH;
    if (calls_pointer(word))
        return FLOW_POINTER_CALL;
    if (word == JUMP_X17)
        return FLOW_IMPORT_JUMP;
    return is_trap(word) || word >> 25 == 0xd6 >> 1 ? FLOW_END : FLOW_NEXT;
}

bool instructions_decode(const uint8_t *bytes, size_t size, uint64_t address, instruction *out)
{
    if (size < WORD || address % WORD != 0)
        return false;
    uint32_t word = word_at(bytes);
    bool loads_nearby = (word & 0x3b000000) == 0x18000000, is_syscall = word >> 24 == 0xd4;
    bool signs_with_address = (word & 0xfffffbff) == 0xdac1a3fe; /* paciasppc, pacibsppc */
    *out = (instruction){
        .target = target_of(word, address),
        .flow = flow_of(word),
        .length = WORD,
        .is_padding = word == NOTHING || word == 0,
        .is_trap = is_trap(word),
        .is_landing_pad = word == LANDING_PAD || word == LANDING_PAD_FOR_JUMPS ||
                          word == SIGN_WITH_A || word == SIGN_WITH_B,
    };
    /* `add x0, x0, ...; blr` may call a TLS descriptor, which keeps all registers. */
    if ((word & 0xffc003ff) == 0x91000000 && size >= 2 * (size_t)WORD &&
        calls_pointer(word_at(bytes + WORD)))
        out->length = 2 * WORD;
    out->is_movable = out->length == WORD && !loads_nearby && !is_syscall && !signs_with_address &&
                      out->flow != FLOW_CALL && out->flow != FLOW_POINTER_CALL;
    return true;
}

/* A load or store at `at` has a fixed address if its base comes from an adrp shortly before, maybe
 * by way of an add. Finds that base. */
static bool find_base(const use_search *self, size_t at, uint64_t *base)
{
    enum { FARTHEST_BYTES = 64 * WORD };
    uint32_t wanted = word_at(self->bytes + at) >> 5 & 31;
    *base = 0;
    for (size_t back = WORD; back <= at && back <= FARTHEST_BYTES; back += WORD) {
        uint32_t word = word_at(self->bytes + at - back);
        if ((word & 0xffc0001f) == (0x91000000 | wanted)) { /* add */
            *base += word >> 10 & 0xfff;
            wanted = word >> 5 & 31;
        } else if ((word & 0x9f00001f) == (0x90000000 | wanted)) { /* adrp */
            *base += target_of(word, self->address + at - back);
            return true;
        }
    }
    return false;
}

bool instructions_next_use(use_search *self, code_use *out)
{
    const uint8_t *bytes = self->bytes;
    uint64_t address = self->address;
    bool seeks_data = self->highest - address >= self->size_bytes;
    for (size_t at = self->offset + -(address + self->offset) % WORD; at + WORD <= self->size_bytes;
         at += WORD) {
        uint32_t word = word_at(bytes + at);
        *out = (code_use){address + at + WORD, target_of(word, address + at), USE_CALLS};
        self->offset = at + WORD;
        if (is_jump_or_call(word) || branch_bits(word) != 0)
            return true;
        bool is_pair = (word & 0x3b800000) == 0x29000000,
             is_single = (word & 0x3b000000) == 0x39000000;
        if (seeks_data && (is_pair || is_single) && find_base(self, at, &out->target)) {
            out->target += is_pair ? signed_field(word, 15, 7) << (2 + (word >> 31))
                                   : (uint64_t)(word >> 10 & 0xfff) << (word >> 30);
            out->kind = word >> 22 & 1 ? USE_READS : USE_CHANGES;
            return true;
        }
    }
    return false;
}

typedef struct {
    uint8_t *bytes;
    uint64_t address; /* of the first byte */
    size_t length;
    bool reaches; /* all targets so far */
} code_writer;

static void put(code_writer *self, uint32_t word)
{
    memcpy(self->bytes + self->length, &word, sizeof word);
    self->length += sizeof word;
}

static void put_jump(code_writer *self, uint64_t target)
{
    uint64_t here = self->address + self->length;
    uint32_t word = JUMP | ((target - here) / WORD & 0x3ffffff);
    self->reaches &= target_of(word, here) == target;
    put(self, word);
}

/* Loads a register from a later part of the site. */
static void put_load(code_writer *self, uint32_t opcode, uint32_t number, size_t offset)
{
    put(self, opcode | (uint32_t)(offset - self->length) / WORD << 5 | number);
}

/* Writes the equal of the site's one displaced instruction, and the way back. */
static bool put_moved(code_writer *self, const patch_site *site)
{
    instruction moved;
    if (!instructions_decode(site->displaced, site->displaced_bytes, site->address, &moved))
        return false;
    uint32_t word = word_at(site->displaced);
    if (moved.flow == FLOW_JUMP) {
        put_jump(self, moved.target);
        return true;
    }
    if (moved.flow == FLOW_BRANCH) { /* to the jump after the next */
        put(self, (word & ~(((1U << branch_bits(word)) - 1) << 5)) | 2 << 5);
    } else if (makes_address(word)) {
        size_t offset = PATCH_CODE_BYTES - sizeof moved.target;
        memcpy(self->bytes + offset, &moved.target, sizeof moved.target);
        put_load(self, LOAD_X, word & 31, offset);
    } else {
        put(self, word);
    }
    put_jump(self, site->address + WORD);
    if (moved.flow == FLOW_BRANCH)
        put_jump(self, moved.target);
    return true;
}

/* A landing pad that signs the return address has run before the jump. The stub takes the signature
 * off, and the trampoline signs the address that it is given. */
bool instructions_write_site(patch_site *site, uint32_t landing_pad)
{
    bool signs = landing_pad == SIGN_WITH_A || landing_pad == SIGN_WITH_B;
    memset(site->code, 0, sizeof site->code);
    code_writer code = {site->code, site->self, .reaches = true};
    if (signs)
        put(&code, STRIP_SIGNATURE);
    put_load(&code, site->keeps_registers ? LOAD_X : LOAD_D, site->keeps_registers ? 17 : 0,
             offsetof(patch_site, self));
    put_load(&code, LOAD_X, 16, offsetof(patch_site, hook));
    put(&code, JUMP_X16);

    code.length = TRAMPOLINE_OFFSET;
    site->original = site->self + TRAMPOLINE_OFFSET;
    put(&code, signs ? landing_pad : LANDING_PAD);
    code_writer jump = {site->jump, site->address, .reaches = true};
    put_jump(&jump, site->self);
    site->jump_bytes = instructions_jump_bytes;
    return put_moved(&code, site) && code.reaches && jump.reaches;
}
