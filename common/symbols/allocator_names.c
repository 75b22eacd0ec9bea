#include "common/symbols/allocator_names.h"

#include "common/base/id_map.h"

/* Most symbols of a large program are ruled out by their first few letters. */
enum { START_LETTERS = 6 };

static ARRAY(allocator_function) functions;
static id_map ids;    /* from the hash of a name to its place in `functions`, plus 1 */
static id_map starts; /* the hashes of the names' first START_LETTERS */

static uint64_t hash_letter(uint64_t hash, char letter)
{
    return (hash + (unsigned char)letter) * 0x9e3779b97f4a7c15 ^ hash >> 32;
}

/* Gives the newest function each name that ends as `pattern`, after `length` hashed letters. */
static void add_names(const char *pattern, uint64_t hash, size_t length)
{
    for (; *pattern != '\0' && *pattern != '{'; pattern++) {
        if (*pattern == ',' || *pattern == '}') { /* the end of the chosen part */
            pattern = strchr(pattern, '}');
            continue;
        }
        hash = hash_letter(hash, *pattern);
        if (++length == START_LETTERS)
            id_map_add(&starts, hash, 1);
    }
    if (*pattern == '\0')
        id_map_add(&ids, hash, (uint32_t)functions.count);
    for (; *pattern == '{' || *pattern == ','; pattern += 1 + strcspn(pattern + 1, ",}"))
        add_names(pattern + 1, hash, length);
}

static void add_group(uint8_t allocator, const function_group *group)
{
    for (const function_row *row = group->rows; row->names != NULL; row++) {
        allocator_function *added = ARRAY_PUSH(functions);
        bool is_main =
            row->role == ROLE_PROOF || row->role == ROLE_THROWING_NEW ||
            (row->shape.action == PATCH_ALLOCATES && row->shape.size != 0 && row->shape.count == 0);
        *added = (allocator_function){allocator, row->role, row->shape, .is_main_entry = is_main,
                                      .is_entry = is_main || row->role == ROLE_ENTRY ||
                                                  row->role == ROLE_STAND_IN};
        uint8_t *arguments[] = {&added->shape.block, &added->shape.size, &added->shape.count};
        for (size_t i = 0; i < COUNT_OF(arguments); i++)
            *arguments[i] += *arguments[i] != 0 ? group->added_arguments : 0;
        SCOPED char *pattern = text_format("%s%s%s", group->before, row->names, group->after);
        add_names(pattern, 0, 0);
    }
}

/* Whether a suffix is one with which the compiler only renames a function. */
static bool only_renames(const char *suffix)
{
    if (strcmp(suffix, ".localalias") == 0)
        return true;
    return (text_starts_with(suffix, ".llvm.") || text_starts_with(suffix, ".lto_priv.")) &&
           strchr(suffix + 1, '.') == strrchr(suffix, '.');
}

/* Newer compilers mangle the names of Rust's own hooks, as in _RNvCs..._7___rustc12___rust_alloc.
 */
static const char *without_rust_crate(const char *symbol)
{
    const char *crate = strncmp(symbol, "_RNvCs", 6) == 0 ? strstr(symbol, "7___rustc") : NULL;
    const char *rest = crate != NULL ? crate + strlen("7___rustc") : "";
    rest += strspn(rest, "0123456789");
    return *rest == '_' ? rest + 1 : symbol;
}

bool allocator_names_find(const char *symbol, allocator_function *out)
{
    if (functions.count == 0)
        for (uint8_t id = 0; known_allocators[id].name != NULL; id++)
            for (const function_group *group = known_allocators[id].groups; group->rows; group++)
                add_group(id, group);
    symbol = without_rust_crate(symbol);
    uint64_t hash = 0;
    for (size_t length = 0; *symbol != '\0' && *symbol != '.'; symbol++) {
        hash = hash_letter(hash, *symbol);
        if (++length == START_LETTERS && id_map_find(&starts, hash) == 0)
            return false;
    }
    uint32_t id = id_map_find(&ids, hash);
    if (id == 0)
        return false;
    *out = functions.items[id - 1];
    out->is_clone = *symbol != '\0' && !only_renames(symbol);
    return true;
}

bool allocator_names_is_private(const char *symbol)
{
    for (const known_allocator *known = known_allocators; known->name != NULL; known++)
        for (const char *const *prefix = known->private_prefixes; *prefix != NULL; prefix++)
            if (**prefix == *symbol && text_starts_with(symbol, *prefix))
                return true;
    return false;
}
