#include "analyzer/replay/ledger.h"

void ledger_init(ledger *self, const run_catalog *catalog)
{
    *self = (ledger){.catalog = catalog,
                     .entries = memory_allocate(catalog->origins.count, sizeof(ledger_entry)),
                     .first_origins = memory_allocate(catalog->processes.count, sizeof(uint32_t))};
    for (size_t id = 0; id < catalog->origins.count; id++)
        self->entries[id].group = LEDGER_NO_GROUP;
}

void ledger_free(ledger *self)
{
    free(self->entries);
    free(self->first_origins);
}

void ledger_follow(ledger *self, uint32_t origin_id, uint32_t group)
{
    assert(group != LEDGER_NO_GROUP && ledger_group(self, origin_id) == LEDGER_NO_GROUP);
    uint32_t process_id = self->catalog->origins.items[origin_id].process;
    if (process_id == 0)
        return;
    self->entries[origin_id] =
        (ledger_entry){.group = group, .next_origin = self->first_origins[process_id]};
    self->first_origins[process_id] = origin_id;
}

void ledger_begin_file(ledger *self, uint64_t sample_bytes, const seed_list *seeds,
                       uint64_t time_ns, ledger_listener *rise, void *context)
{
    self->sample_bytes = sample_bytes;
    FOR_EACH (const live_seed, seed, *seeds) {
        if (ledger_group(self, seed->origin) == LEDGER_NO_GROUP)
            continue;
        ledger_entry *entry = &self->entries[seed->origin];
        assert(entry->held.count == 0); /* an origin belongs to one file, and has one seed */
        entry->held = (sample_weight){seed->live_blocks, seed->live_bytes};
        rise(context, entry->group, entry->held, time_ns);
    }
}

void ledger_end_process(ledger *self, uint32_t process_id, uint64_t time_ns, ledger_listener *fall,
                        void *context)
{
    assert(process_id < self->catalog->processes.count);
    for (uint32_t id = self->first_origins[process_id]; id != 0;) {
        ledger_entry *entry = &self->entries[id];
        fall(context, entry->group, entry->held, time_ns);
        id = entry->next_origin;
        *entry = (ledger_entry){.group = LEDGER_NO_GROUP};
    }
    self->first_origins[process_id] = 0;
}
