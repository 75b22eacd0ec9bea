#include "common/symbols/runtime.h"

#include "common/wire/known_allocators.h"

static const char *const libraries[] = {"ld",
                                        "ld-linux-x86-64",
                                        "ld-linux-aarch64",
                                        "linux-vdso",
                                        "libc",
                                        "libm",
                                        "libmvec",
                                        "libdl",
                                        "librt",
                                        "libpthread",
                                        "libresolv",
                                        "libutil",
                                        "libanl",
                                        "libnss_files",
                                        "libnss_dns",
                                        "libnss_compat",
                                        "libgcc_s",
                                        "libstdc++",
                                        "libc++",
                                        "libc++abi",
                                        "libatomic",
                                        "libunwind",
                                        "libubsan",
                                        "libgomp",
                                        "libomp",
                                        "libgfortran",
                                        "libheapprof",
                                        NULL};

/* Whether a name is one of `stems`, followed by ".so" or by a version as in "libc-2.31.so". */
static bool is_among(const char *name, const char *const *stems)
{
    for (; *stems != NULL; stems++) {
        if (!text_starts_with(name, *stems))
            continue;
        const char *rest = name + strlen(*stems);
        if (text_starts_with(rest, "-2.") && text_ends_with(rest, ".so"))
            return true;
        /* The system's libraries have a version. A short name without one, such as "libutil.so",
         * may be the user's own. */
        if (text_starts_with(rest, ".so.") || (strcmp(rest, ".so") == 0 && rest - name > 7))
            return true;
    }
    return false;
}

/* Rust's standard library, when it is shared, is libstd-HASH.so. */
static bool is_rust_library(const char *name)
{
    return text_starts_with(name, "libstd-") &&
           strcmp(name + 7 + strspn(name + 7, "0123456789abcdef"), ".so") == 0;
}

bool runtime_has_module(const char *path)
{
    const char *name = text_base_name(path);
    for (const known_allocator *known = known_allocators; known->name != NULL; known++)
        if (is_among(name, known->libraries))
            return true;
    return is_among(name, libraries) || is_rust_library(name) || strcmp(name, "[vdso]") == 0 ||
           strcmp(name, "libomp.so") == 0;
}

static bool is_python(const char *path)
{
    const char *name = text_base_name(path);
    name += text_starts_with(name, "lib") ? strlen("lib") : 0;
    if (!text_starts_with(name, "python"))
        return false;
    /* A version, and the letters of a debug or free-threaded build. */
    const char *rest = name + strlen("python");
    rest += strspn(rest, "0123456789.dmt");
    return *rest == '\0' || (rest[-1] == '.' && text_starts_with(rest, "so"));
}

bool runtime_is_interpreter(const char *path)
{
    const char *name = text_base_name(path);
    return TEXT_IS_ONE_OF(name, "node", "nodejs", "libjvm.so", "libjava.so", "libjli.so") ||
           text_starts_with(name, "libnode.so") || is_python(path) ||
           strstr(path, "/lib-dynload/") != NULL;
}

bool runtime_is_generated(const char *path)
{
    return path == NULL ||
           (text_starts_with(path, PERF_MAP_PREFIX) && text_ends_with(path, ".map"));
}

bool runtime_allocates_for_callers(const char *path)
{
    static const char *const glibc[] = {"libc", "ld", "ld-linux-x86-64", "ld-linux-aarch64", NULL};
    return runtime_has_module(path) && !is_among(text_base_name(path), glibc);
}
