/* Any bytes can be judged as a filter. If it is said to allow a call, then running it does allow
 * that call, here with arguments from the input. */
#include <linux/audit.h>
#include <linux/seccomp.h>
#include <string.h>

#include "common/base/memory.h"
#include "common/wire/filter.h"
#include "common/wire/system.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

/* Runs a filter as the kernel does. What the judge claims not to follow kills. */
static uint32_t action_of(const struct sock_filter *code, size_t length,
                          const struct seccomp_data *call)
{
    uint32_t held = 0;
    for (size_t at = 0; at < length; at++) {
        struct sock_filter step = code[at];
        switch (step.code) {
        case BPF_RET | BPF_K:
            return step.k & SECCOMP_RET_ACTION_FULL;
        case BPF_LD | BPF_W | BPF_ABS:
            held = 0;
            if (step.k <= sizeof *call - sizeof held)
                memcpy(&held, (const char *)call + step.k, sizeof held);
            break;
        case BPF_ALU | BPF_AND | BPF_K:
            held &= step.k;
            break;
        case BPF_JMP | BPF_JA:
            at += step.k;
            break;
        case BPF_JMP | BPF_JEQ | BPF_K:
            at += held == step.k ? step.jt : step.jf;
            break;
        case BPF_JMP | BPF_JGT | BPF_K:
            at += held > step.k ? step.jt : step.jf;
            break;
        case BPF_JMP | BPF_JGE | BPF_K:
            at += held >= step.k ? step.jt : step.jf;
            break;
        case BPF_JMP | BPF_JSET | BPF_K:
            at += held & step.k ? step.jt : step.jf;
            break;
        default:
            return SECCOMP_RET_KILL_PROCESS;
        }
    }
    return SECCOMP_RET_KILL_PROCESS;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct seccomp_data call;
    size_t length = size >= sizeof call ? (size - sizeof call) / sizeof(struct sock_filter) : 0;
    if (length == 0 || length > BPF_MAXINSNS)
        return 0;
    memcpy(&call, bytes, sizeof call);
    call.arch = ARCH_AUDIT;
    struct sock_filter *code = memory_allocate(length, sizeof *code);
    memcpy(code, bytes + sizeof call, length * sizeof *code);
    uint32_t action = action_of(code, length, &call);
    struct sock_fprog filter = {(unsigned short)length, code};
    bool passes = action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG;
    if ((filter_allows(&filter, call.nr, false) && !passes) ||
        (filter_allows(&filter, call.nr, true) && !passes && action != SECCOMP_RET_ERRNO))
        abort();
    free(code);
    return 0;
}
