/* Applies suppressions to the stacks of leaks.
 *
 * Both tools put their own allocation function first on a stack, and so never show the C++
 * library's operator new. A profile has that operator as a frame, and the function as its origin's
 * name. */
#include <fnmatch.h>

#include "common/suppress/suppressions.h"
#include "common/symbols/runtime.h"

/* A verdict is the index of the suppression that matched plus FIRST_MATCH, or else NO_MATCH. */
enum { NOT_KNOWN, NO_MATCH, FIRST_MATCH };
enum { VALGRIND_MOST_FRAMES = 500 }; /* its own bound on --num-callers */

typedef struct {
    const frame *source;
    const char *module_path;
    uint32_t names; /* an index of the matcher's */
    bool is_inlined;
} stack_frame;

typedef struct {
    const suppression_list *rules;
    run_catalog *catalog;
    id_map texts, stacks; /* the verdict on each pooled string, and on each stack */
    ARRAY(uint32_t) unknown;
    id_map name_numbers; /* finds a function in `names` */
    ARRAY(function_names) names;
    ARRAY(stack_frame) frames; /* of the stack at hand, innermost first */
} matcher;

/* An allocation as the two tools see it. */
typedef struct {
    const char *function; /* demangled */
    uint32_t callers;     /* a stack */
} allocation_call;

static const location *location_of(const matcher *self, uint32_t stack)
{
    return &self->catalog->locations.items[self->catalog->stacks.items[stack].location];
}

static const char *module_of(const matcher *self, uint32_t stack)
{
    const char *path = self->catalog->modules.items[location_of(self, stack)->module].path;
    return path != NULL ? path : "";
}

/* The function that holds a stack's innermost call, and not one that is inlined there. */
static const frame *outer_frame_of(const matcher *self, uint32_t stack)
{
    const location *call = location_of(self, stack);
    return &self->catalog->frames
                .items[call->first_frame + call->frame_count - (call->frame_count > 0)];
}

static allocation_call find_call(matcher *self, const origin *source)
{
    allocation_call call = {source->name != NULL ? source->name : "malloc", source->stack};
    bool is_array = text_starts_with(call.function, "operator new[]");
    /* An operator that the program defines has source lines, and stays a frame. */
    for (; call.callers != 0; call.callers = self->catalog->stacks.items[call.callers].parent) {
        const frame *outer = outer_frame_of(self, call.callers);
        if (outer->function == NULL || !text_starts_with(outer->function, "operator new") ||
            (outer->file != NULL && !runtime_has_module(module_of(self, call.callers))))
            break;
        call.function = outer->function;
    }
    /* new[] jumps to new, and leaves no frame of its own. */
    if (is_array && text_starts_with(call.function, "operator new(")) {
        char *name = text_format("operator new[]%s", strchr(call.function, '('));
        call.function = string_pool_take(&self->catalog->strings, name);
    }
    return call;
}

/* ---- LeakSanitizer's patterns. */

bool suppression_matches(const char *pattern, const char *text)
{
    bool from_start = *pattern == '^';
    size_t length = strcspn(pattern += from_start, "$");
    return text != NULL && *text != '\0' &&
           text_matches(text, pattern, length, from_start, pattern[length] == '$');
}

/* Returns `earlier` if that is a match, or else the verdict on `text`. */
static uint32_t judge_text(matcher *self, uint32_t earlier, const char *text)
{
    uint32_t verdict = earlier != NO_MATCH ? earlier : id_map_find(&self->texts, (uintptr_t)text);
    if (verdict != NOT_KNOWN)
        return verdict;
    verdict = NO_MATCH;
    for (uint32_t i = 0; i < self->rules->count && verdict == NO_MATCH; i++)
        if (self->rules->items[i].pattern != NULL &&
            suppression_matches(self->rules->items[i].pattern, text))
            verdict = FIRST_MATCH + i;
    return id_map_add(&self->texts, (uintptr_t)text, verdict);
}

