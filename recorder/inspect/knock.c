#include "recorder/inspect/knock.h"

#include "common/base/proc.h"
#include "common/wire/thread_files.h"

static bool knock_on_thread(int32_t pid, int32_t tid, uint32_t number)
{
    thread_status status = thread_read_status(pid, tid);
    return !status.dead && status.handles_signal && !status.blocks_signal &&
           inspect_signal_send(pid, tid, SIGNAL_KNOCK, number, thread_read_hint(pid, tid));
}

void knock_on(int32_t pid, uint32_t number, uint32_t attempt)
{
    id_list tids = {0};
    proc_list(pid, "task", &tids);
    for (size_t i = 0; i < tids.count; i++)
        if (knock_on_thread(pid, tids.items[(attempt + i) % tids.count], number))
            break;
    ARRAY_FREE(tids);
}
