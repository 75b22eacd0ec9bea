#include "common/sites/frame_roles.h"

#include "common/base/hash.h"
#include "common/sites/short_name.h"
#include "common/sites/wrappers.h"
#include "common/symbols/runtime.h"

static const char *const system_folders[] = {"/usr/lib", "/usr/bin/", "/usr/sbin/", "/lib/",
                                             "/lib64/",  "/bin/",     "/sbin/",     "/nix/store/",
                                             "/snap/",   NULL};

/* Parts of paths. */
static const char *const runtime_sources[] = {"/include/c++/",
                                              "/libstdc++-v3/",
                                              "/libcxx/include/",
                                              "/libcxx/src/",
                                              "/libcxxabi/",
                                              "/lib/gcc/",
                                              "/lib/clang/",
                                              "/usr/include/bits/",
                                              "-linux-gnu/bits/",
                                              "library/std/src/",
                                              "library/core/src/",
                                              "library/alloc/src/",
                                              "/rust/deps/",
                                              "/rustlib/src/",
                                              "/usr/src/rustc-",
                                              "/hashbrown-",
                                              "_cgo_gotypes.go",
                                              "_cgo_export.c",
                                              "cgo-gcc-prolog",
                                              "/cgo-generated-wrapper",
                                              NULL};
static const char *const dependency_sources[] = {"/usr/include/",
                                                 "/usr/local/include/",
                                                 "cargo/registry/",
                                                 "cargo/git/checkouts/",
                                                 "/vcpkg_installed/",
                                                 "/.conan/",
                                                 "/.conan2/",
                                                 "/_deps/",
                                                 "/include/python3",
                                                 "/go/pkg/mod/",
                                                 NULL};

/* Generated code: parts of the paths of its libraries, the beginnings of their names, and the
 * beginnings and other parts of the names of an engine's own code. */
static const char *const script_libraries[] = {"/lib/python3",
                                               "/lib64/python3",
                                               "/site-packages/",
                                               "<frozen ",
                                               "/node_modules/",
                                               "node:",
                                               NULL};
static const char *const java_libraries[] = {"java.", "javax.", "jdk.", "sun.", "com.sun.", NULL};
static const char *const engine_names[] = {"Interpreter", "StubRoutines", "call_stub",
                                           "I2C/C2I",     "Builtin:",     "BytecodeHandler:",
                                           "Stub:",       "Handler:",     NULL};
static const char *const jvm_stubs[] = {" stub",         " Runtime ",    "_Java",
                                        "Blob",          "_stub",        "_barrier_slow",
                                        "_virtual_call", "_static_call", NULL};

/* Beginnings of short names. */
static const char *const runtime_names[] = {
    "std::",      "__gnu_cxx::", "__gnu_debug::", "__cxxabiv1::", "__pstl::", "__cxa_",
    "__libc_",    "__gthread_",  "_Unwind_",      "__rustc::",    "__rust_",  "heapprof_",
    "heapprof::", "<heapprof::", "runtime.",      "_cgo_",        "x_cgo_",   NULL};
static const char *const rust_runtime_paths[] = {
    "std::",   "core::",        "alloc::",        "hashbrown::",      "addr2line::",
    "gimli::", "miniz_oxide::", "panic_unwind::", "rustc_demangle::", "[",
    "str::",   "str>",          "char::",         "dyn core::",       NULL};
/* What users are meant to specialize inside namespace std. */
static const char *const specialized_names[] = {"std::hash::operator",
                                                "std::formatter::", "std::swap", NULL};
/* Where a thread's function ends up when it is inlined, leaving no trace without DWARF. */
static const char *const thread_bodies[] = {
    "std::thread::_State_impl::_M_run", "std::__thread_proxy",
    "std::sys::backtrace::__rust_begin_short_backtrace",
    "std::sys_common::backtrace::__rust_begin_short_backtrace", NULL};
/* Traits that Rust's library implements for everyone's types. */
static const char *const blanket_traits[] = {"ToString>",
                                             "ToOwned>",
                                             "Into>",
                                             "TryInto>",
                                             "Fn>",
                                             "FnMut>",
                                             "FnOnce>",
                                             "Spec",
                                             "ConvertVec>",
                                             "CloneToUninit>",
                                             "Write>::write_fmt",
                                             "Write>::write_all",
                                             "Read>::read_to_",
                                             NULL};

