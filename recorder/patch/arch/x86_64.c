#include <Zydis/Zydis.h>
#include <dlfcn.h>

#include "recorder/patch/arch/instructions.h"

enum { TRAMPOLINE_OFFSET = 16, TRAP = 0xcc };

const uint8_t instructions_jump_bytes = 5;

static ZydisDecoder decoder;
static __typeof__(ZydisDecoderDecodeInstruction) *decode;

bool instructions_start(error *failure)
{
    if (decode != NULL)
        return true;
    char name[32];
    snprintf(name, sizeof name, "libZydis.so.%d.%d", (int)ZYDIS_VERSION_MAJOR(ZYDIS_VERSION),
             (int)ZYDIS_VERSION_MINOR(ZYDIS_VERSION));
    void *library = dlopen(name, RTLD_LAZY);
    if (library == NULL)
        return error_set(failure, "%s", dlerror());
    __typeof__(ZydisDecoderInit) *initialize = dlsym(library, "ZydisDecoderInit");
    initialize(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    decode = dlsym(library, "ZydisDecoderDecodeInstruction");
    return true;
}

bool instructions_need_landing_pads(UNUSED const uint8_t *properties, UNUSED size_t size)
{
    return false;
}

static instruction_flow flow_of(const ZydisDecodedInstruction *found, bool has_relative_operand)
{
    bool is_direct = found->raw.imm[0].is_relative;
    switch (found->mnemonic) {
    case ZYDIS_MNEMONIC_JMP:
        return is_direct ? FLOW_JUMP : has_relative_operand ? FLOW_IMPORT_JUMP : FLOW_END;
    case ZYDIS_MNEMONIC_CALL:
        /* `call *(%rax)` may be that of a TLS descriptor, which keeps all registers. */
        if (found->length == 2 && found->raw.modrm.mod == 0 && found->raw.modrm.rm == 0)
            return FLOW_NEXT;
        return is_direct ? FLOW_CALL : FLOW_POINTER_CALL;
    case ZYDIS_MNEMONIC_RET:
    case ZYDIS_MNEMONIC_UD2:
    case ZYDIS_MNEMONIC_HLT:
    case ZYDIS_MNEMONIC_INT3:
        return FLOW_END;
    default:
        return is_direct ? FLOW_BRANCH : FLOW_NEXT;
    }
}

/* Whether a branch is an ordinary conditional jump, rather than loop, jrcxz or xbegin. */
static bool is_conditional_jump(const ZydisDecodedInstruction *found)
{
    return found->opcode >> 4 == (found->opcode_map == ZYDIS_OPCODE_MAP_0F ? 8 : 7);
}

bool instructions_decode(const uint8_t *bytes, size_t size, uint64_t address, instruction *out)
{
    ZydisDecodedInstruction found;
    if (!ZYAN_SUCCESS(decode(&decoder, NULL, bytes, size, &found)))
        return false;
    bool is_direct = found.raw.imm[0].is_relative;
    bool has_relative_operand = !is_direct && found.attributes & ZYDIS_ATTRIB_IS_RELATIVE;
    int64_t distance = is_direct ? found.raw.imm[0].value.s : found.raw.disp.value;
    *out = (instruction){
        .target = address + found.length + (uint64_t)distance,
        .flow = flow_of(&found, has_relative_operand),
        .length = found.length,
        .relative_at = has_relative_operand ? found.raw.disp.offset : 0,
        .is_padding = found.mnemonic == ZYDIS_MNEMONIC_NOP || found.mnemonic == ZYDIS_MNEMONIC_INT3,
        .is_trap = found.mnemonic == ZYDIS_MNEMONIC_UD2 || found.mnemonic == ZYDIS_MNEMONIC_HLT ||
                   found.mnemonic == ZYDIS_MNEMONIC_INT3,
        .is_landing_pad = found.mnemonic == ZYDIS_MNEMONIC_ENDBR64,
    };
    if (found.mnemonic == ZYDIS_MNEMONIC_CALL)
        out->is_movable = is_direct || has_relative_operand;
    else if (out->flow == FLOW_BRANCH)
        out->is_movable = is_conditional_jump(&found);
    else /* A thread that waits in a system call is sent back to it, to restart it. */
        out->is_movable = found.mnemonic != ZYDIS_MNEMONIC_SYSCALL;
    return true;
}

/* What an instruction does with an operand that is relative to the code. */
static code_use use_of_operand(uint8_t opcode, uint8_t modrm, uint64_t operand_end)
{
    unsigned variant = modrm >> 3 & 7;
    bool has_byte = opcode == 0x80 || opcode == 0x83 || opcode == 0xc6;
    bool has_word = opcode == 0x81 || opcode == 0xc7;
    bool loads = opcode == 0x8b || (opcode < 0x40 && (opcode & 6) == 2); /* mov, add and so on */
    bool compares = opcode == 0x39 || ((has_byte || has_word) && variant == 7);
    bool transfers = opcode == 0xff && variant >= 2;
    return (code_use){operand_end + (has_word ? 4 : has_byte),
                      .kind = loads || compares || transfers ? USE_READS : USE_CHANGES};
}

/* Reads the byte at `at` as the one before a distance: the opcode of a call, jump or branch, or a
 * ModRM byte. */
static bool read_use(const use_search *self, size_t at, code_use *out)
{
    uint8_t byte = self->bytes[at], before = at > 0 ? self->bytes[at - 1] : 0;
    uint64_t end = self->address + at + 2;
    int32_t distance;
    if (byte == 0xeb || byte >> 4 == 7) { /* the distance is one byte */
        *out = (code_use){end, end + (uint64_t)(int8_t)self->bytes[at + 1], USE_CALLS};
        return true;
    }
    bool transfers = (byte & 0xfe) == 0xe8 || (before == 0x0f && byte >> 4 == 8);
    if ((!transfers && (byte & 0xc7) != 5) || at + sizeof distance >= self->size_bytes)
        return false;
    end += sizeof distance - 1;
    *out = transfers ? (code_use){end, .kind = USE_CALLS} : use_of_operand(before, byte, end);
    memcpy(&distance, self->bytes + at + 1, sizeof distance);
    out->target = out->end + (uint64_t)distance;
    return true;
}

bool instructions_next_use(use_search *self, code_use *out)
{
    enum { MARGIN_BYTES = 144 }; /* covers a distance of one byte, and an instruction's length */
    uint64_t start = self->address - self->lowest + MARGIN_BYTES;
    uint64_t width = self->highest - self->lowest + 2 * (uint64_t)MARGIN_BYTES;
    for (size_t at = self->offset; at + 1 < self->size_bytes; at++) {
        int32_t distance = 0;
        if (at + sizeof distance < self->size_bytes)
            memcpy(&distance, self->bytes + at + 1, sizeof distance);
        /* Nearly all bytes are far from the targets, and are no distance to them either. */
        if ((start + at <= width || start + at + (uint64_t)distance <= width) &&
            read_use(self, at, out)) {
            self->offset = at + 1;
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

static void put(code_writer *self, const void *bytes, size_t count)
{
    memcpy(self->bytes + self->length, bytes, count);
    self->length += count;
}

/* Sets the distance at `offset`, within the instruction that was put last. */
static void aim(code_writer *self, size_t offset, uint64_t target)
{
    int64_t distance = (int64_t)(target - (self->address + self->length));
    int32_t narrowed = (int32_t)distance;
    self->reaches &= narrowed == distance;
    memcpy(self->bytes + offset, &narrowed, sizeof narrowed);
}

static void put_relative(code_writer *self, const char *opcode, uint64_t target)
{
    put(self, opcode, strlen(opcode));
    self->length += sizeof(int32_t);
    aim(self, self->length - sizeof(int32_t), target);
}

#define JUMP "\xe9"
#define JUMP_THROUGH "\xff\x25"
#define PUSH_FROM "\xff\x35"
#define LOAD_XMM0 "\xf3\x0f\x7e\x05"
#define LANDING_PAD "\xf3\x0f\x1e\xfa"

/* A call becomes a push and a jump, so that the callee returns to the function itself. */
static void put_call(code_writer *self, const instruction *call, uint64_t return_address)
{
    bool is_direct = call->flow == FLOW_CALL;
    size_t push_and_jump_bytes = is_direct ? 11 : 12;
    put_relative(self, PUSH_FROM, self->address + self->length + push_and_jump_bytes);
    put_relative(self, is_direct ? JUMP : JUMP_THROUGH, call->target);
    put(self, &return_address, sizeof return_address);
}

/* Writes the equal of an instruction that was at `address`. Returns whether the code goes on. */
static bool put_moved(code_writer *self, const instruction *moved, const uint8_t *bytes,
                      uint64_t address)
{
    if (moved->flow == FLOW_CALL || moved->flow == FLOW_POINTER_CALL) {
        put_call(self, moved, address + moved->length);
        return false;
    }
    if (moved->flow == FLOW_JUMP) {
        put_relative(self, JUMP, moved->target);
    } else if (moved->flow == FLOW_BRANCH) {
        /* The opcode comes just before the distance, which has one byte or four. */
        uint8_t opcode = bytes[moved->length - (moved->length >= 6 ? 5 : 2)];
        put_relative(self, (char[]){0x0f, (char)(0x80 | (opcode & 15)), 0}, moved->target);
    } else {
        put(self, bytes, moved->length);
        if (moved->relative_at != 0)
            aim(self, self->length - moved->length + moved->relative_at, moved->target);
    }
    return instruction_goes_on(moved);
}

bool instructions_write_site(patch_site *site, UNUSED uint32_t landing_pad)
{
    memset(site->code, TRAP, sizeof site->code);
    code_writer code = {site->code, site->self, .reaches = true};
    put_relative(&code, site->keeps_registers ? PUSH_FROM : LOAD_XMM0,
                 site->self + offsetof(patch_site, self));
    put_relative(&code, JUMP_THROUGH, site->self + offsetof(patch_site, hook));

    code.length = TRAMPOLINE_OFFSET;
    site->original = site->self + TRAMPOLINE_OFFSET;
    put(&code, LANDING_PAD, strlen(LANDING_PAD));
    bool goes_on = true;
    size_t offset = 0;
    while (goes_on && offset < instructions_jump_bytes) {
        instruction next;
        const uint8_t *bytes = site->displaced + offset;
        if (!instructions_decode(bytes, site->displaced_bytes - offset, site->address + offset,
                                 &next))
            return false;
        site->moved[offset] = (uint8_t)code.length;
        goes_on = put_moved(&code, &next, bytes, site->address + offset);
        offset += next.length;
    }
    if (goes_on)
        put_relative(&code, JUMP, site->address + offset);

    code_writer jump = {site->jump, site->address, .reaches = true};
    put_relative(&jump, JUMP, site->self);
    site->jump_bytes = instructions_jump_bytes;
    return code.reaches && jump.reaches;
}
