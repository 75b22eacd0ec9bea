#include "analyzer/replay/source.h"

#include <dlfcn.h>

#include "common/symbols/debug_file.h"
#include "common/symbols/runtime.h"
#include "common/symbols/symbols.h"

/* Loaded only when it is needed: with libcurl, that takes longer than most reports do. */
#define CLIENT_LIBRARY "libdebuginfod.so.1"

typedef struct {
    profile *loaded;
    bool asks_servers;
    void *client;
    int (*find)(void *client, const char *build_id, int hexadecimal_if_0, char **path);
    void (*end)(void *client);
} fetcher;

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value != NULL && value[strspn(value, " ")] != '\0' ? value : NULL;
}

/* The client looks in its cache only when it has servers. An empty file there marks a miss. */
static char *find_in_cache(const char *id)
{
    static const char *const PLACES[][2] = {{"DEBUGINFOD_CACHE_PATH", ""},
                                            {"HOME", "/.debuginfod_client_cache"},
                                            {"XDG_CACHE_HOME", "/debuginfod_client"},
                                            {"HOME", "/.cache/debuginfod_client"}};
    size_t count = variable(PLACES[0][0]) != NULL ? 1 : COUNT_OF(PLACES);
    for (size_t i = 0; i < count; i++) {
        if (variable(PLACES[i][0]) == NULL)
            continue;
        char *path = text_format("%s%s/%s/debuginfo", variable(PLACES[i][0]), PLACES[i][1], id);
        struct stat status;
        if (stat(path, &status) == 0 && status.st_size > 0)
            return path;
        free(path);
    }
    return NULL;
}

static bool start_client(fetcher *self)
{
    void *library = dlopen(CLIENT_LIBRARY, RTLD_LAZY);
    void *(*begin)(void) = library != NULL ? dlsym(library, "debuginfod_begin") : NULL;
    if (begin != NULL && (self->find = dlsym(library, "debuginfod_find_debuginfo")) != NULL &&
        (self->end = dlsym(library, "debuginfod_end")) != NULL)
        self->client = begin();
    if (self->client == NULL)
        profile_warn(self->loaded, "DEBUGINFOD_URLS is set, but " CLIENT_LIBRARY " is missing");
    return self->asks_servers = self->client != NULL;
}

/* Returns the path of the debug file, which the caller frees, or NULL. */
static char *fetch(fetcher *self, const char *id)
{
    char *path = find_in_cache(id);
    if (path != NULL || !self->asks_servers || (self->client == NULL && !start_client(self)))
        return path;
    int result = self->find(self->client, id, 0, &path);
    if (result >= 0)
        return close(result), path;
    if (result != -ENOENT) {
        /* Each further module would wait for the same time-out. */
        self->asks_servers = false;
        profile_warn(self->loaded, "no debug data came from DEBUGINFOD_URLS: %s",
                     strerror(-result));
    }
    return NULL;
}

static void name_module(fetcher *self, const char *id)
{
    SCOPED char *path = fetch(self, id);
    if (path == NULL)
        return;
    build_id shared = debug_file_shared_id(path);
    if (shared.text[0] != '\0')
        free(fetch(self, shared.text));
    error failure;
    if (!symbols_apply_debug_file(&self->loaded->catalog, path, &failure))
        profile_warn(self->loaded, "debuginfod: %s", failure.text);
}

void debuginfod_name_modules(profile *loaded)
{
    enum { HAS_CALLS = 1, HAS_LINES = 2 };
    const run_catalog *catalog = &loaded->catalog;
    SCOPED uint8_t *seen = memory_allocate(catalog->modules.count, sizeof *seen);
    FOR_EACH_ID (const location, call, id, catalog->locations)
        seen[call->module] |= catalog->frames.items[call->first_frame].file ? HAS_LINES : HAS_CALLS;
    fetcher self = {.loaded = loaded, .asks_servers = variable("DEBUGINFOD_URLS") != NULL};
    FOR_EACH_ID (const module, one, id, catalog->modules)
        if (seen[id] == HAS_CALLS && one->build_id[0] != '\0' && !runtime_has_module(one->path))
            name_module(&self, one->build_id);
    if (self.client != NULL)
        self.end(self.client);
}
