/* Names the addresses of a finished profile, from debug files that were not there for its run. */
#include "common/symbols/symbols.h"

#include <fts.h>

#include "common/symbols/runtime.h"

typedef enum { MATCH_NOT_ELF, MATCH_NO_ID, MATCH_OTHER_BUILD, MATCH_STRIPPED, MATCH_NAMED } match;

static bool has_build_id(const run_catalog *catalog, size_t module_id, const build_id *id)
{
    return module_id != 0 && strcmp(catalog->modules.items[module_id].build_id, id->text) == 0;
}

static int detail(const frame *innermost)
{
    return 2 * (innermost->file != NULL) + (innermost->function != NULL);
}

static void rename_locations(run_catalog *catalog, module_reader *reader, const build_id *id)
{
    frame frames[MAX_INLINED_FRAMES];
    FOR_EACH_ID (location, call, location_id, catalog->locations) {
        if (!has_build_id(catalog, call->module, id))
            continue;
        size_t count = module_reader_find(reader, call->offset, frames);
        if (count > call->frame_count ||
            detail(&frames[0]) > detail(&catalog->frames.items[call->first_frame]))
            location_set_frames(catalog, call, frames, count);
    }
}

static match apply_file(run_catalog *catalog, const char *path, build_id *id)
{
    SCOPED_BY(elf_file_close) elf_file file = {0};
    if (!elf_file_open(&file, path))
        return MATCH_NOT_ELF;
    *id = file.id;
    size_t module_id = SCAN(1, catalog->modules.count, at, !has_build_id(catalog, at, id));
    if (id->text[0] == '\0' || module_id == catalog->modules.count)
        return id->text[0] == '\0' ? MATCH_NO_ID : MATCH_OTHER_BUILD;

    module_reader *reader = module_reader_create(&file, path, true, &catalog->strings);
    bool has_symbols = module_reader_has_symbols(reader);
    rename_locations(catalog, reader, id);
    module_reader_destroy(reader);
    return has_symbols ? MATCH_NAMED : MATCH_STRIPPED;
}

static bool apply_folder(run_catalog *catalog, const char *path, error *failure)
{
    char *roots[] = {(char *)path, NULL};
    FTS *walk = fts_open(roots, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
    if (walk == NULL)
        return error_set(failure, "%s: %s", path, strerror(errno));
    bool named = false;
    build_id id;
    for (FTSENT *entry; (entry = fts_read(walk)) != NULL;)
        if (entry->fts_info == FTS_F || entry->fts_info == FTS_SL)
            named |= apply_file(catalog, entry->fts_path, &id) == MATCH_NAMED;
    fts_close(walk);
    return named || error_set(failure,
                              "%s: no file in this folder has symbols and the build id of a "
                              "module in the profile",
                              path);
}

static bool explain_other_build(const run_catalog *catalog, const char *path, const build_id *id,
                                error *failure)
{
    FOR_EACH_ID (const module, ran, module_id, catalog->modules) {
        const char *name = text_base_name(ran->path);
        if (*name != '\0' && text_starts_with(text_base_name(path), name))
            return error_set(failure,
                             "%s: is from another build: its build id is %s, and %s had %s", path,
                             id->text, name, *ran->build_id != '\0' ? ran->build_id : "none");
    }
    return error_set(failure, "%s: no module in the profile has its build id, %s", path, id->text);
}

bool symbols_apply_debug_file(run_catalog *catalog, const char *path, error *failure)
{
    struct stat status;
    if (stat(path, &status) != 0 || access(path, R_OK) != 0)
        return error_set(failure, "%s: %s", path, strerror(errno));
    if (S_ISDIR(status.st_mode))
        return apply_folder(catalog, path, failure);

    build_id id;
    switch (apply_file(catalog, path, &id)) {
    case MATCH_NOT_ELF:
        return error_set(failure, "%s: not an ELF file", path);
    case MATCH_NO_ID:
        if (text_ends_with(path, ".dwp"))
            return error_set(failure, "%s: give the program, with this package beside it", path);
        return error_set(failure, "%s: has no build id to match (link with -Wl,--build-id)", path);
    case MATCH_OTHER_BUILD:
        return explain_other_build(catalog, path, &id, failure);
    case MATCH_STRIPPED:
        return error_set(failure, "%s: is stripped; give its debug file or an unstripped copy",
                         path);
    case MATCH_NAMED:
        break;
    }
    return true;
}

const char *symbols_explain_no_line(const run_catalog *catalog, uint32_t location_id)
{
    static const char *const CAUSES[] = {
        [LACK_SYMBOLS] = "it is stripped. Profile a copy that is not, or give --debug-file",
        [LACK_DWARF] = "build it with -g and do not strip that, or give --debug-file",
        [LACK_DEBUG_FILE] = "the debug file that it links to was not found. Give --debug-file",
        [LACK_READABLE_DWARF] = "its debug data is damaged, or the dwz file of that is missing",
        [LACK_SPLIT_DWARF] = "its debug data is split off, and no .dwo or .dwp file was found",
        [LACK_IN_PART] = "its debug data does not cover this function"};
    const location *call = &catalog->locations.items[location_id];
    const module *ran = &catalog->modules.items[call->module];
    if (runtime_has_module(ran->path))
        return "those of the runtime's libraries are not read";
    SCOPED_BY(elf_file_close) elf_file file = {0};
    if (!elf_file_open(&file, ran->path) || strcmp(file.id.text, ran->build_id) != 0)
        return "the file that ran is gone or has changed. Give a copy of it with --debug-file";
    SCOPED_BY(string_pool_free) string_pool strings = {0};
    frame frames[MAX_INLINED_FRAMES];
    module_reader *reader = module_reader_create(&file, ran->path, true, &strings);
    module_reader_find(reader, call->offset, frames);
    lines_lack lack = module_reader_lack(reader);
    module_reader_destroy(reader);
    if (frames[0].file != NULL)
        return catalog->frames.items[call->first_frame].file != NULL
                   ? "the optimizer left only a library's line for this call"
                   : "its debug data could not be read during the run. Give it with --debug-file";
    bool installed = text_starts_with(ran->path, "/usr/") || text_starts_with(ran->path, "/lib");
    return installed && lack <= LACK_DEBUG_FILE
               ? "install its debug package, set DEBUGINFOD_URLS, or give --debug-file"
               : CAUSES[lack];
}
