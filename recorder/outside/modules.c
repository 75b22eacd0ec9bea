/* The part of source.h that finds modules. */
#include <elfutils/libdwelf.h>
#include <link.h>

#include "common/symbols/debug_file.h"
#include "recorder/inspect/contents.h"
#include "recorder/outside/source.h"
#include "recorder/patch/entry_points.h"

enum { HEADER_BYTES = 4096, MOST_ENTRIES = 4096, MOST_STATIC_TLS_BYTES = 1 << 28 };

typedef struct found_module {
    code_range range;
    uint64_t dynamic, tls_bytes; /* the address of one segment, and the size of another; or 0 */
    const char *readable_path;
    bool is_unchecked; /* whether its file is the build that was loaded */
} found_module;

/* Returns false unless a module is loaded from the start of `first`. A file that is merely mapped
 * has no region of its own for its last segment. */
static bool read_header(const memory_source *source, const region *first, char *header,
                        found_module *out, build_id *id)
{
    /* A core that is filtered or cut short may lack the header. The file's has to be trusted. */
    int file =
        source_read(source, first->start, header, HEADER_BYTES) == 0 && source->core.elf != NULL
            ? open_regular_file(first->name)
            : -1;
    out->is_unchecked = file >= 0 && pread(file, header, HEADER_BYTES, 0) > 0;
    close(file);
    Elf *elf = memcmp(header, ELFMAG, SELFMAG) == 0 ? elf_memory(header, HEADER_BYTES) : NULL;
    GElf_Phdr part;
    uint64_t low = UINT64_MAX, last = 0, end = 0;
    for (int i = 0; gelf_getphdr(elf, i, &part) != NULL; i++) {
        if (part.p_type == PT_LOAD) {
            low = number_min(low, part.p_vaddr - part.p_offset);
            end = (last = part.p_vaddr) + part.p_memsz;
        }
        out->dynamic = part.p_type == PT_DYNAMIC ? part.p_vaddr : out->dynamic;
        out->tls_bytes = part.p_type == PT_TLS ? part.p_memsz : out->tls_bytes;
    }
    const void *id_bytes = NULL;
    ssize_t id_size = elf != NULL ? dwelf_elf_gnu_build_id(elf, &id_bytes) : 0;
    *id = build_id_from_bytes(id_bytes, id_size);
    elf_end(elf);
    out->range = (code_range){first->start, end - low, .bias = first->start - low};
    const region *data = regions_find(&source->map.regions, out->range.bias + last);
    return end > low && (end - low) >> ARCH_ADDRESS_BITS == 0 && data != NULL && data > first &&
           strcmp(data->name, first->name) == 0;
}

/* Opens the build that was loaded. Without an id, the start of the file has to tell. */
static bool open_build(elf_file *out, const char *path, build_id id, const char *header)
{
    char start[HEADER_BYTES];
    if (debug_file_open_module(out, id, path) && id.text[0] == '\0' &&
        (pread(out->descriptor, start, sizeof start, 0) != sizeof start ||
         memcmp(start, header, sizeof start) != 0))
        elf_file_close(out);
    return out->elf != NULL;
}

static void note_allocator(wire_window *window, const elf_file *file, address_range range,
                           bool is_program)
{
    entry_list found = {0};
    entry_points_find(&found, file, "", READ_IF_QUICK);
    window->glibc_alone &= (found.held | found.hidden) >> FIRST_NAMED_ALLOCATOR == 0;
    if (found.exported >> FIRST_NAMED_ALLOCATOR != 0 && !is_program && found.python == PYTHON_NONE)
        window->allocator = range;
    entry_points_free(&found);
}

static void add_module(memory_source *source, profile_draft *draft, code_map *code,
                       const region *first)
{
    _Alignas(Elf64_Ehdr) char header[HEADER_BYTES];
    found_module found = {.readable_path = ""};
    build_id id;
    if (!read_header(source, first, header, &found, &id))
        return;
    wire_window *window = &source->job->window;
    address_range range = {found.range.start, found.range.size};
    size_t length = strlen(first->name) -
                    (text_ends_with(first->name, " (deleted)") ? strlen(" (deleted)") : 0);
    SCOPED char *path = text_format("%.*s", (int)length, first->name);
    bool is_program = range_holds(range, source_auxiliary(source, AT_ENTRY));
    if (range.start == source_auxiliary(source, AT_BASE))
        window->loader = range;
    if (strstr(path, "/libc.so") != NULL || strstr(path, "/libc-2.") != NULL ||
        (is_program && source_auxiliary(source, AT_BASE) == 0))
        window->libc = range;
    if (strstr(path, "/libheapprof.so") != NULL)
        window->shim = range;
    found.range.module = (uint32_t)draft->profile.catalog.modules.count;
    *ARRAY_PUSH(draft->profile.catalog.modules) =
        (module){draft_text(draft, path), draft_text(draft, id.text)};

    /* The first two also lead to a file that has been deleted or replaced. */
    elf_file file = {0};
    proc_name mapped =
        proc_path(source->tid, "map_files/%" PRIx64 "-%" PRIx64, first->start, first->end);
    proc_name inside = proc_path(source->tid, "root%s", path);
    if (elf_file_open(&file, mapped.text) ||
        (is_program && open_build(&file, proc_path(source->tid, "exe").text, id, header)) ||
        open_build(&file, source->core.elf != NULL ? path : inside.text, id, header)) {
        note_allocator(window, &file, range, is_program);
        found.readable_path =
            draft_text(draft, proc_path(getpid(), "fd/%d", dup(file.descriptor)).text);
        writer_submit(draft->writer, (writer_job){JOB_MODULE, found.range.module,
                                                  .descriptor = dup(file.descriptor)});
        elf_file_close(&file);
    } else if (path[0] != '\0') {
        draft_warn(draft,
                   "%s has changed or is gone, so its variables have no names; put that build in a "
                   "folder of HEAPPROF_DEBUG_DIRS",
                   path);
    }
    if (is_program && found.is_unchecked)
        draft_warn(draft, "the core has no build ids, so names are wrong if %s has changed since",
                   path);
    source->program = is_program ? found.range : source->program;
    *ARRAY_PUSH(source->modules) = found;
    *ARRAY_PUSH(code->ranges) = found.range;
}

