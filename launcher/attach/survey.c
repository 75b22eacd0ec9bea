#include "launcher/attach/survey.h"

#include <elfutils/libdwfl.h>
#include <fnmatch.h>
#include <link.h>

#include "common/symbols/allocator_names.h"
#include "common/symbols/elf_file.h"

enum { MAX_FRAMES = 512, MAX_LISTED_MODULES = 4096 };

/* Opens a module as the process sees it, which may be in another mount namespace. libdw reads one
 * that has been deleted from the process's memory. */
static int find_elf(Dwfl_Module *module, void **survey, const char *name, Dwarf_Addr base,
                    char **file_name, Elf **elf)
{
    proc_name path = proc_path(((const process_survey *)*survey)->tid, "root%s", name);
    int file = name[0] == '/' ? open_regular_file(path.text) : -1;
    return file >= 0 ? file : dwfl_linux_proc_find_elf(module, survey, name, base, file_name, elf);
}

/* NOLINTBEGIN(readability-non-const-parameter): the type is libdw's. */
static int find_no_debug_file(UNUSED Dwfl_Module *module, UNUSED void **survey,
                              UNUSED const char *name, UNUSED Dwarf_Addr base,
                              UNUSED const char *file, UNUSED const char *link,
                              UNUSED GElf_Word checksum, UNUSED char **found)
{
    return -1;
}
/* NOLINTEND(readability-non-const-parameter) */

/* Whether a function may hold a lock that dlopen needs, or have the allocator half changed. */
static bool is_unsafe_function(const char *name)
{
    return TEXT_IS_ONE_OF(name, "fork", "exit", "__cxa_finalize", "dl_iterate_phdr") ||
           allocator_names_is_private(name) || allocator_names_find(name, &(allocator_function){0});
}

/* A segment of code seldom fills its last page, and nothing runs or reads what is left. */
static uint64_t find_room_for_stubs(Dwfl_Module *module)
{
    GElf_Addr bias;
    GElf_Phdr segment;
    Elf *elf = dwfl_module_getelf(module, &bias);
    uint64_t page_bytes = (uint64_t)getpagesize();
    for (int i = 0; elf != NULL && gelf_getphdr(elf, i, &segment) != NULL; i++) {
        uint64_t end = bias + segment.p_vaddr + segment.p_memsz, room = -end % page_bytes;
        if (segment.p_type == PT_LOAD && segment.p_flags & PF_X && room >= CPU_STUB_BYTES)
            return end + room - CPU_STUB_BYTES;
    }
    return 0;
}

static void note_symbol(process_survey *self, const char *name, address_range place, bool in_libc)
{
    const struct {
        const char *name;
        uint64_t *address;
    } wanted[] = {{"dlopen", &self->dlopen},
                  {"dlerror", &self->dlerror},
                  {"__libc_dlopen_mode", &self->inner_dlopen},
                  {"errno", &self->errno_variable},
                  {"__libc_dlerror_result", &self->dlerror_variable},
                  {"__errno_location", &self->errno_location}};
    /* A full symbol table has a version after some names. */
    size_t length = strcspn(name, "@");
    for (size_t i = 0; in_libc && i < COUNT_OF(wanted); i++)
        if (strlen(wanted[i].name) == length && strncmp(name, wanted[i].name, length) == 0)
            *wanted[i].address = place.start;
    if (in_libc && strcmp(name, "syscall") == 0)
        self->syscall_code = place;
    if (strcmp(name, "_rtld_global") == 0)
        self->loader_state = place;
    self->may_use_rseq |= text_starts_with(name, "__rseq_");
}

static bool is_glibc(const char *name)
{
    return fnmatch("libc.so.6*", name, 0) == 0 || fnmatch("libc-2.*", name, 0) == 0;
}

static int adopt_module(UNUSED Dwfl_Module *module, void **user_data, UNUSED const char *path,
                        UNUSED Dwarf_Addr start, void *survey)
{
    *user_data = survey;
    return DWARF_CB_OK;
}

