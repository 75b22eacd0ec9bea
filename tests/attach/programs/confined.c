/* Confines itself in the middle of a run, then does what makes the shim call the kernel.
 * usage: confined prctl|seccomp|later|strict|probe|thread|clone|lock NUMBER [PROGRAM] */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static long fatal_call;

static long add_filter(int by_prctl)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, fatal_call, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    struct sock_fprog filter = {4, code};
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    return by_prctl ? prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter)
                    : syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &filter);
}

static void *allocate(void *unused)
{
    for (int i = 0; i < 100000; i++) {
        void *volatile block = malloc(10);
        free(block);
    }
    return unused;
}

/* Only this thread has the filter. It sleeps until the process ends. */
static void *sleep_filtered(void *unused)
{
    if (add_filter(1) != 0 || write(1, ".", 1) != 1)
        exit(1);
    for (;;)
        nanosleep(&(struct timespec){1, 0}, NULL);
    return unused;
}

static int copy(void *unused)
{
    char from[64] = "", to[64];
    volatile size_t size = sizeof to;
    for (int i = 0; i < 1000000; i++)
        __asm__ volatile("" : : "r"(memcpy(to, from, size)) : "memory");
    return unused != NULL;
}

static int copy_beside_a_bare_thread(void)
{
    static _Alignas(16) char stack[65536];
    int status = 1;
    pid_t child = clone(copy, stack + sizeof stack, CLONE_VM | SIGCHLD, NULL);
    return copy(NULL) || waitpid(child, &status, 0) != child || status != 0;
}

static int is_locked(const void *address)
{
    char line[256];
    unsigned long start, end;
    int is_inside = 0, locked = 0;
    FILE *mappings = fopen("/proc/self/smaps", "r");
    while (fgets(line, sizeof line, mappings) != NULL) {
        if (sscanf(line, "%lx-%lx ", &start, &end) == 2)
            is_inside = start <= (unsigned long)address && (unsigned long)address < end;
        locked |= is_inside && strncmp(line, "VmFlags:", 8) == 0 && strstr(line, " lo") != NULL;
    }
    fclose(mappings);
    return locked;
}

static int lock_memory(size_t size_bytes)
{
    char *before = malloc(size_bytes);
    if (mlockall(MCL_CURRENT | MCL_FUTURE) != 0)
        return puts("refused") < 0;
    printf("%d%d%d%d\n", is_locked(before), is_locked(&before), is_locked(&fatal_call),
           is_locked(malloc(200000)));
    return 0;
}

int main(int count, char **arguments)
{
    const char *how = arguments[1];
    pthread_t thread;
    char letter;
    fatal_call = atol(arguments[2]);
    if (strcmp(how, "lock") == 0)
        return lock_memory((size_t)fatal_call);
    if (strcmp(how, "clone") == 0)
        return copy_beside_a_bare_thread();
    if (strcmp(how, "thread") == 0)
        return pthread_create(&thread, NULL, sleep_filtered, NULL) || read(0, &letter, 1) < 0;
    if (strcmp(how, "later") == 0 && (write(1, ".", 1) != 1 || read(0, &letter, 1) < 0))
        return 1;
    allocate(NULL);
    if (strcmp(how, "strict") == 0 && prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0)
        syscall(SYS_exit, allocate(NULL) != NULL);
    if (strcmp(how, "probe") == 0) /* as libseccomp asks whether the kernel has the call */
        return syscall(SYS_seccomp, SECCOMP_SET_MODE_STRICT, 1, NULL) != -1 ||
               syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, NULL) != -1;
    if (add_filter(strcmp(how, "prctl") == 0) != 0)
        return 1;
    if (count > 3)
        execv(arguments[3], arguments + 3);
    if (fork() == 0)
        _exit(allocate(NULL) != NULL);
    int status;
    return wait(&status) < 0 || status != 0 || allocate(NULL) != NULL;
}
