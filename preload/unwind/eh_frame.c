/* An FDE points to a common information entry (CIE). The instructions of both fill in a table with
 * a row for each stretch of code. Only the CFA and two columns of it matter here. */
#include "preload/unwind/eh_frame.h"

/* DWARF's DW_CFA_ values. The last three hold an operand in their low six bits. */
enum {
    CFA_NOP = 0x00,
    CFA_ADVANCE_1 = 0x02,
    CFA_ADVANCE_2 = 0x03,
    CFA_ADVANCE_4 = 0x04,
    CFA_REMEMBER_STATE = 0x0a,
    CFA_RESTORE_STATE = 0x0b,
    CFA_DEFINE = 0x0c,
    CFA_DEFINE_REGISTER = 0x0d,
    CFA_DEFINE_OFFSET = 0x0e,
    CFA_NEGATE_RETURN_SIGNING = 0x2d,
    CFA_ARGUMENTS_SIZE = 0x2e,
    CFA_ADVANCE = 0x40,
    CFA_OFFSET = 0x80,
    CFA_RESTORE = 0xc0,
};

/* How a pointer is encoded (DW_EH_PE_). */
enum { ENCODED_RELATIVE_4_BYTES = 0x1b, ENCODED_SIZE_MASK = 7, ENCODED_4_BYTES = 3 };

enum { RETURN_COLUMN = ARCH_HAS_LINK_REGISTER ? (int)ARCH_REGISTER_LINK : (int)ARCH_REGISTER_IP };
enum { MAX_REMEMBERED_ROWS = 4, LONG_ENTRY_BYTES = 768 };

/* A read past the end gives 0, and sets `failed`. */
typedef struct {
    const uint8_t *next, *end;
    bool failed;
} reader;

typedef struct {
    uint32_t cfa_register, cfa_offset;
    int64_t ip_offset, bp_offset; /* from the CFA; 0 if the register is not saved */
} table_row;

typedef struct {
    uint32_t code_unit;
    int32_t data_unit;
    address_range code;  /* from where the row begins to the end of the entry's code */
    uint64_t step_bytes; /* if not 0, the row is complete, and the next begins this much further */
    reader instructions; /* the FDE's that are yet to be followed */
    table_row row, initial, remembered[MAX_REMEMBERED_ROWS];
    uint32_t remembered_count;
} table_state;

/* Where the last search of a long entry stopped. A function with thousands of calls, as generated
 * code has, would otherwise be read from its start for each of them. */
static table_state paused;
static uintptr_t paused_entry; /* or 0 */

static uint8_t read_byte(reader *self)
{
    if (LIKELY(self->next < self->end))
        return *self->next++;
    self->failed = true;
    return 0;
}

static uint32_t read_fixed(reader *self, int size_bytes)
{
    uint32_t value = 0;
    for (int i = 0; i < size_bytes; i++)
        value |= (uint32_t)read_byte(self) << 8 * i;
    return value;
}

