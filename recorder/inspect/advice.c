#include "recorder/inspect/advice.h"

typedef struct {
    uint64_t bytes;
    char *text;
} sentence;

typedef struct {
    root_table *roots;
    const process_capture *capture;
    const inspection *found;
    uint64_t notable_bytes;
    ARRAY(sentence) sentences;
} adviser;

/* Adds a sentence that starts with its amount, if that is worth a line. */
#define SAY(self, amount, format, ...)                                                             \
    if ((amount) >= (self)->notable_bytes)                                                         \
        *ARRAY_PUSH((self)->sentences) = (sentence)                                                \
        {                                                                                          \
            amount, text_format("%s " format, format_bytes(amount).text, __VA_ARGS__)              \
        }

static void explain_free_memory(adviser *self, heap_group total)
{
    bool is_glibc = strcmp(self->found->allocator, "glibc") == 0;
    heap_group emptiest = {0};
    uint64_t most_of_one_bytes = 0;
    FOR_EACH (const heap_group, group, self->found->groups) {
        if (group->arena != 0)
            most_of_one_bytes = number_max(most_of_one_bytes, group->releasable_bytes);
        else if (group->free_resident_bytes > emptiest.free_resident_bytes)
            emptiest = *group;
    }
    SAY(self, total.releasable_bytes, "is in free pages, which %s would give back.",
        is_glibc ? "malloc_trim(0)" : "jemalloc's mallctl(\"arena.4096.purge\")");
    /* glibc merges free blocks, so their sizes say nothing of the blocks that were there. */
    SCOPED char *worst = text_format(
        " The class of %s has %s free and %s used.", format_bytes(emptiest.size_bytes).text,
        format_count(emptiest.free_blocks).text, format_count(emptiest.used_blocks).text);
    uint64_t kept_bytes = number_less(total.free_resident_bytes, total.releasable_bytes);
    SAY(self, kept_bytes,
        "is free, but only moving the live blocks beside it would give it back.%s",
        is_glibc ? "" : worst);
    if (is_glibc && total.arena > 2)
        SAY(self, total.releasable_bytes - most_of_one_bytes,
            "at most would be saved by MALLOC_ARENA_MAX=1, as %s arenas share no free pages.",
            format_count(total.arena).text);
}

static void explain_heap(adviser *self)
{
    enum { GLIBC_HEADER_BYTES = 8 };
    heap_group total = inspection_heap_total(self->found);
    if (self->found->is_walked)
        explain_free_memory(self, total);
    uint64_t added_bytes =
        number_less(total.used_bytes, self->found->live_bytes) +
        (self->capture->census.has_spare_words ? GLIBC_HEADER_BYTES : 0) * total.used_blocks;
    /* In a large block, rounding is pages that were never written. */
    added_bytes = number_min(added_bytes, self->found->resident_bytes[RESIDENT_ALLOCATOR]);
    SAY(self, added_bytes, "is rounding and headers of %s blocks. Fewer, larger ones have less.",
        format_count(total.used_blocks).text);
}

static void name_variables(adviser *self, uint64_t at, uint64_t end)
{
    const loaded_module *owner = capture_module_at(self->capture, at);
    if (owner == NULL ||
        memory_map_resident_bytes(&self->capture->map, at, end) < self->notable_bytes)
        return;
    const variable_table *symbols = roots_symbols(self->roots, owner);
    for (uint64_t start, size, bias = owner->range.bias; at < end; at += self->notable_bytes / 2) {
        if (!variables_find(symbols, at - bias, false, &start, &size))
            continue;
        at = number_min(number_plus(bias + start, size), end);
        SCOPED char *name = variables_name(symbols, start, false);
        uint64_t bytes = memory_map_resident_bytes(&self->capture->map, bias + start, at);
        SAY(self, bytes, "is in the static variable %s.", name != NULL ? name : "(unnamed)");
    }
}

/* Static variables and stacks. The idle part of a stack lies just below the part in use. */
static void explain_areas(adviser *self)
{
    const process_capture *capture = self->capture;
    const char *deepest = "";
    uint64_t deepest_bytes = 0;
    for (size_t i = 0; i + 1 < capture->areas.count; i++) {
        const area *place = &capture->areas.items[i];
        if (place->use == USE_GLOBAL)
            name_variables(self, place->start, place[1].start);
        if (place->use != USE_STACK)
            continue;
        uint64_t start = i > 0 && place[-1].use == USE_IDLE_STACK ? place[-1].start : place->start;
        uint64_t bytes = memory_map_resident_bytes(&capture->map, start, place[1].start);
        deepest = bytes > deepest_bytes ? capture->threads.items[place->thread].name : deepest;
        deepest_bytes = number_max(deepest_bytes, bytes);
    }
    SAY(self, self->found->resident_bytes[RESIDENT_STACK],
        "is in stacks, which keep the pages of their deepest call. Thread \"%s\" has most, %s.",
        deepest, format_bytes(deepest_bytes).text);
}

static void explain_mappings(adviser *self)
{
    uint64_t outside_bytes = self->capture->in_kernel.memory_file_bytes;
    FOR_EACH (const region, next, self->capture->map.regions)
        if (is_memory_file(next->name))
            outside_bytes = number_less(outside_bytes, next->rss_bytes - next->anonymous_bytes);
    SAY(self, outside_bytes,
        "is outside RSS, in %s open memfds or files of /dev/shm. A container "
        "is charged for it.",
        format_count(self->capture->in_kernel.memory_files).text);
    SAY(self, self->found->resident_bytes[RESIDENT_MAPPED],
        "is in the program's own mappings, such as pools. After a run with --mmap, %s "
        "lists their sites.",
        "--metric mapped");
}

DEFINE_ORDER(compare_sentences, sentence, DESCENDING(item->bytes))

void advice_give(root_table *roots, inspection *out)
{
    adviser self = {roots, roots->capture, out,
                    .notable_bytes = number_max(inspection_rss_bytes(out) / 20, 4 << 20)};
    explain_heap(&self);
    explain_areas(&self);
    explain_mappings(&self);
    ARRAY_SORT(self.sentences, compare_sentences);
    FOR_EACH (sentence, next, self.sentences)
        *ARRAY_PUSH(out->advice) = string_pool_take(roots->strings, next->text);
    ARRAY_FREE(self.sentences);
}
