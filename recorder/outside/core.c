/* The part of source.h that reads a core file. A core does not say which pages were resident, so
 * all that it stores are listed as swapped. */
#include <sys/procfs.h>

#include "common/trace/cpu.h"
#include "recorder/outside/source.h"

/* The kernel starts the heap at a random place, at most this far above the program. */
#define MOST_BREAK_GAP_BYTES ((uint64_t)1100 << 20)

DEFINE_ORDER(compare_regions, region, item->start)

static bool is_sound(uint64_t start, uint64_t end)
{
    return start < end && (start | end) % (uint64_t)getpagesize() == 0;
}

/* NT_FILE has a count and a page size, three words for each mapping of a file, and then their
 * paths. gcore gives no segment to a mapping that it does not store. */
static void add_files(memory_source *self, const char *note, size_t size_bytes)
{
    region_list *regions = &self->map.regions, segments = *regions;
    uint64_t count = 0, words[3];
    memcpy(&count, note, number_min(size_bytes, sizeof count));
    if (size_bytes < 2 * sizeof count || count > (size_bytes - 2 * sizeof count) / sizeof words)
        return;
    const char *entries = note + 2 * sizeof count, *name = entries + count * sizeof words, *end;
    for (size_t i = 0; i < count && (end = memchr(name, 0, (size_t)(note + size_bytes - name)));
         i++, name = end + 1) {
        memcpy(words, entries + i * sizeof words, sizeof words);
        segments.items = regions->items;
        region *found = (region *)regions_find(&segments, words[0]);
        if (found == NULL && is_sound(words[0], words[1]))
            *(found = ARRAY_PUSH(*regions)) = (region){words[0], words[1], .readable = true};
        if (found != NULL) {
            found->name = name;
            found->has_file = true;
        }
    }
}

static void add_thread(memory_source *self, const struct elf_prstatus *status)
{
    wire_window *window = &self->job->window;
    cpu_registers registers;
    memcpy(&registers, status->pr_reg, sizeof registers);
    wire_thread *added = &window->threads[window->thread_count++];
    *added = (wire_thread){
        status->pr_pid, .stopped = true, .thread_pointer = cpu_thread_pointer(0, &registers),
        .stack_start = cpu_free_stack(&registers), .first_vector_word = self->vector_word_count};
    memcpy(added->registers, &registers, sizeof added->registers);
    if (window->thread_count == 1 && status->pr_cursig != SIGSTOP)
        self->fatal_signal = status->pr_cursig;
}

/* The notes of a thread's further registers follow its NT_PRSTATUS. */
static void add_registers(memory_source *self, uint32_t type, const char *note, size_t size_bytes)
{
    wire_window *window = &self->job->window;
    wire_thread *owner = &window->threads[window->thread_count - 1];
    for (uint64_t at = 0, word; at + sizeof word <= size_bytes; at += sizeof word) {
        memcpy(&word, note + at, sizeof word);
        if (type == NT_ARM_TLS && at == 0) {
            owner->thread_pointer = word;
        } else if (regions_find(&self->map.regions, word) != NULL &&
                   self->vector_word_count < WINDOW_VECTOR_WORDS) {
            window->vector_words[self->vector_word_count++] = word;
            owner->vector_word_count++;
        }
    }
}

static void add_process(memory_source *self, const struct elf_prpsinfo *facts)
{
    self->pid = facts->pr_pid;
    memcpy(self->name, facts->pr_fname, sizeof self->name - 1);
    self->arguments = text_format("%.*s", (int)sizeof facts->pr_psargs, facts->pr_psargs);
    self->argument_bytes = strlen(self->arguments);
    for (char *rest = self->arguments; strsep(&rest, " ") != NULL;)
        continue;
}

static void read_notes(memory_source *self, Elf_Data *notes)
{
    const wire_window *window = &self->job->window;
    const char *files = NULL;
    GElf_Nhdr note;
    size_t files_bytes = 0, unused, start;
    for (size_t at = 0; (at = gelf_getnote(notes, at, &note, &unused, &start)) > 0;) {
        const char *data = (const char *)notes->d_buf + start;
        union {
            struct elf_prstatus status;
            struct elf_prpsinfo facts;
        } known = {0};
        memcpy(&known, data, number_min(note.n_descsz, sizeof known));
        uint32_t type = note.n_type;
        if (type == NT_PRSTATUS && window->thread_count < WINDOW_THREADS)
            add_thread(self, &known.status);
        else if (type == NT_PRPSINFO && self->arguments == NULL)
            add_process(self, &known.facts);
        else if (type == NT_AUXV)
            memcpy(self->auxiliary, data, number_min(note.n_descsz, sizeof self->auxiliary));
        else if (type == NT_FILE)
            files = data, files_bytes = note.n_descsz;
        else if ((type == NT_FPREGSET || type == NT_X86_XSTATE || type == NT_ARM_TLS ||
                  type == NT_ARM_SVE) &&
                 window->thread_count > 0)
            add_registers(self, type, data, note.n_descsz);
    }
    if (files != NULL)
        add_files(self, files, files_bytes);
}

