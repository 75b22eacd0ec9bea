/* A rule that eh_frame.c declines is learned through libunwind's public interface, by stepping once
 * from a frame whose registers hold markers. A load from a marker gives a new marker, so each
 * register of the caller comes back as a marker plus an offset, which tells how it was computed. */
#include "preload/unwind/cfi.h"

#include "preload/unwind/arch/frames.h"
#include "preload/unwind/eh_frame.h"
#include "preload/unwind/libunwind.h"

enum { MARKER_SP, MARKER_BP, MARKER_LINK, MARKER_OTHER, MARKER_FIRST_LOAD };
enum { MARKERS = 17, NO_MARKER = -1 };
enum { MARKER_TAG = 0x4000 }; /* the top 16 bits of no valid address */

/* The head of .eh_frame_hdr, as every linker writes it. */
typedef struct {
    uint8_t version, frame_encoding, count_encoding, table_encoding;
    int32_t frame_offset;
    uint32_t count;
    struct {
        int32_t code_offset, entry_offset;
    } table[];
} frame_index;

enum { ENCODED_SIZE_MASK = 7, ENCODED_4_BYTES = 3, ENCODED_TABLE_OFFSETS = 0x3b };

typedef struct {
    uintptr_t registers[ARCH_REGISTERS];
    bool real_memory;
    bool described; /* the last frame had unwind data */
    uintptr_t module_start, module_end, readable_page;
    uintptr_t loads[MARKERS]; /* the address that each marker was loaded from */
    int marker_count;
    frames_reader entry;
} inquiry;

static libunwind unwinder;
static bool loaded, cache_is_stale;

static uintptr_t marker(int number)
{
    return (uintptr_t)(MARKER_TAG + number) << 48 | (uintptr_t)1 << 47;
}

static int marker_number(uintptr_t value)
{
    uintptr_t number = (value >> 48) - MARKER_TAG;
    return number < MARKERS ? (int)number : NO_MARKER;
}

/* Returns the index of the module that holds `ip`, or NULL. `*entry` is its entry for `ip`. */
static const frame_index *search_index(uintptr_t ip, found_object *object, uint32_t *entry)
{
    if (!lookup_code(ip, object) || object->frame_index == NULL)
        return NULL;
    const frame_index *index = object->frame_index;
    if (index->version != 1 || (index->frame_encoding & ENCODED_SIZE_MASK) != ENCODED_4_BYTES ||
        index->count_encoding != ENCODED_4_BYTES ||
        index->table_encoding != ENCODED_TABLE_OFFSETS || index->count == 0)
        return NULL;
    *entry = 0;
    for (uint32_t count = index->count; count > 1; count -= count / 2)
        if (index->table[*entry + count / 2].code_offset <= (intptr_t)(ip - (uintptr_t)index))
            *entry += count / 2;
    return index;
}

address_range cfi_function_at(uintptr_t ip)
{
    found_object object;
    uint32_t entry;
    const frame_index *index = search_index(ip, &object, &entry);
    if (index == NULL)
        return (address_range){0};
    uintptr_t start = (uintptr_t)index + index->table[entry].code_offset;
    uintptr_t end = entry + 1 < index->count
                        ? (uintptr_t)index + index->table[entry + 1].code_offset
                        : object.end;
    return (address_range){start, end - start};
}

uint64_t cfi_layout(uintptr_t address)
{
    enum { SAMPLES = 4, FEW_FUNCTIONS = 8192 };
    found_object object;
    uint32_t entry;
    const frame_index *index = search_index(address, &object, &entry);
    if (index == NULL || index->count < FEW_FUNCTIONS)
        return 0;
    uint64_t hash = cfi_mix(index->count, object.end - (uintptr_t)index);
    for (uint64_t i = 1; i <= SAMPLES; i++) {
        entry = (uint32_t)((index->count - 1) * i / SAMPLES);
        hash = cfi_mix(cfi_mix(hash, (uint32_t)index->table[entry].code_offset),
                       (uint32_t)index->table[entry].entry_offset);
    }
    return hash;
}

static int find_procedure(unw_addr_space_t space, unw_word_t ip, unw_proc_info_t *procedure,
                          int need_unwind_info, void *argument)
{
    inquiry *self = argument;
    found_object object;
    self->described = false;
    /* libunwind would search the table itself, with a callback for every byte. */
    uint32_t first;
    const frame_index *index = search_index(ip, &object, &first);
    if (index == NULL)
        return -UNW_ENOINFO;
    self->module_start = object.start;
    self->module_end = object.end;
    self->entry = frames_open((const uint8_t *)index + index->table[first].entry_offset);
    unw_dyn_info_t table = {
        .start_ip = self->module_start,
        .end_ip = self->module_end,
        .format = UNW_INFO_FORMAT_REMOTE_TABLE,
        .u.rti = {.segbase = (uintptr_t)index,
                  .table_len = 1,
                  .table_data = (uintptr_t)&index->table[first]},
    };
    int result = unwinder.search_table(space, ip, &table, procedure, need_unwind_info, argument);
    self->described = result == 0;
    return result;
}

