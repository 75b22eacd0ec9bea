#include "tests/support/store_fixture.h"

#include <errno.h>
#include <signal.h>
#include <sys/resource.h>

enum { BOUND_BYTES = 1 << 20 };

/* The files are measured after every write that SQLite makes, by standing in for its pwrite. */
static const recording *watched;
static uint64_t highest_bytes;

static ssize_t measured_write(int descriptor, const void *bytes, size_t size, off_t offset)
{
    ssize_t written = pwrite(descriptor, bytes, size, offset);
    if (watched != NULL)
        highest_bytes = number_max(highest_bytes, recording_scan(watched, false).bytes);
    return written;
}

static void replace_pwrite(ssize_t (*replacement)(int, const void *, size_t, off_t))
{
    sqlite3_vfs *system = sqlite3_vfs_find(NULL);
    system->xSetSystemCall(system, "pwrite", (sqlite3_syscall_ptr)replacement);
    system->xSetSystemCall(system, "pwrite64", (sqlite3_syscall_ptr)replacement);
}

static uint64_t start_ns; /* every test runs again as a long run, whose log is emptied less often */

static recording *start_watched(uint64_t seed)
{
    replace_pwrite(measured_write);
    recording *self = recording_start(seed, BOUND_BYTES);
    self->run.time_ns += start_ns;
    recording_add(self, 2000);
    self->summary.catalog.processes.items[self->run.running[0]].pid = getpid();
    assert_true(recording_commit(self));
    highest_bytes = 0;
    watched = self;
    return self;
}

static void end_watched(recording *self)
{
    watched = NULL;
    assert_in_range(highest_bytes, BOUND_BYTES / 2, BOUND_BYTES);
    recording_destroy(self);
}

/* Events that do not compress, and that add nothing to the catalog. Returns false if a commit
 * failed. */
static bool add_noise(recording *self, size_t count)
{
    uint32_t heap = random_origin(&self->run, self->run.running[0], 0, ORIGIN_HEAP);
    for (size_t i = 0; i < count; i++) {
        event made = {.kind = EVENT_ALLOC, .origin = heap, .thread = 1};
        made.block = ++self->run.last_block;
        made.size = random_below(&self->run, 1 << 30);
        made.time_ns = self->run.time_ns += i % 100 == 0 ? 100000 : 0;
        *ARRAY_PUSH(self->run.events) = made;
        recording_add(self, 0);
        if (store_wants_commit(self->file) && !recording_commit(self))
            return false;
    }
    return true;
}

/* Returns how many events the file has kept. */
static size_t assert_exact_with_a_tail(const recording *self, run_state state)
{
    profile loaded;
    store *file = load_profile(self->path, &loaded);
    assert_int_equal(loaded.run.state, state);
    assert_memory_equal(loaded.figures.totals, self->summary.figures.totals,
                        sizeof loaded.figures.totals);
    size_t kept = assert_stored_tail(self, file, self->recorded);
    if (kept == 0)
        assert_true(loaded.run.events_from_ns > self->run.time_ns);
    else
        assert_int_equal(loaded.run.events_from_ns,
                         self->run.events.items[self->recorded - kept].time_ns);
    store_close(file);
    profile_free(&loaded);
    return kept;
}

static void the_oldest_events_give_way_and_the_summaries_stay_exact(void **state)
{
    (void)state;
    recording *self = start_watched(1);
    assert_true(add_noise(self, 600000));
    recording_finish(self);
    assert_in_range(assert_exact_with_a_tail(self, STATE_COMPLETE), 40000, 300000);
    assert_int_equal(recording_scan(self, false).files, 1);
    end_watched(self);
}

static void a_reader_that_pins_the_log_costs_events_but_not_the_bound(void **state)
{
    (void)state;
    for (int leaves_early = 0; leaves_early < 2; leaves_early++) {
        recording *self = start_watched(2);
        assert_true(add_noise(self, 200000));
        assert_true(recording_commit(self));
        profile seen;
        store *reader = load_profile(self->path, &seen);
        size_t recorded_then = self->recorded;
        assert_true(add_noise(self, 400000));
        assert_true(assert_stored_tail(self, reader, recorded_then) > 0);
        profile_free(&seen);
        if (leaves_early) {
            store_close(reader);
            assert_true(add_noise(self, 100000));
        }
        self->summary.run.state = STATE_COMPLETE;
        assert_true(recording_commit(self));
        if (!leaves_early)
            store_close(reader);
        recording_close(self);
        assert_true(assert_exact_with_a_tail(self, STATE_COMPLETE) > 0 || !leaves_early);
        end_watched(self);
    }
}

static void add_stacks(recording *self, size_t count)
{
    run_catalog *catalog = &self->summary.catalog;
    for (size_t i = 0; i < count; i++) {
        stack_node node = {random_below(&self->run, catalog->stacks.count), 1};
        *ARRAY_PUSH(catalog->stacks) = node;
    }
}

static void events_make_way_for_summaries_that_grow_at_once(void **state)
{
    (void)state;
    recording *self = start_watched(3);
    assert_true(add_noise(self, 300000));
    add_stacks(self, 120000);
    recording_finish(self);
    assert_exact_with_a_tail(self, STATE_COMPLETE);
    end_watched(self);
}

