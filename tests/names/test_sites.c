/* Which frame of a stack is its site, on stacks that are written out here. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <string.h>

#include "common/sites/sites.h"

#define APP "/home/user/app"
#define LIBC "/lib/x86_64-linux-gnu/libc.so.6"
#define SQLITE "/usr/lib/x86_64-linux-gnu/libsqlite3.so.0"
#define VECTOR "/usr/include/c++/12/bits/stl_vector.h"

/* One call of a stack. With no module, it is inlined into the call before it. */
typedef struct {
    const char *module, *function, *file;
    uint32_t line;
} step;

#define STEPS(...) ((const step[]){__VA_ARGS__, {NULL, NULL, NULL, UINT32_MAX}})
#define AT(module, function, file, line)                                                           \
    {                                                                                              \
        module, function, file, line                                                               \
    }
#define IN(module, function)                                                                       \
    {                                                                                              \
        module, function, NULL, 0                                                                  \
    }
#define START IN(APP, "_start"), IN(LIBC, "__libc_start_main")

typedef struct {
    run_catalog catalog;
    site_index *index;
    ARRAY(cost) costs;
    site_list sites;
} fixture;

static void begin(fixture *self, const fold_options *options)
{
    *self = (fixture){0};
    catalog_init(&self->catalog);
    self->index = site_index_create(&self->catalog, options);
    ARRAY_EXTEND(self->costs, 1);
}

static void end(fixture *self)
{
    site_index_destroy(self->index);
    catalog_free(&self->catalog);
    ARRAY_FREE(self->costs);
    ARRAY_FREE(self->sites);
}

static uint32_t module_of(run_catalog *catalog, const char *path)
{
    path = string_pool_add(&catalog->strings, path);
    for (uint32_t id = 1; id < catalog->modules.count; id++)
        if (catalog->modules.items[id].path == path)
            return id;
    *ARRAY_PUSH(catalog->modules) = (module){path, ""};
    return (uint32_t)catalog->modules.count - 1;
}

/* Adds a stack, root first, that holds `bytes` at the peak, and sums the sites. Returns its id. */
static uint32_t add(fixture *self, uint64_t bytes, const step *steps)
{
    run_catalog *catalog = &self->catalog;
    uint32_t stack = 0;
    for (uint32_t count; steps->line != UINT32_MAX; steps += count) {
        for (count = 1; steps[count].module == NULL && steps[count].line != UINT32_MAX;)
            count++;
        location call = {module_of(catalog, steps->module), (uint32_t)catalog->frames.count, count,
                         .offset = 0x100 + steps->line};
        *ARRAY_PUSH(catalog->locations) = call;
        for (const step *inner = steps + count; inner-- > steps;)
            *ARRAY_PUSH(catalog->frames) =
                (frame){string_pool_add(&catalog->strings, inner->function),
                        string_pool_add(&catalog->strings, inner->file), inner->line};
        *ARRAY_PUSH(catalog->stacks) = (stack_node){stack, (uint32_t)catalog->locations.count - 1};
        stack = (uint32_t)catalog->stacks.count - 1;
    }
    ARRAY_PUSH(catalog->origins)->stack = stack;
    *ARRAY_PUSH(self->costs) = (cost){.calls = 1, .bytes = bytes, .peak_bytes = bytes};
    site_index_sum(self->index, self->costs.items, self->costs.count, &self->sites);
    return stack;
}

static void assert_site(const fold_options *options, const step *steps, const char *function,
                        const char *caller, const char *via)
{
    fixture run;
    begin(&run, options);
    add(&run, 1, steps);
    assert_int_equal(run.sites.count, 1);
    assert_string_equal(run.sites.items[0].function, function);
    assert_string_equal(run.sites.items[0].caller, caller);
    assert_string_equal(run.sites.items[0].via, via);
    end(&run);
}

static void the_standard_library_is_a_via_with_or_without_lines(void **state)
{
    (void)state;
    assert_site(NULL,
                STEPS(START, AT(APP, "main", "/a.cpp", 9), AT(NULL, "parse(int)", "/a.cpp", 3),
                      AT(NULL, "std::vector<int>::push_back(int)", VECTOR, 1),
                      AT(APP, "grow", VECTOR, 2)),
                "parse", "main", "std::vector::push_back");
    assert_site(
        NULL,
        STEPS(START, IN(APP, "main"), IN(APP, "void std::vector<Row>::_M_insert<Row>(Row&&)")),
        "main", "", "std::vector::_M_insert");
    assert_site(NULL, STEPS(START, IN(APP, "main"), IN(LIBC, "fopen"), IN(LIBC, NULL)), "main", "",
                "fopen");
}

