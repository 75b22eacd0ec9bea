/* Reading /proc: files of any length, and keys that are missing. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/proc.h"
#include "common/wire/thread_files.h"

/* The status of a user who is in as many groups as the kernel allows. */
static proc_name long_status(const char *ending)
{
    int file = memfd_create("status", 0);
    dprintf(file, "Name:\tSeccomp: 0\nState:\tR (running)\nGroups:\t");
    for (int group = 0; group < 65536; group++)
        dprintf(file, "%d ", 1000000 + group);
    dprintf(file, "\n%s", ending);
    return proc_path(getpid(), "fd/%d", file);
}

static void keys_are_found_after_a_long_line(void **state)
{
    (void)state;
    proc_name path = long_status("Seccomp:\t2\n");
    assert_int_equal(proc_number(path.text, "Seccomp:"), 2);
    thread_status status = thread_parse_status(path.text);
    assert_true(status.running);
    assert_string_equal(status.name, "Seccomp: 0");
}

static void what_is_missing_is_unknown(void **state)
{
    (void)state;
    proc_name path = long_status("Seccomp_filters:\tnone\n");
    assert_int_equal(proc_number(path.text, "Seccomp:"), PROC_UNKNOWN);
    assert_int_equal(proc_number(path.text, "Seccomp_filters:"), PROC_UNKNOWN);
    assert_int_equal(proc_status_number(0, "Tgid:"), PROC_UNKNOWN);
    assert_int_equal(proc_stat(0, STAT_PARENT), PROC_UNKNOWN);
    assert_int_equal(thread_parse_call(path.text).number, -1);
}

static void a_name_cannot_shift_the_fields_of_stat(void **state)
{
    (void)state;
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_NAME, "a) R 1 (\n");
        _exit(7);
    }
    siginfo_t details;
    assert_int_equal(waitid(P_PID, (id_t)child, &details, WEXITED | WNOWAIT), 0);
    assert_int_equal(proc_stat(child, STAT_STATE), 'Z');
    assert_int_equal(proc_stat(child, STAT_PARENT), getpid());
    assert_false(proc_is_alive(child));
    assert_int_equal(proc_live_thread(child), 0);
    assert_int_equal(proc_live_thread(getpid()), getpid());
    waitpid(child, NULL, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keys_are_found_after_a_long_line),
        cmocka_unit_test(what_is_missing_is_unknown),
        cmocka_unit_test(a_name_cannot_shift_the_fields_of_stat),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
