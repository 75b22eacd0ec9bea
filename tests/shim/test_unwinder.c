/* The unwinder, on this test's own stack. The expected frames come from glibc's backtrace, which
 * uses the compiler's unwinder. */
#include <dlfcn.h>
#include <execinfo.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "preload/unwind/arch/frames.h"
#include "preload/unwind/modules.h"
#include "preload/unwind/rules.h"
#include "preload/unwind/run_rules.h"
#include "preload/unwind/stack.h"

enum { MAX_EXPECTED = 2 * WIRE_MAX_FRAMES };

static stack_memory memory;

/* What the last call of `capture` found. */
static struct {
    bool recalled, guessed;
    stack_trace trace;
    void **expected; /* innermost first */
    uint32_t expected_depth;
} last;

static volatile unsigned work; /* touched after a call, so that the call does not become a jump */

static NOINLINE void capture(void)
{
    static void *addresses[MAX_EXPECTED];
    frame_registers caller = ARCH_CALLER();
    uint16_t *place = NULL;
    const remembered_stack *known = stack_guess(&memory, caller);
    last.guessed = known != NULL;
    if (known == NULL)
        known = stack_search(&memory, caller.ip, caller.sp, &place);
    last.recalled = known != NULL;
    last.trace = known != NULL ? (stack_trace){.id = known->id}
                               : stack_walk(&memory, caller.ip, caller.sp, caller.bp, place);
    last.expected_depth = (uint32_t)backtrace(addresses, MAX_EXPECTED);
    for (last.expected = addresses; (uintptr_t)*last.expected != caller.ip; last.expected++)
        last.expected_depth--;
}

static NOINLINE void descend(int levels)
{
    static void (*volatile const again)(int) = descend;
    if (levels == 0)
        capture();
    else
        again(levels - 1);
    work++;
}

static NOINLINE void by_the_left(int levels)
{
    descend(levels);
    work += 2;
}

static NOINLINE void by_the_right(int levels)
{
    descend(levels);
    work += 3;
}

/* Counts the frames that differ from backtrace's, among the outermost and the innermost. */
static uint32_t differences(uint32_t outer, uint32_t inner)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < outer; i++)
        count += memory.frames[i].at.ip != (uintptr_t)last.expected[last.expected_depth - 1 - i];
    for (uint32_t i = 0; i < inner; i++)
        count += memory.frames[last.trace.depth - 1 - i].at.ip != (uintptr_t)last.expected[i];
    return count;
}

static void assert_walked_whole(void)
{
    assert_false(last.recalled);
    assert_int_equal(last.trace.depth, last.expected_depth);
    assert_int_equal(differences(last.trace.depth, 0), 0);
}

static void the_frames_equal_those_of_backtrace(void **state)
{
    (void)state;
    for (int levels = 0; levels < 5000; levels = levels * 3 + 1) {
        descend(levels);
        assert_walked_whole();
    }
}

static void stacks_with_one_leaf_are_told_apart_and_recalled(void **state)
{
    (void)state;
    void (*const ways[])(int) = {by_the_left, by_the_right};
    uint32_t ids[6] = {0};
    bool recalled[6] = {false};
    for (volatile int i = 0; i < 6; i++) { /* volatile keeps it to one call site */
        ways[i % 2](3);
        ids[i] = last.trace.id;
        recalled[i] = last.recalled;
    }
    assert_int_not_equal(ids[0], ids[1]);
    assert_false(recalled[0] || recalled[1]);
    /* Not all: a stack is walked again if another has taken its place in the index. */
    assert_true(recalled[2] || recalled[3]);
    for (int i = 2; i < 6; i++)
        assert_true(!recalled[i] || ids[i] == ids[i - 2]);
}

static void a_loop_over_stacks_with_one_leaf_comes_to_be_guessed(void **state)
{
    (void)state;
    /* After the left comes the left or the right, so one stack of history would not do. */
    void (*const ways[])(int) = {by_the_left, by_the_left, by_the_right};
    int guessed = 0;
    for (volatile int i = 0; i < 30; i++) {
        ways[i % 3](3);
        guessed += i >= 24 && last.guessed;
    }
    /* Two of the three may have the same hash. */
    assert_in_range(guessed, 2, 6);
}

/* Takes the left or the right way at each level, as the bits of `path` say. */
static NOINLINE void branch(uint32_t path, int levels)
{
    static void (*volatile const again)(uint32_t, int) = branch;
    if (levels == 0) {
        capture();
        work++;
    } else if (path & 1) {
        again(path >> 1, levels - 1);
        work += 2;
    } else {
        again(path >> 1, levels - 1);
        work *= 3;
    }
}

