/* Holds mimalloc as CPython 3.13 does: inlined into functions that it calls through pointers, if
 * PYTHONMALLOC chooses them. site_work then allocates 1,000 times, and frees every other block. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define PRIVATE __attribute__((noinline, used, visibility("hidden")))

static _Alignas(16) char arena[1 << 20];
static size_t used_bytes;
static void *volatile last_freed;
const char *volatile message = "mimalloc: warning: ";

PRIVATE void *_mi_malloc_generic(size_t size)
{
    pthread_key_t key;
    if (used_bytes == 0 && pthread_key_create(&key, NULL) == 0)
        madvise(NULL, 0, MADV_NORMAL);
    used_bytes += size;
    return arena + used_bytes;
}

PRIVATE void *_PyObject_MiMalloc(void *context, size_t size)
{
    return context != NULL ? context : _mi_malloc_generic(size);
}

PRIVATE void _PyObject_MiFree(void *context, void *block)
{
    last_freed = context != NULL ? context : block;
}

static void *(*volatile allocate)(void *, size_t);
static void (*volatile release)(void *, void *);

void *PyObject_Malloc(size_t size)
{
    return allocate(NULL, size);
}

#ifdef FREE_THREADED
void _Py_DecRefShared(void *object)
{
    release(NULL, object);
}
#endif

__attribute__((noinline)) void site_work(void)
{
    for (int i = 0; i < 500; i++) {
        last_freed = PyObject_Malloc(32);
        release(NULL, PyObject_Malloc(32));
    }
}

int main(void)
{
    const char *choice = getenv("PYTHONMALLOC");
    allocate = _PyObject_MiMalloc;
    release = _PyObject_MiFree;
    if (choice != NULL && strcmp(choice, "mimalloc") == 0)
        site_work();
    return 0;
}
