#include "preload/core/shim.h"

enum { UNLOCKED, LOCKED, CONTENDED, LOCK_SPINS = 200, LOCK_SLEEP_NS = 100000000 };

shim_state shim;
__thread thread_state this_thread;

static _Alignas(16) char guarded_stack[64 * 1024];
static struct stat first_stderr;
static const char never_known = false;

ARCH_DEFINE_CALL_ON_STACK(shim_call_on_stack);

static void lock(_Atomic uint32_t *word)
{
    /* Each acquire pairs with the release in unlock. */
    for (int spin = 0; spin < LOCK_SPINS; spin++) {
        uint32_t expected = UNLOCKED;
        if (atomic_compare_exchange_weak_explicit(word, &expected, LOCKED, memory_order_acquire,
                                                  memory_order_relaxed))
            return;
        arch_pause();
    }
    while (atomic_exchange_explicit(word, CONTENDED, memory_order_acquire) != UNLOCKED)
        system_wait(word, CONTENDED, LOCK_SLEEP_NS);
}

static void unlock(_Atomic uint32_t *word)
{
    if (atomic_exchange_explicit(word, UNLOCKED, memory_order_release) == CONTENDED)
        system_wake(word);
}

uint64_t shim_block_signals(void)
{
    static const uint8_t often_ignored[] = {SIGCHLD, SIGWINCH, SIGURG, SIGHUP};
    uint64_t blocked = ~((uint64_t)1 << (SIGSYS - 1)), previous = 0;
    for (size_t i = 0; i < sizeof often_ignored; i++) {
        int number = often_ignored[i];
        system_action action = system_read_action(number);
        if (action.handler == (void *)SIG_IGN ||
            (action.handler == (void *)SIG_DFL && number != SIGHUP))
            blocked &= ~((uint64_t)1 << (number - 1));
    }
    SYSCALL(rt_sigprocmask, SIG_BLOCK, &blocked, &previous, sizeof blocked);
    return previous;
}

void shim_guarded(void (*work)(void *), void *argument)
{
    if (this_thread.guarded) {
        work(argument);
        return;
    }
    SHIM_ASSERT(shim.process != NULL);
    /* With signals blocked, no handler can jump out of the lock or stop the thread within it. */
    uint64_t mask = this_thread.has_children ? shim_block_signals() : system_block_signals();
    int saved_errno = errno;
    lock(&shim.process->lock);
    this_thread.guarded = true;
    shim_call_on_stack(argument, work, guarded_stack + sizeof guarded_stack);
    this_thread.guarded = false;
    unlock(&shim.process->lock);
    errno = saved_errno;
    system_restore_signals(mask);
}

bool shim_is_locked(void)
{
    return atomic_load_explicit(&shim.process->lock, memory_order_relaxed) != UNLOCKED;
}

char **shim_first_environment(void)
{
    return shim.arguments + chars_count(shim.arguments) + 1;
}

char **shim_environment(void)
{
    return environ != NULL ? environ : shim_first_environment();
}

void shim_write_to_stderr(const char *text, size_t length)
{
    uint64_t mask = system_block_signals(), pending = 0;
    SYSCALL(rt_sigpending, &pending, sizeof pending);
    long result = SYSCALL(write, STDERR_FILENO, text, length);
    /* The failed write has raised SIGPIPE or SIGXFSZ. Consume that signal, unless it was pending
     * already. */
    if (result == -EPIPE || result == -EFBIG) {
        uint64_t raised = (uint64_t)1 << ((result == -EPIPE ? SIGPIPE : SIGXFSZ) - 1) & ~pending;
        SYSCALL(rt_sigtimedwait, &raised, NULL, &(struct timespec){0}, sizeof raised);
    }
    system_restore_signals(mask);
}

void shim_say(const char *text, const char *rest)
{
    struct stat now = {0};
    if (SYSCALL(fstat, STDERR_FILENO, &now) != 0 || now.st_dev != first_stderr.st_dev ||
        now.st_ino != first_stderr.st_ino)
        return;
    char buffer[1280];
    line said = line_over(buffer, sizeof buffer - 1);
    line_print(&said, "heapprof: %s%s", text, rest);
    for (size_t i = 0; i < said.length; i++)
        if ((unsigned char)buffer[i] < ' ' || buffer[i] == 0x7f)
            buffer[i] = '?';
    buffer[said.length] = '\n';
    shim_write_to_stderr(buffer, said.length + 1);
}

address_range shim_object_range(const void *address)
{
    found_object object;
    if (!lookup_extent((uintptr_t)address, &object))
        return (address_range){0};
    return (address_range){object.start, object.end - object.start};
}

bool shim_is_alone(void)
{
    if (shim.single_threaded != &never_known)
        return *shim.single_threaded;
    struct stat threads = {0};
    long folder = SYSCALL(openat, AT_FDCWD, "/proc/self/task", O_RDONLY | O_CLOEXEC);
    if (folder < 0)
        return false;
    SYSCALL(fstat, folder, &threads);
    SYSCALL(close, folder);
    return threads.st_nlink == 3; /* the folder has two links, and one more for each thread */
}

bool shim_prepare(void)
{
    const char *flag = lookup_find_first("__libc_single_threaded");
    shim.single_threaded = flag != NULL ? flag : &never_known;
    SYSCALL(fstat, STDERR_FILENO, &first_stderr);
    shim.main_thread = SYSCALL(gettid) == SYSCALL(getpid) ? arch_thread_pointer() : 0;
    shim.process = system_map_wiped(sizeof *shim.process);
    return shim.process != NULL;
}

void shim_assertion_failed(const char *file, unsigned line_number, const char *condition)
{
    char buffer[256];
    PRINT_IN(buffer, "heapprof: %s:%lu: assertion failed: %s\n", file, (long)line_number,
             condition);
    shim_write_to_stderr(buffer, chars_length(buffer, sizeof buffer));
    __builtin_trap();
}

/* The linker sends here any call to memcpy that the compiler makes up for the shim's own code,
 * which would otherwise reach the hook and be counted. */
void *__wrap_memcpy(void *target, const void *source, size_t size);
void *__wrap_memcpy(void *target, const void *source, size_t size)
{
    return bytes_copy(target, source, size);
}
