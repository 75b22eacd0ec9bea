/* Plans for any bytes as a malloc and a free, and takes any text as a symbol. */
#include <assert.h>
#include <string.h>

#include "recorder/patch/planner.h"

enum { START = 0x1000, BIAS = 0x10000000, PLACE = 0x0f000000 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *symbol = memcpy(memory_allocate(size + 1, 1), data, size);
    allocator_function meaning;
    if (allocator_names_find(symbol, &meaning))
        assert(meaning.shape.size <= PATCH_ARGUMENTS && meaning.shape.block <= PATCH_ARGUMENTS);
    free(symbol);

    entry_point points[] = {
        {START, size / 2, {.shape = {PATCH_ALLOCATES, .size = 1}}, .name = "malloc"},
        {START + size / 2 + 1, size / 2, {.shape = {PATCH_FREES, .block = 1}}, .name = "free"}};
    entry_list entries = {.points = {points, COUNT_OF(points), COUNT_OF(points)}};
    machine_code code = {&(code_segment){START, size, data, false}, 1, 1};
    planned_sites sites;
    error failure;
    bool planned = planner_plan(&sites, &entries, &code, &failure);
    for (size_t i = 0; planned && i < sites.count; i++) {
        patch_site site;
        if (!planner_place(&sites.items[i], BIAS, PLACE, &site))
            continue;
        assert(site.hook == 0 && site.jump_bytes <= site.displaced_bytes);
        assert(i + 1 == sites.count ||
               sites.items[i].address + site.jump_bytes <= sites.items[i + 1].address);
    }
    ARRAY_FREE(sites);
    return 0;
}
