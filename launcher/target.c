#include "launcher/target.h"

#include <sys/statvfs.h>
#include <sys/xattr.h>

#include "common/symbols/elf_traits.h"
#include "common/wire/arch/arch.h"
#include "common/wire/filter.h"

#define LIBRARY_NAME "libheapprof.so"
#define PRELOAD_SEPARATORS " :$"

/* Returns 0 or an errno. */
static int check_runnable(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0 || access(path, X_OK) != 0)
        return errno;
    return S_ISDIR(status.st_mode) ? EISDIR : 0;
}

static int search_path(const char *name, char path[PATH_MAX])
{
    const char *folders = getenv("PATH");
    int cause = ENOENT;
    for (folders = folders != NULL ? folders : "/bin:/usr/bin";; folders++) {
        int length = (int)strcspn(folders, ":");
        snprintf(path, PATH_MAX, "%.*s%s/%s", length, folders, length == 0 ? "." : "", name);
        int result = check_runnable(path);
        if (result == 0 || result == EACCES)
            cause = result;
        folders += length;
        if (result == 0 || *folders == '\0')
            return cause;
    }
}

bool target_find(const char *name, char path[PATH_MAX], error *failure)
{
    bool is_bare = strchr(name, '/') == NULL;
    snprintf(path, PATH_MAX, "%s", name);
    int cause = is_bare ? search_path(name, path) : check_runnable(path);
    if (cause == ENOENT && is_bare && check_runnable(name) == 0)
        error_set(failure, "%s: command not found (did you mean ./%s?)", name, name);
    else if (cause != 0)
        error_set(failure, "%s: %s", name,
                  cause == ENOENT && is_bare ? "command not found" : strerror(cause));
    errno = cause;
    return cause == 0;
}

static const char *find_privilege(const char *path)
{
    struct stat status;
    struct statvfs mount;
    if (stat(path, &status) != 0 || (statvfs(path, &mount) == 0 && mount.f_flag & ST_NOSUID))
        return NULL;
    if (status.st_mode & S_ISUID && status.st_uid != getuid())
        return "is setuid";
    if (status.st_mode & S_ISGID && status.st_gid != getgid())
        return "is setgid";
    bool has_capabilities = getxattr(path, "security.capability", NULL, 0) > 0;
    return getuid() != 0 && has_capabilities ? "has file capabilities" : NULL;
}

bool target_can_be_profiled(const char *name, const char *path, error *obstacle)
{
    elf_traits traits;
    obstacle->text[0] = '\0';
    const char *fatal = filter_find_fatal(CALLS_OF_NEW_RUN);
    if (fatal != NULL)
        return error_set(obstacle, "a seccomp filter would kill %s for %s, which profiling needs",
                         name, fatal);
    SCOPED_DESCRIPTOR file = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    bool is_elf = file >= 0 && elf_inspect(file, &traits);
    /* The kernel ignores the setuid bit of a script. */
    const char *privilege = is_elf || file < 0 ? find_privilege(path) : NULL;
    if (privilege != NULL)
        return error_set(obstacle, "%s %s, so the loader ignores LD_PRELOAD; profile a plain copy",
                         name, privilege);
    if (!is_elf)
        return true;
    if (traits.foreign)
        return error_set(obstacle, "%s is not an " ARCH_NAME " program, so it cannot be profiled",
                         name);
    if (traits.is_static && !text_starts_with(text_base_name(path), "ld-"))
        return error_set(obstacle, "%s is linked statically, so nothing can be preloaded into it",
                         name);
    if (traits.uses_musl)
        return error_set(obstacle, "%s is linked against musl, and heapprof needs glibc", name);
    if (traits.address_sanitizer)
        return error_set(obstacle,
                         "%s is built with AddressSanitizer or another sanitizer, which "
                         "replaces the allocator; build it without -fsanitize",
                         name);
    return true;
}

bool library_find(char path[PATH_MAX], error *failure)
{
    static const char *const places[] = {".", "../lib"};
    char own[PATH_MAX], candidate[PATH_MAX + 32];
    if (realpath("/proc/self/exe", own) == NULL)
        return error_set(failure, "cannot read /proc/self/exe: %s", strerror(errno));
    *strrchr(own, '/') = '\0';
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        snprintf(candidate, sizeof candidate, "%s/%s/" LIBRARY_NAME, own, places[i]);
        if (realpath(candidate, path) != NULL)
            return true;
    }
    return error_set(failure, "cannot find " LIBRARY_NAME " in %.900s or in ../lib beside it", own);
}

/* The loader splits LD_PRELOAD at spaces and colons, and has no way to quote them. */
static bool make_alias(shim_library *self, error *failure)
{
    const char *temporary = getenv("TMPDIR");
    if (temporary == NULL || *temporary != '/' || strpbrk(temporary, PRELOAD_SEPARATORS) != NULL)
        temporary = "/tmp";
    char folder[PATH_MAX / 2];
    snprintf(folder, sizeof folder, "%s/heapprof-XXXXXX", temporary);
    /* Other users may enter the folder, so that a child that changes user can still load the
     * library. */
    if (mkdtemp(folder) == NULL || chmod(folder, 0711) != 0)
        return error_set(failure, "cannot make a folder in %s: %s", temporary, strerror(errno));
    snprintf(self->alias, sizeof self->alias, "%s/" LIBRARY_NAME, folder);
    return symlink(self->path, self->alias) == 0 ||
           error_set(failure, "cannot make %s: %s", self->alias, strerror(errno));
}

bool library_preload(shim_library *out, error *failure)
{
    out->alias[0] = '\0';
    if (!library_find(out->path, failure) ||
        (strpbrk(out->path, PRELOAD_SEPARATORS) != NULL && !make_alias(out, failure)))
        return false;
    text_builder list;
    fputs(out->alias[0] != '\0' ? out->alias : out->path, text_begin(&list));
    /* Under another heapprof there is a shim already, and two would count everything twice. */
    SCOPED char *others = memory_copy_text(getenv("LD_PRELOAD") ?: "");
    for (char *rest = others, *other; (other = strtok_r(NULL, " :", &rest)) != NULL;)
        if (strstr(other, LIBRARY_NAME) == NULL)
            fprintf(list.out, ":%s", other);
    SCOPED char *libraries = text_finish(&list);
    setenv("LD_PRELOAD", libraries, 1);
    return true;
}

void library_remove_alias(shim_library *self)
{
    if (self->alias[0] == '\0')
        return;
    unlink(self->alias);
    *strrchr(self->alias, '/') = '\0';
    rmdir(self->alias);
    self->alias[0] = '\0';
}
