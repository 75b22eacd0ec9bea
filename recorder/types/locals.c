#include "recorder/types/locals.h"

#include "common/sites/frame_roles.h"
#include "common/symbols/type_names.h"

enum { MOST_FRAMES = 1000, MOST_NESTING = 64, MOST_PIECE_BYTES = 256 };

typedef struct {
    process_view *view;
    uint64_t registers[ARCH_REGISTERS]; /* 0 where a call has lost one */
    uint64_t cfa, base, pc;             /* the last is the module's own address */
    module_reader *reader;
    frame *own_call; /* the innermost of the user's own code so far, from the outermost frame in */
} stack_frame;

/* Evaluates the simple expressions that compilers write, up to the end of a piece. The result is an
 * address unless `*is_value`. What is not understood gives the value 0. */
static uint64_t evaluate(const stack_frame *self, const Dwarf_Op *step, const Dwarf_Op *end,
                         bool *is_value)
{
    uint64_t result = 0;
    *is_value = step == end;
    for (const Dwarf_Op *first = step; step < end; step++) {
        bool is_register = step->atom >= DW_OP_reg0 && step->atom <= DW_OP_reg31;
        bool is_based = step->atom >= DW_OP_breg0 && step->atom <= DW_OP_breg31;
        uint64_t number = step->atom == DW_OP_bregx
                              ? step->number
                              : step->atom - (unsigned)(is_based ? DW_OP_breg0 : DW_OP_reg0);
        if (step == first && (is_register || is_based || step->atom == DW_OP_bregx) &&
            number < ARCH_REGISTERS)
            result = self->registers[number] + (is_register ? 0
                                                : is_based  ? step->number
                                                            : step->number2);
        else if (step == first && step->atom == DW_OP_fbreg)
            result = self->base + step->number;
        else if (step->atom == DW_OP_call_frame_cfa)
            result = self->cfa;
        else if (step->atom == DW_OP_plus_uconst)
            result += step->number;
        else if (step->atom == DW_OP_deref)
            result = view_word(self->view, result);
        else if (step->atom != DW_OP_stack_value)
            return *is_value = true, 0;
        *is_value |= is_register || step->atom == DW_OP_stack_value;
    }
    return result;
}

static size_t find_place(const stack_frame *self, Dwarf_Die *entry, unsigned name, Dwarf_Op **steps)
{
    Dwarf_Attribute place;
    size_t count;
    return dwarf_getlocation_addr(dwarf_attr(entry, name, &place), self->pc, steps, &count, 1) > 0
               ? count
               : 0;
}

/* Returns the address of a variable, or 0. One that lies in registers or in pieces is put together
 * first, with zeroes for what is lost. */
static uint64_t locate(stack_frame *self, Dwarf_Die *variable)
{
    Dwarf_Op *steps;
    size_t count = find_place(self, variable, DW_AT_location, &steps);
    process_view *view = self->view;
    uint64_t start = view->assembled.count * sizeof start, at = start;
    for (size_t first = 0, end = 0; first < count; first = ++end) {
        while (end < count && steps[end].atom != DW_OP_piece)
            end++;
        bool is_value;
        uint64_t found = evaluate(self, steps + first, steps + end, &is_value);
        uint64_t size = end < count ? steps[end].number : sizeof found;
        if ((first == 0 && end == count && !is_value) || size > MOST_PIECE_BYTES)
            return end == count ? found : 0;
        ARRAY_EXTEND(view->assembled, (at + size + MOST_PIECE_BYTES) / sizeof found);
        for (uint64_t i = 0; i < size; i++, at++)
            ((uint8_t *)view->assembled.items)[at] =
                (uint8_t)(!is_value          ? view_number(view, found + i, 1)
                          : i < sizeof found ? found >> i * 8
                                             : 0);
    }
    return count > 0 ? VIEW_ASSEMBLED + start : 0;
}

