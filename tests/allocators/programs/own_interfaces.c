/* Calls an allocator by its own interface. As a program, it does so itself, or loads a build of
 * this file that does: PLUGIN, and how many times. Each function leaves 1,000 bytes live. */
#include <dlfcn.h>
#include <stdlib.h>

#if defined(JEMALLOC)
#include <jemalloc/jemalloc.h>

/* 4 allocations of 100 + 5,000 + 16,384 + 1,000 bytes, and a resize to 16,000. */
__attribute__((constructor)) static void site_interface(void)
{
    void *block = rallocx(mallocx(100, MALLOCX_ZERO), 5000, 0);
    sdallocx(block, 5000, 0);
    block = mallocx(16384, MALLOCX_ALIGN(64));
    if (xallocx(block, 16000, 0, 0) < 16000 || xallocx(block, (size_t)1 << 50, 0, 0) > 16384)
        abort();
    dallocx(block, 0);
    if (mallocx(1000, 0) == NULL)
        abort();
}
#elif defined(MIMALLOC)
#include <mimalloc.h>

/* 9 allocations of 100 + 5,000 + 6 + 30 + 600 + 70 + 80 + 50 + 1,000 bytes. */
__attribute__((constructor)) static void site_interface(void)
{
    mi_free(mi_realloc_aligned(mi_zalloc_aligned(100, 32), 5000, 32));
    mi_free(mi_strdup("hello"));
    mi_heap_t *heap = mi_heap_new();
    mi_free(mi_heap_recalloc_aligned_at(heap, mi_heap_calloc(heap, 3, 10), 6, 100, 16, 0));
    if (mi_heap_malloc(heap, 70) == NULL || mi_heap_mallocn(heap, 8, 10) == NULL)
        abort();
    mi_heap_destroy(heap);
    mi_free_size(mi_new(50), 50);
    if (mi_expand(mi_malloc_small(1000), 100000) != NULL)
        abort();
}
#elif defined(MIMALLOC_STRINGS)
#include <mimalloc.h>

/* 5 allocations of 5 + 5 + 12 + 4 + 1,000 bytes. */
__attribute__((constructor)) static void site_interface(void)
{
    static __typeof__(*mi_wcsdup(NULL)) letters[12 / sizeof *mi_wcsdup(NULL)];
    for (size_t i = 0; i + 1 < sizeof letters / sizeof *letters; i++)
        letters[i] = 'a';
    char buffer[4096], *value;
    mi_heap_t *heap = mi_heap_new();
    mi_free(mi_realpath("/dev/.", NULL));
    mi_free(mi_heap_realpath(heap, "/dev/.", NULL));
    mi_free(mi_wcsdup(letters));
    if (mi_realpath("/dev/.", buffer) == NULL || mi_dupenv_s(&value, NULL, "THREE_LETTERS") != 0)
        abort();
    mi_free(value);
    if (mi_malloc(1000) == NULL)
        abort();
}
#elif defined(TBB)
#include <tbb/scalable_allocator.h>

/* 6 allocations of 100 + 5,000 + 50 + 600 + 64 + 1,000 bytes. */
__attribute__((constructor)) static void site_interface(void)
{
    void *block;
    scalable_free(scalable_realloc(scalable_calloc(10, 10), 5000));
    scalable_aligned_free(scalable_aligned_realloc(scalable_aligned_malloc(50, 128), 600, 128));
    if (scalable_posix_memalign(&block, 32, 64) != 0 || scalable_malloc(1000) == NULL)
        abort();
    scalable_free(block);
}
#elif defined(TCMALLOC)
#include <gperftools/tcmalloc.h>

void *tc_new(size_t size);
void tc_delete(void *block);

/* 5 allocations of 100 + 5,000 + 50 + 64 + 1,000 bytes. */
__attribute__((constructor)) static void site_interface(void)
{
    tc_free_sized(tc_realloc(tc_calloc(10, 10), 5000), 5000);
    tc_delete(tc_new(50));
    tc_free(tc_memalign(64, 64));
    if (tc_malloc(1000) == NULL)
        abort();
}
#elif defined(LIBC)
#include <string.h>

/* 3 allocations of 100 + 5,000 + 1,000 bytes, and a copy of 1,000. */
__attribute__((constructor)) static void site_interface(void)
{
    void *block = realloc(calloc(10, 10), 5000);
    if (memcpy(malloc(1000), block, 1000) == NULL)
        abort();
    free(block);
}
#endif

int main(int count, char **arguments)
{
    for (int i = 0; count > 2 && i < atoi(arguments[2]); i++) {
        void *plugin = dlopen(arguments[1], RTLD_LAZY | (count > 3 ? RTLD_DEEPBIND : 0));
        if (plugin == NULL || dlclose(plugin) != 0)
            return 1;
    }
    return 0;
}
