#include "common/sites/wrappers.h"

#include <fnmatch.h>

#include "common/sites/short_name.h"

/* Most wrappers are a prefix, one of these verbs and a suffix, in any letter case and with or
 * without underscores: xmalloc, g_try_realloc_n, xmlStrdup. */
static const char *const verbs[] = {"malloc", "calloc",  "realloc", "zalloc", "memalign",
                                    "strdup", "strndup", "memdup",  "alloc"};

static const char *const prefixes[] = {
    /* Ways to say "checked". */
    "x", "xx", "xn", "x2", "x2n", "xi", "xp", "z", "ztry", "e", "pe", "s", "stry", "ck", "my",
    "try", "safe", "safee", "checked", "must", "mem", "wrap", "aligned", "xaligned", "posix",
    /* Projects, whose code a program may hold. */
    "g", "gtry", "av", "avfast", "openssl", "crypto", "cryptoclear", "cryptosecure", "sqlite3",
    "xml", "uv", "sdl", "curl", "git", "hi", "je", "tc", "mi", "rjem", "pg", "ruby", "rubyx", "js",
    "jvmem", "ngx", "ngxp", "eventmm", "perlsafesys", "pymem", "pymemraw", "pyobject", NULL};

static const char *const suffixes[] = {"",
                                       "n",
                                       "z",
                                       "0",
                                       "0n",
                                       "2",
                                       "64",
                                       "zero",
                                       "array",
                                       "aligned",
                                       "checked",
                                       "safe",
                                       "ordie",
                                       "orabort",
                                       "orexit",
                                       "orfail",
                                       "nofail",
                                       "wrapper",
                                       "usable",
                                       "atomic",
                                       "impl",
                                       "internal",
                                       "usableinternal",
                                       "unguarded",
                                       "notcache",
                                       NULL};

/* With the bare verb "alloc" most names are ordinary, so only these prefixes make a wrapper. */
static const char *const alloc_prefixes[] = {"x",       "xp",      "ck",       "mem",   "safe",
                                             "checked", "ngx",     "ngxp",     "ngxpn", "jvmem",
                                             "gslice",  "aligned", "xaligned", "aprp",  NULL};

/* Wrappers whose names follow no rule, as patterns of fnmatch. */
static const char *const irregular_names[] = {
    "__rust_alloc*",
    "__rust_realloc",
    "__rdl_*alloc*",
    "__rg_*alloc*",
    "sqlite3*Malloc*",
    "sqlite3*Realloc*",
    "sqlite3Db*Dup",
    "dbMallocRawFinish",
    "dbReallocFinish",
    "mallocWithAlarm",
    "ngx_palloc_*",
    "l_alloc",
    "_PyObject_[MC]alloc",
    "pymalloc_*alloc",
    "_obstack_newchunk",
    "_obstack_begin*",
    "luaM_*",
    "palloc",
    "palloc0",
    "repalloc",
    "MemoryContextAlloc*",
    "objspace_x*alloc*",
};

static wrapper_likeness judge_prefix(const char *name, size_t length, const char *verb,
                                     bool is_member)
{
    SCOPED char *prefix = text_format("%.*s", (int)length, name);
    if (strcmp(verb, "alloc") == 0)
        return text_is_among(prefix, alloc_prefixes) ? WRAPPER_YES : WRAPPER_NO;
    if (length == 0)
        return is_member ? WRAPPER_IN_LIBRARY : WRAPPER_YES;
    return text_is_among(prefix, prefixes) ? WRAPPER_YES : WRAPPER_IN_LIBRARY;
}

static wrapper_likeness judge_by_parts(const char *name, bool is_member)
{
    char plain[64];
    size_t length = 0;
    for (const char *at = name; *at != '\0'; at++) {
        if (length + 1 == sizeof plain)
            return WRAPPER_NO;
        if (*at != '_')
            plain[length++] = (char)(*at >= 'A' && *at <= 'Z' ? *at | 0x20 : *at);
    }
    plain[length] = '\0';

    wrapper_likeness best = WRAPPER_NO;
    for (size_t i = 0; i < COUNT_OF(verbs); i++) {
        const char *verb = strstr(plain, verbs[i]);
        if (verb == NULL || !text_is_among(verb + strlen(verbs[i]), suffixes))
            continue;
        wrapper_likeness found = judge_prefix(plain, (size_t)(verb - plain), verbs[i], is_member);
        best = found > best ? found : best;
    }
    /* A project's own xmalloc, under its prefix. */
    const char *last_word = strrchr(name, '_');
    if (best == WRAPPER_IN_LIBRARY && last_word != NULL && last_word[1] == 'x')
        return judge_by_parts(last_word + 1, false);
    return best;
}

/* What C++ containers and Rust's runtime call to get their memory. */
static bool is_allocator_method(const char *name, const char *method)
{
    if (strstr(name, " as GlobalAlloc>::") != NULL || strstr(name, " as Allocator>::") != NULL ||
        strcmp(method, "do_allocate") == 0)
        return true;
    return strcmp(method, "allocate") == 0 && strcasestr(name, "alloc") < method;
}

wrapper_likeness wrapper_likeness_of(const char *name)
{
    const char *last = name_last_component(name);
    if (strcmp(last, "operator new") == 0 || strcmp(last, "operator new[]") == 0)
        return WRAPPER_YES;
    if (strcasestr(name, "alloc") == NULL && strcasestr(last, "dup") == NULL &&
        strstr(last, "memalign") == NULL && *last != 'l' && *last != '_')
        return WRAPPER_NO;

    if (is_allocator_method(name, last))
        return WRAPPER_YES;
    for (size_t i = 0; i < COUNT_OF(irregular_names); i++)
        if (fnmatch(irregular_names[i], last, 0) == 0)
            return WRAPPER_YES;
    return judge_by_parts(last, last != name);
}

bool name_matches(const char *name, const char *pattern)
{
    if (!text_ends_with(name, pattern))
        return false;
    size_t before = strlen(name) - strlen(pattern);
    return before == 0 || (before >= 2 && text_starts_with(name + before - 2, "::"));
}
