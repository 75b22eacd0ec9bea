/* Fills its heap with no profiler, and then acts on each letter of its input and echoes it. Each
 * size is one that glibc grants exactly. It aborts if it ever learns of a child. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))

enum { THREADS = 3, ENTRIES = 2000, ENTRY_BYTES = 1000, TABLE_BYTES = 100008, LOST_BYTES = 3000 };

struct entry {
    struct entry *next;
    char text[ENTRY_BYTES - sizeof(void *)];
};

struct entry *cache;
__thread void *table;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t filled;

static NOINLINE void grow(void)
{
    pthread_mutex_lock(&lock);
    for (int i = 0; i < ENTRIES; i++) {
        struct entry *added = calloc(1, sizeof *added);
        memset(added->text, 'S', 64); /* which no profile may hold */
        added->next = cache;
        cache = added;
    }
    pthread_mutex_unlock(&lock);
}

static NOINLINE void lose(void)
{
    for (int i = 0; i < 100; i++)
        *(volatile char *)calloc(1, LOST_BYTES) = 1;
}

static void *work(void *stays)
{
    if (stays == NULL)
        return NULL;
    grow();
    table = calloc(1, TABLE_BYTES);
    pthread_barrier_wait(&filled);
    for (;;)
        pause();
}

static void kill_for_clone(void)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clone, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    if (syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC,
                &(struct sock_fprog){4, code}) != 0)
        abort();
}

static void leave_out_of_core(void)
{
    enum { BYTES = 4 << 20 };
    void **pool = mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(pool, BYTES, MADV_DONTDUMP);
    for (int i = 0; i < 100; i++)
        pool[i] = calloc(1, LOST_BYTES);
}

/* As Rust does for each thread. The last page keeps it from merging with its neighbour. */
static void add_signal_stack(void)
{
    size_t page = (size_t)getpagesize(), size = page > 32768 ? page : 32768;
    char *room = mmap(NULL, size + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mprotect(room + page, size, PROT_READ | PROT_WRITE) != 0 ||
        sigaltstack(&(stack_t){.ss_sp = room + page, .ss_size = size}, NULL) != 0)
        abort();
}

static void hold_from_shared_memory(void)
{
    enum { BYTES = 16 << 20 };
    void **pool = mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    memset(pool, 0, BYTES);
    for (int i = 0; i < 100; i++)
        pool[i] = calloc(1, LOST_BYTES);
}

/* A pool with a free list, as Python's has, and a count beside a pointer. glibc's descriptor of a
 * thread also has a pointer 512 bytes back, and then a stack's address beside its size. */
static void resemble_thread(void)
{
    void **pool = mmap(NULL, 1 << 16, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    pool[1024] = &pool[1024 - 64];
    pool[1064] = (void *)1;
    pool[1065] = &pool[1030];
}

static void take_child(int number)
{
    (void)number;
    abort();
}

int main(void)
{
    pthread_t thread;
    signal(SIGCHLD, take_child);
    pthread_barrier_init(&filled, NULL, THREADS + 1);
    for (int i = 0; i < THREADS; i++)
        pthread_create(&thread, NULL, work, &thread);
    pthread_barrier_wait(&filled);
    pthread_create(&thread, NULL, work, NULL);
    pthread_join(thread, NULL);
    for (char letter; read(0, &letter, 1) == 1;) {
        if (letter == 'g')
            grow();
        if (letter == 'l')
            lose();
        if (letter == 'f')
            kill_for_clone();
        if (letter == 's')
            hold_from_shared_memory();
        if (letter == 'r')
            resemble_thread();
        if (letter == 'g')
            add_signal_stack();
        if (letter == 'd')
            leave_out_of_core();
        if (letter == 'a' || waitpid(-1, NULL, WNOHANG | __WALL) != -1 || errno != ECHILD)
            abort();
        if (write(1, &letter, 1) != 1)
            return 1;
    }
    return 0;
}
