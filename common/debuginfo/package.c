#include "common/debuginfo/package.h"

#define WHOLE_SECTION UINT32_MAX /* as a part's size */

typedef struct {
    uint32_t version, column_count, unit_count, slot_count;
} index_header;

static uint32_t word_at(const uint8_t *table, uint64_t index)
{
    uint32_t word;
    memcpy(&word, table + index * sizeof word, sizeof word);
    return word;
}

/* Returns the unit's row, from 1, or 0. The probes are those that the DWARF standard lays down. */
static uint32_t find_row(const uint8_t *ids, const uint8_t *rows, uint32_t slot_count, uint64_t id)
{
    uint32_t mask = slot_count - 1, slot = id & mask, stride = (id >> 32 & mask) | 1;
    for (uint32_t tried = 0; tried < slot_count; tried++, slot = (slot + stride) & mask)
        if (word_at(rows, slot) == 0 || memcmp(ids + slot * sizeof id, &id, sizeof id) == 0)
            return word_at(rows, slot);
    return 0;
}

bool package_find_parts(debug_section index, uint64_t unit_id, package_part out[PART_KINDS])
{
    enum { MOST_COLUMNS = 64 };
    index_header header;
    if (index.size < sizeof header)
        return false;
    memcpy(&header, index.bytes, sizeof header);
    uint64_t slots = header.slot_count, cells = (uint64_t)header.unit_count * header.column_count;
    if ((header.version != 2 && header.version != 5) || header.column_count > MOST_COLUMNS ||
        sizeof header + 12 * slots + 4 * (header.column_count + 2 * cells) > index.size)
        return false;

    const uint8_t *ids = index.bytes + sizeof header, *rows = ids + 8 * slots;
    const uint8_t *kinds = rows + 4 * slots; /* then the rows of offsets, then those of sizes */
    uint64_t row = find_row(ids, rows, header.slot_count, unit_id);
    if (row == 0 || row > header.unit_count)
        return false;
    memset(out, 0, PART_KINDS * sizeof *out);
    for (uint32_t column = 0; column < header.column_count; column++) {
        uint64_t cell = row * header.column_count + column;
        uint32_t kind = word_at(kinds, column);
        if (kind < PART_KINDS && (kind != PART_RNGLISTS || header.version == 5))
            out[kind] = (package_part){word_at(kinds, cell), word_at(kinds, cell + cells)};
    }
    return true;
}

static debug_section part_of(const dwarf_file *package, const char *name, package_part part)
{
    debug_section whole = dwarf_file_section(package, name);
    if (part.size == WHOLE_SECTION)
        return whole;
    if (part.size == 0 || (uint64_t)part.offset + part.size > whole.size)
        return (debug_section){.name = name};
    return (debug_section){name, whole.bytes + part.offset, part.size};
}

/* A split unit counts from where its skeleton says that its part of the module's section begins. */
static debug_section rest_of(const dwarf_file *module, const char *name, const char *split_name,
                             Dwarf_Attribute *base)
{
    debug_section whole = dwarf_file_section(module, name);
    Dwarf_Word offset = 0;
    if ((base != NULL && dwarf_formudata(base, &offset) != 0) || offset >= whole.size)
        return (debug_section){.name = split_name};
    return (debug_section){split_name, whole.bytes + offset, whole.size - offset};
}

bool package_open_unit(const dwarf_file *package, const dwarf_file *module, Dwarf_Die *skeleton,
                       dwarf_file *out, Dwarf_Die *unit)
{
    uint64_t id, found_id;
    package_part parts[PART_KINDS];
    for (size_t kind = 0; kind < PART_KINDS; kind++)
        parts[kind] = (package_part){0, WHOLE_SECTION};
    debug_section index = dwarf_file_section(package, ".debug_cu_index");
    if (dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, NULL, &id, NULL, NULL) != 0 ||
        (index.size > 0 && !package_find_parts(index, id, parts)))
        return false;
    Dwarf_Attribute addresses, ranges;
    unsigned address_base =
        dwarf_hasattr(skeleton, DW_AT_addr_base) ? DW_AT_addr_base : DW_AT_GNU_addr_base;
    debug_section sections[] = {
        part_of(package, ".debug_info.dwo", parts[PART_INFO]),
        part_of(package, ".debug_abbrev.dwo", parts[PART_ABBREV]),
        part_of(package, ".debug_str_offsets.dwo", parts[PART_STR_OFFSETS]),
        part_of(package, ".debug_rnglists.dwo", parts[PART_RNGLISTS]),
        dwarf_file_section(package, ".debug_str.dwo"),
        rest_of(module, ".debug_addr", ".debug_addr.dwo",
                dwarf_attr(skeleton, address_base, &addresses)),
        rest_of(module, ".debug_ranges", ".debug_ranges.dwo",
                dwarf_attr(skeleton, DW_AT_GNU_ranges_base, &ranges)),
    };
    Dwarf_CU *first;
    if (dwarf_file_assemble(out, sections, COUNT_OF(sections)) &&
        dwarf_get_units(out->dwarf, NULL, &first, NULL, NULL, unit, NULL) == 0 &&
        dwarf_cu_info(first, NULL, NULL, NULL, NULL, &found_id, NULL, NULL) == 0 &&
        (index.size > 0 || found_id == id))
        return true;
    dwarf_file_close(out);
    return false;
}
