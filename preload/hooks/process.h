/* The bodies of the hooks on calls that start, replace and collect processes, or name a thread. The
 * recorder learns from them whom to expect, how each process ended, and that it ended before
 * whatever its parent does next.
 *
 * Each calls `original` with the other arguments, and returns its result. One body serves all
 * functions of a type: hook_fork also _Fork, hook_execve execvpe, hook_posix_spawn posix_spawnp. */
#ifndef PRELOAD_HOOKS_PROCESS_H
#define PRELOAD_HOOKS_PROCESS_H

#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

/* From glibc 2.34, so older headers lack them. NOLINTBEGIN(readability-redundant-declaration) */
pid_t _Fork(void);
int execveat(int folder, const char *path, char *const arguments[], char *const environment[],
             int flags);
/* NOLINTEND(readability-redundant-declaration) */

/* From glibc 2.39: as posix_spawn, but gives a descriptor of the child in place of its pid. */
typedef int pidfd_spawn_function(int *pidfd, const char *path,
                                 const posix_spawn_file_actions_t *actions,
                                 const posix_spawnattr_t *attributes, char *const arguments[],
                                 char *const environment[]);

pid_t hook_fork(__typeof__(fork) *original);
int hook_daemon(__typeof__(daemon) *original, int keeps_folder, int keeps_descriptors);
int hook_execve(__typeof__(execve) *original, const char *path, char *const arguments[],
                char *const environment[]);
int hook_fexecve(__typeof__(fexecve) *original, int file, char *const arguments[],
                 char *const environment[]);
int hook_execveat(__typeof__(execveat) *original, int folder, const char *path,
                  char *const arguments[], char *const environment[], int flags);
int hook_posix_spawn(__typeof__(posix_spawn) *original, pid_t *pid, const char *path,
                     const posix_spawn_file_actions_t *actions, const posix_spawnattr_t *attributes,
                     char *const arguments[], char *const environment[]);
int hook_pidfd_spawn(pidfd_spawn_function *original, pid_t (*pid_of)(int), int *pidfd,
                     const char *path, const posix_spawn_file_actions_t *actions,
                     const posix_spawnattr_t *attributes, char *const arguments[],
                     char *const environment[]);
pid_t hook_wait4(__typeof__(wait4) *original, pid_t wanted, int *status, int options,
                 struct rusage *usage);
int hook_waitid(__typeof__(waitid) *original, idtype_t type, id_t id, siginfo_t *child,
                int options);
int hook_system(__typeof__(system) *original, const char *command);
FILE *hook_popen(__typeof__(popen) *original, const char *command, const char *mode);
int hook_pclose(__typeof__(pclose) *original, FILE *stream);
int hook_pthread_setname_np(__typeof__(pthread_setname_np) *original,
                            __typeof__(pthread_getcpuclockid) *clock_of, pthread_t thread,
                            const char *name);

/* Call first in _exit. */
void hook_before_exit(void);

#endif
