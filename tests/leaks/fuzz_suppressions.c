/* Any bytes are either suppressions or an error, and a pattern matches as fnmatch says it should.
 */
#include <fnmatch.h>
#include <string.h>

#include "common/base/text.h"
#include "common/suppress/suppressions.h"
#include "tests/support/typed_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static void compare_with_fnmatch(const char *pattern, const char *text)
{
    if (strlen(pattern) > 16 || strlen(text) > 24 || strpbrk(pattern, "?[\\") != NULL)
        return;
    const char *body = pattern + (*pattern == '^');
    int length = (int)strcspn(body, "$");
    char *glob = text_format("%s%.*s%s", body == pattern ? "*" : "", length, body,
                             body[length] == '$' ? "" : "*");
    if (suppression_matches(pattern, text) != (fnmatch(glob, text, 0) == 0))
        abort();
    free(glob);
}

/* A leak from `function`, inlined into itself and called by itself, must end up with a label if it
 * is accepted. */
static void apply_to_a_leak(const suppression_list *patterns, const char *function)
{
    run_catalog catalog;
    catalog_init(&catalog);
    function = string_pool_add(&catalog.strings, function);
    *ARRAY_PUSH(catalog.modules) = (module){"/lib/libc.so.6", ""};
    *ARRAY_PUSH(catalog.frames) = (frame){function, "src/a.c", 7};
    *ARRAY_PUSH(catalog.frames) = (frame){.function = function};
    *ARRAY_PUSH(catalog.locations) = (location){1, .first_frame = 1, .frame_count = 2};
    *ARRAY_PUSH(catalog.stacks) = (stack_node){0, 1};
    *ARRAY_PUSH(catalog.stacks) = (stack_node){1, 1};
    *ARRAY_PUSH(catalog.origins) = (origin){.stack = 2};
    inspection found = {0};
    ARRAY_PUSH(found.leaks)->origin = 1;
    suppressions_apply(patterns, &catalog, &found, 1);
    if (found.leaks.items[0].suppressed != (found.leaks.items[0].suppression != NULL))
        abort();
    inspection_free(&found);
    catalog_free(&catalog);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    suppression_list patterns = {0};
    error failure;
    if (!suppressions_add_file(&patterns, typed_file(bytes, size), &failure) &&
        !text_starts_with(failure.text, TYPED_FILE ":"))
        abort();

    char *text = memcpy(memory_allocate(size + 1, 1), bytes, size), *rest = text;
    free(suppressions_file_in_options(text));
    const char *pattern = strsep(&rest, "\n");
    apply_to_a_leak(&patterns, pattern + (*pattern == '#'));
    suppressions_free(&patterns);
    if (rest != NULL && *rest != '\0')
        compare_with_fnmatch(pattern, rest);
    free(text);
    return 0;
}