/* Every stack has the runtime's libraries on it, since they call main, threads and callbacks. A
 * pattern for one of them means what it allocates itself, which judge_by_patterns looks for. The
 * loader is on a stack only while it loads a library. */
static uint32_t judge_innermost_call(matcher *self, uint32_t stack)
{
    const location *call = location_of(self, stack);
    const frame *frames = self->catalog->frames.items + call->first_frame;
    const char *path = module_of(self, stack);
    bool is_runtime = runtime_has_module(path) && !text_starts_with(text_base_name(path), "ld-");
    if ((is_runtime || self->catalog->stacks.items[stack].parent == 0) &&
        function_start_up_name(outer_frame_of(self, stack)->function) != NULL)
        return NO_MATCH;
    uint32_t verdict = is_runtime ? NO_MATCH : judge_text(self, NO_MATCH, path);
    for (uint32_t depth = 0; depth < call->frame_count; depth++)
        verdict =
            judge_text(self, judge_text(self, verdict, frames[depth].function), frames[depth].file);
    return verdict;
}

/* The innermost frame that matches decides. */
static uint32_t judge_stack(matcher *self, uint32_t stack)
{
    for (; stack != 0 && id_map_find(&self->stacks, stack) == NOT_KNOWN;
         stack = self->catalog->stacks.items[stack].parent)
        *ARRAY_PUSH(self->unknown) = stack;
    uint32_t verdict = stack != 0 ? id_map_find(&self->stacks, stack) : NO_MATCH;
    while (self->unknown.count > 0) {
        stack = self->unknown.items[--self->unknown.count];
        uint32_t own = judge_innermost_call(self, stack);
        verdict = id_map_add(&self->stacks, stack, own != NO_MATCH ? own : verdict);
    }
    return verdict;
}

static uint32_t judge_by_patterns(matcher *self, allocation_call call)
{
    bool is_realloc = text_starts_with(call.function, "realloc"); /* of NULL or not */
    uint32_t verdict = judge_text(self, NO_MATCH, is_realloc ? "realloc" : call.function);
    /* If main ends by jumping to malloc, the caller is the function that called main. */
    if (call.callers != 0 && runtime_has_module(module_of(self, call.callers)) &&
        function_start_up_name(outer_frame_of(self, call.callers)->function) == NULL)
        for (uint32_t stack = call.callers;
             stack != 0 && runtime_has_module(module_of(self, stack));
             stack = self->catalog->stacks.items[stack].parent)
            verdict = judge_text(self, verdict, module_of(self, stack));
    return verdict != NO_MATCH ? verdict : judge_stack(self, call.callers);
}

/* ---- Valgrind's entries. */

static bool allocation_matches(const frame_pattern *wanted, const char *function)
{
    /* Valgrind shows some functions as others, which they are built on. */
    static const char *const shown_as[][2] = {{"realloc(NULL)", "malloc"},
                                              {"realloc(NULL)", "realloc"},
                                              {"posix_memalign", "memalign"},
                                              {"aligned_alloc", "memalign"},
                                              {"valloc", "memalign"}};
    if (wanted->kind != PATTERN_FUNCTION)
        return wanted->kind == PATTERN_OBJECT &&
               fnmatch(wanted->glob, "/usr/libexec/valgrind/vgpreload_memcheck-amd64-linux.so",
                       0) == 0;
    for (size_t i = 0; i < COUNT_OF(shown_as); i++)
        if (strcmp(function, shown_as[i][0]) == 0 && fnmatch(wanted->glob, shown_as[i][1], 0) == 0)
            return true;
    char symbol[64];
    snprintf(symbol, sizeof symbol, "_Zn%cm%s%s", strchr(function, '[') != NULL ? 'a' : 'w',
             strstr(function, "align_val_t") != NULL ? "St11align_val_t" : "",
             strstr(function, "nothrow_t") != NULL ? "RKSt9nothrow_t" : "");
    return fnmatch(wanted->glob, text_starts_with(function, "operator new") ? symbol : function,
                   0) == 0;
}

static uint32_t names_of(matcher *self, const char *function)
{
    return INDEX_BY_KEY(self->names, self->name_numbers, (uintptr_t)function,
                        function_names_make(function != NULL ? function : "???"));
}

