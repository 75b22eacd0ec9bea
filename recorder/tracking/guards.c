#include "recorder/tracking/guards.h"

enum { MAX_FUNCTIONS = 16 }; /* of one path; a generic function has many copies */

typedef struct {
    uint32_t module;
    uint64_t offset, size;
} function_code;

typedef struct guarded_path {
    ARRAY(function_code) functions;
    uint32_t checked_stack; /* the stack at which a guard ended last */
    uint32_t root;          /* its outermost node; a stack with another may be cut short */
    bool exempt;
} guarded_path;

/* Whether one of the path's functions is on a stack. `*root` is its outermost node. */
static bool is_on_stack(const guarded_path *guarded, const run_catalog *catalog, uint32_t stack,
                        uint32_t *root)
{
    bool found = false;
    for (*root = 0; stack != 0; *root = stack, stack = catalog->stacks.items[stack].parent) {
        const location *call = &catalog->locations.items[catalog->stacks.items[stack].location];
        FOR_EACH (const function_code, code, guarded->functions)
            found |= call->module == code->module && call->offset - code->offset < code->size;
    }
    return found;
}

void guards_note_end(guard_table *self, const run_catalog *catalog, code_map *code, uint32_t path,
                     uint32_t stack, uint64_t start, uint64_t end)
{
    ARRAY_EXTEND(self->paths, path + 1);
    guarded_path *guarded = &self->paths.items[path];
    guarded->exempt |= start >= end;
    if (guarded->exempt || (stack == guarded->checked_stack && stack != 0))
        return;
    code_find(code, start);
    function_code opener = {code->recent.module, start - code->recent.bias, end - start};
    if (!ARRAY_FIND(guarded->functions,
                    item->module == opener.module && item->offset == opener.offset))
        *ARRAY_PUSH(guarded->functions) = opener;
    guarded->checked_stack = stack;
    guarded->exempt = guarded->functions.count > MAX_FUNCTIONS ||
                      !is_on_stack(guarded, catalog, stack, &guarded->root);
}

void guards_warn(guard_table *self, profile_draft *draft)
{
    const run_catalog *catalog = &draft->profile.catalog;
    for (size_t id = 1; self->paths.count > 0 && id < catalog->origins.count; id++) {
        const origin *source = &catalog->origins.items[id];
        for (uint32_t path = source->span, root; path != 0;
             path = catalog->spans.items[path].parent) {
            guarded_path *guarded = path < self->paths.count ? &self->paths.items[path] : NULL;
            if (guarded == NULL || guarded->exempt || guarded->functions.count == 0 ||
                is_on_stack(guarded, catalog, source->stack, &root) || root != guarded->root)
                continue;
            guarded->exempt = true;
            draft_warn(draft,
                       "span \"%.60s\" was held across an .await, and was charged with the memory "
                       "of other tasks: wrap the future with in_heap_span",
                       catalog->spans.items[path].name);
        }
    }
}

void guards_free(guard_table *self)
{
    ARRAY_FREE_WITH(self->paths, ARRAY_FREE(item->functions));
}
