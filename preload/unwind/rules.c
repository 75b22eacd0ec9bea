#include "preload/unwind/rules.h"

#include "preload/unwind/arch/frames.h"
#include "preload/unwind/modules.h"
#include "preload/unwind/run_rules.h"

enum { FIRST_ENTRIES = 2048, GUESS_NUMBER = 0, RULE_BUCKETS = 512 };

rule_table *_Atomic rules_table;
unwind_rule rules_by_number[1 << RULE_NUMBER_BITS];

static uint32_t rule_count = 1;
/* A bucket's first number is released after its rule and its link, and find_number acquires it. */
static _Atomic uint16_t first_in_bucket[RULE_BUCKETS];
static uint16_t next_in_bucket[1 << RULE_NUMBER_BITS];
static _Atomic uint32_t unload_count; /* see learn_without_lock */

typedef struct {
    uintptr_t return_address;
    uint16_t number;
} rule_query;

static _Atomic uint16_t *bucket_of(const unwind_rule *rule)
{
    return &first_in_bucket[(uint32_t)(rule->cfa.offset / 8 + rule->bp.offset * 5) % RULE_BUCKETS];
}

/* Returns 0 for a rule that has no number yet. */
static uint16_t find_number(const unwind_rule *rule)
{
    uint16_t number = atomic_load_explicit(bucket_of(rule), memory_order_acquire);
    while (number != 0 && !cfi_same_rule(&rules_by_number[number], rule))
        number = next_in_bucket[number];
    return number;
}

static uint16_t number_rule(unwind_rule rule)
{
    uint16_t number = find_number(&rule);
    if (number != 0 || rule_count == 1 << RULE_NUMBER_BITS)
        return number;
    number = (uint16_t)rule_count++;
    rules_by_number[number] = rule;
    next_in_bucket[number] = atomic_load_explicit(bucket_of(&rule), memory_order_relaxed);
    atomic_store_explicit(bucket_of(&rule), number, memory_order_release);
    return number;
}

/* Counts an entry that is about to be inserted. Returns whether the table is at most half full. */
static bool reserve(rule_table *table)
{
    return atomic_fetch_add_explicit(&table->count, 1, memory_order_relaxed) <= table->mask / 2;
}

static void insert(rule_table *table, uint64_t entry)
{
    for (uint32_t i = rules_hash(entry >> RULE_NUMBER_BITS);; i++) {
        _Atomic uint64_t *place = &table->entries[i & table->mask];
        uint64_t found = atomic_load_explicit(place, memory_order_relaxed);
        /* Releases the rule to rules_find. For the stronger order, see learn_without_lock. */
        while (found == 0 || found >> RULE_NUMBER_BITS == entry >> RULE_NUMBER_BITS)
            if (atomic_compare_exchange_weak_explicit(place, &found, entry, memory_order_seq_cst,
                                                      memory_order_relaxed))
                return;
    }
}

/* Returns a table with one entry reserved. An outgrown one stays, since threads may use it. What
 * they add to it is learned again. */
static rule_table *table_with_room(void)
{
    rule_table *old = atomic_load_explicit(&rules_table, memory_order_relaxed);
    if (old != NULL && reserve(old))
        return old;
    uint32_t entries = old != NULL ? (old->mask + 1) * 4 : FIRST_ENTRIES;
    rule_table *table = system_map(sizeof *table + entries * sizeof *table->entries);
    if (table == NULL)
        return NULL;
    table->mask = entries - 1;
    for (uint32_t i = 0; old != NULL && i <= old->mask; i++) {
        uint64_t entry = atomic_load_explicit(&old->entries[i], memory_order_relaxed);
        if (entry != 0 && reserve(table))
            insert(table, entry);
    }
    reserve(table);
    atomic_store_explicit(&rules_table, table, memory_order_release);
    return table;
}

/* Takes an ordinary frame's rule from another process of the run, or else reads and shares it. */
static bool find_plain_rule(const known_module *module, uintptr_t return_address, unwind_rule *out)
{
    uintptr_t offset = return_address - module->range.start;
    if (run_rules_find(module->run_number, offset, out))
        return true;
    if (frames_signal_rule(return_address, out) || !cfi_read_plain_rule(return_address, out))
        return false;
    run_rules_add(module->run_number, offset, out);
    return true;
}

static void learn(void *argument)
{
    rule_query *self = argument;
    /* The module comes first, so that any thread that finds the rule also finds the module. */
    bool tracked = modules_track(self->return_address - 1);
    const known_module *module = modules_find(self->return_address - 1);
    unwind_rule rule;
    if (module == NULL || !find_plain_rule(module, self->return_address, &rule))
        rule = cfi_learn(self->return_address);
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

static void forget_one(void *return_address)
{
    rules_forget((address_range){(uintptr_t)return_address - 1, 1});
}

/* The lock takes two system calls, which cost more than reading a rule. So an ordinary frame of a
 * tracked module is learned without it. Returns the rule's number, or 0 if `learn` must do it.
 *
 * A guessed frame may point into a module that is being unloaded. `unloads` is the unload_count
 * from before the module was seen to be loaded. rules_forget raises it before it reads the table,
 * and all those accesses are sequentially consistent. So either it finds the new entry, or the
 * count is found changed here. */
static uint16_t learn_without_lock(uintptr_t return_address, uint32_t unloads)
{
    rule_table *table = atomic_load_explicit(&rules_table, memory_order_acquire);
    const known_module *module = modules_find(return_address - 1);
    unwind_rule rule;
    if (table == NULL || module == NULL || !find_plain_rule(module, return_address, &rule))
        return 0;
    uint16_t number = find_number(&rule);
    if (number == 0 || !reserve(table))
        return 0;
    insert(table, (uint64_t)return_address << RULE_NUMBER_BITS | number);
    if (atomic_load_explicit(&unload_count, memory_order_seq_cst) != unloads)
        shim_guarded(forget_one, (void *)return_address);
    return number;
}

NOINLINE const unwind_rule *rules_learn(uintptr_t return_address)
{
    rule_query self = {return_address, GUESS_NUMBER};
    uint32_t unloads = atomic_load_explicit(&unload_count, memory_order_seq_cst);
    /* Generated code is not cached: nothing would tell us when a library takes its place. */
    if (lookup_object_at((const void *)(return_address - 1)) != NULL &&
        (self.number = learn_without_lock(return_address, unloads)) == 0)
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
    atomic_fetch_add_explicit(&unload_count, 1, memory_order_seq_cst);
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
    for (uint32_t i = 0; i <= table->mask; i++) {
        _Atomic uint64_t *place = &table->entries[(start + i) & table->mask];
        uint64_t entry = atomic_load_explicit(place, memory_order_seq_cst);
        bool goes = range_holds(code, (entry >> RULE_NUMBER_BITS) - 1);
        gap = entry != 0 && (gap || goes);
        if (gap) {
            atomic_store_explicit(place, 0, memory_order_relaxed);
            atomic_fetch_sub_explicit(&table->count, goes, memory_order_relaxed);
            if (!goes)
                insert(table, entry);
        }
    }
}