static void the_user_s_code_is_own_when_a_library_calls_it(void **state)
{
    (void)state;
    assert_site(NULL, STEPS(START, IN(APP, "main"), IN(LIBC, "qsort"), IN(APP, "compare")),
                "compare", "main", "");
    assert_site(NULL, STEPS(IN(APP, "main"), IN(APP, "core::Engine::load(int)")),
                "core::Engine::load", "main", "");
    assert_site(NULL,
                STEPS(IN(APP, "app::run"),
                      IN(APP, "<alloc::vec::Vec<T> as core::clone::Clone>::clone"),
                      IN(APP, "<app::Row as core::clone::Clone>::clone"),
                      IN(APP, "<u8 as <[_]>::to_vec_in::ConvertVec>::to_vec")),
                "<app::Row as Clone>::clone", "app::run", "<u8 as ConvertVec>::to_vec");
    assert_site(NULL,
                STEPS(IN(APP, "app::run"), IN(APP, "<alloc::vec::Vec<u8> as app::Fill>::fill")),
                "<alloc::vec::Vec as Fill>::fill", "app::run", "");
}

static void rust_s_blanket_implementations_are_not_the_user_s(void **state)
{
    (void)state;
    assert_site(NULL,
                STEPS(IN(APP, "main"), IN(APP, "std::rt::lang_start_internal"),
                      IN(APP, "app::main"),
                      IN(APP, "<app::Row as alloc::string::ToString>::to_string")),
                "app::main", "", "<app::Row as ToString>::to_string");
}

static void the_runtime_s_own_blocks_go_to_its_entry(void **state)
{
    (void)state;
    assert_site(
        NULL,
        STEPS(IN(APP, "main"), AT(APP, "std::rt::lang_start", "/rustc/1/library/std/src/rt.rs", 1),
              AT(APP, "alloc::boxed::Box<T>::new", "/rustc/1/library/alloc/src/boxed.rs", 2)),
        "std::rt::lang_start", "", "alloc::boxed::Box::new");
}

static void a_backtrace_is_no_cost_of_the_line_that_panicked(void **state)
{
    (void)state;
    assert_site(
        NULL,
        STEPS(AT(APP, "app::main", "/app/src/main.rs", 4),
              AT(APP, "std::sys::backtrace::_print_fmt", "/rustc/1/library/std/src/b.rs", 1),
              AT(APP, "alloc::boxed::Box<T>::new", "/rustc/1/library/alloc/src/boxed.rs", 2)),
        "std::sys::backtrace::_print_fmt", "", "alloc::boxed::Box::new");
}

static void system_libraries_and_dependencies_are_a_via(void **state)
{
    (void)state;
    assert_site(
        NULL,
        STEPS(START, AT(APP, "main", "/a.c", 4), IN(SQLITE, "sqlite3_exec"), IN(SQLITE, NULL)),
        "main", "", "sqlite3_exec");
    assert_site(
        NULL,
        STEPS(AT(APP, "app::load", "/app/src/main.rs", 4),
              AT(APP, "json::parse", "/home/user/.cargo/registry/src/json-1.0/src/lib.rs", 7)),
        "app::load", "", "json::parse");
}

static void a_stripped_module_of_the_user_s_is_a_site(void **state)
{
    (void)state;
    assert_site(NULL,
                STEPS(START, AT(APP, "main", "/a.c", 4), IN("/home/user/plugin.so", NULL),
                      IN(LIBC, "strdup")),
                "plugin.so+0x100", "main", "strdup");
}

static void with_no_own_code_a_near_named_function_is_the_site(void **state)
{
    (void)state;
    assert_site(NULL,
                STEPS(IN("/usr/bin/sqlite3", NULL), IN(SQLITE, "sqlite3_step"),
                      IN(SQLITE, "sqlite3VdbeExec"), IN(SQLITE, "sqlite3Malloc"), IN(SQLITE, NULL)),
                "sqlite3VdbeExec", "sqlite3_step", "sqlite3Malloc");
    assert_site(NULL, STEPS(IN(SQLITE, "sqlite3_step"), IN(SQLITE, NULL)), "sqlite3_step", "",
                "libsqlite3.so.0+0x100");
    assert_site(NULL,
                STEPS(IN(SQLITE, "sqlite3_step"), IN(SQLITE, NULL), IN(SQLITE, NULL),
                      AT(SQLITE, NULL, NULL, 1)),
                "libsqlite3.so.0+0x101", "sqlite3_step", "");
    assert_site(NULL, STEPS(IN(LIBC, "setlocale"), IN(LIBC, "_nl_load_locale"), IN(LIBC, "strdup")),
                "_nl_load_locale", "setlocale", "strdup");
}