/* An unsigned LEB128 number, of up to 28 bits. */
static uint32_t read_number(reader *self)
{
    uint32_t value = 0;
    for (int shift = 0; shift < 28; shift += 7) {
        uint8_t byte = read_byte(self);
        value |= (uint32_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    self->failed = true;
    return 0;
}

/* Splits off the next `size_bytes`. */
static reader read_block(reader *self, size_t size_bytes)
{
    self->failed |= size_bytes > (size_t)(self->end - self->next);
    reader block = {self->next, self->next + (self->failed ? 0 : size_bytes), self->failed};
    self->next = block.end;
    return block;
}

/* Both kinds of entry start with their length. */
static reader open_entry(address_range readable, uintptr_t entry)
{
    if (!range_holds(readable, entry))
        entry = readable.start + readable.size;
    reader rest = {(const uint8_t *)entry, (const uint8_t *)readable.start + readable.size, false};
    return read_block(&rest, read_fixed(&rest, 4));
}

/* Reads a CIE up to its instructions. Returns whether it is of the kind that compilers write. */
static bool read_common_head(reader *from, table_state *table)
{
    if (read_fixed(from, 4) != 0 || read_byte(from) != 1 || read_byte(from) != 'z')
        return false;
    reader letters = *from;
    while (read_byte(from) != '\0')
        continue;
    table->code_unit = read_number(from);
    uint8_t data_unit = read_byte(from); /* a signed LEB128 number, which is -4 or -8 */
    table->data_unit = data_unit - 0x80;
    if (data_unit >> 6 != 1 || read_byte(from) != RETURN_COLUMN)
        return false;
    reader data = read_block(from, read_number(from));
    uint8_t letter = read_byte(&letters);
    if (letter == 'P') { /* the routine for exceptions */
        if ((read_byte(&data) & ENCODED_SIZE_MASK) != ENCODED_4_BYTES)
            return false;
        read_block(&data, 4);
        letter = read_byte(&letters);
    }
    if (letter == 'L') { /* how its tables are found */
        read_byte(&data);
        letter = read_byte(&letters);
    }
    return letter == 'R' && read_byte(&data) == ENCODED_RELATIVE_4_BYTES &&
           read_byte(&letters) == '\0' && !from->failed;
}

static bool note_saved(table_state *self, uint32_t column, uint32_t units)
{
    int64_t offset = (int64_t)units * self->data_unit;
    if (column == RETURN_COLUMN)
        self->row.ip_offset = offset;
    else if (column == ARCH_REGISTER_BP)
        self->row.bp_offset = offset;
    return offset != 0 && offset >= INT32_MIN && column != ARCH_REGISTER_SP;
}

static void note_restored(table_state *self, uint32_t column)
{
    if (column == RETURN_COLUMN)
        self->row.ip_offset = self->initial.ip_offset;
    else if (column == ARCH_REGISTER_BP)
        self->row.bp_offset = self->initial.bp_offset;
}

/* Returns false for an instruction that is not followed here. */
static bool follow_instruction(table_state *self, reader *from)
{
    uint8_t opcode = read_byte(from), operand = opcode % CFA_ADVANCE;
    switch (opcode >= CFA_ADVANCE ? opcode - operand : opcode) {
    case CFA_ADVANCE:
        self->step_bytes = (uint64_t)operand * self->code_unit;
        return true;
    case CFA_ADVANCE_1:
    case CFA_ADVANCE_2:
    case CFA_ADVANCE_4:
        self->step_bytes =
            (uint64_t)read_fixed(from, 1 << (opcode - CFA_ADVANCE_1)) * self->code_unit;
        return true;
    case CFA_OFFSET:
        return note_saved(self, operand, read_number(from));
    case CFA_RESTORE:
        note_restored(self, operand);
        return true;
    case CFA_DEFINE:
        self->row.cfa_register = read_number(from);
        self->row.cfa_offset = read_number(from);
        return true;
    case CFA_DEFINE_REGISTER:
        self->row.cfa_register = read_number(from);
        return true;
    case CFA_DEFINE_OFFSET:
        self->row.cfa_offset = read_number(from);
        return true;
    case CFA_REMEMBER_STATE:
        if (self->remembered_count == MAX_REMEMBERED_ROWS)
            return false;
        self->remembered[self->remembered_count++] = self->row;
        return true;
    case CFA_RESTORE_STATE:
        if (self->remembered_count == 0)
            return false;
        self->row = self->remembered[--self->remembered_count];
        return true;
    case CFA_ARGUMENTS_SIZE: /* matters only to a landing pad */
        read_number(from);
        return true;
    case CFA_NEGATE_RETURN_SIGNING: /* a walk strips every return address */
        return ARCH_HAS_LINK_REGISTER;
    default:
        return opcode == CFA_NOP;
    }
}

/* Goes on to the row that holds `address`, which is within the table's `code`. */
static bool follow_instructions(table_state *self, reader *from, uintptr_t address)
{
    while (self->step_bytes <= address - self->code.start) {
        self->code.start += self->step_bytes;
        self->code.size -= self->step_bytes;
        self->step_bytes = 0;
        if (from->next == from->end)
            break;
        if (!follow_instruction(self, from))
            return false;
    }
    return !from->failed;
}

/* Sets up the table's first row. */
static bool open_table(table_state *self, address_range readable, uintptr_t entry)
{
    reader own = open_entry(readable, entry);
    uintptr_t field = (uintptr_t)own.next;
    reader common = open_entry(readable, field - read_fixed(&own, 4));
    field = (uintptr_t)own.next;
    *self = (table_state){.code.start = field + (uintptr_t)(int32_t)read_fixed(&own, 4)};
    self->code.size = read_fixed(&own, 4);
    read_block(&own, read_number(&own)); /* the data for exceptions */
    self->instructions = own;
    if (!read_common_head(&common, self) || !follow_instructions(self, &common, self->code.start))
        return false;
    self->initial = self->row;
    return self->step_bytes == 0;
}

bool eh_frame_is_long(address_range readable, uintptr_t entry)
{
    reader own = open_entry(readable, entry);
    return own.end - own.next > LONG_ENTRY_BYTES;
}

void eh_frame_forget(void)
{
    paused_entry = 0;
}

static void pause_table(const table_state *table, uintptr_t entry)
{
    eh_frame_forget();
    atomic_signal_fence(memory_order_seq_cst); /* another thread may fork meanwhile */
    paused = *table;
    atomic_signal_fence(memory_order_seq_cst);
    paused_entry = entry;
}

bool eh_frame_find_rule(address_range readable, uintptr_t entry, uintptr_t address,
                        unwind_rule *out)
{
    table_state table;
    bool is_long = eh_frame_is_long(readable, entry);
    if (is_long && entry == paused_entry && range_holds(paused.code, address))
        table = paused;
    else if (!open_table(&table, readable, entry) || !range_holds(table.code, address))
        return false;
    const table_row *row = &table.row;
    if (!follow_instructions(&table, &table.instructions, address) || row->ip_offset == 0 ||
        (row->cfa_register != ARCH_REGISTER_SP && row->cfa_register != ARCH_REGISTER_BP))
        return false;
    if (is_long)
        pause_table(&table, entry);
    *out = cfi_plain_rule(row->cfa_register == ARCH_REGISTER_BP, (int32_t)row->cfa_offset,
                          (int32_t)row->ip_offset, (int32_t)row->bp_offset);
    return true;
}
