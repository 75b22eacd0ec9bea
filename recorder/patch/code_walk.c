#include "recorder/patch/code_walk.h"

#include "common/base/id_map.h"

enum { MAX_INSTRUCTIONS = 30000 };
enum { PROPERTY_SEGMENT = 0x6474e553 }; /* PT_GNU_PROPERTY, which older headers lack */

machine_code code_walk_segments(const elf_file *file)
{
    machine_code code = {0};
    GElf_Phdr segment;
    bool needs_landing_pads = false;
    for (int i = 0; gelf_getphdr(file->elf, i, &segment) != NULL; i++) {
        bool is_code = segment.p_type == PT_LOAD && (segment.p_flags & (PF_X | PF_W)) == PF_X;
        if (!is_code && segment.p_type != PROPERTY_SEGMENT)
            continue;
        /* Not elf_rawfile, after which libelf never frees the sections that it has read. */
        const Elf_Data *part = elf_getdata_rawchunk(file->elf, (int64_t)segment.p_offset,
                                                    segment.p_filesz, ELF_T_BYTE);
        if (part != NULL && is_code)
            *ARRAY_PUSH(code) = (code_segment){segment.p_vaddr, part->d_size, part->d_buf, false};
        else if (part != NULL)
            needs_landing_pads = instructions_need_landing_pads(part->d_buf, part->d_size);
    }
    for (size_t i = 0; i < code.count; i++)
        code.items[i].needs_landing_pads = needs_landing_pads;
    return code;
}

const uint8_t *code_walk_bytes(const machine_code *code, uint64_t address, size_t *size_bytes)
{
    const code_segment *part = ARRAY_FIND(*code, address - item->address < item->size_bytes);
    if (part == NULL)
        return NULL;
    *size_bytes = part->size_bytes - (address - part->address);
    return part->bytes + (address - part->address);
}

bool code_walk_decode(const machine_code *code, uint64_t address, instruction *out)
{
    size_t size_bytes;
    const uint8_t *bytes = code_walk_bytes(code, address, &size_bytes);
    return bytes != NULL && instructions_decode(bytes, size_bytes, address, out);
}

bool code_walk(const machine_code *code, uint64_t start, bool into_calls, code_visitor *visit,
               void *context)
{
    SCOPED ARRAY(uint64_t) pending = {0};
    SCOPED id_map seen = {0};
    *ARRAY_PUSH(pending) = start;
    bool ended = false;
    while (!ended && pending.count > 0 && seen.count < MAX_INSTRUCTIONS) {
        uint64_t address = pending.items[--pending.count];
        instruction found;
        if (id_map_find(&seen, address) != 0 || !code_walk_decode(code, address, &found))
            continue;
        id_map_add(&seen, address, 1);
        walk_choice choice = visit(context, address, &found);
        ended = choice == WALK_END;
        if (choice != WALK_ON)
            continue;
        if (instruction_goes_on(&found))
            *ARRAY_PUSH(pending) = address + found.length;
        if (found.flow == FLOW_BRANCH || found.flow == FLOW_JUMP ||
            (into_calls && found.flow == FLOW_CALL))
            *ARRAY_PUSH(pending) = found.target;
    }
    return ended;
}