static void a_wrapper_is_folded_with_what_it_calls(void **state)
{
    (void)state;
    assert_site(NULL, STEPS(IN(APP, "main"), IN(APP, "CRYPTO_malloc"), IN(APP, "hook")), "main", "",
                "CRYPTO_malloc");
    assert_site(NULL, STEPS(IN(APP, "main"), IN(APP, "site_malloc")), "site_malloc", "main", "");
    assert_site(NULL, STEPS(IN(SQLITE, "open_file"), IN(SQLITE, "vfs_malloc")), "open_file", "",
                "vfs_malloc");
}

static void options_name_more_wrappers_or_fold_nothing(void **state)
{
    (void)state;
    const step *steps = STEPS(IN(APP, "main"), IN(APP, "mem::Pool::take(int)"), IN(APP, "refill"),
                              IN(APP, "xmalloc"));
    assert_site(&(fold_options){(const char *[]){"Pool::take"}, .wrapper_count = 1}, steps, "main",
                "", "mem::Pool::take");
    assert_site(&(fold_options){(const char *[]){"ake"}, .wrapper_count = 1}, steps, "refill",
                "mem::Pool::take", "xmalloc");
    assert_site(&(fold_options){.no_fold = true}, steps, "xmalloc", "refill", "");
}

static void recursion_is_no_caller(void **state)
{
    (void)state;
    assert_site(NULL,
                STEPS(IN(APP, "main"), AT(APP, "walk", "/a.c", 2), AT(APP, "walk", "/a.c", 3)),
                "walk", "main", "");
}

static void all_instances_of_a_line_are_one_site_described_by_the_heaviest(void **state)
{
    (void)state;
    fixture run;
    begin(&run, NULL);
    add(&run, 10, STEPS(IN(APP, "light"), AT(APP, "void fill<int>(int)", "/a.h", 5)));
    add(&run, 30, STEPS(IN(APP, "heavy"), AT(NULL, "void fill<char>(char)", "/a.h", 5)));
    add(&run, 7, STEPS(IN(APP, "light"), AT(APP, "void fill<int>(int)", "/a.h", 6)));
    assert_int_equal(run.sites.count, 2);
    assert_int_equal(run.sites.items[0].line, 5);
    assert_int_equal(run.sites.items[0].costs[ORIGIN_HEAP].peak_bytes, 40);
    assert_string_equal(run.sites.items[0].caller, "heavy");
    end(&run);
}

static void ids_follow_the_latest_sum(void **state)
{
    (void)state;
    fixture run;
    begin(&run, NULL);
    uint32_t first = add(&run, 10, STEPS(IN(APP, "first")));
    assert_int_equal(site_index_find(run.index, first), 1);
    uint32_t second = add(&run, 20, STEPS(IN(APP, "second")));
    assert_int_equal(site_index_find(run.index, first), 2);
    assert_int_equal(site_index_find(run.index, second), 1);

    run.costs.items[2] = (cost){0};
    site_index_sum(run.index, run.costs.items, run.costs.count, &run.sites);
    assert_int_equal(run.sites.count, 1);
    assert_int_equal(site_index_find(run.index, second), 0);
    end(&run);
}

static void a_cost_with_no_stack_has_a_site_and_progress_has_none(void **state)
{
    (void)state;
    fixture run;
    begin(&run, NULL);
    ARRAY_PUSH(run.catalog.origins)->kind = ORIGIN_PROGRESS;
    ARRAY_PUSH(run.costs)->calls = 5;
    add(&run, 8, &(step){.line = UINT32_MAX});
    assert_int_equal(run.sites.count, 1);
    assert_int_equal(run.sites.items[0].costs[ORIGIN_HEAP].bytes, 8);
    assert_int_equal(run.sites.items[0].costs[ORIGIN_PROGRESS].calls, 0);
    end(&run);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_standard_library_is_a_via_with_or_without_lines),
        cmocka_unit_test(the_user_s_code_is_own_when_a_library_calls_it),
        cmocka_unit_test(rust_s_blanket_implementations_are_not_the_user_s),
        cmocka_unit_test(the_runtime_s_own_blocks_go_to_its_entry),
        cmocka_unit_test(a_backtrace_is_no_cost_of_the_line_that_panicked),
        cmocka_unit_test(system_libraries_and_dependencies_are_a_via),
        cmocka_unit_test(a_stripped_module_of_the_user_s_is_a_site),
        cmocka_unit_test(with_no_own_code_a_near_named_function_is_the_site),
        cmocka_unit_test(a_wrapper_is_folded_with_what_it_calls),
        cmocka_unit_test(options_name_more_wrappers_or_fold_nothing),
        cmocka_unit_test(recursion_is_no_caller),
        cmocka_unit_test(all_instances_of_a_line_are_one_site_described_by_the_heaviest),
        cmocka_unit_test(ids_follow_the_latest_sum),
        cmocka_unit_test(a_cost_with_no_stack_has_a_site_and_progress_has_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