static void read_module(process_survey *self, Dwfl_Module *module, const char *path,
                        Dwarf_Addr start)
{
    Dwarf_Addr end = start;
    dwfl_module_info(module, NULL, NULL, &end, NULL, NULL, NULL, NULL);
    address_range whole = {start, end - start};
    const char *name = text_base_name(path);
    bool in_libc = is_glibc(name), has_malloc = false, is_loader = false;
    for (int i = 1, count = dwfl_module_getsymtab(module); i < count; i++) {
        GElf_Sym symbol;
        GElf_Addr address;
        const char *found = dwfl_module_getsym_info(module, i, &symbol, &address, NULL, NULL, NULL);
        if (found == NULL || symbol.st_shndx == SHN_UNDEF)
            continue;
        address_range place = {address, symbol.st_size};
        note_symbol(self, found, place, in_libc);
        if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC && is_unsafe_function(found))
            *ARRAY_PUSH(self->unsafe_code) = place;
        has_malloc |= strcmp(found, "malloc") == 0;
        is_loader |= strcmp(found, "_rtld_global") == 0;
    }
    /* A library that is an allocator may have no names for its inner functions. */
    if (is_loader || (has_malloc && !in_libc && strstr(name, ".so") != NULL))
        *ARRAY_PUSH(self->unsafe_code) = whole;
    if (in_libc && has_malloc)
        self->libc = whole;
    uint64_t room =
        is_loader || (in_libc && has_malloc) || self->stubs == 0 ? find_room_for_stubs(module) : 0;
    if (room != 0)
        self->stubs = room;
}

/* dlmopen and LD_AUDIT load further copies of libc. A dlopen that returns into one of those would
 * be taken for its own, and crash. The loader's state begins with the program's list of modules. */
static bool is_in_first_namespace(const process_survey *self, const tracer *process,
                                  Dwfl_Module *module)
{
    GElf_Addr bias;
    struct link_map map;
    if (dwfl_module_getelf(module, &bias) == NULL ||
        !tracer_read(process, self->loader_state.start, &map.l_next, sizeof(void *)))
        return false;
    for (size_t i = 0;
         i < MAX_LISTED_MODULES && tracer_read(process, (uintptr_t)map.l_next, &map, sizeof map);
         i++)
        if (map.l_addr == bias)
            return true;
    return false;
}

/* Another mapping may lie in the gap between two segments, as the vDSO does in AArch64's loader.
 * libdw then takes the later segments for a module of their own. */
static bool starts_a_file(const tracer *process, uint64_t address)
{
    char magic[SELFMAG];
    return tracer_read(process, address, magic, SELFMAG) && memcmp(magic, ELFMAG, SELFMAG) == 0;
}

/* Compares build ids. Another file may have been mounted at the module's path, and its symbols
 * would give wrong addresses. */
static bool is_the_loaded_file(const tracer *process, Dwfl_Module *module)
{
    GElf_Addr bias, address = 0;
    const unsigned char *id;
    unsigned char loaded[MAX_BUILD_ID_BYTES];
    int length =
        dwfl_module_getelf(module, &bias) != NULL ? dwfl_module_build_id(module, &id, &address) : 0;
    if (length <= 0 || length > MAX_BUILD_ID_BYTES || address == 0)
        return true;
    return tracer_read(process, address, loaded, (size_t)length) &&
           memcmp(id, loaded, (size_t)length) == 0;
}

static int read_unless_glibc(Dwfl_Module *module, void **survey, const char *path, Dwarf_Addr start,
                             void *process)
{
    if (!is_glibc(text_base_name(path)) && starts_a_file(process, start) &&
        is_the_loaded_file(process, module))
        read_module(*survey, module, path, start);
    return DWARF_CB_OK;
}

static int read_if_own_glibc(Dwfl_Module *module, void **survey, const char *path, Dwarf_Addr start,
                             void *process)
{
    if (is_glibc(text_base_name(path)) && is_in_first_namespace(*survey, process, module) &&
        is_the_loaded_file(process, module))
        read_module(*survey, module, path, start);
    return DWARF_CB_OK;
}

