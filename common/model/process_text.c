#include "common/model/process_text.h"

/* Names the signals that end a process. sigabbrev_np needs glibc 2.32. */
static const char *name_of_signal(int number)
{
#define S(name) [SIG##name] = #name
    static const char *const NAMES[NSIG] = {
        S(HUP),  S(INT),  S(QUIT), S(ILL),  S(TRAP),   S(ABRT), S(BUS),  S(FPE),
        S(KILL), S(USR1), S(SEGV), S(USR2), S(PIPE),   S(ALRM), S(TERM), S(STKFLT),
        S(XCPU), S(XFSZ), S(PROF), S(POLL), S(VTALRM), S(PWR),  S(SYS)};
#undef S
    return number >= 0 && number < NSIG ? NAMES[number] : NULL;
}

quantity process_describe_end(const process *one)
{
    static const char *const ENDS[] = {"running", "ended", "exit", "signal", "exec"};
    quantity result;
    const char *signal_name = one->end == END_SIGNAL ? name_of_signal(one->status) : NULL;
    if (signal_name != NULL)
        snprintf(result.text, sizeof result.text, "killed by SIG%s", signal_name);
    else if (one->end == END_EXIT || one->end == END_SIGNAL)
        snprintf(result.text, sizeof result.text, "%s %d", ENDS[one->end], one->status);
    else
        snprintf(result.text, sizeof result.text, "%s", ENDS[one->end]);
    return result;
}

process_label process_describe(const run_catalog *catalog, uint32_t id)
{
    enum { MOST_COMMAND_BYTES = 60 };
    const process *one = &catalog->processes.items[id];
    const char *command = one->command ?: "";
    const char *slash = memrchr(command, '/', strcspn(command, " '"));
    command = slash != NULL ? slash + 1 : command;
    size_t length = strnlen(command, MOST_COMMAND_BYTES);
    while (length > 0 && (command[length] & 0xc0) == 0x80) /* inside a character of UTF-8 */
        length--;
    bool is_killed = one->end == END_SIGNAL;
    process_label result;
    snprintf(result.text, sizeof result.text, "process %u (%.*s%s%s%s)", id, (int)length, command,
             command[length] != '\0' ? "..." : "", is_killed ? ", " : "",
             is_killed ? process_describe_end(one).text : "");
    return result;
}
