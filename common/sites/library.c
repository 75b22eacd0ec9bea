#include "common/sites/frame_roles.h"

#include <fnmatch.h>

static bool matches_between(const char *before, const char *pattern, size_t length,
                            const char *after, const char *text)
{
    SCOPED char *whole = text_format("%s%.*s%s", before, (int)length, pattern, after);
    return length > 0 && fnmatch(whole, text, FNM_NOESCAPE) == 0;
}

static size_t length_without(const char *pattern, char last)
{
    size_t length = strlen(pattern);
    while (length > 0 && pattern[length - 1] == last)
        length--;
    return length;
}

bool library_matches_path(const char *pattern, const char *path)
{
    static const char *const FORMS[][2] = {{"*/", "/*"},
                                           {"*/", ".so[./]*"},
                                           {"*/", ".[0-9]*"},
                                           {"*/lib", ".so[./]*"},
                                           {"*/", "-*.so[./]*"}};
    while (*pattern == '/' || text_starts_with(pattern, "./") || text_starts_with(pattern, "../"))
        pattern = strchr(pattern, '/') + 1;
    SCOPED char *enclosed = text_format("/%s/", path);
    bool matches = false;
    for (size_t i = 0; i < COUNT_OF(FORMS) && !matches; i++)
        matches = matches_between(FORMS[i][0], pattern, length_without(pattern, '/'), FORMS[i][1],
                                  enclosed);
    return matches;
}

bool library_matches_name(const char *pattern, const char *name)
{
    name += strspn(name, "<&"); /* Rust's "<Type as Trait>::method" */
    return matches_between("", pattern, length_without(pattern, ':'), "::*", name) ||
           matches_between("", pattern, length_without(pattern, '.'), ".*", name) ||
           (strchr(pattern, '*') != NULL && fnmatch(pattern, name, FNM_NOESCAPE) == 0);
}
