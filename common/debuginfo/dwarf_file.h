/* Opens DWARF in the forms that libdw does not read by itself, such as sections packed with zstd.
 * libdw is then given an ELF file in memory, whose sections point at the plain bytes. */
#pragma once

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "common/base/base.h"

typedef struct {
    const char *name;
    const uint8_t *bytes;
    size_t size;
} debug_section;

/* All zeroes is a closed file. */
typedef struct {
    Dwarf *dwarf;
    Elf *elf;
    bool assembled;       /* `elf` is ours */
    ARRAY(void *) blocks; /* that an assembled `elf` points into */
} dwarf_file;

/* Both leave the file closed on failure. `elf` and the sections' bytes must outlive it. */
bool dwarf_file_open(dwarf_file *self, Elf *elf);
bool dwarf_file_assemble(dwarf_file *self, const debug_section *sections, size_t count);
void dwarf_file_close(dwarf_file *self);

/* Opens only the sections, and leaves `dwarf` NULL. That is all that a package allows. */
void dwarf_file_unpack(dwarf_file *self, Elf *elf);

/* The plain bytes of a section. A missing one is empty. */
debug_section dwarf_file_section(const dwarf_file *self, const char *name);

/* An attribute of an entry, or of the declaration that it refers to; or NULL. */
static inline const char *dwarf_text_of(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(entry, name, &attribute));
}

/* The same for a reference to another entry, such as DW_AT_type. `out` may be `entry`. */
static inline bool dwarf_follow(Dwarf_Die *entry, unsigned name, Dwarf_Die *out)
{
    Dwarf_Attribute attribute;
    return dwarf_formref_die(dwarf_attr_integrate(entry, name, &attribute), out) != NULL;
}

/* The type of a variable or a member, or what a pointer points to. */
#define dwarf_type_of(entry, out) dwarf_follow(entry, DW_AT_type, out)

/* A number among the entry's own attributes. */
static inline bool dwarf_number_of(Dwarf_Die *entry, unsigned name, Dwarf_Word *out)
{
    Dwarf_Attribute attribute;
    return dwarf_formudata(dwarf_attr(entry, name, &attribute), out) == 0;
}

#define FOR_EACH_CHILD(child, parent)                                                              \
    for (Dwarf_Die child, *more = dwarf_child(parent, &(child)) == 0 ? &(child) : NULL;            \
         more != NULL; more = dwarf_siblingof(more, more) == 0 ? more : NULL)

/* The section of that name that has contents, or NULL. */
Elf_Scn *section_named(Elf *elf, const char *name);

/* MiniDebugInfo is an ELF file with the symbols that stripping removed, packed with xz into the
 * section .gnu_debugdata. It leaves out the functions that the dynamic symbols have. Returns that
 * file, or NULL. `*image` holds it, and is to be freed after elf_end. */
Elf *mini_debug_open(Elf *module, void **image);
