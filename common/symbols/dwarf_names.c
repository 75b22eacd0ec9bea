#include "common/symbols/dwarf_names.h"

#include "common/debuginfo/dwarf_file.h"
#include "common/symbols/demangle.h"
#include "common/symbols/range_table.h"

/* Bounds what damaged DWARF, whose references may form a loop, can cost. */
enum { MOST_REFERENCES = 8, MOST_NESTING = 32 };

/* libdw cannot step from an entry to its parent, so the way down is indexed. */
typedef struct known_parent {
    ARRAY(Dwarf_Die) children; /* those with children of their own */
    range_table contents;      /* where the descendants of each lie */
} known_parent;

void dwarf_names_free(dwarf_names *self)
{
    ARRAY_FREE_WITH(self->parents, (ARRAY_FREE(item->children), ARRAY_FREE(item->contents)));
    id_map_free(&self->parent_numbers);
    id_map_free(&self->functions);
    id_map_free(&self->files);
    ARRAY_FREE(self->names);
}

static known_parent index_children(Dwarf_Die *die)
{
    known_parent parent = {0};
    Dwarf_Die child, next;
    for (bool more = dwarf_child(die, &child) == 0; more; child = next) {
        more = dwarf_siblingof(&child, &next) == 0;
        if (dwarf_haschildren(&child) > 0) {
            range_table_add(&parent.contents, (uintptr_t)child.addr + 1,
                            more ? (uintptr_t)next.addr : UINTPTR_MAX, parent.children.count);
            *ARRAY_PUSH(parent.children) = child;
        }
    }
    return parent;
}

static bool follow(Dwarf_Die *die, unsigned reference)
{
    Dwarf_Attribute attribute;
    Dwarf_Die target;
    if (dwarf_formref_die(dwarf_attr(die, reference, &attribute), &target) == NULL)
        return false;
    *die = target;
    return true;
}

/* The entry that stands inside the namespaces and classes of `die`. */
static Dwarf_Die declaration_of(Dwarf_Die die)
{
    for (int i = 0; i < MOST_REFERENCES; i++)
        if (!follow(&die, DW_AT_abstract_origin) && !follow(&die, DW_AT_specification))
            break;
    return die;
}

static bool has_no_namespaces(Dwarf_Die *unit)
{
    int language = dwarf_srclang(unit);
    return language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 ||
           language == DW_LANG_C11;
}

static const char *function_name(dwarf_names *self, Dwarf_Die *function, int nesting);

static bool is_type(int tag)
{
    return tag == DW_TAG_class_type || tag == DW_TAG_structure_type || tag == DW_TAG_union_type ||
           tag == DW_TAG_enumeration_type;
}

/* Writes "outer::inner::" for what encloses `die`, whose own name is `name`. */
static void write_scopes(dwarf_names *self, FILE *out, Dwarf_Die *die, const char *name,
                         int nesting)
{
    Dwarf_Die parent;
    if (nesting > MOST_NESTING || dwarf_diecu(die, &parent, NULL, NULL) == NULL ||
        has_no_namespaces(&parent))
        return;
    Dwarf_Die innermost = {0};
    for (int depth = 0; depth < MOST_NESTING; depth++) {
        known_parent *known = ITEM_BY_KEY(self->parents, self->parent_numbers,
                                          (uintptr_t)parent.addr, index_children(&parent));
        const range *inside = range_table_find(&known->contents, (uintptr_t)die->addr);
        if (inside == NULL)
            break;
        parent = known->children.items[inside->item];
        int tag = dwarf_tag(&parent);
        if (is_type(tag) || tag == DW_TAG_namespace || tag == DW_TAG_subprogram)
            innermost = parent;
    }
    if (innermost.addr == NULL)
        return;

    const char *scope;
    if (dwarf_tag(&innermost) == DW_TAG_subprogram) {
        scope = function_name(self, &innermost, nesting + 1);
    } else {
        follow(&innermost, DW_AT_signature);
        innermost = declaration_of(innermost);
        scope = dwarf_diename(&innermost);
        write_scopes(self, out, &innermost, scope != NULL ? scope : "", nesting + 1);
        if (scope == NULL && dwarf_tag(&innermost) == DW_TAG_namespace)
            scope = "(anonymous namespace)";
        else if (scope == NULL)
            scope = text_starts_with(name, "operator()") ? "{lambda}" : "{unnamed type}";
    }
    if (scope != NULL)
        fprintf(out, "%s::", scope);
}