try_result survey_read(process_survey *out, tracer *process, error *failure)
{
    static const Dwfl_Callbacks callbacks = {.find_elf = find_elf,
                                             .find_debuginfo = find_no_debug_file};
    *out =
        (process_survey){.modules = dwfl_begin(&callbacks), .tid = proc_live_thread(process->pid)};
    if (out->modules == NULL || out->tid == 0 ||
        dwfl_linux_proc_report(out->modules, out->tid) != 0 ||
        dwfl_report_end(out->modules, NULL, NULL) != 0)
        return TRY_ENDS(TRY_FAILED, failure, "it has ended");
    dwfl_getmodules(out->modules, adopt_module, out, 0);
    /* Before the symbols, so that libdw knows whose memory holds a module that was deleted. */
    dwfl_linux_proc_attach(out->modules, out->tid, true);
    dwfl_getmodules(out->modules, read_unless_glibc, process, 0);
    dwfl_getmodules(out->modules, read_if_own_glibc, process, 0);
    if (out->dlerror == 0 || out->dlerror_variable == 0 || out->errno_variable == 0)
        out->dlopen = 0;
    if ((out->dlopen != 0 || out->inner_dlopen != 0) && out->syscall_code.start != 0 &&
        out->errno_location != 0 && out->loader_state.start != 0 && out->stubs != 0)
        return TRY_DONE;
    return TRY_ENDS(TRY_LATER, failure,
                    "it does not run on glibc, or the file that it has loaded cannot be read");
}

void survey_free(process_survey *self)
{
    dwfl_end(self->modules);
    ARRAY_FREE(self->mappings);
    free(self->mapping_names);
    ARRAY_FREE(self->unsafe_code);
    *self = (process_survey){0};
}

void survey_read_mappings(process_survey *self)
{
    free(self->mapping_names);
    self->mapping_names = proc_read(proc_path(self->tid, "maps").text, NULL);
    proc_parse_regions(self->mapping_names, arch_page_bytes(), &self->mappings);
    self->shim = (address_range){0};
    FOR_EACH (const region, next, self->mappings) {
        if (strstr(text_base_name(next->name), "libheapprof.so") == NULL)
            continue;
        uint64_t start = self->shim.start != 0 ? self->shim.start : next->start;
        self->shim = (address_range){start, next->end - start};
    }
}

typedef struct {
    const process_survey *survey;
    int memory;
    size_t depth;
    bool clear, has_guessed;
} stack_search;

static bool has_unwind_rule(Dwfl *modules, Dwarf_Addr pc)
{
    Dwarf_Addr bias;
    SCOPED Dwarf_Frame *rule = NULL;
    Dwarf_CFI *table = dwfl_module_eh_cfi(dwfl_addrmodule(modules, pc), &bias);
    return table != NULL && dwarf_cfi_addrframe(table, pc - bias, &rule) == 0;
}

static int visit_frame(Dwfl_Frame *frame, void *argument)
{
    stack_search *search = argument;
    Dwarf_Addr pc;
    bool interrupted;
    if (!dwfl_frame_pc(frame, &pc, &interrupted))
        return DWARF_CB_ABORT;
    pc = arch_code_address(pc);
    search->has_guessed |= !has_unwind_rule(search->survey->modules, pc - !interrupted);
    /* Only a signal interrupts any frame but the innermost. */
    search->clear = (search->depth++ == 0 || !interrupted) &&
                    !cpu_is_signal_return(search->memory, pc) &&
                    !ARRAY_FIND(search->survey->unsafe_code, range_holds(*item, pc - !interrupted));
    return search->clear && search->depth < MAX_FRAMES ? DWARF_CB_OK : DWARF_CB_ABORT;
}

/* A signal is blocked while its handler runs, unless the program has asked otherwise. */
static bool blocks_a_handled_signal(pid_t tid)
{
    proc_name status = proc_path(tid, "status");
    SCOPED char *blocked = proc_field(status.text, "SigBlk:"),
                *handled = proc_field(status.text, "SigCgt:");
    return blocked == NULL || handled == NULL ||
           (strtoull(blocked, NULL, 16) & strtoull(handled, NULL, 16)) != 0;
}

bool survey_stack_is_clear(const process_survey *self, const tracer *process, pid_t tid)
{
    stack_search search = {.survey = self, .memory = process->memory};
    bool is_whole = dwfl_getthread_frames(self->modules, tid, visit_frame, &search) == 0;
    /* Code without unwind data hides the frames behind it, and a signal's may be among those. */
    return search.clear && ((is_whole && !search.has_guessed) || !blocks_a_handled_signal(tid));
}
