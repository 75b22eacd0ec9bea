#include "preload/unwind/rules.h"

#include "preload/elf/lookup.h"
#include "preload/unwind/modules.h"

enum { FIRST_ENTRIES = 2048, GUESS_NUMBER = 0, RULE_BUCKETS = 512 };

rule_table *_Atomic rules_table;
unwind_rule rules_by_number[1 << RULE_NUMBER_BITS];

static uint32_t rule_count = 1;
static uint16_t first_in_bucket[RULE_BUCKETS], next_in_bucket[1 << RULE_NUMBER_BITS];

typedef struct {
    uintptr_t return_address;
    uint16_t number;
} rule_query;

static bool same_address(rule_address left, rule_address right)
{
    return left.base == right.base && left.offset == right.offset;
}

static uint16_t number_rule(unwind_rule rule)
{
    uint16_t *first =
        &first_in_bucket[(uint32_t)(rule.cfa.offset / 8 + rule.bp.offset * 5) % RULE_BUCKETS];
    for (uint16_t number = *first; number != 0; number = next_in_bucket[number]) {
        const unwind_rule *known = &rules_by_number[number];
        if (known->kind == rule.kind && known->restores_bp == rule.restores_bp &&
            same_address(known->cfa, rule.cfa) && same_address(known->ip, rule.ip) &&
            same_address(known->bp, rule.bp))
            return number;
    }
    if (rule_count == 1 << RULE_NUMBER_BITS)
        return GUESS_NUMBER;
    uint16_t number = (uint16_t)rule_count++;
    rules_by_number[number] = rule;
    next_in_bucket[number] = *first;
    atomic_signal_fence(memory_order_seq_cst); /* another thread may fork meanwhile */
    return *first = number;
}

static void insert(rule_table *table, uint64_t entry)
{
    for (uint32_t i = rules_hash(entry >> RULE_NUMBER_BITS);; i++) {
        _Atomic uint64_t *place = &table->entries[i & table->mask];
        uint64_t found = atomic_load_explicit(place, memory_order_relaxed);
        if (found == 0 || found >> RULE_NUMBER_BITS == entry >> RULE_NUMBER_BITS) {
            table->count += found == 0;
            atomic_store_explicit(place, entry, memory_order_release);
            return;
        }
    }
}

/* Returns a table that is at most half full. An outgrown one stays, since threads may read it. */
static rule_table *table_with_room(void)
{
    rule_table *old = atomic_load_explicit(&rules_table, memory_order_relaxed);
    if (old != NULL && old->count <= old->mask / 2)
        return old;
    uint32_t entries = old != NULL ? (old->mask + 1) * 4 : FIRST_ENTRIES;
    rule_table *table = system_map(sizeof *table + entries * sizeof *table->entries);
    if (table == NULL)
        return NULL;
    table->mask = entries - 1;
    for (uint32_t i = 0; old != NULL && i <= old->mask; i++) {
        uint64_t entry = atomic_load_explicit(&old->entries[i], memory_order_relaxed);
        if (entry != 0)
            insert(table, entry);
    }
    atomic_store_explicit(&rules_table, table, memory_order_release);
    return table;
}

static void learn(void *argument)
{
    rule_query *self = argument;
    /* The module comes first, so that any thread that finds the rule also finds the module. */
    bool tracked = modules_track(self->return_address - 1);
    unwind_rule rule = cfi_learn(self->return_address);
    rule_table *table = tracked ? table_with_room() : NULL;
    /* The loader's entry point has no rule, and ends the stack. Without a table to keep the answer
     * in, the recorder is not asked for a rule. */
    if (rule.kind == RULE_UNASKED && range_holds(shim.loader, self->return_address))
        rule.kind = RULE_END;
    else if (rule.kind == RULE_UNASKED && table == NULL)
        rule.kind = RULE_GUESS;
    self->number = number_rule(rule);
    if (table != NULL)
        insert(table, (uint64_t)self->return_address << RULE_NUMBER_BITS | self->number);
}

NOINLINE const unwind_rule *rules_learn(uintptr_t return_address)
{
    rule_query self = {return_address, GUESS_NUMBER};
    /* Generated code is not cached: nothing would tell us when a library takes its place. */
    if (lookup_object_at((const void *)(return_address - 1)) != NULL)
        shim_guarded(learn, &self);
    return &rules_by_number[self.number];
}

void rules_set(uintptr_t return_address, unwind_rule rule)
{
    SHIM_ASSERT(this_thread.guarded);
    /* Its entry is there, unless its module has gone meanwhile. */
    if (rules_find(return_address)->kind == RULE_UNASKED)
        insert(atomic_load_explicit(&rules_table, memory_order_relaxed),
               (uint64_t)return_address << RULE_NUMBER_BITS | number_rule(rule));
}

void rules_forget(address_range code)
{
    SHIM_ASSERT(this_thread.guarded);
    cfi_forget();
    rule_table *table = atomic_load_explicit(&rules_table, memory_order_relaxed);
    if (table == NULL)
        return;
    /* A search stops at an empty place, so removing an entry would hide those that follow it. They
     * are therefore taken out and inserted again. The pass starts at an empty place, so that it
     * sees each run of entries whole. A reader that misses an entry meanwhile learns it again. */
    uint32_t start = 0;
    while (atomic_load_explicit(&table->entries[start], memory_order_relaxed) != 0)
        start++;
    bool gap = false;
    for (uint32_t i = 1; i <= table->mask; i++) {
        _Atomic uint64_t *place = &table->entries[(start + i) & table->mask];
        uint64_t entry = atomic_load_explicit(place, memory_order_relaxed);
        bool goes = range_holds(code, (entry >> RULE_NUMBER_BITS) - 1);
        gap = entry != 0 && (gap || goes);
        if (gap) {
            atomic_store_explicit(place, 0, memory_order_relaxed);
            table->count--;
            if (!goes)
                insert(table, entry);
        }
    }
}
