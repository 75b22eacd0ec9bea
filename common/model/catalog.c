#include "common/model/catalog.h"

void catalog_init(run_catalog *self)
{
    *self = (run_catalog){0};
    ARRAY_EXTEND(self->modules, 1);
    ARRAY_EXTEND(self->frames, 1);
    ARRAY_EXTEND(self->locations, 1);
    ARRAY_EXTEND(self->stacks, 1);
    ARRAY_EXTEND(self->spans, 1);
    ARRAY_EXTEND(self->origins, 1);
    ARRAY_EXTEND(self->processes, 1);
    ARRAY_EXTEND(self->threads, 1);
    ARRAY_EXTEND(self->marks, 1);
}

void catalog_free(run_catalog *self)
{
    ARRAY_FREE(self->modules);
    ARRAY_FREE(self->frames);
    ARRAY_FREE(self->locations);
    ARRAY_FREE(self->stacks);
    ARRAY_FREE(self->spans);
    ARRAY_FREE(self->origins);
    ARRAY_FREE(self->processes);
    ARRAY_FREE(self->threads);
    ARRAY_FREE(self->marks);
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
