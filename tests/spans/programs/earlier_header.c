/* Reaches the library as the header of release 0.2 does: through the global offset table. */
#define HEAPPROF_DISABLE
#include <heapprof.h>
#include <stdlib.h>

int main(void)
{
    const struct heapprof_calls *calls;
#ifdef __x86_64__
    __asm__(".weak heapprof_api; movq heapprof_api@GOTPCREL(%%rip), %0" : "=r"(calls));
#else
    __asm__(".weak heapprof_api; adrp %0, :got:heapprof_api; ldr %0, [%0, :got_lo12:heapprof_api]"
            : "=r"(calls));
#endif
    heapprof_span span = calls != NULL ? calls->span_begin("work") : 0;
    void *volatile block = malloc(100);
    free(block);
    if (calls != NULL)
        calls->span_end(span);
}