static void stacks_that_share_callers_are_never_taken_for_each_other(void **state)
{
    (void)state;
    enum { MAX_LEVELS = 13 };
    static uint32_t path_of[WIRE_STACK_IDS]; /* with a bit above it that gives its length */
    uint32_t random = 1, path = 0, walks = 0, recalls = 0;
    for (volatile int i = 0; i < 60000; i++) {
        random = random * 1664525 + 1013904223;
        path ^= 1U << (random >> 16) % MAX_LEVELS;
        int levels = MAX_LEVELS - (int)(random >> 30);
        uint32_t taken = (path & ((1U << levels) - 1)) | 1U << levels;
        branch(path, levels);
        if (last.recalled) {
            assert_int_equal(path_of[last.trace.id], taken);
        } else {
            assert_walked_whole();
            path_of[last.trace.id] = taken;
        }
        walks += !last.recalled;
        recalls += last.recalled;
    }
    assert_true(walks > 2 * WIRE_STACK_IDS && recalls > 1000); /* so the arena filled, twice */
}

static void a_walk_stops_where_it_meets_the_last_stack(void **state)
{
    (void)state;
    for (volatile int levels = 10; levels <= 15; levels += 5)
        descend(levels);
    assert_walked_whole();
    /* New are the leaf, and the five frames from where the first stack had its leaf. */
    assert_int_equal(last.trace.depth - last.trace.kept, 6);
}

static void a_forgotten_stack_is_walked_again_in_full(void **state)
{
    (void)state;
    for (volatile int i = 0; i < 2; i++) {
        descend(3);
        assert_walked_whole();
        assert_int_equal(last.trace.kept, 0);
        stack_forget(&memory);
    }
}

static void a_stack_that_is_too_deep_keeps_its_two_ends(void **state)
{
    (void)state;
    for (volatile int i = 0; i < 2; i++) {
        descend(WIRE_MAX_FRAMES + 100);
        assert_true(last.trace.shortened);
        assert_int_equal(last.trace.depth, 1024 + 256);
        assert_int_equal(last.trace.kept, i * 1024);
        assert_int_equal(differences(1024, 256), 0);
    }
}

static void handle(int number)
{
    (void)number;
    descend(2);
    work++;
}

static void a_walk_passes_through_a_signal_frame(void **state)
{
    (void)state;
    assert_int_equal(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handle}, NULL), 0);
    assert_int_equal(raise(SIGUSR1), 0);
    assert_int_equal(last.trace.depth, last.expected_depth);
    /* The interrupted instruction is given as a return address, which is one byte further. */
    assert_int_equal(differences(last.trace.depth, 0), 1);
}

static void a_frame_pointer_into_unreadable_memory_ends_the_walk(void **state)
{
    (void)state;
    enum { SIZE_BYTES = 1 << 20, NO_CODE = 1 << 20 };
    char *gone = system_map(SIZE_BYTES);
    SYSCALL(mprotect, gone, SIZE_BYTES, 0);
    uintptr_t sp = (uintptr_t)gone + SIZE_BYTES / 2;
    stack_trace trace = stack_walk(&memory, NO_CODE, sp, sp + 64, memory.index);
    system_unmap(gone, SIZE_BYTES);
    assert_int_equal(trace.depth, 1);
    assert_int_equal(memory.frames[0].at.ip, NO_CODE);
}

static void the_module_of_each_frame_is_tracked(void **state)
{
    (void)state;
    descend(0);
    assert_true(modules_have_news);
    for (uint32_t i = 0; i < last.trace.depth; i++) {
        int holders = 0;
        for (const known_module *module = NULL; (module = modules_next(module)) != NULL;)
            holders += range_holds(module->range, memory.frames[i].at.ip);
        assert_int_equal(holders, 1);
    }
}

typedef struct {
    address_range code;
    uint32_t plain, read, wrong; /* of the addresses that were tried */
} rule_counts;

static void compare_rules(void *argument)
{
    rule_counts *self = argument;
    for (uintptr_t at = self->code.start + 4; range_holds(self->code, at); at += 44) {
        unwind_rule read, asked = cfi_ask_libunwind(at);
        self->plain += asked.kind == RULE_PLAIN;
        if (!cfi_read_plain_rule(at, &read))
            continue;
        self->read++;
        self->wrong += !cfi_same_rule(&read, &asked);
    }
}

static void the_rules_read_from_libc_equal_those_of_libunwind(void **state)
{
    (void)state;
    rule_counts counts = {.code = shim_object_range(dlsym(RTLD_NEXT, "backtrace"))};
    shim_guarded(compare_rules, &counts);
    assert_int_equal(counts.wrong, 0);
    assert_true(counts.plain > 10000 && counts.read > counts.plain / 100 * 95);
}

/* A frame that grows at each of its many instructions. Assembly keeps it the same on any compiler.
 */
enum { GROWING_STEPS = 400 };
void growing_frame(void);
__asm__(".pushsection .text; .balign 4; growing_frame: .cfi_startproc\n"
        ".cfi_def_cfa_offset 16; .cfi_offset 16, -8; .cfi_offset 30, -8\n"
        ".rept 400; .long 0; .cfi_adjust_cfa_offset 16; .endr; .cfi_endproc; .popsection");

