/* A program for things to go wrong around. It prints "done" and exits with 42.
 * usage: faults SCENARIO [PROGRAM...] */
#include "../../cases/case.h"
#include "heapprof.h"
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

SITE void site_before(void)
{
    churn(1000, 100);
}

/* Sizes that do not compress, and more of them than a ring holds. */
SITE void *site_after(void *unused)
{
    uint64_t random = 1;
    for (int i = 0; i < 2000000; i++) {
        random = random * 6364136223846793005U + 1442695040888963407U;
        churn(1, random >> 54);
    }
    return unused;
}

static void refuse_shared_memory(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_shmget, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSPC),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
}

/* Overwrites the head of this process's ring, as a stray pointer might. */
static void scribble(void)
{
    char row[512];
    uintptr_t from, to;
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(row, sizeof row, maps) != NULL)
        if (strstr(row, "/SYSV") != NULL && sscanf(row, "%lx-%lx", &from, &to) == 2 &&
            to - from > 1000000) /* the control segment is smaller */
            memset((void *)from, 0xa5, 256);
    usleep(300000);
}

SITE void site_refused(void)
{
    void *block = keep(malloc(1000));
    CHECK(keep(realloc(keep(block), opaque(SIZE_MAX / 2))) == NULL);
    free(block);
}

int main(int count, char **arguments)
{
    const char *scenario = count > 1 ? arguments[1] : "";
    char byte;
    site_before();
    heapprof_flush();
    if (strstr(scenario, "no_memory") != NULL)
        refuse_shared_memory();
    if (count > 2)
        execvp(arguments[2], arguments + 2);
    if (strstr(scenario, "new_stderr") != NULL)
        CHECK(close(2) == 0 && open("own.log", O_WRONLY | O_CREAT, 0600) == 2);
    if (strstr(scenario, "pause") != NULL) {
        say("flushed\n");
        CHECK(read(0, &byte, 1) >= 0);
    }
    if (strstr(scenario, "scribble") != NULL)
        scribble();
    if (strstr(scenario, "one_address") != NULL)
        churn(1000000, 100);
    if (strstr(scenario, "refused") != NULL)
        site_refused();
    join(start(site_after, NULL));
    say("done\n");
    return 42;
}
