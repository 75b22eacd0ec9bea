/* What services and their like do. With -DPLUGIN, a library for them to load.
 * usage: services SCENARIO [ARGUMENT...] */
#include "../../cases/case.h"

#ifdef PLUGIN
void site_plugin(void)
{
    churn(1, 77);
}
#else
#include "heapprof.h"
#include <dlfcn.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/shm.h>

enum { MIB = 1 << 20 };

static void wait_for_input_to_end(void)
{
    char byte;
    while (read(0, &byte, 1) != 0)
        continue;
}

/* Returns the span's handle. */
static void *allocate_in_span(void *unused)
{
    (void)unused;
    heapprof_span span = heapprof_span_begin("request");
    churn(1, 10);
    heapprof_span_end(span);
    return (void *)span;
}

static void *stay(void *unused)
{
    churn(1, 10);
    for (;;)
        pause();
    return unused;
}

static void call_plugin(const char *path)
{
    void *plugin = dlopen(path, RTLD_NOW);
    CHECK(plugin != NULL);
    ((void (*)(void))dlsym(plugin, "site_plugin"))();
    dlclose(plugin);
}

/* Takes the shim down each of its paths. */
static void everything(char **arguments)
{
    join(start(allocate_in_span, NULL));
    call_plugin(arguments[0]);
    pid_t child = fork();
    if (child == 0)
        _exit(execl("/bin/true", "true", NULL));
    reap(child);
    CHECK(pclose(popen("true", "r")) == 0);
    munmap(mmap(NULL, MIB, PROT_READ, MAP_PRIVATE, open(arguments[0], O_RDONLY), 0), MIB);
    heapprof_flush();
    start(stay, NULL);
}

/* Copies a file to hot/, uses it and deletes it, 300 times. */
static void redeploy(char **arguments)
{
    static char bytes[MIB], path[64];
    ssize_t size = read(open(arguments[0], O_RDONLY), bytes, sizeof bytes);
    for (int i = 0; i < 300; i++) {
        snprintf(path, sizeof path, "hot/%d", i);
        int file = open(path, O_WRONLY | O_CREAT, 0700);
        CHECK(write(file, bytes, (size_t)size) == size && close(file) == 0);
        pid_t child = 0;
        if (strcmp(arguments[1], "plugin") == 0)
            call_plugin(path);
        else if ((child = fork()) == 0)
            _exit(execl(path, path, "plain", NULL));
        else
            reap(child);
        unlink(path);
    }
}

SITE void site_plain(char **arguments)
{
    churn(1000, 1000);
    if (arguments[0] != NULL)
        say("flushed\n"), wait_for_input_to_end();
}

/* Keeps so many children alive, and then needs a segment and a library of its own. */
static void crowd(char **arguments)
{
    int ready[2], stop[2];
    char byte = 0;
    CHECK(pipe(ready) == 0 && pipe(stop) == 0);
    for (int i = 0; i < atoi(arguments[0]); i++) {
        if (fork() == 0) {
            close(stop[1]);
            _exit(write(ready[1], &byte, 1) + read(stop[0], &byte, 1) != 1);
        }
        CHECK(read(ready[0], &byte, 1) == 1);
    }
    CHECK(shmctl(shmget(IPC_PRIVATE, MIB, 0600), IPC_RMID, NULL) == 0);
    call_plugin(arguments[1]);
    close(stop[1]);
    while (wait(NULL) > 0)
        continue;
}

static void report_signal(int number)
{
    say(number == SIGTERM ? "TERM\n" : "END\n");
}

/* Prints each SIGTERM, and "END" for SIGRTMIN and SIGWINCH. */
static void signals(char **arguments)
{
    struct sigaction action = {.sa_handler = report_signal};
    sigfillset(&action.sa_mask);
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGRTMIN, &action, NULL);
    sigaction(SIGWINCH, &action, NULL);
    if (arguments[0] != NULL)
        setsid();
    dprintf(1, "%d\n", getpid());
    wait_for_input_to_end();
}

static void overflow(char **arguments)
{
    (void)arguments;
    char *block = leak(100);
    block[opaque(100)] ^= 7;
    free(keep(block));
}

static void bad_pointers(char **arguments)
{
    char *bad = keep((void *)8), *bad_entry[] = {bad, NULL};
    CHECK(fexecve(open("/bin/true", O_RDONLY), keep(NULL), environ) == -1 && errno == EINVAL);
    CHECK(fexecve(open("/bin/true", O_RDONLY), (char **)bad, environ) == -1 && errno == EFAULT);
    CHECK(execve(bad, arguments, environ) == -1 && errno == EFAULT);
    CHECK(execve("/bin/true", arguments, (char **)bad) == -1 && errno == EFAULT);
    CHECK(execve("/bin/true", arguments, bad_entry) == -1 && errno == EFAULT);
}

