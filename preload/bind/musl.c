/* Under musl the shim records nothing. Its exports only forward their calls. */
#include <pthread.h>
#include <stdlib.h>

int __register_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void),
                      void *object);
int __cxa_at_quick_exit(void (*handler)(void), void *object);

/* These two replace glibc's, which are linked in statically and whose references are not weak: see
 * elf/imports.h. */
int pthread_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void))
{
    return __register_atfork(prepare, parent, child, NULL);
}

int at_quick_exit(void (*handler)(void))
{
    return __cxa_at_quick_exit(handler, NULL);
}
