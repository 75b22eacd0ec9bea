#include "common/trace/calls.h"

#include <linux/major.h>
#include <sys/socket.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>

#include "common/base/proc.h"

/* Older headers lack these, whose numbers are the same on every processor. */
enum { CALL_IO_URING_ENTER = 426, CALL_EPOLL_PWAIT2 = 441 };

/* What a call's first argument may be. */
enum {
    ON_SOCKET = 1,
    ON_PIPE = 2,      /* or a terminal, or another device that can be full */
    ON_GENERATOR = 4, /* /dev/zero or /dev/urandom */
    ON_QUEUE = 8,     /* of epoll or io_uring */
    ON_ANYTHING = 16,
};

typedef enum {
    FORM_NONE,
    FORM_MILLISECONDS, /* a timeout */
    FORM_TIMESPEC,     /* a pointer to a timeout */
    FORM_BUFFER,       /* a buffer; its size is the next argument */
    FORM_COUNT,        /* a size, with no buffer */
    FORM_PIECES,       /* an array of iovec; its length is the next argument */
    FORM_MESSAGE,      /* a msghdr; flags are the next argument */
} argument_form;

typedef struct {
    int number;
    uint8_t fails_on, cut_on; /* where a stop makes it fail with EINTR; where it returns a part */
    argument_form form;
    uint8_t argument;   /* the one that has this form */
    uint8_t wait_flags; /* the argument that needs MSG_WAITALL for the call to wait, or 0 */
    int timed_out;      /* its result after a timeout */
    int piece_call;     /* the call that moves one of its pieces */
} call_policy;

static const call_policy policies[] = {
#ifdef SYS_epoll_wait
    {SYS_epoll_wait, ON_QUEUE, .form = FORM_MILLISECONDS, 3},
#endif
    {SYS_epoll_pwait, ON_QUEUE, .form = FORM_MILLISECONDS, 3},
    {CALL_EPOLL_PWAIT2, ON_QUEUE, .form = FORM_TIMESPEC, 3},
    {SYS_io_getevents, ON_ANYTHING, .form = FORM_TIMESPEC, 4},
    {SYS_rt_sigtimedwait, ON_ANYTHING, .form = FORM_TIMESPEC, 2, .timed_out = -EAGAIN},
    {SYS_semtimedop, ON_ANYTHING, .form = FORM_TIMESPEC, 3, .timed_out = -EAGAIN},
    {SYS_semop, .fails_on = ON_ANYTHING},
    {CALL_IO_URING_ENTER, .fails_on = ON_QUEUE},
    {SYS_accept, .fails_on = ON_SOCKET},
    {SYS_accept4, .fails_on = ON_SOCKET},
    {SYS_connect, .fails_on = ON_SOCKET},
    {SYS_readv, .fails_on = ON_SOCKET},
    {SYS_recvmmsg, .fails_on = ON_SOCKET},
    {SYS_sendmmsg, .fails_on = ON_SOCKET},
    {SYS_read, ON_SOCKET, ON_GENERATOR, .form = FORM_BUFFER, 1},
    {SYS_getrandom, 0, ON_ANYTHING, .form = FORM_BUFFER, 0},
    {SYS_write, ON_SOCKET, ON_SOCKET | ON_PIPE, .form = FORM_BUFFER, 1},
    {SYS_writev, ON_SOCKET, ON_SOCKET | ON_PIPE, FORM_PIECES, 1, .piece_call = SYS_write},
    {SYS_sendto, ON_SOCKET, ON_SOCKET, .form = FORM_BUFFER, 1},
    {SYS_sendmsg, ON_SOCKET, ON_SOCKET, FORM_MESSAGE, 1, .piece_call = SYS_sendto},
    {SYS_sendfile, ON_SOCKET, ON_SOCKET, .form = FORM_COUNT, 3},
    {SYS_recvfrom, ON_SOCKET, ON_SOCKET, FORM_BUFFER, 1, .wait_flags = 3},
    {SYS_recvmsg, ON_SOCKET, ON_SOCKET, FORM_MESSAGE, 1, 2, .piece_call = SYS_recvfrom},
};

static call_policy policy_of(long number)
{
    for (size_t i = 0; i < COUNT_OF(policies); i++)
        if (policies[i].number == number)
            return policies[i];
    return (call_policy){0};
}

static proc_name path_of_file(pid_t tid, const cpu_syscall *call)
{
    return proc_path(tid, "fd/%u", (unsigned)call->arguments[0]);
}

static bool is_made_on(pid_t tid, const cpu_syscall *call, unsigned kinds)
{
    struct stat file;
    char name[16] = "";
    if (kinds == 0 || kinds == ON_ANYTHING)
        return kinds != 0;
    proc_name path = path_of_file(tid, call);
    if (kinds == ON_QUEUE)
        return readlink(path.text, name, sizeof name - 1) > 0 &&
               (text_starts_with(name, "anon_inode:[eve") ||
                text_starts_with(name, "anon_inode:[io_"));
    if (stat(path.text, &file) != 0)
        return false;
    if (S_ISCHR(file.st_mode))
        return kinds & (major(file.st_rdev) == MEM_MAJOR ? ON_GENERATOR : ON_PIPE);
    return kinds & (S_ISSOCK(file.st_mode) ? ON_SOCKET : S_ISFIFO(file.st_mode) ? ON_PIPE : 0);
}

