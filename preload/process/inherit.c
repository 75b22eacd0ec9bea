#include "preload/process/inherit.h"

#include "common/wire/attach.h"
#include "preload/core/shim.h"

#define PRELOAD "LD_PRELOAD="

/* The copy goes on the stack, which is all that a child of vfork may use. */
enum { MAX_COPY_BYTES = 16384 };

static const char *library; /* NULL if LD_PRELOAD cannot name it */
static char run_variable[80];

void inherit_offer(const run_address *run)
{
    line variable = LINE_IN(run_variable);
    run_address_write(run, &variable);
    library = lookup_own_object()->l_name;
    if (chars_after(library, ATTACH_PATH_PREFIX) != NULL)
        library += sizeof ATTACH_PATH_PREFIX - sizeof "/";
    if (library[0] != '/' || chars_contain(library, " ") || chars_contain(library, ":") ||
        chars_contain(library, "$"))
        library = NULL;
}

bool inherit_is_offered(void)
{
    return library != NULL && following(FOLLOW_RUN) && shim.control->children;
}

static size_t list_bytes(char *const *environment)
{
    return (chars_count(environment) + 3) * sizeof *environment;
}

size_t inherit_size_bytes(char *const *environment)
{
    const char *others = environment_find(environment, PRELOAD);
    size_t size_bytes = list_bytes(environment) + sizeof PRELOAD ":" +
                        chars_length(library, SIZE_MAX) +
                        (others != NULL ? chars_length(others, SIZE_MAX) : 0);
    /* With HEAPPROF_OUT, the program would start a run of its own. */
    bool is_taken = environment_find(environment, "HEAPPROF_OUT=") != NULL;
    return size_bytes <= MAX_COPY_BYTES && !is_taken ? size_bytes : 0;
}

char *const *inherit_copy(char *const *environment, void *room, size_t size_bytes)
{
    size_t text_offset = list_bytes(environment);
    line preload = line_over((char *)room + text_offset, size_bytes - text_offset);
    const char *others = environment_find(environment, PRELOAD);
    if (others == NULL)
        line_print(&preload, PRELOAD "%s", library);
    else if (chars_contain(others, chars_base_name(library)))
        line_print(&preload, PRELOAD "%s", others);
    else
        line_print(&preload, PRELOAD "%s:%s", library, others);
    char **end = room;
    for (; *environment != NULL; environment++)
        if (!chars_after(*environment, PRELOAD) && !chars_after(*environment, RUN_VARIABLE))
            *end++ = *environment;
    *end++ = preload.start;
    *end++ = run_variable;
    *end = NULL;
    return room;
}