static bool starts_with_any(const char *text, const char *const *prefixes)
{
    while (*prefixes != NULL && !text_starts_with(text, *prefixes))
        prefixes++;
    return *prefixes != NULL;
}

static bool contains_any(const char *text, const char *const *parts)
{
    while (*parts != NULL && strstr(text, *parts) == NULL)
        parts++;
    return *parts != NULL;
}

/* The role that follows from one function, file or module alone. Cached by the address of its name.
 */
typedef struct {
    UT_hash_handle hh;
    const char *key;
    frame_role role;
    /* Of a function: */
    const char *name;
    frame_role role_without_file;
    bool wrapper_in_library, starts_rust, prints_backtrace;
    bool surely_not_runtime;
    bool is_several; /* functions that the linker folded, whose lines cannot be told apart */
    /* Of a module: */
    bool is_generated, is_package;
} finding;

typedef struct {
    const char *pattern;
    bool met;
} named_library;

struct frame_judge {
    run_catalog *catalog;
    ARRAY(const char *) wrappers;
    ARRAY(named_library) libraries;
    finding *functions, *files, *modules;
};

frame_judge *frame_judge_create(run_catalog *catalog, const fold_options *options)
{
    frame_judge *self = memory_allocate(1, sizeof *self);
    self->catalog = catalog;
    for (size_t i = 0; options != NULL && i < options->wrapper_count; i++)
        *ARRAY_PUSH(self->wrappers) = string_pool_add(&catalog->strings, options->wrappers[i]);
    for (size_t i = 0; options != NULL && i < options->library_count; i++)
        ARRAY_PUSH(self->libraries)->pattern =
            string_pool_add(&catalog->strings, options->libraries[i]);
    return self;
}

void frame_judge_destroy(frame_judge *self)
{
    HASH_FREE_ALL(self->functions);
    HASH_FREE_ALL(self->files);
    HASH_FREE_ALL(self->modules);
    ARRAY_FREE(self->wrappers);
    ARRAY_FREE(self->libraries);
    free(self);
}

bool frame_judge_met_library(const frame_judge *self, size_t library)
{
    return self->libraries.items[library].met;
}

/* Lowers the role of what the user has called a dependency. */
static void apply_libraries(frame_judge *self, bool (*matches)(const char *, const char *),
                            const char *text, frame_role *role)
{
    FOR_EACH (named_library, library, self->libraries) {
        if (matches(library->pattern, text)) {
            library->met = true;
            *role = *role > ROLE_LIBRARY ? ROLE_LIBRARY : *role;
        }
    }
}

static bool is_named_wrapper(const frame_judge *self, const char *name, const char *function)
{
    return ARRAY_FIND(self->wrappers, name_matches(name, *item) || function == *item) != NULL;
}

/* Whether a Rust type is the standard library's. So is a primitive or a type parameter, which has
 * no path. */
static bool is_rust_runtime_path(const char *path)
{
    while (*path == '&' || *path == '*')
        path++;
    while (text_starts_with(path, "mut ") || text_starts_with(path, "const ") ||
           text_starts_with(path, "dyn "))
        path = strchr(path, ' ') + 1;
    path += strspn(path, "<");
    return starts_with_any(path, rust_runtime_paths) || path[strcspn(path, ": ")] != ':';
}

static bool is_rust_runtime(const short_name *name)
{
    if (name->had_parameters)
        return false;
    const char *trait = strstr(name->text, " as ");
    if (name->trait == NULL || trait == NULL)
        return starts_with_any(name->text, rust_runtime_paths);

    trait += strlen(" as ");
    bool is_provided =
        text_starts_with(trait, "Iterator>::") && !text_starts_with(trait, "Iterator>::next");
    return starts_with_any(name->trait + strspn(name->trait, "<"), rust_runtime_paths) &&
           (is_rust_runtime_path(name->text + 1) || is_provided ||
            starts_with_any(trait, blanket_traits));
}

