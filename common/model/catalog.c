#include "common/model/catalog.h"

const char *const end_kind_names[] = {"running", "unknown", "exit", "signal", "exec", NULL};

/* clang-format off */
#define EACH_TABLE(DO)                                                                             \
    DO(modules) DO(frames) DO(locations) DO(stacks) DO(spans) DO(origins) DO(processes)            \
    DO(threads) DO(marks)
/* clang-format on */

void catalog_init(run_catalog *self)
{
    *self = (run_catalog){0};
#define ADD_PLACEHOLDER(table) ARRAY_EXTEND(self->table, 1);
    EACH_TABLE(ADD_PLACEHOLDER)
}

void catalog_free(run_catalog *self)
{
#define FREE(table) ARRAY_FREE(self->table);
    EACH_TABLE(FREE)
    string_pool_free(&self->strings);
}

char *catalog_span_path(const run_catalog *self, uint32_t span)
{
    assert(span < self->spans.count);
    const span_path *spans = self->spans.items;
    size_t room = 1;
    for (uint32_t id = span; id != 0; id = spans[id].parent)
        room += 2 * strlen(spans[id].name) + 1;

    /* The innermost name is known first, so the path is written backwards. */
    char *path = memory_allocate(room, 1), *start = path + room - 1;
    for (uint32_t id = span; id != 0; id = spans[id].parent) {
        for (size_t i = strlen(spans[id].name); i-- > 0;) {
            char letter = *--start = spans[id].name[i];
            if (letter == '/' || letter == '\\')
                *--start = '\\';
        }
        if (spans[id].parent != 0)
            *--start = '/';
    }
    return memmove(path, start, strlen(start) + 1);
}