static char *spell_function(dwarf_names *self, Dwarf_Die *function, int nesting)
{
    const char *symbol = dwarf_text_of(function, DW_AT_linkage_name)
                             ?: dwarf_text_of(function, DW_AT_MIPS_linkage_name);
    const char *name = dwarf_text_of(function, DW_AT_name);
    if (symbol != NULL && (name == NULL || demangle_is_mangled(symbol))) {
        char *demangled = demangle_symbol(symbol);
        if (name == NULL || !demangle_is_mangled(demangled))
            return demangled;
        free(demangled);
    }
    if (name == NULL)
        return NULL;

    /* What the compiler splits off a function, as for OpenMP, is named after that one's symbol. */
    if (strstr(name, "._omp_fn.") != NULL)
        return demangle_symbol(name);
    text_builder qualified;
    Dwarf_Die declaration = declaration_of(*function);
    write_scopes(self, text_begin(&qualified), &declaration, name, nesting);
    fputs(name, qualified.out);
    return text_finish(&qualified);
}

static const char *function_name(dwarf_names *self, Dwarf_Die *function, int nesting)
{
    Dwarf_Die original = *function;
    if (dwarf_tag(&original) == DW_TAG_inlined_subroutine)
        follow(&original, DW_AT_abstract_origin);
    /* The name is NULL while it is being spelt, which ends a loop of references. */
    size_t known = self->names.count;
    size_t index = INDEX_BY_KEY(self->names, self->functions, (uintptr_t)original.addr, NULL);
    if (index == known) {
        char *name = spell_function(self, &original, nesting);
        self->names.items[index] = string_pool_take(self->strings, name);
    }
    return self->names.items[index];
}

const char *dwarf_names_function(dwarf_names *self, Dwarf_Die *function)
{
    return function_name(self, function, 0);
}

/* One header is reached by many paths, and its lines must be the same sites through all. */
static void simplify_path(char *path)
{
    char *root = path + (*path == '/'), *fixed = root, *end = root;
    for (const char *part = root; *part != '\0';) {
        size_t length = strcspn(part, "/");
        const char *next = part + length + (part[length] == '/');
        bool is_parent = length == 2 && text_starts_with(part, "..");
        if (is_parent && end > fixed) {
            while (end > fixed && *--end != '/')
                continue;
        } else if (length > 1 || (length == 1 && *part != '.')) {
            if (end > root)
                *end++ = '/';
            end = (char *)memmove(end, part, length) + length;
            fixed = is_parent ? end : fixed;
        }
        part = next;
    }
    *end = '\0';
}

static char *spell_file(Dwarf_Die *unit, const char *file)
{

    const char *folder = dwarf_text_of(unit, DW_AT_comp_dir);
    /* libdw has joined some names already, which shows only when the directory is relative. */
    bool is_relative = *file != '/' && folder != NULL && *folder != '\0' &&
                       !(text_starts_with(file, folder) && file[strlen(folder)] == '/');
    char *path = is_relative ? text_format("%s/%s", folder, file) : memory_copy_text(file);
    simplify_path(path);
    return path;
}

const char *dwarf_names_file(dwarf_names *self, Dwarf_Die *unit, const char *file)
{
    if (file == NULL)
        return NULL;
    return *ITEM_BY_KEY(self->names, self->files, (uintptr_t)file,
                        string_pool_take(self->strings, spell_file(unit, file)));
}
