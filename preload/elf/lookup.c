#include "preload/elf/lookup.h"

#include "common/wire/system.h"

enum { VERSION_HIDDEN = 0x8000 };

typedef struct {
    ElfW(Sym) * symbols;
    const char *names;
    const ElfW(Half) * versions;
    const ElfW(Verdef) * definitions; /* if set, a hidden version of glibc's will do */
} symbol_table;

uintptr_t lookup_dynamic_value(loaded_object object, ElfW(Sxword) tag)
{
    for (const ElfW(Dyn) *entry = object.dynamic; entry != NULL && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_ptr;
    return 0;
}

void *lookup_dynamic_table(loaded_object object, ElfW(Sxword) tag)
{
    /* The loader has added the bias already, unless the dynamic section is read-only. */
    uintptr_t address = lookup_dynamic_value(object, tag);
    return (void *)(address != 0 && address < object.bias ? address + object.bias : address);
}

static bool is_glibcs_version(const symbol_table *table, ElfW(Half) version)
{
    const ElfW(Verdef) *entry = table->definitions;
    while (entry != NULL && entry->vd_ndx != version)
        entry = entry->vd_next != 0 ? (const void *)((const char *)entry + entry->vd_next) : NULL;
    if (entry == NULL)
        return false;
    const ElfW(Verdaux) *name = (const void *)((const char *)entry + entry->vd_aux);
    return chars_after(table->names + name->vda_name, "GLIBC_") != NULL;
}

static bool defines(const symbol_table *table, uint32_t index, const char *name)
{
    const ElfW(Sym) *symbol = &table->symbols[index];
    return symbol->st_shndx != SHN_UNDEF && ELF64_ST_BIND(symbol->st_info) != STB_LOCAL &&
           chars_equal(table->names + symbol->st_name, name) &&
           (table->versions == NULL || !(table->versions[index] & VERSION_HIDDEN) ||
            is_glibcs_version(table, table->versions[index] & ~VERSION_HIDDEN));
}

static uint32_t search_gnu_hash(const symbol_table *table, const uint32_t *header, const char *name)
{
    uint32_t hash = 5381, bucket_count = header[0], first_hashed = header[1];
    for (const char *letter = name; *letter != '\0'; letter++)
        hash = hash * 33 + (unsigned char)*letter;
    const uint32_t *buckets = header + 4 + header[2] * (sizeof(ElfW(Addr)) / sizeof *header);
    const uint32_t *chain = buckets + bucket_count;
    for (uint32_t index = bucket_count > 0 ? buckets[hash % bucket_count] : 0; index != 0;
         index++) {
        if ((chain[index - first_hashed] ^ hash) <= 1 && defines(table, index, name))
            return index;
        if (chain[index - first_hashed] & 1)
            break;
    }
    return 0;
}

static ElfW(Sym) * search_object(loaded_object object, const char *name, bool hidden_too)
{
    symbol_table table = {lookup_dynamic_table(object, DT_SYMTAB),
                          lookup_dynamic_table(object, DT_STRTAB),
                          lookup_dynamic_table(object, DT_VERSYM),
                          hidden_too ? lookup_dynamic_table(object, DT_VERDEF) : NULL};
    if (table.symbols == NULL || table.names == NULL)
        return NULL;
    const uint32_t *hash = lookup_dynamic_table(object, DT_GNU_HASH);
    if (hash != NULL) {
        uint32_t index = search_gnu_hash(&table, hash, name);
        return index != 0 ? &table.symbols[index] : NULL;
    }
    hash = lookup_dynamic_table(object, DT_HASH); /* its second word counts the symbols */
    for (uint32_t index = 1; hash != NULL && index < hash[1]; index++)
        if (defines(&table, index, name))
            return &table.symbols[index];
    return NULL;
}

/* A program asks for libc's functions by version, and so binds to a library that defines that
 * version even as a hidden one. libc_malloc_debug.so has no other kind. */
static ElfW(Sym) * find_symbol(loaded_object object, const char *name)
{
    ElfW(Sym) *symbol = search_object(object, name, false);
    return symbol != NULL ? symbol : search_object(object, name, true);
}

static loaded_object object_of(const struct link_map *map)
{
    return (loaded_object){map->l_addr, map->l_ld};
}

void *lookup_find_in(loaded_object object, const char *name)
{
    const ElfW(Sym) *symbol = find_symbol(object, name);
    if (symbol == NULL)
        return NULL;
    uintptr_t address = object.bias + symbol->st_value;
    if (ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC)
        return arch_resolve_function(address);
    return (void *)address;
}

/* musl's loader has this in place of _r_debug. */
extern struct r_debug *_dl_debug_addr __attribute__((weak));

bool lookup_loader_is_musl(void)
{
    return &_dl_debug_addr != NULL;
}

static const struct link_map *first_object(void)
{
    return lookup_loader_is_musl() ? _dl_debug_addr->r_map : _r_debug.r_map;
}

const struct link_map *lookup_own_object(void)
{
    /* Kept, since an attached shim comes after objects that may be unloaded at any time. */
    static const struct link_map *own;
    for (const struct link_map *map = first_object(); own == NULL && map != NULL; map = map->l_next)
        if (map->l_ld == _DYNAMIC)
            own = map;
    return own;
}

static const struct link_map *definer_from(const struct link_map *map, const char *name)
{
    while (map != NULL && find_symbol(object_of(map), name) == NULL)
        map = map->l_next;
    return map;
}

const struct link_map *lookup_first_definer(const char *name)
{
    return definer_from(first_object(), name);
}

static const struct link_map *libc_object(void)
{
    static const struct link_map *libc;
    if (libc == NULL)
        libc = lookup_first_definer("gnu_get_libc_version");
    return libc;
}

void *lookup_find_in_libc(const char *name)
{
    return lookup_find_at(libc_object(), name);
}

void *lookup_find_at(const struct link_map *map, const char *name)
{
    return map != NULL ? lookup_find_in(object_of(map), name) : NULL;
}

void *lookup_find_own(const char *name)
{
    return lookup_find_at(lookup_own_object(), name);
}

void *lookup_find_first(const char *name)
{
    return lookup_find_at(lookup_first_definer(name), name);
}

/* glibc's _dl_find_object, or what stands in for it. The first call comes at start-up. */
typedef int object_finder(uintptr_t address, found_object *out);
static object_finder choose_finder, *find_object = choose_finder;

static int find_in_records(uintptr_t address, found_object *out)
{
    return loader_records_find(address, out) ? 0 : -1;
}

static int choose_finder(uintptr_t address, found_object *out)
{
    if (lookup_loader_is_musl())
        return -1;
    object_finder *glibcs = lookup_find_in_libc("_dl_find_object");
    if (glibcs == NULL)
        loader_records_prepare(lookup_own_object());
    find_object = glibcs != NULL ? glibcs : find_in_records;
    return find_object(address, out);
}

bool lookup_extent(uintptr_t address, found_object *out)
{
    return find_object(address, out) == 0;
}

bool lookup_code(uintptr_t address, found_object *out)
{
    if (!lookup_extent(address, out))
        return false;
    if (find_object == find_in_records)
        out->frame_index = loader_records_frame_index(out->map);
    return true;
}

const struct link_map *lookup_object_at(const void *address)
{
    found_object found;
    return lookup_extent((uintptr_t)address, &found) ? found.map : NULL;
}

void *lookup_find_next(const char *name)
{
    const struct link_map *own = lookup_own_object();
    const struct link_map *next = own != NULL ? definer_from(own->l_next, name) : NULL;
    /* If the shim was loaded after libc, no definition follows the shim's, and libc's is used. */
    return lookup_find_at(next != NULL ? next : libc_object(), name);
}

bool lookup_shim_is_linked(void)
{
    for (const struct link_map *map = first_object(); map != NULL; map = map->l_next) {
        const char *names = lookup_dynamic_table(object_of(map), DT_STRTAB);
        for (const ElfW(Dyn) *entry = map->l_ld; entry != NULL && entry->d_tag != DT_NULL; entry++)
            if (entry->d_tag == DT_NEEDED &&
                chars_contain(names + entry->d_un.d_val, "libheapprof"))
                return true;
    }
    return false;
}

bool lookup_defines(const struct link_map *map, const char *name)
{
    return find_symbol(object_of(map), name) != NULL;
}

bool lookup_imports(const struct link_map *map, const char *name)
{
    loaded_object object = object_of(map);
    const ElfW(Sym) *symbols = lookup_dynamic_table(object, DT_SYMTAB);
    const char *names = lookup_dynamic_table(object, DT_STRTAB);
    /* The second word of either table bounds the imports, which a GNU table leaves unhashed. */
    const uint32_t *hash = lookup_dynamic_table(object, DT_GNU_HASH);
    hash = hash != NULL ? hash : lookup_dynamic_table(object, DT_HASH);
    for (uint32_t index = 1; hash != NULL && symbols != NULL && index < hash[1]; index++)
        if (symbols[index].st_shndx == SHN_UNDEF &&
            chars_equal(names + symbols[index].st_name, name))
            return true;
    return false;
}

/* The protection of the segment that holds an address, in a library that starts with its header. */
static int protection_at(loaded_object library, uintptr_t address)
{
    const ElfW(Ehdr) *file = (const ElfW(Ehdr) *)library.bias;
    const ElfW(Phdr) *segment = (const ElfW(Phdr) *)(library.bias + file->e_phoff);
    while (segment->p_type != PT_LOAD ||
           address - library.bias - segment->p_vaddr >= segment->p_memsz)
        segment++;
    return PROT_READ | (segment->p_flags & PF_X ? PROT_EXEC : 0) |
           (segment->p_flags & PF_W ? PROT_WRITE : 0);
}

bool lookup_redirect(const char *name, void *function, void *(*resolver)(void))
{
    loaded_object libc = object_of(libc_object());
    ElfW(Sym) *symbol = find_symbol(libc, name);
    if (symbol == NULL)
        return true;
    void *target = ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC ? (void *)resolver : function;
    uintptr_t place = (uintptr_t)&symbol->st_value, page = place & -getauxval(AT_PAGESZ);
    int protection = protection_at(libc, place);
    if (target == NULL || SYSCALL(mprotect, page, 1, protection | PROT_WRITE) != 0)
        return false;
    /* Releases what the target needs to a thread that binds to it. */
    atomic_store_explicit((_Atomic ElfW(Addr) *)place, (uintptr_t)target - libc.bias,
                          memory_order_release);
    SYSCALL(mprotect, page, 1, protection);
    return true;
}

void lookup_withdraw(const char *const *names, size_t count)
{
    /* The shim is linked so that its symbol table is in its first segment, which holds no code. */
    loaded_object own = {lookup_own_object()->l_addr, _DYNAMIC};
    size_t size_bytes = (uintptr_t)lookup_dynamic_table(own, DT_STRTAB) - own.bias;
    if (count == 0 || SYSCALL(mprotect, own.bias, size_bytes, PROT_READ | PROT_WRITE) != 0)
        return;
    for (size_t i = 0; i < count; i++) {
        ElfW(Sym) *symbol = find_symbol(own, names[i]);
        if (symbol != NULL) {
            symbol->st_value = 0;
            symbol->st_shndx = SHN_UNDEF;
        }
    }
    SYSCALL(mprotect, own.bias, size_bytes, PROT_READ);
}
