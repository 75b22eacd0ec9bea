/* The signal that stops a thread for an inspection, or asks for one. The shim and the recorder both
 * send it. */
#ifndef COMMON_WIRE_INSPECT_SIGNAL_H
#define COMMON_WIRE_INSPECT_SIGNAL_H

#include <signal.h>

#include "common/wire/inspect.h"
#include "common/wire/system.h"

/* glibc's own signal for changing ids. It lets no program block it, wait for it or handle it. */
enum { INSPECT_SIGNAL = __SIGRTMIN + 1 };

/* A signal of ours is queued with one of these as its si_errno. A knock comes from the recorder,
 * with a number as its si_pid, and asks for an inspection. A stop has the thread's index there. */
enum { SIGNAL_STOP = 0x68705f73, SIGNAL_KNOCK = 0x68705f6b };

/* The kernel does not tell a handler which system call it interrupted, so the sender does: the
 * signal carries a hint, in its value and the word after. A call's `state` is its six arguments,
 * the stack pointer and the instruction pointer. */
typedef struct {
    uint64_t key; /* the call's number, and a hash of its state that recognises it */
    uint64_t first_argument;
} call_hint;

enum { HINT_STATE_WORDS = 8, HINT_NUMBER_MASK = 0xffff };

/* The kernel passes on the first 48 bytes of a siginfo_t, whatever they are. */
typedef union {
    siginfo_t letter;
    struct {
        char head[offsetof(siginfo_t, si_value)];
        call_hint hint;
    };
} hinted_letter;

static inline uint64_t hint_make(uint64_t number, const uint64_t state[HINT_STATE_WORDS])
{
    uint64_t hash = 0;
    for (size_t i = 0; i < HINT_STATE_WORDS; i++)
        hash = ((hash ^ hash >> 32) + state[i]) * 0x9e3779b97f4a7c15U;
    return (hash & ~(uint64_t)HINT_NUMBER_MASK) | (number & HINT_NUMBER_MASK);
}

/* Queues INSPECT_SIGNAL for a thread. `kind` is SIGNAL_STOP or SIGNAL_KNOCK. */
static inline bool inspect_signal_send(int32_t pid, int32_t tid, int kind, uint32_t number,
                                       call_hint hint)
{
    hinted_letter sent = {{.si_signo = INSPECT_SIGNAL, .si_errno = kind, .si_code = SI_QUEUE}};
    sent.letter.si_pid = (pid_t)number;
    sent.hint = hint;
    return SYSCALL(rt_tgsigqueueinfo, pid, tid, INSPECT_SIGNAL, &sent) == 0;
}

#endif
