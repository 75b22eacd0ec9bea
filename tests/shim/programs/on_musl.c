/* Calls what the shim exports, and prints what came of it. With arguments, it starts the second as
 * the first says. */
#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <spawn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static void *allocate(void *unused)
{
    void *aligned = NULL;
    char *volatile text = realloc(calloc(10, 10), 100000);
    volatile size_t size = 5;
    memmove(memcpy(text, "musl", size), text, size);
    printf("%s %d\n", text, posix_memalign(&aligned, 4096, 10) + (int)((uintptr_t)aligned % 4096));
    free(aligned);
    free(aligned_alloc(64, 64));
    free(text);
    pthread_setname_np(pthread_self(), "named");
    return unused;
}

static int start(const char *how, char **command)
{
    int status = 1;
    pid_t child = -1;
    if (strcmp(how, "spawn") == 0)
        posix_spawn(&child, command[0], NULL, NULL, command, environ);
    else
        child = fork();
    if (child == 0 && strcmp(how, "raw") == 0)
        syscall(SYS_execve, command[0], command, environ);
    else if (child == 0)
        execv(command[0], command);
    waitpid(child, &status, 0);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 1;
}

int main(int count, char **arguments)
{
    if (count > 2)
        return start(arguments[1], arguments + 2);
    pthread_t thread;
    pthread_create(&thread, NULL, allocate, NULL);
    pthread_join(thread, NULL);
    void *page = mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    printf("%d\n", munmap(mremap(page, 1, 1 << 20, MREMAP_MAYMOVE), 1 << 20));
    printf("%d\n", dlopen("./missing.so", RTLD_NOW) == NULL && dlerror() != NULL);
    printf("%d\n", dlsym(RTLD_DEFAULT, "makecontext") == NULL);
    return 7;
}