static void assert_truncated(const recording *self, uint64_t allocations, const char *reason)
{
    profile loaded;
    store *file = load_profile(self->path, &loaded);
    assert_int_equal(loaded.run.state, STATE_TRUNCATED);
    assert_int_equal(loaded.figures.totals[ORIGIN_HEAP].calls, allocations);
    assert_contains(loaded.warnings.items[loaded.warnings.count - 1], reason);
    event_list found = {0};
    error failure;
    assert_true(store_replay(file, &loaded.catalog, 0, collect_events, &found, &failure));
    free(found.items);
    store_close(file);
    profile_free(&loaded);
    assert_int_equal(recording_scan(self, false).files, 1);
}

/* Commits more and more until that fails. Returns the allocations of the last commit. */
static uint64_t record_until_failure(recording *self, size_t stacks_each)
{
    uint64_t allocations;
    do {
        allocations = self->summary.figures.totals[ORIGIN_HEAP].calls;
        add_stacks(self, stacks_each);
        assert_true(add_noise(self, 3000));
    } while (recording_commit(self));
    store_abandon(self->file, self->failure.text);
    recording_close(self);
    return allocations;
}

static void summaries_that_reach_the_bound_truncate_the_profile(void **state)
{
    (void)state;
    recording *self = start_watched(4);
    assert_truncated(self, record_until_failure(self, 10000), "summaries alone");
    assert_true(recording_scan(self, false).bytes > BOUND_BYTES * 3 / 4);
    end_watched(self);
}

static void a_file_size_limit_leaves_the_last_commit_readable(void **state)
{
    (void)state;
    struct rlimit usual, tight;
    getrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, SIG_IGN);
    for (rlim_t limit = 100000; limit < 500000; limit += 77777) {
        recording *self = recording_start(5, 1 << 30);
        tight = (struct rlimit){limit, usual.rlim_max};
        setrlimit(RLIMIT_FSIZE, &tight);
        uint64_t allocations = record_until_failure(self, 100);
        setrlimit(RLIMIT_FSIZE, &usual);
        assert_truncated(self, allocations, "cannot write the profile");
        recording_destroy(self);
    }
}

static void a_large_history_is_thinned_evenly_to_fit(void **state)
{
    (void)state;
    recording *self = recording_start(7, BOUND_BYTES);
    for (uint64_t block = 1; block <= 10000; block++) {
        event made = {
            .kind = EVENT_ALLOC, .block = block, .size = random_below(&self->run, 1 << 20)};
        made.origin = (uint32_t)self->summary.catalog.origins.count;
        *ARRAY_PUSH(self->summary.catalog.origins) = (origin){.process = 1};
        tally_add(self->sums, &made);
    }
    self->run.time_ns = 6400000000;
    recording_finish(self);
    profile loaded;
    store_close(load_profile(self->path, &loaded));
    assert_int_equal(loaded.figures.history.count, 8);
    for (size_t i = 0; i < 8; i++)
        assert_int_equal(loaded.figures.history.items[i].time_ns, (i + 1) * 800000000);
    profile_free(&loaded);
    recording_destroy(self);
}

static void a_failed_first_commit_still_says_why(void **state)
{
    (void)state;
    recording *self = recording_start(6, BOUND_BYTES);
    recording_add(self, 100);
    assert_truncated(self, record_until_failure(self, 600000), "summaries alone");
    recording_destroy(self);
}

static ssize_t write_but_for_the_index(int descriptor, const void *bytes, size_t size, off_t offset)
{
    /* SQLite makes the -shm file grow a byte at a time. */
    return size == 1 ? (errno = ENOSPC, -1) : pwrite(descriptor, bytes, size, offset);
}

static void a_failed_start_leaves_no_side_files(void **state)
{
    (void)state;
    recording *self = recording_start(8, BOUND_BYTES);
    recording_close(self);
    assert_int_equal(truncate(self->path, 0), 0);
    replace_pwrite(write_but_for_the_index);
    store *failed = store_create(self->path, BOUND_BYTES, &self->failure);
    replace_pwrite(pwrite);
    assert_null(failed);
    assert_contains(self->failure.text, "No space left");
    assert_int_equal(recording_scan(self, false).files, 1);
    recording_destroy(self);
}

static void a_bound_too_small_for_the_tables_is_refused(void **state)
{
    (void)state;
    error failure;
    assert_null(store_create(NULL, 100000, &failure));
    assert_contains(failure.text, "at least 256");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_oldest_events_give_way_and_the_summaries_stay_exact),
        cmocka_unit_test(a_reader_that_pins_the_log_costs_events_but_not_the_bound),
        cmocka_unit_test(events_make_way_for_summaries_that_grow_at_once),
        cmocka_unit_test(summaries_that_reach_the_bound_truncate_the_profile),
        cmocka_unit_test(a_file_size_limit_leaves_the_last_commit_readable),
        cmocka_unit_test(a_large_history_is_thinned_evenly_to_fit),
        cmocka_unit_test(a_failed_first_commit_still_says_why),
        cmocka_unit_test(a_failed_start_leaves_no_side_files),
        cmocka_unit_test(a_bound_too_small_for_the_tables_is_refused),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    start_ns = 60000000000;
    return failures + cmocka_run_group_tests(tests, NULL, NULL);
}
