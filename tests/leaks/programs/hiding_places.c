/* One place where a pointer may hide, by name. Each process that ends normally loses 77 bytes,
 * unless it is given a second argument. */
#include <heapprof.h>
#include <linux/io_uring.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))

__attribute__((weak)) void __lsan_register_root_region(const void *start, size_t size);
__attribute__((weak)) void __lsan_unregister_root_region(const void *start, size_t size);

typedef void *volatile word;

static word sink, *volatile older;
static sem_t ready;

static void *map(size_t size, int flags)
{
    void *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_ANONYMOUS | flags, -1, 0);
    if (start == MAP_FAILED)
        exit(3);
    return start;
}

/* The block's last pointer stays behind in free memory. */
static NOINLINE void lose_with_owner(size_t size)
{
    word *owner = malloc(2000);
    owner[100] = malloc(size);
    free((void *)owner);
}

static void wait_for_child(pid_t child)
{
    if (child != 0)
        _exit(waitpid(child, NULL, 0) != child);
}

/* The child keeps a block in one that its parent frees, and loses one with a block of the parent.
 */
static void parent_frees(void)
{
    int freed[2];
    older = calloc(1, 64);
    older[1] = calloc(1, 64);
    if (pipe(freed) != 0)
        exit(3);
    if (fork() != 0) {
        free(older[1]);
        free((void *)older);
        _exit(0);
    }
    close(freed[1]);
    if (read(freed[0], (char[1]){0}, 1) != 0)
        exit(3);
    older[0] = malloc(400);
    *(word *)older[1] = malloc(1000);
    older[1] = NULL;
}

static void grandchild(void)
{
    older = calloc(1, 64);
    wait_for_child(fork());
    older[0] = calloc(1, 64);
    wait_for_child(fork());
    *(word *)older[0] = malloc(400);
}

static void raw_fork(void)
{
    older = calloc(1, 64);
    wait_for_child((pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0));
    older[0] = malloc(400);
}

static void *lend_a_local(void *unused)
{
    word local = NULL;
    older = &local;
    sem_post(&ready);
    for (;;)
        pause();
    return unused;
}

static void stack_left_by_fork(void)
{
    sem_init(&ready, 0, 0);
    pthread_create(&(pthread_t){0}, NULL, lend_a_local, NULL);
    sem_wait(&ready);
    wait_for_child(fork());
    *older = malloc(400);
}

static void *lose_a_local(void *unused)
{
    word local = malloc(1000);
    (void)local;
    return unused;
}

/* The child's thread gets its stack where the parent has a mapping. */
static void hole_left_by_fork(void)
{
    pthread_t thread;
    madvise(map(256 << 20, MAP_PRIVATE), 256 << 20, MADV_DONTFORK);
    wait_for_child(fork());
    pthread_create(&thread, NULL, lose_a_local, NULL);
    pthread_join(thread, NULL);
}

static void *lose_in_freed_rows(void *unused)
{
    static word *rows[2000];
    for (size_t i = 0; i < 2000; i++) {
        rows[i] = malloc(10000);
        rows[i][100] = malloc(100);
    }
    for (size_t i = 0; i < 2000; i++) {
        free((void *)rows[i]);
        rows[i] = NULL;
    }
    return unused;
}

static void two_arenas(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, lose_in_freed_rows, NULL);
    pthread_join(thread, NULL);
    lose_in_freed_rows(NULL);
}

/* It is aligned as the heap of a thread's arena is. */
static void aligned_raw_mapping(void)
{
    enum { HEAP_BYTES = 64 << 20 };
    uintptr_t start = (uintptr_t)syscall(SYS_mmap, NULL, 2 * HEAP_BYTES, PROT_NONE,
                                         MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    word *words = (word *)((start + HEAP_BYTES) & -(uintptr_t)HEAP_BYTES);
    mprotect((void *)words, 1 << 20, PROT_READ | PROT_WRITE);
    words[0] = malloc(400);
}

static void fill_and_empty_shared(size_t size)
{
    word *words = memset(map(size, MAP_SHARED), 1, size);
    for (size_t i = 0; i < 1000; i++)
        words[i] = malloc(100);
    heapprof_inspect("full");
    for (size_t i = 0; i < 1000; i++) {
        void *held = words[i];
        words[i] = NULL;
        free(held);
    }
}

static void small_shared(void)
{
    fill_and_empty_shared(8000);
}

static void large_shared(void)
{
    fill_and_empty_shared(16 << 20);
}

static void unreadable(void)
{
    word *words = map(4096, MAP_PRIVATE);
    words[0] = NULL;
    mprotect((void *)words, 4096, PROT_NONE);
    if (geteuid() == 0 && setuid(65534) != 0)
        exit(3);
    prctl(PR_SET_DUMPABLE, 0);
}

static void reserved_space(void)
{
    const size_t size = (size_t)2 << 40;
    word *words = map(size, MAP_PRIVATE | MAP_NORESERVE);
    words[size / sizeof *words - 1] = malloc(400);
}

/* Free memory is no root, unless the program says so. The first region is registered twice. */
static void root_regions(void)
{
    word *words = calloc(1, 200000 * sizeof *words);
    sink = (void *)words;
    for (size_t i = 0; i < 200000; i++)
        __lsan_register_root_region((void *)&words[i], sizeof *words);
    for (size_t i = 0; i < 200000; i++)
        __lsan_unregister_root_region((void *)&words[i], sizeof *words);
    word *volatile freed = malloc(500);
    freed[20] = malloc(400);
    freed[21] = malloc(1000);
    free((void *)freed);
    for (size_t i = 0; i < 3; i++)
        __lsan_register_root_region((void *)&freed[20 + i / 2], sizeof *words);
    for (size_t i = 0; i < 2; i++)
        __lsan_unregister_root_region((void *)&freed[20 + i], sizeof *words);
}

/* Submits one request, whose data is a block's only pointer. A poll of a new pipe never ends. */
static void submit(uint8_t operation)
{
    struct io_uring_params settings = {0};
    int ring = (int)syscall(SYS_io_uring_setup, 1, &settings), never[2];
    if (ring < 0 || pipe(never) != 0)
        exit(3);
    char *queue = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQ_RING);
    struct io_uring_sqe *request =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQES);
    *request =
        (struct io_uring_sqe){operation, .fd = never[0], .user_data = (uintptr_t)malloc(400)};
    *(uint32_t *)(queue + settings.sq_off.tail) = 1;
    if (syscall(SYS_io_uring_enter, ring, 1, 0, 0, NULL, 0) != 1)
        exit(3);
}

static void completed_request(void)
{
    submit(IORING_OP_NOP);
}

static void pending_request(void)
{
    submit(IORING_OP_POLL_ADD);
}

int main(int count, char **arguments)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } places[] = {
        {"parent_frees", parent_frees},
        {"grandchild", grandchild},
        {"raw_fork", raw_fork},
        {"stack_left_by_fork", stack_left_by_fork},
        {"hole_left_by_fork", hole_left_by_fork},
        {"two_arenas", two_arenas},
        {"aligned_raw_mapping", aligned_raw_mapping},
        {"small_shared", small_shared},
        {"large_shared", large_shared},
        {"unreadable", unreadable},
        {"reserved_space", reserved_space},
        {"root_regions", root_regions},
        {"completed_request", completed_request},
        {"pending_request", pending_request},
    };
    for (size_t i = 0; i < sizeof places / sizeof *places; i++)
        if (strcmp(arguments[1], places[i].name) == 0)
            places[i].run();
    if (count == 2)
        lose_with_owner(77);
    return 0;
}
