/* What the exported hooks forward to: the next definitions in the program's search order. */
#pragma once

#include <dlfcn.h>
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <threads.h>
#include <ucontext.h>

#include "preload/hooks/allocator.h"
#include "preload/record/coz.h"

/* From glibc 2.34, so older headers lack them. NOLINTBEGIN(readability-redundant-declaration) */
pid_t _Fork(void);
int execveat(int folder, const char *path, char *const arguments[], char *const environment[],
             int flags);
/* NOLINTEND(readability-redundant-declaration) */

void *__memcpy_chk(void *target, const void *source, size_t size, size_t target_size);
void *__memmove_chk(void *target, const void *source, size_t size, size_t target_size);
void *__mempcpy_chk(void *target, const void *source, size_t size, size_t target_size);
coz_counter *_coz_get_counter(int type, const char *name);
/* From glibc 2.39. They give a descriptor of the child in place of its pid. */
__typeof__(posix_spawn) pidfd_spawn, pidfd_spawnp;
pid_t pidfd_getpid(int pidfd);
int __sigaction(int number, const struct sigaction *action, struct sigaction *old);
sighandler_t bsd_signal(int number, sighandler_t handler);
void __lsan_ignore_object(const void *block);
void __lsan_register_root_region(const void *start, size_t size);
void __lsan_unregister_root_region(const void *start, size_t size);
void __lsan_disable(void);
void __lsan_enable(void);
void __lsan_do_leak_check(void);
int __lsan_do_recoverable_leak_check(void);

/* clang-format off */
#define SIGNAL_SETTERS(X)                                                                          \
    X(signal) X(ssignal) X(bsd_signal) X(sysv_signal) X(__sysv_signal) X(sigset)
#define NEXT_FUNCTIONS(X)                                                                          \
    X(memcpy) X(memmove) X(mempcpy) X(__memcpy_chk) X(__memmove_chk) X(__mempcpy_chk)              \
    X(sigaction) X(__sigaction) X(kill) X(raise) SIGNAL_SETTERS(X)                                 \
    X(sigaltstack) X(madvise)                                                                      \
    X(mmap) X(munmap) X(mremap) X(dlopen) X(dlmopen) X(dlclose)                                    \
    X(prctl) X(syscall) X(clone) X(mlockall)                                                       \
    X(execve) X(execvpe) X(fexecve) X(execveat) X(execv) X(execvp) X(execl) X(execle) X(execlp)    \
    X(fork) X(_Fork) X(vfork) X(posix_spawn) X(posix_spawnp) X(system) X(popen) X(pclose)          \
    X(wait) X(waitpid) X(wait3) X(wait4) X(waitid) X(_exit) X(_Exit) X(quick_exit) X(on_exit)      \
    X(daemon) X(pthread_setname_np) X(_coz_get_counter) X(pidfd_spawn) X(pidfd_spawnp)             \
    X(pidfd_getpid) X(shmat) X(shmdt) X(brk) X(sbrk) X(pthread_create) X(thrd_create)              \
    X(makecontext) X(__lsan_ignore_object) X(__lsan_register_root_region)                          \
    X(__lsan_do_leak_check) X(__lsan_do_recoverable_leak_check)                                    \
    X(__lsan_unregister_root_region) X(__lsan_disable) X(__lsan_enable) X(pthread_getcpuclockid)
/* clang-format on */

#pragma GCC diagnostic ignored "-Wdeprecated-declarations" /* of sigset */

typedef struct {
#define FIELD(name) __typeof__(name) *(name);
    NEXT_FUNCTIONS(FIELD)
#undef FIELD
    address_range libc; /* tells whether one of them is libc's own */
} next_functions;

/* Both are empty until the shim has started: see start.h. */
extern HIDDEN allocator next_allocator;
extern HIDDEN next_functions next;

/* Fills in both. Threads may race here, since they store the same values. */
void next_resolve(void);
