#include "launcher/attach/inject.h"

#include "common/wire/attach.h"
#include "launcher/attach/delivery.h"
#include "launcher/attach/host.h"
#include "launcher/attach/safe_point.h"
#include "launcher/attach/seccomp.h"

#define LIBUNWIND_PATH ARCH_LIBRARY_FOLDER "/" ARCH_LIBUNWIND

/* How long the others are held up for a thread that is slow to stop, such as one in vfork. */
#define STOP_PATIENCE_NS ((uint64_t)500000000)

enum { PATIENCE_SECONDS = 5, MAX_MOVES = 1 << 16, SIGNAL_FRAMES_WORDS = 16384 };

typedef struct {
    tracer process;
    process_survey survey;
    const char *library_path;
    filter_check filters;
    attach_request request;
    uint64_t entry;
    borrowed_thread thread;
    error failure;
    unsigned tries; /* that found no safe point */
} injection;

static try_result report(injection *self, try_result result, const char *reason)
{
    return TRY_ENDS(result, &self->failure, "%s", reason);
}

static try_result call_entry(injection *self, attach_step step)
{
    attach_request *request = &self->request;
    uint64_t place = self->thread.scratch, result;
    request->step = step;
    if (!tracer_write(&self->process, place, request, sizeof *request) ||
        !borrow_call(&self->thread, self->entry, (uint64_t[CPU_CALL_ARGUMENTS]){place}, &result) ||
        !tracer_read(&self->process, place, request, sizeof *request))
        return report(self, TRY_FAILED, CALL_FAILED);
    request->failure[sizeof request->failure - 1] = '\0';
    if ((uint32_t)result == ATTACH_LATER)
        return report(self, TRY_LATER, "its threads are still busy with an earlier profile");
    return (uint32_t)result == ATTACH_DONE ? TRY_DONE : report(self, TRY_FAILED, request->failure);
}

typedef ARRAY(attach_move) move_list;

DEFINE_ORDER(compare_moves, attach_move, item->from)

static const attach_move *find_move(const move_list *moves, uint64_t pc)
{
    return bsearch(&(attach_move){.from = pc}, moves->items, moves->count, sizeof *moves->items,
                   compare_moves);
}

/* A signal may have interrupted the thread inside the replaced bytes. Nothing else puts an address
 * from the middle of a prologue on a stack. */
static void move_signal_frames(const injection *self, const move_list *moves, uint64_t sp)
{
    static uint64_t words[SIGNAL_FRAMES_WORDS];
    const region *stack = regions_find(&self->survey.mappings, sp &= -sizeof *words);
    size_t size_bytes = stack != NULL ? number_min(stack->end - sp, sizeof words) : 0;
    if (!tracer_read(&self->process, sp, words, size_bytes))
        return;
    for (size_t i = 0; i < size_bytes / sizeof *words; i++) {
        const attach_move *move = find_move(moves, words[i]);
        if (move != NULL)
            tracer_write(&self->process, sp + i * sizeof *words, &move->to, sizeof move->to);
    }
}

static bool move_threads(injection *self)
{
    SCOPED move_list moves = {0};
    if (self->request.move_count == 0)
        return true;
    ARRAY_EXTEND(moves, number_min(self->request.move_count, MAX_MOVES));
    bool moved = tracer_read(&self->process, self->request.moves, moves.items,
                             moves.count * sizeof *moves.items);
    ARRAY_SORT(moves, compare_moves);
    for (size_t i = 0; i < self->process.threads.count && moved; i++) {
        traced_thread *thread = &self->process.threads.items[i];
        if (thread->status != THREAD_STOPPED)
            continue;
        cpu_registers *own = thread->borrowed ? &self->thread.saved.registers : &thread->registers;
        const attach_move *move = find_move(&moves, cpu_pc(own));
        if (move != NULL) {
            cpu_pc(own) = move->to;
            moved = thread->borrowed ? borrow_write_frame(&self->thread)
                                     : tracer_write_registers(thread);
        }
        move_signal_frames(self, &moves, cpu_sp(own));
    }
    return moved;
}

static void describe_threads(injection *self)
{
    self->request.thread_in_shim = false;
    FOR_EACH (const traced_thread, thread, self->process.threads) {
        if (thread->status != THREAD_STOPPED)
            continue;
        self->request.thread_in_shim |= range_holds(self->survey.shim, cpu_pc(&thread->registers));
        if (thread->tid == self->process.pid)
            self->request.main_thread = cpu_thread_pointer(thread->tid, &thread->registers);
    }
}

static try_result start_shim(injection *self)
{
    if (!delivery_find_entry(&self->process, &self->survey, self->library_path, &self->entry,
                             &self->failure))
        return TRY_FAILED;
    handed_file libunwind = {.descriptor = -1};
    if (!delivery_is_visible(&self->thread, LIBUNWIND_PATH))
        delivery_hand_over(&self->thread, LIBUNWIND_PATH, &libunwind);
    snprintf(self->request.libunwind, sizeof self->request.libunwind, "%s", libunwind.path);
    try_result result = call_entry(self, ATTACH_PREPARE);
    delivery_close(&self->thread, &libunwind);
    if (result != TRY_DONE)
        return result;
    return move_threads(self) ? call_entry(self, ATTACH_APPLY)
                              : report(self, TRY_FAILED, CALL_FAILED);
}

static try_result work_on_thread(injection *self)
{
    if (self->survey.shim.start != 0)
        return start_shim(self);
    if (!delivery_load_shim(&self->thread, &self->survey, self->library_path, &self->failure))
        return TRY_FAILED;
    survey_read_mappings(&self->survey);
    return self->thread.others_released ? report(self, TRY_LATER, "its threads had to go on")
                                        : start_shim(self);
}

