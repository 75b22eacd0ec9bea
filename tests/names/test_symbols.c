/* The symbolizer on this very program, and on files that are not what they were. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "common/symbols/elf_file.h"
#include "common/symbols/elf_traits.h"
#include "common/symbols/module_reader.h"
#include "common/symbols/range_table.h"
#include "common/symbols/runtime.h"
#include "common/symbols/symbols.h"

#define SELF "/proc/self/exe"

typedef struct {
    run_catalog catalog;
    symbolizer *symbols;
    char path[64]; /* of a copy of this program */
    build_id id;
} fixture;

static uint64_t offset_of(const void *address, const char **path)
{
    Dl_info found;
    struct link_map *map;
    assert_true(dladdr1(address, &found, (void **)&map, RTLD_DL_LINKMAP));
    if (path != NULL)
        *path = found.dli_fname;
    return (uintptr_t)address - map->l_addr;
}

static build_id id_of(const char *path)
{
    elf_file file;
    assert_true(elf_file_open(&file, path));
    build_id id = file.id;
    elf_file_close(&file);
    return id;
}

static void begin(fixture *self)
{
    *self = (fixture){
        .symbols = symbolizer_create(), .path = "/tmp/heapprof-symbols-XXXXXX", .id = id_of(SELF)};
    catalog_init(&self->catalog);
    int from = open(SELF, O_RDONLY), to = mkstemp(self->path);
    while (sendfile(to, from, NULL, 1 << 30) > 0)
        continue;
    close(from);
    close(to);
}

static void end(fixture *self)
{
    unlink(self->path);
    symbolizer_destroy(self->symbols);
    catalog_free(&self->catalog);
}

static uint32_t add_module(fixture *self, const char *path, const char *id)
{
    *ARRAY_PUSH(self->catalog.modules) = (module){path, id};
    return (uint32_t)self->catalog.modules.count - 1;
}

/* Returns the name of the outermost frame, or "". */
static const char *resolve(fixture *self, uint32_t module_id, uint64_t offset)
{
    location *call = ARRAY_PUSH(self->catalog.locations);
    *call = (location){.module = module_id, .offset = offset};
    symbolizer_resolve(self->symbols, &self->catalog);
    assert_true(call->frame_count > 0);
    const char *name =
        self->catalog.frames.items[call->first_frame + call->frame_count - 1].function;
    return name != NULL ? name : "";
}

static const char *resolve_begin(fixture *self, uint32_t module_id)
{
    return resolve(self, module_id, offset_of((void *)begin, NULL) + 1);
}

static void an_address_is_named_only_inside_a_function(void **state)
{
    (void)state;
    fixture test;
    begin(&test);
    uint32_t program = add_module(&test, test.path, test.id.text);
    assert_string_equal(resolve_begin(&test, program), "begin");
    assert_string_equal(resolve(&test, program, 8), "");
    assert_string_equal(resolve(&test, program, UINT64_MAX), "");
    assert_string_equal(resolve_begin(&test, 0), "");
    end(&test);
}

static void libc_s_functions_have_their_public_names(void **state)
{
    (void)state;
    static const char *const names[] = {"strdup", "fopen", "setlocale"};
    fixture test;
    begin(&test);
    void *libc = dlopen("libc.so.6", RTLD_LAZY);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *path;
        uint64_t offset = offset_of(dlsym(libc, names[i]), &path);
        const char *id = string_pool_add(&test.catalog.strings, id_of(path).text);
        assert_string_equal(resolve(&test, add_module(&test, path, id), offset), names[i]);
        assert_null(test.catalog.frames.items[test.catalog.frames.count - 1].file);
    }
    dlclose(libc);
    end(&test);
}

static void another_build_gives_no_names(void **state)
{
    (void)state;
    fixture test;
    begin(&test);
    uint32_t program = add_module(&test, test.path, "0123");
    symbolizer_adopt(test.symbols, program, open(test.path, O_RDONLY));
    assert_string_equal(resolve_begin(&test, program), "");
    end(&test);
}

static void an_adopted_file_serves_once_it_is_deleted(void **state)
{
    (void)state;
    fixture test;
    begin(&test);
    symbolizer_adopt(test.symbols, 1, open(test.path, O_RDONLY));
    unlink(test.path);
    assert_string_equal(resolve_begin(&test, add_module(&test, test.path, test.id.text)), "begin");
    end(&test);
}

static void a_file_cut_short_later_is_never_touched(void **state)
{
    (void)state;
    for (int large = 0; large < 2; large++) {
        fixture test;
        begin(&test);
        assert_true(!large || truncate(test.path, 1 << 30) == 0);
        uint32_t program = add_module(&test, test.path, test.id.text);
        assert_string_equal(resolve_begin(&test, program), "begin");
        assert_int_equal(truncate(test.path, 0), 0);
        const char *name = resolve(&test, program, offset_of((void *)symbolizer_create, NULL) + 1);
        assert_true(strcmp(name, "symbolizer_create") == 0 || *name == '\0');
        end(&test);
    }
}

