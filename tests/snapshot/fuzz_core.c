/* Reads arbitrary bytes as a core file: its notes, its map, and all the memory that it lists. */
#include <sys/mman.h>
#include <unistd.h>

#include "recorder/outside/source.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void count_bytes(void *total_bytes, uint64_t address, const uint64_t *words, size_t count)
{
    (void)address;
    *(size_t *)total_bytes += count * sizeof *words;
}

/* All that is listed must be readable, and no byte of the file may be listed twice. */
static void read_all(memory_source *source, size_t file_bytes)
{
    profile_draft draft;
    draft_init(&draft, NULL);
    source_describe_core(source, &draft);
    channel opened = {&source->job->window, .answer = source_answer, .source = source};
    memory_map map;
    channel_read_map(&opened, &map);
    size_t total_bytes = 0;
    channel_reader reader = {.from = &opened, .take = count_bytes, .context = &total_bytes};
    channel_read(&reader, &map, 0, UINT64_MAX);
    channel_finish_reading(&reader);
    if (opened.broken || total_bytes > file_bytes)
        abort();
    memory_map_free(&map);
    draft_free(&draft);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static outside_job job;
    job.window.thread_count = 0;
    int file = memfd_create("core", 0);
    if (write(file, data, size) != (ssize_t)size)
        abort();
    memory_source source = {&job, .file = -1};
    if (source_open_core(&source, proc_path(getpid(), "fd/%d", file).text, &(error){""}))
        read_all(&source, size);
    source_free(&source);
    close(file);
    return 0;
}
