/* One thread waits in epoll_wait, which an ignored SIGCHLD must not cut short. The other has the
 * children, and is mostly inside the library's lock as they end. */
#include <heapprof.h>

#include <pthread.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <unistd.h>

static void *wait_for_ever(void *unused)
{
    struct epoll_event event;
    epoll_wait(epoll_create1(0), &event, 1, -1);
    perror("epoll_wait");
    _exit(1);
    return unused;
}

int main(void)
{
    pthread_t waiter;
    pthread_create(&waiter, NULL, wait_for_ever, NULL);
    for (int i = 0; i < 100; i++) {
        pid_t child = fork();
        if (child == 0)
            _exit(0);
        while (waitpid(child, NULL, WNOHANG) == 0) {
            heapprof_stop();
            heapprof_start();
        }
    }
    _exit(0);
}