/* On AArch64, libunwind 1.8 ends a walk at a frame record whose frame pointer is 0, and so drops
 * the caller that the record names. Such a word is therefore given to it as 1. */
static bool starts_last_record(uintptr_t address)
{
    const uintptr_t *record = (const uintptr_t *)address;
    return ARCH_HAS_LINK_REGISTER && record[0] == 0 && system_can_read((uintptr_t)&record[1]) &&
           lookup_object_at((const void *)arch_code_address(record[1])) != NULL;
}

static int access_memory(UNUSED unw_addr_space_t space, unw_word_t address, unw_word_t *value,
                         int write, void *argument)
{
    inquiry *self = argument;
    if (write)
        return -UNW_EINVAL;
    if (LIKELY(address >= self->module_start && address < self->module_end)) {
        *value = frames_filter(&self->entry, address, *(const unw_word_t *)address);
        return 0;
    }
    if (!self->real_memory && marker_number(address) != NO_MARKER) {
        if (self->marker_count == MARKERS)
            return -UNW_EINVAL;
        self->loads[self->marker_count] = address;
        *value = marker(self->marker_count++);
        return 0;
    }
    /* A stack, or unwind data in a program whose segments the loader lists one by one. */
    uintptr_t page = (address + sizeof *value - 1) / WIRE_PAGE_BYTES + 1;
    if (page != self->readable_page && !system_can_read(address))
        return -UNW_EINVAL;
    self->readable_page = page;
    *value = frames_filter(&self->entry, address, *(const unw_word_t *)address);
    uintptr_t stripped = arch_code_address(*value);
    if (stripped != *value && lookup_object_at((const void *)stripped) != NULL)
        *value = stripped;
    if (self->real_memory && starts_last_record(address))
        *value = 1;
    return 0;
}

static int access_register(UNUSED unw_addr_space_t space, unw_regnum_t number, unw_word_t *value,
                           int write, void *argument)
{
    const inquiry *self = argument;
    if (write || number < 0 || number >= ARCH_REGISTERS)
        return -UNW_EBADREG;
    *value = self->registers[number];
    return 0;
}

static void release_procedure(UNUSED unw_addr_space_t space, UNUSED unw_proc_info_t *procedure,
                              UNUSED void *argument)
{
}

static int find_no_dynamic_list(UNUSED unw_addr_space_t space, unw_word_t *list,
                                UNUSED void *argument)
{
    *list = 0;
    return -UNW_ENOINFO;
}

/* On AArch64, version 1.8 calls this for a frame with no unwind data, even if it is NULL. */
/* NOLINTNEXTLINE(readability-non-const-parameter) */
static int find_no_name(UNUSED unw_addr_space_t space, UNUSED unw_word_t ip, UNUSED char *name,
                        UNUSED size_t size, UNUSED unw_word_t *offset,
                        UNUSED void *argument) /* NOLINT: as above */
{
    return -UNW_ENOINFO;
}

bool cfi_start(bool for_walks)
{
    unw_accessors_t accessors = {
        .find_proc_info = find_procedure,
        .put_unwind_info = release_procedure,
        .get_dyn_info_list_addr = find_no_dynamic_list,
        .access_mem = access_memory,
        .access_reg = access_register,
        .get_proc_name = find_no_name,
    };
    return loaded = libunwind_load(&unwinder, &accessors, for_walks);
}

void cfi_forget(void)
{
    cache_is_stale = true;
    eh_frame_forget();
}

/* Expresses an address in terms of a register or of the CFA. */
static bool decode_address(uintptr_t address, uintptr_t cfa, rule_address *out)
{
    int number = marker_number(address);
    uintptr_t base = cfa;
    if (number == NO_MARKER)
        return false;
    if (number == marker_number(cfa)) {
        out->base = BASE_CFA;
    } else if (number == MARKER_SP || number == MARKER_BP) {
        out->base = number == MARKER_SP ? BASE_SP : BASE_BP;
        base = marker(number);
    } else {
        return false;
    }
    out->offset = (int32_t)(address - base);
    return base + (uintptr_t)(intptr_t)out->offset == address;
}

/* Finds the address that a value was loaded from. */
static bool decode_load(const inquiry *self, uintptr_t value, uintptr_t cfa, rule_address *out)
{
    int number = marker_number(value);
    return number >= MARKER_FIRST_LOAD && value == marker(number) &&
           decode_address(self->loads[number], cfa, out);
}

