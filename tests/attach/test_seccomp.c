#include <linux/audit.h>
#include <linux/seccomp.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "common/base/memory.h"
#include "common/wire/filter.h"
#include "common/wire/system.h"

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define TEST(kind, value, yes, no) BPF_JUMP(BPF_JMP | (kind) | BPF_K, value, yes, no)
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, action)
#define FILTER(code) (&(struct sock_fprog){COUNT_OF(code), (struct sock_filter *)(code)})
#define ALLOWS(code, number) filter_allows(FILTER(code), number, false)

static void a_call_is_judged_by_its_number(void **state)
{
    (void)state;
    const struct sock_filter code[] = {LOAD(arch),
                                       TEST(BPF_JEQ, ARCH_AUDIT, 0, 3),
                                       LOAD(nr),
                                       TEST(BPF_JGE, 100, 1, 0),
                                       TEST(BPF_JEQ, 7, 1, 2),
                                       RETURN(SECCOMP_RET_KILL_PROCESS),
                                       RETURN(SECCOMP_RET_ERRNO | 1),
                                       RETURN(SECCOMP_RET_ALLOW)};
    assert_true(ALLOWS(code, 99));
    assert_false(ALLOWS(code, 100));
    assert_false(ALLOWS(code, 7));
    assert_true(filter_allows(FILTER(code), 7, true));
    assert_false(filter_allows(FILTER(code), 100, true));
}

static void a_call_must_be_allowed_with_any_arguments(void **state)
{
    (void)state;
    const struct sock_filter code[] = {LOAD(nr),
                                       TEST(BPF_JEQ, 9, 0, 3),
                                       LOAD(args[2]),
                                       TEST(BPF_JSET, 4, 0, 1),
                                       RETURN(SECCOMP_RET_TRAP),
                                       RETURN(SECCOMP_RET_ALLOW)};
    assert_true(ALLOWS(code, 8));
    assert_false(ALLOWS(code, 9));
}

static void what_cannot_be_followed_is_forbidden(void **state)
{
    (void)state;
    const struct sock_filter computed[] = {LOAD(nr), BPF_STMT(BPF_RET | BPF_A, 0)};
    const struct sock_filter astray[] = {BPF_STMT(BPF_JMP | BPF_JA, 9), RETURN(SECCOMP_RET_ALLOW)};
    assert_false(ALLOWS(computed, 1));
    assert_false(ALLOWS(astray, 1));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_call_is_judged_by_its_number),
                                       cmocka_unit_test(a_call_must_be_allowed_with_any_arguments),
                                       cmocka_unit_test(what_cannot_be_followed_is_forbidden)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