/* A variable that is declared below the current line has only what earlier calls left there. */
static void add_scope(stack_frame *self, Dwarf_Die *scope, frame place, int nesting,
                      local_list *out)
{
    bool is_librarys = type_name_is_library(place.function ?: "") ||
                       frame_role_of_file(place.file ?: "") != ROLE_OWN;
    if (!is_librarys)
        *self->own_call = place;
    bool gives_way = is_librarys && self->own_call->line != 0;
    char call[32];
    snprintf(call, sizeof call, "(call on line %u)", self->own_call->line);
    const char *function = (gives_way ? self->own_call->function : place.function) ?: "?";
    FOR_EACH_CHILD (child, scope) {
        int tag = dwarf_tag(&child), declared = 0;
        if (tag == DW_TAG_lexical_block && nesting < MOST_NESTING &&
            dwarf_haspc(&child, self->pc) > 0)
            add_scope(self, &child, place, nesting + 1, out);
        if ((tag != DW_TAG_variable && tag != DW_TAG_formal_parameter) ||
            dwarf_diename(&child) == NULL ||
            (dwarf_decl_line(&child, &declared) == 0 && place.line != 0 &&
             (uint32_t)declared > place.line))
            continue;
        uint64_t address = locate(self, &child);
        if (address != 0)
            *ARRAY_PUSH(*out) = (local_variable){
                {self->reader, child, address, .is_on_stack = true},
                string_pool_take(
                    self->view->strings,
                    variable_name_in(function, gives_way ? call : dwarf_diename(&child))),
                gives_way ? *self->own_call
                          : dwarf_index_declared(module_reader_dwarf(self->reader), &child),
                is_librarys};
    }
}

static void add_frame(stack_frame *self, local_list *out)
{
    dwarf_index *dwarf = module_reader_dwarf(self->reader);
    frame places[MAX_INLINED_FRAMES];
    size_t count = dwarf != NULL ? dwarf_index_find(dwarf, self->pc, places) : 0;
    Dwarf_Die function;
    for (size_t depth = count;
         depth-- > 0 && dwarf_index_function(dwarf, self->pc, depth, &function);) {
        Dwarf_Op *steps;
        size_t step_count = find_place(self, &function, DW_AT_frame_base, &steps);
        if (step_count > 0)
            self->base = evaluate(self, steps, steps + step_count, &(bool){false});
        add_scope(self, &function, places[depth], 0, out);
    }
}

/* Completes `self`, and gives the registers of its caller. Returns false if no rule covers it. */
static bool unwind(stack_frame *self, uint64_t caller[ARCH_REGISTERS], bool *is_in_call)
{
    uint64_t bias, pc = self->registers[ARCH_REGISTER_IP] - *is_in_call;
    SCOPED Dwarf_Frame *row = NULL;
    Dwarf_Op room[3], *steps;
    size_t count;
    bool is_value, is_signal;
    self->reader = self->view->find_module(self->view->context, pc, &bias);
    if (self->reader == NULL ||
        dwarf_cfi_addrframe(module_reader_frames(self->reader), self->pc = pc - bias, &row) != 0 ||
        dwarf_frame_cfa(row, &steps, &count) != 0 || count == 0)
        return false;
    self->cfa = evaluate(self, steps, steps + count, &is_value);
    int return_column = dwarf_frame_info(row, NULL, NULL, &is_signal);
    for (int i = 0; i < ARCH_REGISTERS; i++)
        if (dwarf_frame_register(row, i == ARCH_REGISTER_IP ? return_column : i, room, &steps,
                                 &count) == 0 &&
            count > 0) {
            /* libdw puts the CFA before each expression, also before one that has no use for it. */
            bool skips = count > 1 && steps[0].atom == DW_OP_call_frame_cfa &&
                         steps[1].atom >= DW_OP_breg0 && steps[1].atom <= DW_OP_breg31;
            caller[i] = evaluate(self, steps + skips, steps + count, &is_value);
            caller[i] = is_value ? caller[i] : view_word(self->view, caller[i]);
        } else if (i == ARCH_REGISTER_IP) {
            caller[i] =
                ARCH_HAS_LINK_REGISTER && !*is_in_call ? self->registers[ARCH_REGISTER_LINK] : 0;
        } else {
            caller[i] = (uint64_t)ARCH_KEPT_REGISTERS >> i & 1 ? self->registers[i] : 0;
        }
    caller[ARCH_REGISTER_IP] = census_untagged(caller[ARCH_REGISTER_IP]);
    caller[ARCH_REGISTER_SP] = self->cfa;
    *is_in_call = !is_signal;
    return true;
}

void locals_find(process_view *view, uint64_t registers[ARCH_REGISTERS], bool is_in_call,
                 local_list *out)
{
    SCOPED ARRAY(stack_frame) frames = {0};
    frame own_call = {0};
    for (stack_frame next = {.view = view, .own_call = &own_call}; frames.count < MOST_FRAMES;
         *ARRAY_PUSH(frames) = next) {
        memcpy(next.registers, registers, sizeof next.registers);
        if (!unwind(&next, registers, &is_in_call))
            break;
    }
    while (frames.count > 0)
        add_frame(&frames.items[--frames.count], out);
}
