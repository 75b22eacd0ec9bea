/* Exceptions unwind through frames whose destructors free and allocate. Every
 * destructor runs, and the profile holds the blocks made during unwinding. */
#include "case.h"

static int released, errors_destroyed;

SITE void *site_acquire()
{
    return leak(64);
}

SITE void site_release(void *block)
{
    free(block);
    churn(1, 12);
    released++;
}

SITE void site_caught()
{
    leak(21);
}

struct Guard {
    void *block = site_acquire();
    ~Guard()
    {
        site_release(block);
    }
};

struct Error {
    ~Error()
    {
        errors_destroyed++;
    }
};

NOINLINE static void descend(int depth)
{
    Guard guard;
    if (depth > 0)
        descend(depth - 1);
    else if (guard.block != nullptr)
        throw Error();
}

int main()
{
    for (int round = 0; round < 100; round++) {
        try {
            descend(10);
        } catch (const Error &) {
            site_caught();
        }
    }
    CHECK(released == 1100 && errors_destroyed == 100);
    say("100 exceptions caught\n");
}
