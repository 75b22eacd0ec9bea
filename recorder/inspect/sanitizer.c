#include "recorder/inspect/sanitizer.h"

#include <envz.h>

static const char *read_link(int32_t pid, const char *name, string_pool *strings)
{
    char target[PATH_MAX] = "";
    return readlink(proc_path(pid, "%s", name).text, target, sizeof target - 1) > 0
               ? string_pool_add(strings, target)
               : NULL;
}

void sanitizer_read_process(int32_t pid, string_pool *strings, sanitizer_settings *out)
{
    int32_t live = proc_live_thread(pid);
    size_t size = 0;
    SCOPED char *variables = proc_read(proc_path(live, "environ").text, &size);
    out->options = string_pool_add(strings, envz_get(variables, size, "LSAN_OPTIONS"));
    out->folder = read_link(live, "cwd", strings);
    out->program = read_link(live, "exe", strings);
}

/* Returns a function's address in the process, or 0. A module without a build id could have been
 * rebuilt, and then the address would be wrong. */
static uint64_t find_hook(const process_capture *capture, root_table *roots, const char *name)
{
    FOR_EACH (const loaded_module, owner, capture->modules) {
        uint64_t address;
        if (owner->range.module != 0 && !owner->range.is_shim && owner->file.build_id[0] != '\0' &&
            !text_starts_with(owner->file.path, "/usr/lib") &&
            !text_starts_with(owner->file.path, "/lib/") &&
            !text_starts_with(owner->file.path, "/lib64/") &&
            variables_find_function(roots_symbols(roots, owner), name, &address))
            return owner->range.bias + address;
    }
    return 0;
}

static const char *call_for_text(channel *asked, uint64_t hook, string_pool *strings)
{
    return hook != 0 ? string_pool_take(strings, channel_call(asked, hook)) : NULL;
}

void sanitizer_call_hooks(process_capture *capture, root_table *roots, string_pool *strings,
                          sanitizer_settings *out)
{
    channel *asked = &capture->process;
    out->suppressions =
        call_for_text(asked, find_hook(capture, roots, "__lsan_default_suppressions"), strings);
    out->default_options =
        call_for_text(asked, find_hook(capture, roots, "__lsan_default_options"), strings);
    uint64_t is_turned_off = find_hook(capture, roots, "__lsan_is_turned_off");
    out->is_turned_off = is_turned_off != 0 && channel_test(asked, is_turned_off);
}
