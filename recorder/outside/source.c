#include "recorder/outside/source.h"

#include <elf.h>
#include <sys/socket.h>

bool source_open_process(memory_source *self, error *failure)
{
    self->pid = self->job->pid;
    self->tid = proc_live_thread(self->pid);
    self->file = open(proc_path(self->tid, "mem").text, O_RDONLY | O_CLOEXEC);
    self->smaps = fopen(proc_path(self->tid, "smaps").text, "re");
    memory_map_parse(&self->map, proc_read(proc_path(self->tid, "maps").text, NULL),
                     (uint64_t)getpagesize());
    self->arguments = proc_read(proc_path(self->tid, "cmdline").text, &self->argument_bytes);
    size_t size_bytes = 0;
    SCOPED char *name = proc_field(proc_path(self->pid, "comm").text, "");
    SCOPED char *auxiliary = proc_read(proc_path(self->tid, "auxv").text, &size_bytes);
    if (self->file < 0 || self->smaps == NULL || name == NULL || auxiliary == NULL)
        return error_set(failure, "it has ended");
    snprintf(self->name, sizeof self->name, "%s", name);
    memcpy(self->auxiliary, auxiliary, number_min(size_bytes, sizeof self->auxiliary));
    return source_auxiliary(self, AT_PHENT) == sizeof(Elf64_Phdr) ||
           error_set(failure, "it is not an " ARCH_NAME " program");
}

void source_free(memory_source *self)
{
    close(self->file);
    close(self->copy_file ?: -1);
    if (self->smaps != NULL)
        fclose(self->smaps);
    elf_file_close(&self->core);
    ARRAY_FREE(self->stored);
    ARRAY_FREE(self->modules);
    memory_map_free(&self->map);
    free(self->arguments);
}

bool source_step(const memory_source *self)
{
    return self->core.elf != NULL || (send(self->job->socket, "", 1, MSG_NOSIGNAL) == 1 &&
                                      read(self->job->socket, &(char){0}, 1) == 1);
}

/* Not process_vm_readv: it pins pages, for which the kernel ends their sharing with the copy. */
size_t source_read(const memory_source *self, uint64_t address, void *out, size_t size_bytes)
{
    const region *holder = regions_find(&self->map.regions, address);
    int file =
        self->copy_file == 0 || (holder != NULL && holder->shared) ? self->file : self->copy_file;
    ssize_t result = self->core.elf != NULL ? source_read_core(self, address, out, size_bytes)
                                            : pread(file, out, size_bytes, (off_t)address);
    size_t length = result > 0 ? (size_t)result : 0;
    memset((char *)out + length, 0, size_bytes - length);
    return length;
}

static bool answer_read(const memory_source *self, wire_window *window)
{
    char *out = (char *)window->data;
    window->length = 0;
    for (const address_range *range = window->ranges; range < window->ranges + window->range_count;
         out += range++->size)
        window->length += range->size - source_read(self, range->start, out, range->size);
    /* Once a process has ended its memory reads as empty, where a mere gap gives an error. */
    return window->length == 0 ||
           (self->core.elf == NULL && pread(self->copy_file ?: self->file, &(char){0}, 1, 0) != 0);
}

static bool answer_resume(memory_source *self)
{
    if (!source_step(self))
        return false;
    if (self->job->copy_pid == 0)
        return true;
    /* If memory runs out, the kernel is to kill the copy and not the program. */
    int score = open(proc_path(self->job->copy_pid, "oom_score_adj").text, O_WRONLY | O_CLOEXEC);
    dprintf(score, "1000");
    close(score);
    self->copy_file = open(proc_path(self->job->copy_pid, "mem").text, O_RDONLY | O_CLOEXEC);
    return self->copy_file > 0;
}

bool source_answer(void *source, wire_question question)
{
    memory_source *self = source;
    wire_window *window = &self->job->window;
    if (question == QUESTION_READ)
        return answer_read(self, window);
    if (question == QUESTION_RESUME)
        return answer_resume(self);
    window->length = 0; /* no function of the program's is called */
    if (question == QUESTION_MAPS)
        window->length = fread(window->data, 1, sizeof window->data, self->smaps);
    if (question == QUESTION_PAGES && self->core.elf != NULL)
        source_list_core_pages(self, window);
    if (question != QUESTION_PAGES || self->core.elf != NULL)
        return true;
    pages_answer(window, proc_path(self->tid, "pagemap").text, self->map.page_bytes);
    return window->page_source == PAGES_FROM_PAGEMAP;
}
