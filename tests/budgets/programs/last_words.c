/* Loses memory, and ends or goes out of sight in the way that its argument names. */
#include <heapprof.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static void *volatile block;

static void lose_blocks(void)
{
    for (int i = 0; i < 100; i++)
        block = malloc(100000);
}

static void wait_for_line(void)
{
    char key;
    if (write(1, "flushed\n", 8) != 8 || read(0, &key, 1) < 0)
        abort();
}

int main(int count, char **arguments)
{
    const char *way = arguments[count - 1];
    heapprof_span_end(heapprof_span_begin("work"));
    if (strcmp(way, "wait") == 0) {
        heapprof_flush();
        wait_for_line();
    } else if (strcmp(way, "named-exit") == 0) {
        heapprof_inspect("exit");
        lose_blocks();
        raise(SIGKILL);
    } else if (strcmp(way, "exec") == 0) {
        lose_blocks();
        execlp("true", "true", NULL);
    } else if (strcmp(way, "failed-exec") == 0) {
        execl("/", "/", NULL);
        lose_blocks();
        raise(SIGKILL);
    } else if (strcmp(way, "raw-exec") == 0) {
        syscall(SYS_execve, "/bin/sh", (char *[]){"sh", "-c", "sleep 2; kill -9 $$", NULL}, NULL);
    } else if (strcmp(way, "raw-child") == 0) {
        if (syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) == 0)
            syscall(SYS_execve, "/bin/sh", (char *[]){"sh", "-c", "sleep 0", NULL}, NULL);
        syscall(SYS_wait4, -1, NULL, 0, NULL);
        heapprof_inspect("its helper does not make up for that child");
        heapprof_flush();
        sleep(1);
        heapprof_flush();
        raise(SIGKILL);
    } else if (strcmp(way, "killed-children") == 0) {
        for (int i = 0; i < 20; i++) {
            pid_t child = fork();
            if (child == 0)
                for (;;)
                    pause();
            kill(child, SIGKILL);
            waitpid(child, NULL, 0);
        }
        return 0;
    } else if (strcmp(way, "inspects") == 0) {
        /* The copy that an inspection makes is an orphan, which comes to this process. */
        prctl(PR_SET_CHILD_SUBREAPER, 1);
        if (fork() == 0)
            heapprof_inspect("early");
        while (wait(NULL) > 0)
            continue;
        return 0;
    } else if (strcmp(way, "stop") == 0) {
        usleep(1000);
        heapprof_stop();
        sleep(2);
    }
    lose_blocks();
    return 0;
}
