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

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    suppression_list patterns = {0};
    error failure;
    if (!suppressions_add_file(&patterns, typed_file(bytes, size), &failure) &&
        !text_starts_with(failure.text, TYPED_FILE ":"))
        abort();
    suppressions_free(&patterns);

    char *text = memcpy(memory_allocate(size + 1, 1), bytes, size), *rest = text;
    free(suppressions_file_in_options(text));
    const char *pattern = strsep(&rest, "\n");
    if (rest != NULL && *rest != '\0')
        compare_with_fnmatch(pattern, rest);
    free(text);
    return 0;
}
