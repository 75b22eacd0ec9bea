#include "analyzer/query/breakdown.h"

#include "common/symbols/runtime.h"

/* Returns, by name, what the stacks that hold it have of one field of stack_amount. */
static uint64_t *sum_by_name(stack_tree *tree, size_t field_offset)
{
    uint64_t *totals = memory_allocate(tree->names.count, sizeof *totals);
    stack_tree_sum(tree, field_offset);
    for (size_t id = 1; id < tree->calls.count; id++)
        if (tree->calls.items[id].outermost)
            totals[tree->calls.items[id].name] += tree->sums[id];
    return totals;
}

/* Returns, by name, whether it is a module that only allocates for its caller, as the C++ library
 * does for `new`. */
static bool *find_runtime_modules(const stack_tree *tree)
{
    bool *is_runtime = memory_allocate(tree->names.count, sizeof *is_runtime);
    if (tree->key == BY_MODULE && !tree->whole->options->no_fold)
        for (size_t number = 1; number < tree->names.count; number++)
            is_runtime[number] = runtime_allocates_for_callers(tree->names.items[number].path);
    return is_runtime;
}

/* Returns the name that gets a stack in its `self`: the innermost one outside the runtime's
 * modules. The stack ends in the call `end`. */
static uint32_t charged_name(const stack_tree *tree, const bool *is_runtime, uint32_t end)
{
    const named_call *calls = tree->calls.items;
    uint32_t call = end;
    while (is_runtime[calls[call].name])
        call = calls[call].parent;
    /* A thread that the C++ library starts may have no caller but libc. */
    bool has_caller = call != 0 && !runtime_has_module(tree->names.items[calls[call].name].path);
    return calls[has_caller ? call : end].name;
}

breakdown breakdown_of_tree(stack_tree *tree)
{
    SCOPED uint64_t *totals = sum_by_name(tree, offsetof(stack_amount, value));
    SCOPED uint64_t *befores =
        tree->whole->base != NULL ? sum_by_name(tree, offsetof(stack_amount, before)) : NULL;
    breakdown rows = {0};
    for (uint32_t number = 0; number < tree->names.count; number++) {
        const call_name *name = &tree->names.items[number];
        *ARRAY_PUSH(rows) = (breakdown_row){.name = name->text,
                                            .number = number,
                                            .path = name->path,
                                            .total = totals[number],
                                            .total_before = befores != NULL ? befores[number] : 0};
    }
    assert(rows.items != NULL); /* the root has a name */
    SCOPED bool *is_runtime = find_runtime_modules(tree);
    for (size_t i = 0; i < tree->stacks.count; i++) {
        breakdown_row *row = &rows.items[charged_name(tree, is_runtime, tree->stacks.items[i])];
        row->self += tree->amounts[i].value;
        row->self_before += tree->amounts[i].before;
    }
    return breakdown_rank(rows);
}

DEFINE_ORDER(compare_changes, breakdown_row,
             DESCENDING(number_distance(item->total, item->total_before)),
             DESCENDING(number_distance(item->self, item->self_before)), DESCENDING(item->total))

static int compare_rows(const void *left, const void *right)
{
    return compare_changes(left, right)
               ?: strcmp(((const breakdown_row *)left)->name, ((const breakdown_row *)right)->name);
}

breakdown breakdown_rank(breakdown rows)
{
    ARRAY_KEEP(rows, item->total > 0 || item->total_before > 0);
    ARRAY_SORT(rows, compare_rows);
    return rows;
}