/* Leaves the stack as `ld.so ./app` does before glibc 2.36: what __libc_stack_end points to is
 * no longer the count of arguments. */
static void move_stack_end(int count, char **arguments)
{
    if (count < 2 || strcmp(arguments[1], "old_loader") != 0)
        return;
    uintptr_t page_bytes = (uintptr_t)getpagesize();
    void **end = dlsym(RTLD_NEXT, "__libc_stack_end");
    CHECK(mprotect((void *)((uintptr_t)end & -page_bytes), page_bytes, PROT_READ | PROT_WRITE) ==
          0);
    *end = (void **)*end - 2;
}

__attribute__((section(".preinit_array"), used)) static __typeof__(move_stack_end) *early =
    move_stack_end;

/* Prints the handle of each thread's span. */
static void threads_in_turn(char **arguments)
{
    static _Alignas(65536) char stacks[61][256 << 10];
    for (int i = 0; i < atoi(arguments[0]); i++) {
        pthread_attr_t attributes;
        pthread_t thread;
        pthread_attr_init(&attributes);
        pthread_attr_setstack(&attributes, stacks[i % 61], sizeof stacks[0]);
        CHECK(pthread_create(&thread, &attributes, allocate_in_span, NULL) == 0);
        printf("%lu\n", (uintptr_t)join(thread));
    }
}

/* Grows by 400 MiB, and never falls quiet. */
SITE void site_spike(char **arguments)
{
    (void)arguments;
    for (int i = 0; i < 400; i++)
        leak(MIB);
    say("flushed\n");
    fcntl(0, F_SETFL, O_NONBLOCK);
    for (char byte; read(0, &byte, 1) != 0; usleep(200))
        churn(1, 1);
}

static void spawn_by_pidfd(char **arguments)
{
    __typeof__(posix_spawn) *spawn = dlsym(RTLD_DEFAULT, "pidfd_spawn");
    int pidfd;
    say(spawn != NULL ? "found\n" : "absent\n");
    if (spawn != NULL && arguments[0] != NULL)
        CHECK(spawn(&pidfd, arguments[0], NULL, NULL, arguments, environ) == 0);
}

static void *map_file(int file, size_t size, int flags)
{
    void *mapping = mmap(NULL, size, PROT_READ, flags, file, 0);
    CHECK(mapping != MAP_FAILED);
    return mapping;
}

static void shared_memory(char **arguments)
{
    int segment = shmget(IPC_PRIVATE, MIB, 0600);
    void *first = shmat(segment, NULL, 0);
    shmctl(segment, IPC_RMID, NULL);
    CHECK(munmap((char *)first + MIB / 4, MIB / 4) == 0); /* shmdt takes both parts that are left */
    CHECK(shmat(segment, NULL, 0) != MAP_FAILED && shmdt(first) == 0);
    map_file(memfd_create("pool", 0), 2 * (size_t)MIB, MAP_SHARED);
    map_file(open("/dev/zero", O_RDWR), 4 * (size_t)MIB, MAP_PRIVATE);
    map_file(open(arguments[0], O_RDONLY), 8 * (size_t)MIB, MAP_PRIVATE);
}

/* Unmaps the even pages oldest first, and then the odd ones newest first, but for one. */
static void many_mappings(char **arguments)
{
    (void)arguments;
    enum { COUNT = 20000 };
    static void *pages[COUNT];
    for (int i = 0; i < COUNT; i++)
        pages[i] = map_file(-1, 4096, MAP_PRIVATE | MAP_ANONYMOUS);
    for (int i = 0; i < COUNT; i += 2)
        munmap(pages[i], 4096);
    for (int i = COUNT - 1; i > 1; i -= 2)
        munmap(pages[i], 4096);
}

int main(int count, char **arguments)
{
    static const struct {
        const char *name;
        void (*run)(char **);
    } scenarios[] = {
        {"everything", everything},
        {"redeploy", redeploy},
        {"plain", site_plain},
        {"old_loader", site_plain},
        {"crowd", crowd},
        {"signals", signals},
        {"overflow", overflow},
        {"bad_pointers", bad_pointers},
        {"threads_in_turn", threads_in_turn},
        {"spike", site_spike},
        {"spawn_by_pidfd", spawn_by_pidfd},
        {"shared_memory", shared_memory},
        {"many_mappings", many_mappings},
    };
    for (size_t i = 0; count > 1 && i < sizeof scenarios / sizeof *scenarios; i++) {
        if (strcmp(arguments[1], scenarios[i].name) == 0) {
            scenarios[i].run(arguments + 2);
            return 0;
        }
    }
    fail("no such scenario\n");
}
#endif