/* Segments must rise both in memory and in the file, so no byte is read twice. */
static bool read_segments(memory_source *self, GElf_Phdr *notes)
{
    uint64_t file_bytes = (uint64_t)self->core.status.st_size, address = 0, offset = 0;
    GElf_Phdr part;
    for (int i = 0; gelf_getphdr(self->core.elf, i, &part) != NULL; i++) {
        uint64_t end_offset = number_plus(part.p_offset, part.p_filesz);
        self->whole_bytes = number_max(self->whole_bytes, part.p_filesz > 0 ? end_offset : 0);
        if (part.p_type == PT_NOTE)
            *notes = part;
        if (part.p_type != PT_LOAD)
            continue;
        if (part.p_vaddr < address || !is_sound(part.p_vaddr, part.p_vaddr + part.p_memsz) ||
            part.p_filesz > part.p_memsz || (part.p_filesz > 0 && part.p_offset < offset))
            return false;
        address = part.p_vaddr + part.p_memsz;
        offset = part.p_filesz > 0 ? end_offset : offset;
        uint64_t stored_bytes = number_min(part.p_filesz, number_less(file_bytes, part.p_offset)) &
                                -self->map.page_bytes;
        *ARRAY_PUSH(self->stored) = (stored_range){{part.p_vaddr, stored_bytes}, part.p_offset};
        *ARRAY_PUSH(self->map.regions) = (region){part.p_vaddr,
                                                  address,
                                                  "",
                                                  .swap_bytes = stored_bytes,
                                                  .readable = part.p_flags & PF_R,
                                                  .writable = part.p_flags & PF_W,
                                                  .executable = part.p_flags & PF_X};
    }
    return true;
}

bool source_open_core(memory_source *self, const char *path, error *failure)
{
    GElf_Ehdr header;
    GElf_Phdr notes = {0};
    if (access(path, R_OK) != 0)
        return error_set(failure, "%s", strerror(errno));
    if (!elf_file_open(&self->core, path) || gelf_getehdr(self->core.elf, &header) == NULL ||
        header.e_type != ET_CORE)
        return error_set(failure, "it is not a core file; one that is compressed or comes through "
                                  "a pipe must be saved as a plain file first");
    if (header.e_machine != ARCH_ELF_MACHINE || header.e_ident[EI_CLASS] != ELFCLASS64)
        return error_set(failure, "it is not of an " ARCH_NAME " program");
    memory_map_parse(&self->map, NULL, (uint64_t)getpagesize());
    if (!read_segments(self, &notes))
        return error_set(failure, "it is damaged, or from a kernel with smaller pages");
    Elf_Data *data =
        elf_getdata_rawchunk(self->core.elf, (int64_t)notes.p_offset, notes.p_filesz, ELF_T_NHDR);
    if (data != NULL)
        read_notes(self, data);
    ARRAY_SORT(self->map.regions, compare_regions);
    self->job->window.page_source = PAGES_UNKNOWN;
    self->job->window.skips_holes = true;
    return (self->job->window.thread_count > 0 && self->arguments != NULL) ||
           error_set(failure,
                     "it is cut short or damaged at %s, and lacks the list of its threads "
                     "and files, which gcore writes last",
                     format_bytes((uint64_t)self->core.status.st_size).text);
}

/* The range that holds an address, or else the next, as an index. */
static size_t stored_from(const memory_source *self, uint64_t address)
{
    const stored_range *all = self->stored.items;
    return SEARCH(0, self->stored.count, i, all[i].range.start + all[i].range.size <= address);
}

ssize_t source_read_core(const memory_source *self, uint64_t address, void *out, size_t size_bytes)
{
    size_t index = stored_from(self, address);
    if (index == self->stored.count || !range_holds(self->stored.items[index].range, address))
        return -1;
    const stored_range *found = &self->stored.items[index];
    uint64_t skipped = address - found->range.start;
    return pread(self->core.descriptor, out, number_min(size_bytes, found->range.size - skipped),
                 (off_t)(found->offset + skipped));
}

