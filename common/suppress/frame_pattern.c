#include "common/suppress/frame_pattern.h"

#include <fnmatch.h>

#include "common/sites/short_name.h"
#include "common/symbols/demangle.h"
#include "common/symbols/runtime.h"

#define UNKNOWN "\1" /* stands for a part of a symbol that only a wildcard matches */

const char *function_start_up_name(const char *function)
{
    if (function == NULL)
        return NULL;
    if (TEXT_IS_ONE_OF(function, "(below main)", "_start", "__libc_start_main",
                       "__libc_start_main_impl", "__libc_start_call_main"))
        return "(below main)";
    if (TEXT_IS_ONE_OF(function, "start_thread", "thread_start", "clone", "clone3", "__clone",
                       "__clone3"))
        return "start_thread";
    return NULL;
}

/* ---- Patterns. */

/* Demangles a pattern that names one whole function. That includes a mangled symbol with a last
 * "*", which is only there to match the compiler's clones. */
static void read_function(frame_pattern *self)
{
    size_t length = strcspn(self->glob, "*?");
    bool is_whole = self->glob[length] == '\0';
    if (!is_whole && !(demangle_is_mangled(self->glob) && strcmp(self->glob + length, "*") == 0))
        return;
    SCOPED char *symbol = text_format("%.*s", (int)length, self->glob);
    self->full_name = demangle_symbol(symbol);
    self->short_name = shorten_name(self->full_name).text;
}

static void read_source_line(frame_pattern *self)
{
    char *colon = strrchr(self->glob, ':');
    if (colon != NULL && colon[1] != '\0' && colon[1 + strspn(colon + 1, "0123456789")] == '\0') {
        self->line = (uint32_t)strtoul(colon + 1, NULL, 10);
        *colon = '\0';
    }
}

bool frame_pattern_read(const char *line, frame_pattern *out, error *failure)
{
    static const char *const prefixes[] = {
        [PATTERN_FUNCTION] = "fun:", [PATTERN_OBJECT] = "obj:", [PATTERN_SOURCE] = "src:"};
    *out = (frame_pattern){.kind = PATTERN_ANY_FRAMES};
    for (pattern_kind kind = PATTERN_FUNCTION; kind <= PATTERN_SOURCE; kind++)
        if (text_starts_with(line, prefixes[kind]))
            *out = (frame_pattern){kind, .glob = memory_copy_text(line + strlen(prefixes[kind]))};
    if (out->kind == PATTERN_FUNCTION)
        read_function(out);
    if (out->kind == PATTERN_SOURCE)
        read_source_line(out);
    return out->glob != NULL || strcmp(line, "...") == 0 ||
           error_set(
               failure,
               "\"%.80s\" is no frame: write fun:NAME, obj:FILE, src:FILE:LINE or \"...\", or "
               "end the entry with \"}\"",
               line);
}

void frame_pattern_free(frame_pattern *self)
{
    free(self->glob);
    free(self->full_name);
    free(self->short_name);
}

/* ---- Functions. */

/* The symbols that one demangled name may have come from. */
typedef enum { SYMBOL_USUAL, SYMBOL_OTHER, SYMBOL_RUST } symbol_form;

static void mangle_part(FILE *out, const char *function, const char *part, const char *owner,
                        symbol_form form)
{
    SCOPED char *with_arguments = text_format("%s<", part);
    if (owner == NULL && strcmp(part, "std") == 0 && form != SYMBOL_RUST)
        fputs("St", out);
    else if (owner != NULL && strcmp(part + (*part == '~'), owner) == 0 && form != SYMBOL_RUST)
        fprintf(out, "%c%d", *part == '~' ? 'D' : 'C', form == SYMBOL_USUAL ? 1 : 2);
    else
        fprintf(out, "%zu%s%s", strlen(part), part,
                strstr(function, with_arguments) != NULL ? "I" UNKNOWN "E" : "");
}

