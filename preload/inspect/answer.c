#include "preload/inspect/answer.h"

#include <sched.h>

#include "common/wire/spawn.h"
#include "preload/core/run.h"
#include "preload/record/collected.h"

enum { COPY_POLL_NS = 20000000, COPY_STACK_BYTES = 32 * 1024 };

typedef struct {
    wire_window *window;
    const lane *request; /* NULL in the copy, which has no rings */
    long maps;           /* a descriptor, or negative */
} session;

/* A guard page is listed as swapped by Linux 6.13 and 6.14, and by PAGES_UNKNOWN. */
static bool may_meet_guards;

static void answer_maps(session *self)
{
    wire_window *window = self->window;
    if (self->maps < 0)
        self->maps = SYSCALL(openat, AT_FDCWD, "/proc/thread-self/smaps", O_RDONLY | O_CLOEXEC);
    window->length = 0;
    for (long length; (length = SYSCALL(read, self->maps, (char *)window->data + window->length,
                                        sizeof window->data - window->length)) > 0;)
        window->length += (uint64_t)length;
}

/* Through this file the kernel also gives what is under PROT_NONE or a protection key. */
static bool read_protected(const uint64_t *word, size_t size_bytes, uint64_t *out)
{
    long file = SYSCALL(openat, AT_FDCWD, "/proc/thread-self/mem", O_RDONLY | O_CLOEXEC);
    long length = SYSCALL(pread64, file, out, size_bytes, word);
    if (file >= 0)
        SYSCALL(close, file);
    return length == (long)size_bytes;
}

/* The words lie in one mapping. Returns false, and gives zeroes, if it cannot be read. */
static bool read_words(const uint64_t *word, const uint64_t *end, uint64_t *out, bool by_kernel)
{
    typedef uint64_t pair __attribute__((vector_size(16), aligned(8), may_alias));
    bool readable =
        !by_kernel && system_can_read((uintptr_t)word) && system_can_read((uintptr_t)(end - 1));
    if (!readable && read_protected(word, (size_t)(end - word) * sizeof *word, out))
        return true;
    for (; readable && word + 2 <= end; word += 2, out += 2)
        *(pair *)out = *(const pair *)word;
    for (; word < end; word++)
        *out++ = readable ? *word : 0;
    return readable;
}

static void answer_read(wire_window *window)
{
    uint64_t *out = window->data;
    window->length = 0;
    for (const address_range *range = window->ranges; range < window->ranges + window->range_count;
         range++) {
        for (uint64_t start = range->start, end = start + range->size, stop; start < end;
             start = stop) {
            uint64_t next_page = (start | (shim.page_bytes - 1)) + 1;
            stop = may_meet_guards && next_page < end ? next_page : end;
            if (!read_words((const uint64_t *)start, (const uint64_t *)stop, out,
                            window->reads_by_kernel))
                window->length += stop - start;
            out += (stop - start) / sizeof *out;
        }
    }
}

static void answer_call(wire_window *window)
{
    const char *text = ((const char *(*)(void))window->argument)();
    window->length = text != NULL ? chars_length(text, sizeof window->data) : 0;
    bytes_copy(window->data, text, window->length);
}

static void give_answer(wire_window *window)
{
    /* Pairs with the recorder's acquire. */
    atomic_fetch_add_explicit(&window->answered, 1, memory_order_release);
    system_wake(&window->answered);
}

static wire_question await_question(const session *self)
{
    wire_window *window = self->window;
    uint32_t answered = atomic_load_explicit(&window->answered, memory_order_relaxed);
    /* Pairs with the recorder's release. */
    while (atomic_load_explicit(&window->asked, memory_order_acquire) == answered) {
        /* A reply, which pairs with the release in reply_give, means that no question will come. */
        const wire_ring *ring = self->request != NULL ? self->request->ring : NULL;
        if (!control_is_served(shim.control) ||
            (ring != NULL && (atomic_load_explicit(&ring->ticket, memory_order_seq_cst) ==
                                  self->request->last_ticket ||
                              atomic_load_explicit(&ring->closed, memory_order_seq_cst))))
            return QUESTION_END;
        control_wait(shim.control, &window->asked, answered);
    }
    return (wire_question)window->question;
}

