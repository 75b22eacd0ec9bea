/* A tag list is one text that holds tags, each "key=value" and a TAG_END. If a key comes twice, the
 * first counts. NULL is an empty list. */
#pragma once

#include "common/base/base.h"

#define TAG_END "\x1f"

/* `other` is a tag, or only a key. */
static inline bool tag_has_key_of(const char *tag, const char *other)
{
    size_t length = strcspn(other, "=");
    return strncmp(tag, other, length) == 0 && tag[length] == '=';
}

/* Where the tag with the same key as `other` starts, or NULL. */
static inline const char *tag_list_find(const char *list, const char *other)
{
    while (list != NULL && !tag_has_key_of(list, other))
        list = (list = strchr(list, *TAG_END)) != NULL ? list + 1 : NULL;
    return list;
}

/* Whether a tag is one of `wanted`. It may be NULL, or lie within a list. */
static inline bool tag_is_among(const char *tag, const char *const *wanted, size_t count)
{
    for (size_t i = 0; tag != NULL && i < count; i++)
        if (text_starts_with(tag, wanted[i]) && strcspn(tag + strlen(wanted[i]), TAG_END) == 0)
            return true;
    return false;
}

static inline void tag_list_append(char **list, const char *further)
{
    SCOPED char *old = *list;
    *list = text_format("%s%s", old ?: "", further);
}

/* Adds a tag in place of any with its key. Past 4 KiB, the oldest tags are cut off. */
static inline void tag_list_set(char **list, const char *tag)
{
    SCOPED char *old = *list ?: memory_copy_text("");
    const char *same = tag_list_find(old, tag) ?: strchr(old, '\0');
    const char *rest = strchrnul(same, *TAG_END);
    *list = text_format("%s" TAG_END "%.*s%s", tag, (int)(same - old), old, rest + (*rest != '\0'));
    (*list)[strnlen(*list, 4096)] = '\0';
}
