/* Numbers the names of spans, pools and counts. A name is copied, and is sent once a process. */
#pragma once

#include "preload/core/lane.h"

typedef struct {
    const char *text;
    _Atomic uint32_t sent_by; /* a process id; released once its recorder has been told */
} known_name;

enum { CACHED_NAMES = 64 };

/* The ids that one thread has used lately, by the hash of the name's address. */
typedef struct {
    uint16_t ids[CACHED_NAMES];
} name_cache;

extern HIDDEN known_name names_by_id[WIRE_NAMES];

/* names_find, its slow path and names_send leave the busy lane ready, or return false if
 * recording has ended. */
bool names_find_slowly(lane *out, name_cache *cache, const char *name, uint32_t *id);

/* Sends a name that this process may have inherited through fork. */
bool names_send(lane *out, uint32_t id);

/* For a new run, whose recorder knows no name. Other threads must be stopped. */
void names_forget_sent(void);

ALWAYS_INLINE uint16_t *names_cache_entry(name_cache *cache, const char *name)
{
    return &cache->ids[((uintptr_t)name * 0x9e3779b97f4a7c15U >> 32) % CACHED_NAMES];
}

ALWAYS_INLINE bool names_find(lane *out, name_cache *cache, const char *name, uint32_t *id)
{
    /* The address only suggests an id: the program may have reused its buffer. */
    *id = *names_cache_entry(cache, name);
    if (LIKELY(*id != 0 && name != NULL)) {
        const char *known = names_by_id[*id].text;
        for (size_t i = 0; known[i] == name[i]; i++)
            if (name[i] == '\0')
                return true;
    }
    return names_find_slowly(out, cache, name, id);
}
