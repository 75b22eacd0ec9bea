/* A library that makes this machine act as another: choose with -DPIDFD_SPAWN. */
#include <dlfcn.h>
#include <spawn.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifdef PIDFD_SPAWN
static pid_t child;

/* As in glibc 2.39, it starts the child by a call that no hook sees. */
int pidfd_spawn(int *pidfd, const char *path, const posix_spawn_file_actions_t *actions,
                const posix_spawnattr_t *attributes, char *const arguments[],
                char *const environment[])
{
    __typeof__(posix_spawn) *spawn = dlsym(RTLD_NEXT, "posix_spawn");
    int failure = spawn(&child, path, actions, attributes, arguments, environment);
    *pidfd = (int)syscall(SYS_pidfd_open, child, 0);
    return failure;
}

pid_t pidfd_getpid(int pidfd)
{
    return pidfd >= 0 ? child : -1;
}
#endif