static bool read_memory(int memory, uint64_t address, void *out, size_t size_bytes)
{
    return pread(memory, out, size_bytes, (off_t)address) == (ssize_t)size_bytes;
}

bool calls_was_interrupted(const cpu_syscall *call)
{
    /* An interrupted close has closed its file all the same. */
    return call->number >= 0 && call->number != SYS_close && call->result == -EINTR;
}

bool calls_can_fail_for_stop(pid_t tid, const cpu_syscall *call)
{
    return is_made_on(tid, call, policy_of(call->number).fails_on);
}

uint64_t calls_timeout_ns(int memory, const cpu_syscall *call, long *result)
{
    call_policy policy = policy_of(call->number);
    uint64_t argument = call->arguments[policy.argument];
    struct timespec timeout;
    *result = policy.timed_out;
    if (policy.form == FORM_MILLISECONDS)
        return (int)argument > 0 ? (uint64_t)(int)argument * 1000000 : 0;
    return policy.form == FORM_TIMESPEC && argument != 0 &&
                   read_memory(memory, argument, &timeout, sizeof timeout) &&
                   timeout.tv_sec <= INT32_MAX /* a longer one is as good as none */
               ? (uint64_t)timeout.tv_sec * 1000000000 + (uint64_t)timeout.tv_nsec
               : 0;
}

/* Whether a receive waits until its buffer is full. A datagram socket ignores MSG_WAITALL. */
static bool receives_all(pid_t tid, const cpu_syscall *call, uint64_t flags)
{
    char protocol[32] = "";
    if ((flags & (MSG_WAITALL | MSG_PEEK)) != MSG_WAITALL)
        return false;
    getxattr(path_of_file(tid, call).text, "system.sockprotoname", protocol, sizeof protocol - 1);
    return strstr(protocol, "TCP") != NULL || strstr(protocol, "STREAM") != NULL;
}

/* Finds what is left of the first piece that the call has not moved whole. */
static bool find_piece(int memory, const cpu_syscall *call, call_policy policy, cpu_syscall *rest)
{
    static struct iovec pieces[UIO_MAXIOV];
    const uint64_t *given = &call->arguments[policy.argument];
    struct msghdr message = {.msg_iov = (struct iovec *)given[0], .msg_iovlen = (uint32_t)given[1]};
    uint64_t flags = policy.form == FORM_MESSAGE ? given[1] : 0;
    if ((policy.form == FORM_MESSAGE && !read_memory(memory, given[0], &message, sizeof message)) ||
        message.msg_iovlen > COUNT_OF(pieces) ||
        !read_memory(memory, (uintptr_t)message.msg_iov, pieces,
                     message.msg_iovlen * sizeof *pieces))
        return false;
    /* Descriptors that are passed end a receive early, and a later call would lose any more. */
    if (policy.wait_flags != 0 && message.msg_control != NULL)
        return false;
    uint64_t moved_bytes = (uint64_t)call->result;
    for (size_t i = 0; i < message.msg_iovlen; moved_bytes -= pieces[i++].iov_len) {
        if (moved_bytes < pieces[i].iov_len) {
            *rest = (cpu_syscall){policy.piece_call,
                                  .arguments = {call->arguments[0],
                                                (uintptr_t)pieces[i].iov_base + moved_bytes,
                                                pieces[i].iov_len - moved_bytes, flags}};
            return true;
        }
    }
    return false;
}

static bool find_remainder(const cpu_syscall *call, call_policy policy, cpu_syscall *rest)
{
    *rest = *call;
    uint64_t moved_bytes = (uint64_t)call->result, *size_bytes = &rest->arguments[policy.argument];
    if (policy.form == FORM_BUFFER)
        *size_bytes++ += moved_bytes;
    *size_bytes = number_less(*size_bytes, moved_bytes);
    return *size_bytes > 0;
}

bool calls_find_rest(pid_t tid, int memory, const cpu_syscall *call, cpu_syscall *rest)
{
    call_policy policy = policy_of(call->number);
    if (call->result <= 0 || policy.cut_on == 0 ||
        !(policy.form == FORM_PIECES || policy.form == FORM_MESSAGE
              ? find_piece(memory, call, policy, rest)
              : find_remainder(call, policy, rest)))
        return false;
    if (rest->number == SYS_sendto)
        rest->arguments[3] &= ~(uint64_t)MSG_FASTOPEN;
    return is_made_on(tid, call, policy.cut_on) &&
           (policy.wait_flags == 0 || receives_all(tid, call, call->arguments[policy.wait_flags]));
}

bool calls_is_intricate_transfer(long number)
{
    call_policy policy = policy_of(number);
    return policy.cut_on != 0 && (policy.form != FORM_BUFFER || policy.argument != 1);
}

bool calls_keeps_deadline(const cpu_syscall *call)
{
    return call->number == SYS_nanosleep || call->number == SYS_clock_nanosleep ||
           (call->number == SYS_futex && (call->arguments[1] & FUTEX_CMD_MASK) == FUTEX_WAIT &&
            call->arguments[3] != 0);
}
