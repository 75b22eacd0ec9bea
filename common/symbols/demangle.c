#include "common/symbols/demangle.h"

#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else /* where the Red Hat family keeps it */
#include <demangle.h>
#endif

/* libiberty refuses symbols above 1 KiB, which templates often reach, for the sake of the stack.
 * It needs up to some 200 bytes of it for each byte of the symbol. */
enum { LONGEST_UNLIMITED_SYMBOL = 8192 };

bool demangle_is_mangled(const char *symbol)
{
    return symbol[0] == '_' && (symbol[1] == 'Z' || symbol[1] == 'R');
}

/* Not every dot starts a suffix: Rust's older mangling and Go have them inside names. */
static void drop_clone_suffix(char *symbol)
{
    static const char *const suffixes[] = {"cold",       "isra",       "constprop", "part",
                                           "llvm",       "lto_priv",   "__uniq",    "_omp_fn",
                                           "localalias", "specialized"};
    for (char *dot = strchr(symbol, '.'); dot != NULL; dot = strchr(dot + 1, '.')) {
        if (dot == symbol || dot[-1] == '.')
            continue;
        size_t length = strcspn(dot + 1, ".");
        bool is_suffix = length > 0 && strspn(dot + 1, "0123456789") == length;
        for (size_t i = 0; i < COUNT_OF(suffixes) && !is_suffix; i++)
            is_suffix = strlen(suffixes[i]) == length && text_starts_with(dot + 1, suffixes[i]);
        if (is_suffix) {
            *dot = '\0';
            return;
        }
    }
}

/* Reads one escape of Rust's older mangling, such as "$LT$" or "$u4e2d$". Returns its length, or 0
 * if there is none. */
static size_t read_rust_escape(const char *text, uint32_t *letter)
{
    static const char *const NAMED[] = {"@$SP$", "*$BP$", "&$RF$", "<$LT$",
                                        ">$GT$", "($LP$", ")$RP$", ",$C$"};
    for (size_t i = 0; i < COUNT_OF(NAMED); i++) {
        *letter = (uint32_t)NAMED[i][0];
        if (text_starts_with(text, NAMED[i] + 1))
            return strlen(NAMED[i] + 1);
    }
    size_t digits = text_starts_with(text, "$u") ? strspn(text + 2, "0123456789abcdef") : 0;
    if (digits == 0 || digits > 6 || text[2 + digits] != '$')
        return 0;
    *letter = (uint32_t)strtoul(text + 2, NULL, 16);
    return *letter >= ' ' && *letter <= 0x10ffff ? digits + 3 : 0;
}

/* libiberty leaves the rest of a name as it is from the first letter that is not ASCII. */
static char *finish_rust_name(char *name)
{
    text_builder plain;
    FILE *out = text_begin(&plain);
    for (const char *next = name; *next != '\0';) {
        uint32_t letter;
        size_t length = read_rust_escape(next, &letter);
        if (length > 0)
            text_encode(out, letter);
        else if (text_starts_with(next, ".."))
            length = 2, fputs("::", out);
        else
            length = 1, putc(*next, out);
        next += length;
    }
    free(name);
    return text_finish(&plain);
}

char *demangle_symbol(const char *symbol)
{
    char *plain = memory_copy_text(symbol);
    plain[strcspn(plain, "@")] = '\0';
    drop_clone_suffix(plain);
    char *in_module = text_starts_with(plain, "__") ? strstr(plain + 2, "_MOD_") : NULL;
    if (in_module != NULL) { /* gfortran's __mesh_MOD_grid */
        SCOPED char *mangled = plain;
        return text_format("%.*s::%s", (int)(in_module - mangled - 2), mangled + 2,
                           in_module + strlen("_MOD_"));
    }
    if (!demangle_is_mangled(plain))
        return plain;

    int options = DMGL_PARAMS | DMGL_ANSI | DMGL_AUTO;
    if (plain[1] == 'Z' && strlen(plain) <= LONGEST_UNLIMITED_SYMBOL)
        options |= DMGL_NO_RECURSE_LIMIT;
    char *demangled = cplus_demangle(plain, options);
    if (demangled == NULL)
        return plain;
    free(plain);
    char *clone = strstr(demangled, " [clone ");
    if (clone != NULL)
        *clone = '\0';
    return strstr(demangled, "$u") != NULL ? finish_rust_name(demangled) : demangled;
}
