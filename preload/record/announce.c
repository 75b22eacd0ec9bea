#include "preload/record/announce.h"

static void send_module(lane *out, const known_module *module)
{
    address_range range = module->range;
    lane_send(out, &(message){MESSAGE_MODULE,
                              .arguments = {range.start, range.start + range.size, module->bias},
                              .text = module->description, .length = module->length});
}

bool announce_may_vanish(const char *path)
{
    return chars_after(path, "/usr/") == NULL && chars_after(path, "/lib") == NULL;
}

static bool may_vanish(const known_module *module)
{
    const char *path = module->description + chars_length(module->description, WIRE_MAX_TEXT) + 1;
    return announce_may_vanish(path) && !range_holds(module->range, (uintptr_t)&shim);
}

static void send_new(void *out)
{
    bool must_wait = false;
    for (known_module *module = NULL; (module = modules_next(module)) != NULL;) {
        if (module->announced)
            continue;
        send_module(out, module);
        must_wait |= may_vanish(module);
        module->announced = true;
    }
    if (must_wait) /* until the recorder has opened them */
        lane_request(out, &(message){.kind = REQUEST_SYNC});
    atomic_store_explicit(&modules_have_news, false, memory_order_release);
}

NOINLINE void announce_modules_slowly(lane *out)
{
    shim_guarded(send_new, out);
}

void announce_all_modules(lane *out)
{
    SHIM_ASSERT(this_thread.guarded);
    for (const known_module *module = NULL; (module = modules_next(module)) != NULL;)
        if (module->announced)
            send_module(out, module);
    modules_track(getauxval(AT_ENTRY));
    send_new(out);
}