static try_result work_on_stopped_process(injection *self)
{
    tracer *process = &self->process;
    if (!seccomp_check_stopped(&self->filters, process, &self->failure))
        return TRY_FAILED;
    if (process->job_stopped)
        return report(self, TRY_FAILED, "it is stopped; let it go on first, with kill -CONT");
    if (ARRAY_FIND(process->threads, cpu_has_shadow_stack(item->tid)))
        return report(self, TRY_FAILED, HOST_HAS_SHADOW_STACK);
    if (!safe_point_free_loader(process, &self->survey, self->tries))
        return report(self, TRY_LATER, "a thread stays in the dynamic loader");
    survey_read_mappings(&self->survey);
    safe_point point = safe_point_find(process, &self->survey, self->survey.shim.start == 0);
    if (point.thread == NULL)
        return report(self, TRY_LATER,
                      "each thread stays in the C library, an allocator or a signal handler, or on "
                      "a small stack");
    describe_threads(self);
    try_result result = borrow_begin(&self->thread, process, point.thread,
                                     point.room + STACK_ROOM_BYTES, self->survey.errno_location)
                            ? work_on_thread(self)
                            : report(self, TRY_FAILED, CALL_FAILED);
    borrow_end(&self->thread);
    safe_point_clear_room(process, point);
    return result;
}

/* Reads the survey, unless it is that of the program which the process still runs. */
static try_result update_survey(injection *self)
{
    char byte;
    if (tracer_read(&self->process, self->process.stubs, &byte, 1))
        return TRY_DONE;
    if (self->process.memory >= 0)
        close(self->process.memory);
    self->process.memory =
        open(proc_path(proc_live_thread(self->process.pid), "mem").text, O_RDWR | O_CLOEXEC);
    survey_free(&self->survey);
    try_result result = survey_read(&self->survey, &self->process, &self->failure);
    self->process.stubs = result == TRY_DONE ? self->survey.stubs : 0;
    self->process.libc = self->survey.libc;
    return result;
}

/* A slow or overloaded machine gets more time, if it has made few tries. */
static bool may_try_again(const injection *self, uint64_t waited_seconds)
{
    enum { FEW_TRIES = 50, LONGEST_SECONDS = 30 };
    return waited_seconds < (self->tries < FEW_TRIES ? LONGEST_SECONDS : PATIENCE_SECONDS);
}

static bool keep_trying(injection *self)
{
    uint64_t began_ns = system_now_ns(), waited_seconds = 0;
    /* The pauses between tries grow, so that a process with no safe point is seldom stopped. */
    for (; may_try_again(self, waited_seconds); usleep(100 * ++self->tries)) {
        try_result result = update_survey(self);
        if (result == TRY_DONE)
            result = tracer_stop_all(&self->process, &self->failure);
        if (result == TRY_DONE)
            result = work_on_stopped_process(self);
        tracer_release(&self->process, NULL);
        if (result != TRY_LATER)
            return result == TRY_DONE;
        waited_seconds = (system_now_ns() - began_ns) / 1000000000;
    }
    error cause = self->failure;
    return self->process.stubs != 0 &&
           error_set(&self->failure,
                     "no safe point came in %d s: %.500s; try again, or start it under heapprof",
                     (int)waited_seconds, cause.text);
}

typedef struct {
    error failure; /* "" for none */
    bool stays;    /* to finish a transfer that began just as the threads were stopped */
} tracer_answer;

/* The tracer is a process in a session of its own, so that it sees the work through and gives the
 * threads back even if the launcher is killed. */
static _Noreturn void be_tracer(injection *self, int answers)
{
    system_block_signals();
    setsid();
    if (!cpu_kernel_is_fit())
        error_set(&self->failure,
                  "this kernel does not tell how to repeat a system call that a stop interrupts, "
                  "which on " ARCH_NAME " takes Linux 5.3; start it under heapprof instead");
    else if (keep_trying(self))
        self->failure.text[0] = '\0';
    uint64_t timeout_ns = STOP_PATIENCE_NS;
    tracer_answer answer = {self->failure, tracer_tend(&self->process, &timeout_ns)};
    bool is_told = write(answers, &answer, sizeof answer) > 0;
    /* Whoever waits for the launcher's files to close must not wait for a transfer too. */
    self->process.memory = dup2(self->process.memory, 0);
    spawn_close_from(1);
    while (tracer_tend(&self->process, &timeout_ns))
        tracer_await_report(timeout_ns);
    _exit(!is_told);
}

bool inject_shim(pid_t pid, const char *library_path, const run_address *run, bool inspects,
                 error *failure)
{
    injection work = {.process = {.pid = pid, .memory = -1, .patience_ns = STOP_PATIENCE_NS},
                      .library_path = library_path,
                      .request.run = *run};
    int answers[2];
    signal(SIGCHLD, SIG_DFL);
    if (!seccomp_check_running(&work.filters, pid, inspects, failure))
        return false;
    if (pipe(answers) != 0)
        return error_set(failure, "cannot make a pipe");
    pid_t child = fork();
    if (child == 0)
        be_tracer(&work, answers[1]);
    close(answers[1]);
    tracer_answer answer = {.stays = false};
    bool answered = TEMP_FAILURE_RETRY(read(answers[0], &answer, sizeof answer)) == sizeof answer;
    *failure = answer.failure;
    close(answers[0]);
    if (child > 0 && !answer.stays)
        TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    return answered ? failure->text[0] == '\0'
                    : error_set(failure, "the process that traces it was killed, or never began");
}
