#include "analyzer/compare/line_match.h"

#include "common/base/order.h"

DEFINE_ORDER(compare_lines, function_line, item->function, item->line)

static size_t lines_of_function(const function_line_list *lines, size_t start)
{
    size_t end = start;
    while (end < lines->count && lines->items[end].function == lines->items[start].function)
        end++;
    return end - start;
}

static void add_function(line_matcher *self, const function_line *lines, size_t count)
{
    size_t start = id_map_add(&self->starts, lines->function, (uint32_t)self->known.count + 1) - 1;
    if (start == self->known.count) {
        for (size_t i = 0; i < count; i++)
            *ARRAY_PUSH(self->known) = lines[i];
        return;
    }
    const function_line *known = &self->known.items[start];
    if (known->build == lines->build || known->build == 0 || lines->build == 0 ||
        lines_of_function(&self->known, start) != count)
        return;
    for (size_t i = 0; i < count; i++)
        if (known[i].line != 0 && known[i].line != lines[i].line)
            id_map_add(&self->moves, id_pair(lines->function, lines[i].line), known[i].line);
}

void line_matcher_add_file(line_matcher *self, function_line_list *lines)
{
    id_map_free(&self->moves);
    if (lines->count == 0)
        return;
    ARRAY_SORT(*lines, compare_lines);
    size_t distinct = 1;
    for (size_t i = 1; i < lines->count; i++)
        if (compare_lines(&lines->items[distinct - 1], &lines->items[i]) != 0)
            lines->items[distinct++] = lines->items[i];
    lines->count = distinct;
    for (size_t start = 0, count; start < lines->count; start += count) {
        count = lines_of_function(lines, start);
        add_function(self, &lines->items[start], count);
    }
}

uint32_t line_matcher_find(const line_matcher *self, uint32_t function, uint32_t line)
{
    uint32_t moved = id_map_find(&self->moves, id_pair(function, line));
    return moved != 0 ? moved : line;
}

void line_matcher_free(line_matcher *self)
{
    ARRAY_FREE(self->known);
    id_map_free(&self->starts);
    id_map_free(&self->moves);
}