/* Cuts at many lengths, so that some reads begin in the file and run past its end. */
static void a_file_cut_short_while_it_is_read_gives_its_name_or_none(void **state)
{
    (void)state;
    elf_file_survive_truncation();
    for (int eighths = 0; eighths < 8; eighths++) {
        fixture test;
        struct stat status;
        begin(&test);
        assert_int_equal(stat(test.path, &status) | truncate(test.path, 1 << 30), 0);
        uint32_t program = add_module(&test, test.path, test.id.text);
        assert_string_equal(resolve_begin(&test, program), "begin");
        module_reader *reader = symbolizer_reader(test.symbols, &test.catalog, program);
        assert_int_equal(truncate(test.path, status.st_size / 8 * eighths), 0);
        frame found[MAX_INLINED_FRAMES];
        size_t count =
            module_reader_find(reader, offset_of((void *)symbolizer_create, NULL) + 1, found);
        const char *name = found[count - 1].function;
        assert_true(name == NULL || *name == '\0' || strcmp(name, "symbolizer_create") == 0);
        end(&test);
    }
}

static void a_fifo_a_folder_and_garbage_give_no_names(void **state)
{
    (void)state;
    fixture test;
    begin(&test);
    assert_int_equal(truncate(test.path, 100), 0);
    assert_string_equal(resolve_begin(&test, add_module(&test, test.path, "")), "");
    unlink(test.path);
    assert_int_equal(mkfifo(test.path, 0600), 0);
    assert_string_equal(resolve_begin(&test, add_module(&test, test.path, "")), "");
    assert_string_equal(resolve_begin(&test, add_module(&test, "/", "")), "");
    end(&test);
}

static void more_modules_than_descriptors_are_all_named(void **state)
{
    (void)state;
    enum { DESCRIPTORS = 32, MODULES = 48 };
    struct rlimit before;
    getrlimit(RLIMIT_NOFILE, &before);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){DESCRIPTORS, before.rlim_max}), 0);
    fixture test;
    begin(&test);
    for (int i = 0; i < MODULES; i++) {
        int descriptor = open(test.path, O_RDONLY);
        assert_true(descriptor >= 0);
        symbolizer_adopt(test.symbols, add_module(&test, test.path, test.id.text), descriptor);
    }
    for (uint32_t id = 1; id <= MODULES; id++)
        assert_string_equal(resolve_begin(&test, id), "begin");
    end(&test);
    setrlimit(RLIMIT_NOFILE, &before);
}

static void inspection_leaves_the_descriptor_open(void **state)
{
    (void)state;
    elf_traits traits;
    int program = open(SELF, O_RDONLY), other = open("/dev/null", O_RDONLY);
    assert_true(elf_inspect(program, &traits));
    assert_false(traits.foreign || traits.is_static);
    assert_false(elf_inspect(other, &traits));
    assert_int_equal(close(program), 0);
    assert_int_equal(close(other), 0);
}

static void runtime_libraries_are_known_by_their_whole_name(void **state)
{
    (void)state;
    assert_true(runtime_has_module("/opt/env/lib/libstdc++.so.6.0.30"));
    assert_true(runtime_has_module("/lib64/libc-2.28.so"));
    assert_true(runtime_has_module("/rust/lib/libstd-0123abcd.so"));
    assert_false(runtime_has_module("/usr/lib/libcurl.so.4"));
    assert_false(runtime_has_module("/home/user/libutil.so"));
}

static void ranges_are_found_as_a_scan_finds_them(void **state)
{
    (void)state;
    unsigned seed = 7;
    for (size_t count = 1; count < 2000; count = count * 3 + 1) {
        range_table table = {0};
        for (size_t i = 0; i < count; i++) {
            size_t slot = i * 7919 % count; /* a prime, so each slot comes once */
            range_table_add(&table, slot * 1000, slot * 1000 + 1 + slot % 999, slot);
        }
        range_table_sort(&table);
        for (int probe = 0; probe < 1000; probe++) {
            size_t address = (size_t)rand_r(&seed) % (count * 1000), slot = address / 1000;
            const range *found = range_table_find(&table, address);
            assert_int_equal(found != NULL, address % 1000 <= slot % 999);
            assert_true(found == NULL || found->item == slot);
        }
        ARRAY_FREE(table);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_address_is_named_only_inside_a_function),
        cmocka_unit_test(libc_s_functions_have_their_public_names),
        cmocka_unit_test(another_build_gives_no_names),
        cmocka_unit_test(an_adopted_file_serves_once_it_is_deleted),
        cmocka_unit_test(a_file_cut_short_later_is_never_touched),
        cmocka_unit_test(a_file_cut_short_while_it_is_read_gives_its_name_or_none),
        cmocka_unit_test(a_fifo_a_folder_and_garbage_give_no_names),
        cmocka_unit_test(more_modules_than_descriptors_are_all_named),
        cmocka_unit_test(inspection_leaves_the_descriptor_open),
        cmocka_unit_test(runtime_libraries_are_known_by_their_whole_name),
        cmocka_unit_test(ranges_are_found_as_a_scan_finds_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