static void judge_name(frame_judge *self, const char *function, finding *out)
{
    SCOPED short_name name = shorten_name(function);
    const char *text = out->name = string_pool_add(&self->catalog->strings, name.text);
    wrapper_likeness likeness = wrapper_likeness_of(text);
    bool is_runtime = starts_with_any(text, runtime_names) || strcmp(text, "_start") == 0 ||
                      strstr(text, "._Cfunc_") != NULL || strstr(text, "._cgo_") != NULL;

    out->role = ROLE_OWN;
    if (is_named_wrapper(self, text, function))
        out->role = ROLE_NAMED_WRAPPER;
    else if (likeness == WRAPPER_YES)
        out->role = ROLE_WRAPPER;
    else if (is_runtime && !starts_with_any(text, specialized_names))
        out->role = ROLE_RUNTIME;

    is_runtime = is_runtime || is_rust_runtime(&name);
    out->role_without_file = is_runtime && out->role == ROLE_OWN ? ROLE_RUNTIME : out->role;
    if (out->role == ROLE_RUNTIME && starts_with_any(text, thread_bodies))
        out->role_without_file = ROLE_LIBRARY;
    apply_libraries(self, library_matches_name, text, &out->role);
    apply_libraries(self, library_matches_name, text, &out->role_without_file);

    out->wrapper_in_library = likeness == WRAPPER_IN_LIBRARY;
    out->starts_rust = text_starts_with(text, "std::rt::lang_start") ||
                       text_ends_with(text, "::__rust_begin_short_backtrace");
    out->prints_backtrace = is_runtime && text_ends_with(text, "::backtrace::_print_fmt");
    out->surely_not_runtime =
        !is_runtime && *text != '<' && *text != '_' && *text != '{' &&
        !text_starts_with(text, "operator") &&
        (name.had_parameters || strcmp(text, "main") == 0 || text_ends_with(text, "::main"));
}

/* Of functions that the linker folded, the one with most claim decides the role. Instances of one
 * template have the same short name, and stay one function. */
static void judge_function(frame_judge *self, finding *out)
{
    if (strstr(out->key, FOLDED_SEPARATOR) == NULL) {
        judge_name(self, out->key, out);
        return;
    }
    SCOPED ARRAY(const char *) names = {0};
    SCOPED text_builder joined;
    text_begin(&joined);
    SCOPED char *copy = memory_copy_text(out->key);
    for (char *part = copy, *end; part != NULL;
         part = end ? end + strlen(FOLDED_SEPARATOR) : NULL) {
        if ((end = strstr(part, FOLDED_SEPARATOR)) != NULL)
            *end = '\0';
        finding one = {.key = out->key};
        judge_name(self, string_pool_add(&self->catalog->strings, part), &one);
        if (part == copy ||
            (one.role_without_file > out->role_without_file && strcmp(part, "...") != 0))
            *out = one;
        if (!ARRAY_FIND(names, *item == one.name)) {
            fprintf(joined.out, "%s%s", names.count > 0 ? FOLDED_SEPARATOR : "", one.name);
            *ARRAY_PUSH(names) = one.name;
        }
    }
    out->name = string_pool_add(&self->catalog->strings, text_finish(&joined));
    out->is_several = names.count > 1;
}

frame_role frame_role_of_file(const char *path)
{
    const char *name = text_base_name(path);
    if (contains_any(path, runtime_sources) ||
        (text_starts_with(path, "/rustc/") && strstr(path, "/library/") != NULL) ||
        strcmp(name, "heapprof.h") == 0 || strcmp(name, "heapprof.hpp") == 0)
        return ROLE_RUNTIME;
    return contains_any(path, dependency_sources) ? ROLE_LIBRARY : ROLE_OWN;
}

static void judge_file(frame_judge *self, finding *out)
{
    out->role = frame_role_of_file(out->key);
    apply_libraries(self, library_matches_path, out->key, &out->role);
}

static void judge_module(frame_judge *self, finding *out)
{
    if (runtime_has_module(out->key))
        out->role = ROLE_RUNTIME;
    else if (runtime_is_interpreter(out->key))
        out->role = ROLE_INTERPRETER;
    else
        out->role = starts_with_any(out->key, system_folders) ? ROLE_INSTALLED : ROLE_OWN;
    apply_libraries(self, library_matches_path, out->key, &out->role);
    out->is_generated = runtime_is_generated(out->key);
    out->is_package = strstr(out->key, "/site-packages/") != NULL;
}