static unwind_rule decode_rule(const inquiry *self, uintptr_t cfa, uintptr_t ip, uintptr_t bp)
{
    unwind_rule rule = {.restores_bp = bp != marker(MARKER_BP)};
    bool computed = decode_address(cfa, 0, &rule.cfa);
    /* Only an interrupted frame, which is at the start of an instruction, can have made no call. */
    if (ARCH_HAS_LINK_REGISTER && ip == marker(MARKER_LINK) && computed &&
        self->registers[ARCH_REGISTER_IP] % sizeof(uint32_t) == 0) {
        rule.kind = RULE_LINKED;
        if (!rule.restores_bp || decode_load(self, bp, cfa, &rule.bp))
            return rule;
    }
    if ((!computed && !decode_load(self, cfa, 0, &rule.cfa)) ||
        !decode_load(self, ip, cfa, &rule.ip) ||
        (rule.restores_bp && !decode_load(self, bp, cfa, &rule.bp)))
        return (unwind_rule){.kind = RULE_GUESS};
    if (rule.ip.base != BASE_CFA)
        rule.kind = computed ? RULE_GUESS : RULE_SIGNAL;
    else if (!computed)
        rule.kind = RULE_LOADED;
    else
        rule.kind = !rule.restores_bp || rule.bp.base == BASE_CFA ? RULE_PLAIN : RULE_GUESS;
    return rule;
}

/* makecontext and its like plant the start of a function as a return address. */
static bool starts_a_function(inquiry *self, uintptr_t address)
{
    unw_proc_info_t procedure = {0};
    return find_procedure(unwinder.space, address, &procedure, 0, self) == 0 &&
           procedure.start_ip == address;
}

unwind_rule cfi_ask_libunwind(uintptr_t return_address)
{
    SHIM_ASSERT(this_thread.guarded);
    inquiry self = {.marker_count = MARKER_FIRST_LOAD};
    for (size_t i = 0; i < ARCH_REGISTERS; i++)
        self.registers[i] = marker(MARKER_OTHER);
    self.registers[ARCH_REGISTER_SP] = marker(MARKER_SP);
    self.registers[ARCH_REGISTER_BP] = marker(MARKER_BP);
    if (ARCH_HAS_LINK_REGISTER)
        self.registers[ARCH_REGISTER_LINK] = marker(MARKER_LINK);
    /* The call itself: a call that never returns may be the last instruction of its function. */
    self.registers[ARCH_REGISTER_IP] = return_address - 1;

    unw_cursor_t cursor;
    unw_word_t cfa, ip, bp;
    if (!loaded || unwinder.init(&cursor, unwinder.space, &self) != 0)
        return (unwind_rule){.kind = RULE_GUESS};
    int step = unwinder.step(&cursor);
    if (!self.described)
        return (unwind_rule){.kind = starts_a_function(&self, return_address) ? RULE_END
                                                                              : RULE_UNASKED};
    if (step == 0)
        return (unwind_rule){.kind = RULE_END};
    if (step < 0 || unwinder.get_register(&cursor, ARCH_REGISTER_SP, &cfa) != 0 ||
        unwinder.get_register(&cursor, UNW_REG_IP, &ip) != 0 ||
        unwinder.get_register(&cursor, ARCH_REGISTER_BP, &bp) != 0)
        return (unwind_rule){.kind = RULE_GUESS};
    return decode_rule(&self, cfa, ip, bp);
}

bool cfi_read_plain_rule(uintptr_t return_address, unwind_rule *out)
{
    found_object object;
    uint32_t number;
    const frame_index *index = search_index(return_address - 1, &object, &number);
    if (index == NULL)
        return false;
    uintptr_t entry = (uintptr_t)index + index->table[number].entry_offset;
    address_range readable = {object.start, object.end - object.start};
    if (!range_holds(readable, entry)) /* the loader lists this program's segments one by one */
        readable = shim_object_range((const void *)entry);
    return readable.size != 0 && (this_thread.guarded || !eh_frame_is_long(readable, entry)) &&
           eh_frame_find_rule(readable, entry, return_address - 1, out);
}

unwind_rule cfi_learn(uintptr_t return_address)
{
    unwind_rule rule;
    if (frames_signal_rule(return_address, &rule) || cfi_read_plain_rule(return_address, &rule))
        return rule;
    return cfi_ask_libunwind(return_address);
}

bool cfi_walk(const uintptr_t registers[ARCH_REGISTERS],
              bool (*visit)(void *context, uintptr_t ip, uintptr_t sp), void *context,
              uintptr_t *last)
{
    SHIM_ASSERT(this_thread.guarded);
    inquiry self = {.real_memory = true};
    for (size_t i = 0; i < ARCH_REGISTERS; i++)
        self.registers[i] = arch_code_address(registers[i]);
    unw_cursor_t cursor;
    unw_word_t ip, sp;
    if (!loaded)
        return true;
    if (cache_is_stale)
        unwinder.flush(unwinder.caching_space, 0, 0);
    cache_is_stale = false;
    self.described = unwinder.init(&cursor, unwinder.caching_space, &self) == 0;
    while (self.described && unwinder.step(&cursor) > 0 && self.described &&
           unwinder.get_register(&cursor, UNW_REG_IP, &ip) == 0 &&
           unwinder.get_register(&cursor, ARCH_REGISTER_SP, &sp) == 0 && visit(context, ip, sp))
        continue;
    for (int i = 0; last != NULL && self.described && i < ARCH_REGISTERS; i++)
        last[i] = unwinder.get_register(&cursor, i, &ip) == 0 ? ip : 0;
    return !self.described;
}