static void a_long_entry_gives_the_same_rules_in_any_order(void **state)
{
    (void)state;
    /* The search of a long entry keeps its place, so it needs the lock. */
    assert_false(cfi_read_plain_rule((uintptr_t)growing_frame + 4, &(unwind_rule){0}));
    this_thread.guarded = true;
    /* Runs of steps forward, each ended by a jump back. */
    for (int32_t i = 0, step = 0; i < GROWING_STEPS; i++, step = (step + 37) % GROWING_STEPS) {
        unwind_rule rule;
        assert_true(cfi_read_plain_rule((uintptr_t)growing_frame + 4 * (size_t)(step + 1), &rule));
        assert_int_equal(rule.cfa.offset, 16 + 16 * step);
    }
    this_thread.guarded = false;
}

static wire_control control;

static void a_shared_rule_is_found_only_by_its_module_and_offset(void **state)
{
    (void)state;
    enum { OFFSETS = 2 * WIRE_RULES }; /* so that some are overwritten */
    shim.control = &control;
    uint16_t number = run_rules_number("ab12", 7);
    uint16_t other_id = run_rules_number("ab13", 7), other_layout = run_rules_number("ab12", 8);
    assert_true(number != 0 && other_id != number && other_layout != number);
    assert_int_equal(run_rules_number("ab12", 7), number);
    assert_int_equal(run_rules_number("", 7), 0);
    uint32_t found_count = 0;
    for (int pass = 0; pass < 2; pass++) {
        for (int32_t i = 0; i < OFFSETS; i++) {
            /* Some frames are too large to pack, and some are no multiple of a word. */
            unwind_rule found, rule = cfi_plain_rule(i & 1, i % 2100 * 8 + (i % 97 == 0),
                                                     -8 - i % 67 * 8, i % 5 * -8);
            if (pass == 0) {
                run_rules_add(number, (uintptr_t)i, &rule);
            } else if (run_rules_find(number, (uintptr_t)i, &found)) {
                assert_true(cfi_same_rule(&found, &rule));
                found_count++;
            }
            assert_false(run_rules_find(other_id, (uintptr_t)i, &found));
        }
    }
    shim.control = NULL;
    assert_in_range(found_count, WIRE_RULES / 2, WIRE_RULES);
}

static void *learn_rules_of(void *counts)
{
    rule_counts *self = counts;
    for (uintptr_t at = self->code.start + 4; range_holds(self->code, at); at += 52) {
        unwind_rule read, cached = *rules_find(at);
        if (cfi_read_plain_rule(at, &read) && !frames_signal_rule(at, &(unwind_rule){0})) {
            self->read++;
            self->wrong += !cfi_same_rule(&read, &cached);
        }
    }
    return NULL;
}

static void forget_rules_of(void *code)
{
    rules_forget(*(address_range *)code);
}

static void threads_learn_rules_at_once_while_the_table_grows_and_is_swept(void **state)
{
    (void)state;
    enum { THREADS = 4, SWEEPS = 50 };
    pthread_t threads[THREADS];
    rule_counts counts[THREADS];
    address_range libc = shim_object_range(dlsym(RTLD_NEXT, "backtrace"));
    for (int i = 0; i < THREADS; i++) {
        counts[i] = (rule_counts){.code = libc};
        assert_int_equal(pthread_create(&threads[i], NULL, learn_rules_of, &counts[i]), 0);
    }
    for (int i = 0; i < SWEEPS; i++)
        shim_guarded(forget_rules_of, &(address_range){libc.start, libc.size / 4});
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    for (int i = 0; i < THREADS; i++)
        assert_true(counts[i].read > 5000 && counts[i].wrong == 0);
}

static void load_libunwind(void *loaded)
{
    *(bool *)loaded = cfi_start(false);
}

static int start_unwinder(void **state)
{
    (void)state;
    bool loaded = false;
    if (shim_prepare())
        shim_guarded(load_libunwind, &loaded);
    return loaded ? 0 : -1;
}

static int forget_stacks(void **state)
{
    (void)state;
    stack_reset(&memory);
    return 0;
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup(name, forget_stacks)
    const struct CMUnitTest tests[] = {
        TEST(the_frames_equal_those_of_backtrace),
        TEST(stacks_with_one_leaf_are_told_apart_and_recalled),
        TEST(a_loop_over_stacks_with_one_leaf_comes_to_be_guessed),
        TEST(stacks_that_share_callers_are_never_taken_for_each_other),
        TEST(a_walk_stops_where_it_meets_the_last_stack),
        TEST(a_forgotten_stack_is_walked_again_in_full),
        TEST(a_stack_that_is_too_deep_keeps_its_two_ends),
        TEST(a_walk_passes_through_a_signal_frame),
        TEST(a_frame_pointer_into_unreadable_memory_ends_the_walk),
        TEST(the_rules_read_from_libc_equal_those_of_libunwind),
        TEST(a_long_entry_gives_the_same_rules_in_any_order),
        TEST(a_shared_rule_is_found_only_by_its_module_and_offset),
        TEST(threads_learn_rules_at_once_while_the_table_grows_and_is_swept),
        TEST(the_module_of_each_frame_is_tracked),
    };
    return cmocka_run_group_tests(tests, start_unwinder, NULL);
}
