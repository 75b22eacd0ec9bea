#include "common/base/staged_file.h"

static char temporary_path[PATH_MAX + sizeof ".XXXXXX"];
static volatile sig_atomic_t is_staged;

static void remove_temporary(void)
{
    if (is_staged)
        unlink(temporary_path);
    is_staged = false;
}

static void remove_and_die(int number)
{
    remove_temporary();
    signal(number, SIG_DFL);
    raise(number);
}

/* Takes each signal that would end the process, and none that is ignored or has a handler. */
static void remove_on_any_end(void)
{
    static bool is_arranged;
    if (is_arranged)
        return;
    is_arranged = true;
    atexit(remove_temporary);
    struct sigaction removing = {.sa_handler = remove_and_die}, found;
    sigfillset(&removing.sa_mask);
    for (int number = 1; number <= SIGRTMAX; number++) {
        bool is_harmless = number == SIGCHLD || number == SIGCONT || number == SIGURG ||
                           number == SIGWINCH || number == SIGTSTP || number == SIGTTIN ||
                           number == SIGTTOU;
        if (!is_harmless && sigaction(number, NULL, &found) == 0 && found.sa_handler == SIG_DFL)
            sigaction(number, &removing, NULL);
    }
}

int staged_file_open(const char *path)
{
    /* No signal may come between the making of the file and the note of it. */
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    remove_on_any_end();
    snprintf(temporary_path, sizeof temporary_path, "%.*s.XXXXXX", PATH_MAX, path);
    int descriptor = mkostemp(temporary_path, O_CLOEXEC);
    is_staged = descriptor >= 0;
    sigprocmask(SIG_SETMASK, &before, NULL);
    return descriptor;
}

const char *staged_file_temporary_path(void)
{
    return temporary_path;
}

bool staged_file_finish(const char *path, bool is_whole)
{
    bool is_placed = is_whole && rename(temporary_path, path) == 0;
    int cause = errno;
    is_staged = is_staged && !is_placed;
    remove_temporary();
    errno = cause;
    return is_placed;
}
