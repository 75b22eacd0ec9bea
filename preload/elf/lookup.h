/* Finds symbols in loaded objects. Unlike dlsym it takes no loader lock, never allocates, and
 * leaves dlerror alone. The list of objects is walked only at start-up, when it cannot change. */
#pragma once

#include "preload/elf/loader_records.h"

/* An object as the loader or private_library_load has mapped it. */
typedef struct {
    uintptr_t bias;
    const ElfW(Dyn) * dynamic;
} loaded_object;

/* The value of an entry of the dynamic section, or 0. */
uintptr_t lookup_dynamic_value(loaded_object object, ElfW(Sxword) tag);
void *lookup_dynamic_table(loaded_object object, ElfW(Sxword) tag);

/* The default version of a symbol that the object defines, or NULL. */
void *lookup_find_in(loaded_object object, const char *name);
void *lookup_find_at(const struct link_map *map, const char *name); /* `map` may be NULL */
void *lookup_find_own(const char *name);                            /* among the shim's exports */

/* The definition that the program would use if the shim were not there to come first. */
void *lookup_find_next(const char *name);

/* The C library's own definition, whoever replaces it. */
void *lookup_find_in_libc(const char *name);

/* The first object that defines the symbol. */
const struct link_map *lookup_first_definer(const char *name);

/* The definition that the program uses, or NULL. The shim imports only what every glibc has, and
 * finds the rest here, so that one build of it runs on all. */
void *lookup_find_first(const char *name);

/* The object that holds an address, or NULL. Safe at any time, as are the next two. */
const struct link_map *lookup_object_at(const void *address);

/* As lookup_object_at, but also gives the object's start and end. */
bool lookup_extent(uintptr_t address, found_object *out);

/* As lookup_extent, but also gives the frame_index. The code must be on this thread's stack, so
 * that it cannot be unloaded. */
bool lookup_code(uintptr_t address, found_object *out);

const struct link_map *lookup_own_object(void);

/* Under musl's loader, look-ups by name still work. Those by address, and those in libc, find
 * nothing. */
bool lookup_loader_is_musl(void);

/* Whether some object names the shim as a library that it needs. */
bool lookup_shim_is_linked(void);

bool lookup_defines(const struct link_map *map, const char *name);

/* Whether the object takes this symbol from another. */
bool lookup_imports(const struct link_map *map, const char *name);

/* Makes libc's symbol lead to `function` for whatever is bound from now on, which includes
 * lookup_find_in_libc. If it is an indirect function, it leads to `resolver`, which returns that.
 * One word changes, so other threads may be binding. Returns false if it cannot be done. */
bool lookup_redirect(const char *name, void *function, void *(*resolver)(void));

/* Withdraws symbols of the shim, so that libraries loaded later bind as if it had none of them. */
void lookup_withdraw(const char *const *names, size_t count);