static const finding *look_up(frame_judge *self, finding **table, const char *key,
                              void (*judge)(frame_judge *, finding *))
{
    finding *entry;
    HASH_FIND_PTR(*table, &key, entry);
    if (entry == NULL) {
        entry = memory_allocate(1, sizeof *entry);
        entry->key = key;
        judge(self, entry);
        HASH_ADD_PTR(*table, key, entry);
    }
    return entry;
}

static frame_role lower(frame_role left, frame_role right)
{
    return left < right ? left : right;
}

static const char *name_by_offset(frame_judge *self, const char *path, uint64_t offset)
{
    const char *name = path != NULL ? text_base_name(path) : "[generated]";
    return string_pool_take(&self->catalog->strings,
                            text_format("%.255s+0x%" PRIx64, name, offset));
}

/* A method of Java has its class before a dot, and a function of a script has a file. */
static bool is_engine_code(const char *function, const char *file)
{
    return file == NULL && strchr(function, '.') == NULL &&
           (starts_with_any(function, engine_names) || contains_any(function, jvm_stubs));
}

/* Judges a frame of generated code. The name of a script's function is kept as it is, and not
 * shortened. */
static judged_frame judge_generated(frame_judge *self, const location *call, judged_frame out,
                                    const char *function)
{
    frame_role role = ROLE_OWN;
    out.module = 0;
    out.name = !out.named ? name_by_offset(self, NULL, call->offset)
               : out.file != NULL || strchr(function, '(') == NULL
                   ? function
                   : look_up(self, &self->functions, function, judge_function)->name;
    if (is_named_wrapper(self, out.name, function))
        role = ROLE_NAMED_WRAPPER;
    else if (!out.named || is_engine_code(function, out.file))
        role = ROLE_INTERPRETER;
    else if (starts_with_any(out.name, java_libraries) ||
             (out.file != NULL && contains_any(out.file, script_libraries)))
        role = ROLE_LIBRARY;
    apply_libraries(self, library_matches_name, out.name, &role);
    if (out.file != NULL)
        apply_libraries(self, library_matches_path, out.file, &role);
    out.role = role;
    return out;
}

judged_frame frame_judge_frame(frame_judge *self, const location *call, const frame *source)
{
    const char *path = call->module != 0 ? self->catalog->modules.items[call->module].path : NULL;
    bool has_file = source->file != NULL && *source->file != '\0';
    judged_frame out = {.file = has_file ? source->file : NULL,
                        .line = has_file ? source->line : 0,
                        .module = call->module,
                        .named = source->function != NULL && *source->function != '\0'};

    const finding *holder = path != NULL ? look_up(self, &self->modules, path, judge_module) : NULL;
    if (holder == NULL || holder->is_generated)
        return judge_generated(self, call, out, source->function);
    frame_role role = holder->role;
    if ((role == ROLE_INSTALLED || holder->is_package) && !has_file)
        role = lower(role, ROLE_LIBRARY);
    frame_role by_file = has_file ? look_up(self, &self->files, out.file, judge_file)->role : role;

    if (!out.named) {
        out.name = name_by_offset(self, path, call->offset);
        out.role =
            is_named_wrapper(self, out.name, NULL) ? ROLE_NAMED_WRAPPER : lower(role, by_file);
        return out;
    }
    const finding *function = look_up(self, &self->functions, source->function, judge_function);
    if (by_file == ROLE_RUNTIME && role > ROLE_RUNTIME && function->surely_not_runtime) {
        /* The optimizer left a library's line in the user's function, with no inlined call. */
        out.file = NULL;
        out.line = 0;
        by_file = role;
    }
    role = lower(lower(role, by_file), has_file ? function->role : function->role_without_file);
    out.role = (role == ROLE_LIBRARY || role == ROLE_INTERPRETER) && function->wrapper_in_library
                   ? ROLE_WRAPPER
                   : role;
    out.name = function->name;
    out.line = function->is_several ? 0 : out.line;
    out.starts_rust = function->starts_rust;
    out.prints_backtrace = function->prints_backtrace;
    return out;
}