/* SYMBOL_OTHER is the second symbol of a constructor or destructor, or that of a static function.
 */
static char *mangle(const function_names *names, symbol_form form)
{
    SCOPED char *parts = memory_copy_text(names->short_name);
    char *rest = parts;
    bool is_nested = strchr(parts, ':') != NULL;
    text_builder symbol;
    fputs(!is_nested                                   ? (form == SYMBOL_OTHER ? "_ZL" : "_Z")
          : text_ends_with(names->full_name, " const") ? "_ZNK"
                                                       : "_ZN",
          text_begin(&symbol));
    for (const char *part, *owner = NULL; (part = strtok_r(NULL, ":", &rest)) != NULL; owner = part)
        mangle_part(symbol.out, names->full_name, part, owner, form);
    fputs(form == SYMBOL_RUST ? "17h" UNKNOWN "E" : is_nested ? "E" UNKNOWN : UNKNOWN, symbol.out);
    return text_finish(&symbol);
}

function_names function_names_make(const char *function)
{
    short_name brief = shorten_name(function);
    function_names names = {function, brief.text, .has_parameters = brief.had_parameters};
    /* A bare name is that of C, or of a static function of C++. */
    bool is_bare = !brief.had_parameters && strchr(brief.text, ':') == NULL;
    names.symbols[0] = is_bare ? memory_copy_text(function) : mangle(&names, SYMBOL_USUAL);
    names.symbols[1] = mangle(&names, SYMBOL_OTHER);
    names.symbols[2] = is_bare || brief.had_parameters ? NULL : mangle(&names, SYMBOL_RUST);
    return names;
}

void function_names_free(function_names *self)
{
    free(self->short_name);
    for (size_t i = 0; i < FUNCTION_SYMBOLS; i++)
        free(self->symbols[i]);
}

/* ---- Matching. */

static bool glob_matches(const frame_pattern *self, const char *text)
{
    return fnmatch(self->glob, text != NULL ? text : "???", FNM_NOESCAPE) == 0; /* as valgrind */
}

/* glibc has several names for a function: strdup, __strdup and __GI___strdup. */
static const char *public_name(const char *name)
{
    name += text_starts_with(name, "__GI_") ? strlen("__GI_") : 0;
    const char *start_up = function_start_up_name(name);
    return start_up != NULL ? start_up : name + strspn(name, "_");
}

static bool function_matches(const frame_pattern *self, const function_names *names,
                             bool is_inlined, const char *module_path)
{
    /* Valgrind knows an inlined function by its name alone. */
    const char *own_name = name_last_component(names->short_name);
    /* Debug data has no parameters in the name of a function that is not exported. */
    if (self->full_name != NULL &&
        (strcmp(self->full_name, names->full_name) == 0 ||
         (!names->has_parameters && strcmp(self->short_name, names->short_name) == 0) ||
         (is_inlined && strcmp(self->short_name, own_name) == 0) ||
         (strcmp(public_name(self->full_name), public_name(names->full_name)) == 0 &&
          runtime_has_module(module_path))))
        return true;
    if (strpbrk(self->glob, "*?") == NULL)
        return false;
    for (size_t i = 0; i < FUNCTION_SYMBOLS; i++)
        if (names->symbols[i] != NULL && glob_matches(self, names->symbols[i]))
            return true;
    return is_inlined && glob_matches(self, own_name);
}

bool frame_pattern_matches(const frame_pattern *self, const frame *source,
                           const function_names *names, bool is_inlined, const char *module_path)
{
    if (self->kind == PATTERN_OBJECT)
        return glob_matches(self, module_path);
    if (self->kind == PATTERN_SOURCE)
        return source->file != NULL && glob_matches(self, text_base_name(source->file)) &&
               (self->line == 0 || self->line == source->line);
    if (source->function == NULL)
        return glob_matches(self, NULL);
    return function_matches(self, names, is_inlined, module_path != NULL ? module_path : "");
}
