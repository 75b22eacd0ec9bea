#include "common/base/string_pool.h"

uint32_t string_pool_number(string_pool *self, const char *text)
{
    if (text == NULL)
        return 0;
    uint32_t next = (uint32_t)self->texts.count + 1;
    for (uint64_t key = number_hash_bytes(0, text, strlen(text));; key++) {
        uint32_t number = id_map_add(&self->numbers, key, next);
        if (number == next)
            *ARRAY_PUSH(self->texts) = memory_copy_text(text);
        if (number == next || strcmp(self->texts.items[number - 1], text) == 0)
            return number;
    }
}

const char *string_pool_add(string_pool *self, const char *text)
{
    uint32_t number = string_pool_number(self, text);
    return number != 0 ? self->texts.items[number - 1] : NULL;
}

const char *string_pool_take(string_pool *self, char *text)
{
    const char *pooled = string_pool_add(self, text);
    free(text);
    return pooled;
}

void string_pool_free(string_pool *self)
{
    ARRAY_FREE_WITH(self->texts, free(*item));
    id_map_free(&self->numbers);
}
