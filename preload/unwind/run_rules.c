#include "preload/unwind/run_rules.h"

/* An entry is a key, which is a module's number and an offset, above a packed rule. */
enum { OFFSET_BITS = 30, RULE_BITS = 24, PLACES_TO_TRY = 4 };
_Static_assert(WIRE_RULE_MODULES <= 1 << (64 - OFFSET_BITS - RULE_BITS), "a key has room");

/* Offsets are in words. Those of the saved registers count down from the CFA. */
typedef union {
    struct {
        uint32_t cfa_words : 11, from_bp : 1, ip_words : 6, bp_words : 6, unused : 32 - RULE_BITS;
    };
    uint32_t bits;
} packed_rule;

uint16_t run_rules_number(const char *build_id, uint64_t layout)
{
    if (shim.control == NULL || *build_id == '\0' || layout == 0)
        return 0;
    for (; *build_id != '\0'; build_id++)
        layout = cfi_mix(layout, (uint8_t)*build_id);
    for (uint32_t number = 1; number < WIRE_RULE_MODULES; number++) {
        _Atomic uint64_t *place = &shim.control->rule_modules[number];
        uint64_t found = atomic_load_explicit(place, memory_order_relaxed);
        if ((found == 0 &&
             atomic_compare_exchange_strong_explicit(place, &found, layout, memory_order_relaxed,
                                                     memory_order_relaxed)) ||
            found == layout)
            return (uint16_t)number;
    }
    return 0;
}

/* Returns 0 if the rule cannot be shared. */
static uint64_t key_of(uint16_t number, uintptr_t offset)
{
    return number != 0 && offset >> OFFSET_BITS == 0 ? (uint64_t)number << OFFSET_BITS | offset : 0;
}

/* Returns the place that has the key, or an empty one, or else one to overwrite. */
static _Atomic uint64_t *place_of(uint64_t key, uint64_t *entry)
{
    _Atomic uint64_t *place = NULL;
    for (uint64_t i = 0; i < PLACES_TO_TRY; i++) {
        place = &shim.control->rules[(cfi_mix(0, key) ^ i) % WIRE_RULES];
        *entry = atomic_load_explicit(place, memory_order_relaxed);
        if (*entry == 0 || *entry >> RULE_BITS == key)
            break;
    }
    return place;
}

static unwind_rule unpack(packed_rule packed)
{
    return cfi_plain_rule(packed.from_bp, (int32_t)packed.cfa_words * 8,
                          (int32_t)packed.ip_words * -8, (int32_t)packed.bp_words * -8);
}

bool run_rules_find(uint16_t number, uintptr_t offset, unwind_rule *out)
{
    uint64_t key = key_of(number, offset), entry;
    if (key == 0)
        return false;
    place_of(key, &entry);
    *out = unpack((packed_rule){.bits = (uint32_t)entry});
    return entry >> RULE_BITS == key;
}

void run_rules_add(uint16_t number, uintptr_t offset, const unwind_rule *rule)
{
    uint64_t key = key_of(number, offset), entry;
    packed_rule packed = {{rule->cfa.offset / 8, rule->cfa.base == BASE_BP, rule->ip.offset / -8,
                           rule->bp.offset / -8, 0}};
    unwind_rule unpacked = unpack(packed);
    if (key != 0 && cfi_same_rule(rule, &unpacked))
        atomic_store_explicit(place_of(key, &entry), key << RULE_BITS | packed.bits,
                              memory_order_relaxed);
}
