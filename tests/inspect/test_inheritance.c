/* What forked processes have inherited, against a model in which each fork copies the heap. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "common/base/number.h"
#include "recorder/tracking/forks.h"

enum { PROCESSES = 6, SLOTS = 64, SLOT_BYTES = 16, STEPS = 30000 };

typedef struct {
    process_blocks blocks;
    annotation_set annotations;
    uint64_t numbers[SLOTS]; /* the model: of the block in each slot, or 0 */
} modelled_process;

static void note_block(void *numbers, uint64_t address, const block *live)
{
    uint64_t *slot = (uint64_t *)numbers + address / SLOT_BYTES;
    assert_int_equal(*slot, 0);
    *slot = live->number;
}

static void check(const modelled_process *self)
{
    uint64_t found[SLOTS] = {0};
    heap_visit(self->blocks.live, note_block, found);
    forks_visit_inherited(&self->blocks, note_block, found);
    assert_memory_equal(found, self->numbers, sizeof found);
}

static void end(modelled_process *self)
{
    if (self->blocks.live == NULL)
        return;
    check(self);
    forks_leave(&self->blocks);
    heap_destroy(self->blocks.live, NULL, NULL);
    annotations_free(&self->annotations);
    *self = (modelled_process){0};
}

static void toggle(modelled_process *self, size_t slot, uint64_t number)
{
    block subject = {SLOT_BYTES, number, 1, 0};
    if (self->numbers[slot] == 0) {
        assert_true(heap_insert(self->blocks.live, slot * SLOT_BYTES, &subject));
    } else {
        bool is_known = heap_release(self->blocks.live, slot * SLOT_BYTES, &subject);
        if (self->blocks.family != NULL)
            forks_note_free(self->blocks.family, slot * SLOT_BYTES, is_known ? &subject : NULL);
    }
    self->numbers[slot] = self->numbers[slot] == 0 ? number : 0;
}

static void each_process_has_what_a_copy_would(void **state)
{
    (void)state;
    modelled_process all[PROCESSES] = {{.blocks.live = heap_create()}};
    fork_list forks = {0};
    for (uint64_t step = 1, seed = 0; step < STEPS; step++) {
        modelled_process *one = &all[number_scramble(++seed) % PROCESSES];
        modelled_process *other = &all[number_scramble(++seed) % PROCESSES];
        uint64_t choice = number_scramble(++seed) % (SLOTS + 3);
        if (one->blocks.live == NULL)
            continue;
        if (choice < SLOTS) {
            toggle(one, choice, step);
            continue;
        }
        forks_begin(&forks, step, &one->blocks, &one->annotations);
        forks_end(step, &one->blocks, step);
        if (other == one) /* the fork has failed */
            continue;
        end(other);
        other->blocks.live = heap_create();
        memcpy(other->numbers, one->numbers, sizeof one->numbers);
        assert_true(forks_inherit(&forks, step, &other->blocks, &other->annotations));
    }
    for (size_t i = 0; i < PROCESSES; i++)
        end(&all[i]);
    forks_free(&forks);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_process_has_what_a_copy_would)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
