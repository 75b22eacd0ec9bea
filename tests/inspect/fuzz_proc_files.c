/* Reads arbitrary text as each of the /proc files that are parsed. */
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/wire/thread_files.h"
#include "recorder/inspect/memory_map.h"
#include "recorder/processes/kernel_words.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Each reader must get the whole file, and find no key that is not in it. */
static char *read_as_file(const uint8_t *data, size_t size)
{
    int file = memfd_create("status", 0);
    if (write(file, data, size) != (ssize_t)size)
        abort();
    proc_name path = proc_path(getpid(), "fd/%d", file);
    size_t read_bytes = 0;
    char *text = proc_read(path.text, &read_bytes);
    if (read_bytes != size || memcmp(text, data, size) != 0)
        abort();
    if (proc_number(path.text, "Seccomp:") != PROC_UNKNOWN && strstr(text, "Seccomp:") == NULL)
        abort();
    thread_status status = thread_parse_status(path.text);
    if (status.dead && memmem(data, size, "State:", strlen("State:")) == NULL)
        abort();
    thread_parse_call(path.text);
    kernel_words in_ring = {0};
    kernel_words_add_ring(path.text, &in_ring);
    ARRAY_FREE(in_ring.words);
    close(file);
    return text;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = read_as_file(data, size);
    memory_map map;
    memory_map_parse(&map, text, 4096);
    for (size_t i = 0; i < map.regions.count; i++) {
        const region *next = &map.regions.items[i];
        if (regions_find(&map.regions, next->end - 1) != next)
            abort();
        memory_map_add_pages(&map, (address_range){next->start | i % 3, next->rss_bytes});
    }
    memory_map_mark_zero_pages(&map);
    memory_map_free(&map);
    return 0;
}
