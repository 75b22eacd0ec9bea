/* Any bytes are either budgets or an error, and any span name survives being written and read. */
#include <string.h>

#include "common/base/text.h"
#include "common/budget/budget_list.h"
#include "tests/support/typed_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static void require(bool holds)
{
    if (!holds)
        abort();
}

static void read_as_file(const uint8_t *bytes, size_t size)
{
    budget_list budgets = {0};
    error failure = {{0}};
    if (budget_list_add_file(&budgets, typed_file(bytes, size), &failure))
        require(budgets.count > 0);
    else
        require(text_starts_with(failure.text, TYPED_FILE ":"));
    for (size_t i = 0; i < budgets.count; i++)
        require(memchr(budgets.items[i].limits.given, true, LIMIT_KINDS) != NULL);
    budget_list_free(&budgets);
}

static void write_and_read_name(const char *name)
{
    text_builder line;
    budget_write_lead(text_begin(&line), name);
    fputs("peak <= 1\n", line.out);
    char *text = text_finish(&line);

    budget_list budgets = {0};
    error failure;
    require(budget_list_add_file(&budgets, typed_file(text, line.length), &failure));
    require(budgets.count == 1 && strcmp(budgets.items[0].span, name) == 0);
    budget_list_free(&budgets);
    free(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    read_as_file(bytes, size);

    char *text = memcpy(memory_allocate(size + 1, 1), bytes, size);
    limits parsed;
    error failure;
    limits_parse(text, &parsed, &failure);
    write_and_read_name(text);
    free(text);
    return 0;
}