/* Answers until QUESTION_RESUME, for which it returns true, or until the end. */
static bool answer_some(session *self)
{
    for (;; give_answer(self->window)) {
        switch (await_question(self)) {
        case QUESTION_MAPS:
            answer_maps(self);
            break;
        case QUESTION_PAGES:
            may_meet_guards |=
                pages_answer(self->window, "/proc/thread-self/pagemap", shim.page_bytes);
            break;
        case QUESTION_READ:
            answer_read(self->window);
            break;
        case QUESTION_TEST:
            self->window->length = ((int (*)(void))self->window->argument)() != 0;
            break;
        case QUESTION_CALL:
            answer_call(self->window);
            break;
        case QUESTION_RESUME:
            return true;
        default:
            return false;
        }
    }
}

/* The pid of the last copy, and the resources that its parent used. The recorder is told of both,
 * so that it does not take them for children of the program's. */
static pid_t copy_pid;
static struct rusage parent_usage;

static int be_copy(void *argument)
{
    wire_window *window = argument;
    const address_range *dropped = (const address_range *)window->data;
    SYSCALL(prctl, PR_SET_NAME, COPY_NAME);
    /* If memory runs out, the kernel is to kill the copy and not the program. */
    SYSCALL(write, SYSCALL(openat, AT_FDCWD, "/proc/self/oom_score_adj", O_WRONLY), "1000", 4);
    for (uint64_t i = 0; i < window->length; i++)
        SYSCALL(mmap, dropped[i].start, dropped[i].size, PROT_READ,
                MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    /* Threads that ran may have changed any mapping since it was listed, but none runs here. */
    may_meet_guards |= window->has_running_threads;
    window->reads_by_kernel = false;
    window->resumed_ns = system_now_ns();
    give_answer(window);
    answer_some(&(session){window, NULL, -1});
    /* First, since the recorder waits for all who have it, and a large process is slow to end. */
    SYSCALL(shmdt, shim.control);
    return 0;
}

/* Shares the program's memory but not its descriptors, which the copy must not keep open. It ends
 * once the copy has answered, and so has let go of the program's files. */
static int be_parent_of_copy(void *argument)
{
    static _Alignas(16) char stack[COPY_STACK_BYTES];
    wire_window *window = argument;
    uint32_t answered = atomic_load_explicit(&window->answered, memory_order_relaxed);
    spawn_leave_program();
    int copy = copy_pid = system_clone(be_copy, stack + sizeof stack, SIGCHLD, window);
    while (copy > 0 && atomic_load_explicit(&window->answered, memory_order_relaxed) == answered &&
           SYSCALL(wait4, copy, NULL, WNOHANG) == 0)
        system_wait(&window->answered, answered, COPY_POLL_NS);
    return atomic_load_explicit(&window->answered, memory_order_relaxed) == answered;
}

/* The copy is an orphan from the start, and its parent has no exit signal and is collected while
 * the program is still stopped. */
static bool start_copy(wire_window *window)
{
    static _Alignas(16) char stack[COPY_STACK_BYTES / 2];
    int status = -1;
    if (!run_may_leave_orphan())
        return false;
    int parent =
        system_clone(be_parent_of_copy, stack + sizeof stack, CLONE_VM | CLONE_VFORK, window);
    if (parent > 0)
        SYSCALL(wait4, parent, &status, __WALL, &parent_usage);
    return status == 0;
}

void answer_questions(wire_window *window, lane *request)
{
    session self = {window, request, -1};
    bool resumes = answer_some(&self);
    if (self.maps >= 0)
        SYSCALL(close, self.maps);
    copy_pid = 0;
    if (resumes && !(window->argument != 0 && start_copy(window))) {
        give_answer(window);
        answer_some(&self);
    }
    if (copy_pid == 0)
        return;
    lane_send(request, &(message){MESSAGE_FORKED, .arguments = {(uint64_t)copy_pid}});
    lane_send(request,
              &(message){MESSAGE_REAPED, .arguments = {0, 0, collected_faults_of(&parent_usage)}});
}