void source_find_modules(memory_source *source, profile_draft *draft, code_map *code)
{
    wire_window *window = &source->job->window;
    elf_version(EV_CURRENT);
    window->glibc_alone = true;
    FOR_EACH (const region, next, source->map.regions) {
        /* Reading a device, or memory that a userfaultfd serves, could have effects. */
        bool may_be_module =
            next->has_file && !next->shared &&
            (!text_starts_with(next->name, "/dev/") || text_starts_with(next->name, "/dev/shm/"));
        const code_range *last =
            code->ranges.count > 0 ? &code->ranges.items[code->ranges.count - 1] : NULL;
        if (next->readable && may_be_module &&
            (last == NULL || next->start - last->start >= last->size))
            add_module(source, draft, code, next);
    }
    window->allocator = window->allocator.size > 0 ? window->allocator : window->libc;
}

/* Modules with thread-local variables are numbered from 1 as they are loaded. A thread's table has
 * two words for each number: where the variables are, and a block to free unless they are static.
 */
static void add_thread_locals(const memory_source *source, process_capture *capture,
                              uint64_t address, uint64_t *entry)
{
    const loaded_module *owner = capture_module_at(capture, address);
    uint64_t size_bytes =
        owner != NULL ? source->modules.items[owner - capture->modules.items].tls_bytes : 0;
    wire_window *window = capture->process.window;
    if (size_bytes == 0 || size_bytes > MOST_STATIC_TLS_BYTES)
        return;
    *entry += 2 * sizeof *entry;
    uint64_t offset = contents_word(capture, *entry) - capture->threads.items[0].thread_pointer;
    if (offset + MOST_STATIC_TLS_BYTES > 2 * (uint64_t)MOST_STATIC_TLS_BYTES ||
        contents_word(capture, *entry + sizeof *entry) != 0 ||
        window->tls_module_count == WINDOW_TLS_MODULES)
        return;
    window->tls_modules[window->tls_module_count++] = (wire_tls_module){address, (int64_t)offset};
    uint64_t static_bytes =
        (int64_t)offset < 0 ? ARCH_OLD_DESCRIPTOR_BYTES - offset : offset + size_bytes;
    address_range tls;
    tls.start = (uint64_t)arch_tls_extent(static_bytes, ARCH_OLD_DESCRIPTOR_BYTES, &tls.size);
    window->static_tls = tls.size > window->static_tls.size ? tls : window->static_tls;
}

void source_complete_modules(const memory_source *source, process_capture *capture)
{
    for (size_t i = 0; i < source->modules.count; i++)
        capture->modules.items[i].readable_path = source->modules.items[i].readable_path;
    uint64_t start = source_auxiliary(source, AT_ENTRY), map = 0;
    const loaded_module *program = capture_module_at(capture, start);
    if (program == NULL || capture->threads.count == 0)
        return;
    /* The table is the second word at the thread pointer if the variables lie below that. */
    uint64_t entry = contents_word(capture, capture->threads.items[0].thread_pointer +
                                                (arch_tls_offset(1) < 0 ? sizeof entry : 0));
    add_thread_locals(source, capture, start, &entry);
    uint64_t at =
        program->range.bias + source->modules.items[program - capture->modules.items].dynamic;
    for (int i = 0; i < MOST_ENTRIES && contents_word(capture, at) != DT_NULL;
         i++, at += sizeof(Elf64_Dyn))
        if (contents_word(capture, at) == DT_DEBUG)
            map = contents_word(capture, contents_word(capture, at + sizeof at) +
                                             offsetof(struct r_debug, r_map));
    for (int i = 0; i < MOST_ENTRIES &&
                    (map = contents_word(capture, map + offsetof(struct link_map, l_next))) != 0;
         i++)
        add_thread_locals(source, capture,
                          contents_word(capture, map + offsetof(struct link_map, l_ld)), &entry);
}
