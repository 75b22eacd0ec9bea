/* One line a stack: "main;load;parse 4096". With --diff, the figures before and after, as
 * flamegraph.pl takes them for a differential graph. */

#include "analyzer/export/export.h"
#include "analyzer/query/stack_tree.h"

/* Replaces each name with one that is safe on a terminal and has no ";". */
static void respell_names(stack_tree *tree)
{
    FOR_EACH (call_name, name, tree->names) {
        SCOPED char *spelt = text_copy_safe(name->text);
        for (char *separator = spelt; (separator = strchr(separator, ';')) != NULL;)
            *separator = ':';
        name->text = string_pool_add(&tree->whole->profile->catalog.strings, spelt);
    }
}

static void write_path(FILE *out, const stack_tree *tree, size_t id, name_list *names)
{
    const named_call *calls = tree->calls.items;
    size_t count = calls[id].depth;
    ARRAY_EXTEND(*names, count);
    for (; id != 0; id = calls[id].parent)
        names->items[calls[id].depth - 1] = tree->names.items[calls[id].name].text;
    for (size_t i = 0; i < count; i++) {
        fputs_unlocked(names->items[i], out);
        putc_unlocked(i + 1 < count ? ';' : ' ', out);
    }
}

bool render_folded(FILE *out, const report *whole, UNUSED error *failure)
{
    SCOPED_BY(stack_tree_free)
    stack_tree tree = stack_tree_build(whole, BY_FUNCTION, whole->metric, whole->options->site);
    respell_names(&tree);

    /* Of equal stacks, the one whose last call was seen first comes first. */
    SCOPED ranking lines = {.limit = whole->options->top};
    for (size_t i = 0; i < tree.stacks.count; i++)
        ranking_offer(&lines, id_pair(tree.stacks.items[i], (uint32_t)i), tree.amounts[i].value);
    ranking_finish(&lines);

    SCOPED name_list names = {0};
    for (size_t i = 0; i < lines.count && !ferror(out); i++) {
        uint32_t stack = (uint32_t)lines.items[i].index;
        write_path(out, &tree, tree.stacks.items[stack], &names);
        if (whole->base != NULL)
            fprintf(out, "%" PRIu64 " ", tree.amounts[stack].before);
        fprintf(out, "%" PRIu64 "\n", tree.amounts[stack].value);
    }
    return true;
}
