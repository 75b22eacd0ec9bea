/* Under musl the shim records nothing. Its exports only forward their calls. */
#include "preload/bind/musl.h"

#include "preload/bind/next.h"
#include "preload/elf/lookup.h"

int __register_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void),
                      void *object);
int __cxa_at_quick_exit(void (*handler)(void), void *object);

/* glibc's own two come from its static part, whose references are not weak: see elf/imports.h. */
int pthread_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void))
{
    return __register_atfork(prepare, parent, child, NULL);
}

int at_quick_exit(void (*handler)(void))
{
    return __cxa_at_quick_exit(handler, NULL);
}

void musl_withdraw_exports(void)
{
#define NAME(name) #name,
    static const char *const names[] = {ALLOCATOR_FUNCTIONS(NAME) NEXT_FUNCTIONS(NAME)};
#undef NAME
    lookup_withdraw(names, sizeof names / sizeof *names);
}