/* Item 0 stands for the allocation function. */
static void list_frames(matcher *self, uint32_t stack)
{
    ARRAY_EXTEND(self->frames, 1);
    for (; stack != 0 && self->frames.count < VALGRIND_MOST_FRAMES;
         stack = self->catalog->stacks.items[stack].parent) {
        const location *call = location_of(self, stack);
        for (uint32_t depth = 0; depth < call->frame_count; depth++) {
            const frame *source = &self->catalog->frames.items[call->first_frame + depth];
            stack_frame next = {source, module_of(self, stack), names_of(self, source->function),
                                depth + 1 < call->frame_count};
            *ARRAY_PUSH(self->frames) = next;
        }
    }
}

static bool frame_matches(const matcher *self, const frame_pattern *wanted, allocation_call call,
                          size_t depth)
{
    const stack_frame *found = &self->frames.items[depth];
    return depth == 0
               ? allocation_matches(wanted, call.function)
               : frame_pattern_matches(wanted, found->source, &self->names.items[found->names],
                                       found->is_inlined, found->module_path);
}

/* Whether the stack starts with the entry's frames. After a mismatch, the last "..." takes one more
 * frame: an earlier one could do no better. */
static bool entry_matches(const matcher *self, const suppression *entry, allocation_call call)
{
    size_t line = 0, depth = 0, retry_line = 0, retry_depth = 0;
    while (line < entry->frames.count) {
        const frame_pattern *wanted = &entry->frames.items[line++];
        if (wanted->kind == PATTERN_ANY_FRAMES) {
            retry_line = line;
            retry_depth = depth;
        } else if (depth == self->frames.count) {
            return false;
        } else if (!frame_matches(self, wanted, call, depth++)) {
            if (retry_line == 0)
                return false;
            line = retry_line;
            depth = ++retry_depth;
        }
    }
    return true;
}

static uint32_t judge_by_entries(matcher *self, allocation_call call, bool is_definite)
{
    self->frames.count = 0;
    for (uint32_t i = 0; i < self->rules->count; i++) {
        const suppression *entry = &self->rules->items[i];
        if (!(is_definite ? entry->takes_definite : entry->takes_indirect))
            continue;
        if (self->frames.count == 0)
            list_frames(self, call.callers);
        if (entry_matches(self, entry, call))
            return FIRST_MATCH + i;
    }
    return NO_MATCH;
}

/* ---- Leaks. */

static void judge_group(matcher *self, leak_group *group, const leak_group *parent)
{
    if (parent != NULL && parent->suppressed) {
        group->suppressed = true;
        group->suppression = parent->suppression;
        return;
    }
    allocation_call call = find_call(self, &self->catalog->origins.items[group->origin]);
    uint32_t verdict = judge_by_patterns(self, call);
    if (verdict == NO_MATCH)
        verdict = judge_by_entries(self, call, parent == NULL || group->direct_blocks > 0);
    group->suppressed = verdict != NO_MATCH;
    if (group->suppressed)
        group->suppression = string_pool_add(&self->catalog->strings,
                                             self->rules->items[verdict - FIRST_MATCH].label);
}

void suppressions_apply(const suppression_list *self, run_catalog *catalog, inspection *found,
                        size_t count)
{
    matcher known = {.rules = self, .catalog = catalog};
    for (const inspection *one = found; self->count > 0 && count-- > 0; one++) {
        leak_group *groups = one->leaks.items;
        for (size_t i = 0; i < one->leaks.count; i++)
            if (!groups[i].suppressed)
                judge_group(&known, &groups[i],
                            groups[i].parent != 0 ? &groups[groups[i].parent - 1] : NULL);
    }
    ARRAY_FREE_WITH(known.names, function_names_free(item));
    id_map_free(&known.texts);
    id_map_free(&known.stacks);
    id_map_free(&known.name_numbers);
    ARRAY_FREE(known.unknown);
    ARRAY_FREE(known.frames);
}