/* The kernel leaves a hole in the file for each page that was never touched. */
void source_list_core_pages(const memory_source *self, wire_window *window)
{
    address_range *out = (address_range *)window->data;
    uint64_t page_bytes = self->map.page_bytes;
    window->length = 0;
    for (const address_range *asked = window->ranges; asked < window->ranges + window->range_count;
         asked++) {
        size_t index = stored_from(self, asked->start);
        window->argument = asked->start + asked->size;
        if (index == self->stored.count)
            continue;
        const stored_range *found = &self->stored.items[index];
        uint64_t shift = found->offset - found->range.start;
        uint64_t end = number_min(window->argument, found->range.start + found->range.size);
        for (uint64_t at = number_max(asked->start, found->range.start); at < end;) {
            off_t data = lseek(self->core.descriptor, (off_t)(at + shift), SEEK_DATA);
            if (data < 0 || (at = ((uint64_t)data - shift) & -page_bytes) >= end)
                break;
            if (window->length == WINDOW_DATA_BYTES / sizeof *out) {
                window->argument = at;
                return;
            }
            uint64_t hole = (uint64_t)lseek(self->core.descriptor, data, SEEK_HOLE) - shift;
            uint64_t stop =
                number_min(end, number_max(hole + page_bytes - 1, at + page_bytes) & -page_bytes);
            out[window->length++] = (address_range){at | PAGE_SWAPPED, stop - at};
            at = stop;
        }
    }
}

/* A core does not name the first stack or the heap. The heap is the run of anonymous regions that
 * follows the program. If the program is its own loader, it is at two thirds of all addresses. */
static void name_regions(memory_source *self)
{
    const code_range *program = &self->program;
    region_list *regions = &self->map.regions;
    region *stack = (region *)regions_find(regions, source_auxiliary(self, AT_RANDOM));
    if (stack == NULL || stack->start == 0)
        return;
    stack->name = "[stack]";
    uint64_t from = number_plus(program->start, program->size + self->map.page_bytes - 1) &
                    -self->map.page_bytes;
    if (source_auxiliary(self, AT_BASE) == 0 && program->bias != 0)
        from = (UINT64_MAX >> __builtin_clzll(stack->start)) / 3 * 2 - MOST_BREAK_GAP_BYTES / 100;
    uint64_t limit = number_plus(from, MOST_BREAK_GAP_BYTES);
    for (region *next = (region *)regions_from(regions, from);
         next < regions->items + regions->count && next->start <= limit && next->writable &&
         next->name[0] == '\0';
         limit = next++->end)
        next->name = "[heap]";
}

/* Rust gives each thread a signal stack, which a core leaves out if it was never used. */
static bool is_like_signal_stack(const region_list *all, const region *one)
{
    enum { MOST_BYTES = 64 << 10 };
    return one > all->items && one[-1].end == one->start && !one[-1].readable &&
           !one[-1].has_file && !one->has_file && one->end - one->start <= MOST_BYTES;
}

const char *source_describe_core(memory_source *self, profile_draft *draft)
{
    name_regions(self);
    text_builder smaps;
    FILE *out = text_begin(&smaps);
    uint64_t left_out_bytes = 0, file_end = 0;
    FOR_EACH (const region, next, self->map.regions) {
        fprintf(out, "%" PRIx64 "-%" PRIx64 " %c%c%cp 0 0:0 %d ", next->start, next->end,
                "-r"[next->readable], "-w"[next->writable], "-x"[next->executable],
                next -> has_file);
        text_write_safe(out, next->name);
        fprintf(out, "\nSwap: %" PRIu64 "\nAnonymous: %" PRIu64 "\n", next->swap_bytes >> 10,
                next->executable ? 0 : next->swap_bytes >> 10);
        /* What is left out of a file, or of the zeroed data after it, was never written. */
        if (next->writable && (!next->has_file || text_ends_with(next->name, " (deleted)")) &&
            (next->has_file || next->start != file_end) &&
            !is_like_signal_stack(&self->map.regions, next))
            left_out_bytes += next->end - next->start - next->swap_bytes;
        file_end = next->has_file && next->writable ? next->end : 0;
    }
    self->map.text = text_finish(&smaps);
    self->smaps = fmemopen(self->map.text, smaps.length + 1, "r");
    uint64_t file_bytes = (uint64_t)self->core.status.st_size;
    if (self->whole_bytes > file_bytes) {
        draft_warn(draft,
                   "the core is cut short at %s of %s, so the figures are only of that part: raise "
                   "ulimit -c, or make room on its disk",
                   format_bytes(file_bytes).text, format_bytes(self->whole_bytes).text);
        return "the core is cut short";
    }
    if (source_read_core(self, source_auxiliary(self, AT_RANDOM), &(char){0}, 1) <= 0) {
        draft_warn(draft, "the core leaves out anonymous memory, and so the heap: set bit 0 of "
                          "/proc/PID/coredump_filter");
        return "the core is filtered";
    }
    SCOPED char *reason = text_format("the core leaves out %s of mappings, which were either never "
                                      "used or marked MADV_DONTDUMP",
                                      format_bytes(left_out_bytes).text);
    return left_out_bytes > 0 ? draft_text(draft, reason) : NULL;
}
