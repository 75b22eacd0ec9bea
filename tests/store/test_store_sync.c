/* The order of writes and syncs that lets a long run's profile survive a crash of the machine. This
 * program stands in for libc's calls, and so sees what SQLite asks of the kernel. */
#include <sys/syscall.h>

#include "tests/support/store_fixture.h"

#define SECOND_NS ((uint64_t)1000000000)

typedef enum { DATABASE, LOG, OTHER, FILE_KINDS } file_kind;

static struct {
    bool is_unsynced[FILE_KINDS];
    bool is_long; /* the database has been synced, so the rules apply from now on */
    size_t syncs, database_syncs, faults;
} disk;

static file_kind kind_of(int descriptor)
{
    char link[64], path[256] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    ssize_t length = readlink(link, path, sizeof path - 1);
    if (length > 7 && strcmp(path + length - 7, ".sqlite") == 0)
        return DATABASE;
    return length > 4 && strcmp(path + length - 4, "-wal") == 0 ? LOG : OTHER;
}

ssize_t pwrite64(int descriptor, const void *bytes, size_t size, off64_t offset)
{
    file_kind kind = kind_of(descriptor);
    /* A page may be overwritten only while the log can restore it, and the log may start over only
     * when the database has all its pages. A single byte only reserves room. */
    bool is_early = kind == DATABASE ? size > 1 && disk.is_unsynced[LOG]
                                     : kind == LOG && offset == 0 && disk.is_unsynced[DATABASE];
    disk.faults += disk.is_long && is_early;
    disk.is_unsynced[kind] |= size > 1;
    return syscall(SYS_pwrite64, descriptor, bytes, size, offset);
}

int fdatasync(int descriptor)
{
    file_kind kind = kind_of(descriptor);
    disk.is_unsynced[kind] = false;
    disk.is_long |= kind == DATABASE;
    disk.database_syncs += kind == DATABASE;
    disk.syncs++;
    return 0;
}

int fsync(int descriptor)
{
    return fdatasync(descriptor);
}

/* Commits once a second, and checks the bound and the finished file. */
static void record_for(size_t seconds, uint64_t max_size_bytes)
{
    memset(&disk, 0, sizeof disk);
    recording *made = recording_start(1, max_size_bytes);
    for (size_t second = 1; second <= seconds; second++) {
        made->run.time_ns = second * SECOND_NS;
        recording_add(made, 2000);
        if (!recording_commit(made))
            fail_msg("%s", made->failure.text);
        assert_in_range(recording_scan(made, false).bytes, 0, max_size_bytes);
    }
    recording_finish(made);
    profile loaded;
    store_close(load_profile(made->path, &loaded));
    assert_int_equal(loaded.run.state, STATE_COMPLETE);
    assert_int_equal(loaded.figures.totals[ORIGIN_HEAP].calls,
                     made->summary.figures.totals[ORIGIN_HEAP].calls);
    profile_free(&loaded);
    recording_destroy(made);
}

static void a_short_run_is_never_synced(void **state)
{
    (void)state;
    record_for(8, 1 << 30);
    assert_true(disk.is_unsynced[DATABASE]);
    assert_int_equal(disk.syncs, 0);
}

static void a_long_run_is_synced_in_order_every_ten_seconds(void **state)
{
    (void)state;
    record_for(65, 1 << 30);
    assert_int_equal(disk.faults, 0);
    assert_false(disk.is_unsynced[DATABASE]);
    /* Once at each 10 s, and up to twice as the file is closed. */
    assert_in_range(disk.database_syncs, 6 + 1, 6 + 2);
}

static void the_order_and_the_bound_hold_when_the_log_has_little_room(void **state)
{
    (void)state;
    record_for(25, 1 << 20);
    assert_true(disk.database_syncs > 2 + 2);
    assert_int_equal(disk.faults, 0);
    assert_false(disk.is_unsynced[DATABASE]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_short_run_is_never_synced),
        cmocka_unit_test(a_long_run_is_synced_in_order_every_ten_seconds),
        cmocka_unit_test(the_order_and_the_bound_hold_when_the_log_has_little_room),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
