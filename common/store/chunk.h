/* A run of consecutive events, packed as columns of varints. A chunk decodes without any other. */
#pragma once

#include "common/model/catalog.h"
#include "common/model/event.h"

typedef struct chunk chunk;

/* Takes the next `count` events. Returns false to end the replay early, which is no error. */
typedef bool event_visitor(void *context, const event *events, size_t count);

void chunk_destroy(chunk *self);
void chunk_clear(chunk *self);
bool chunk_is_empty(const chunk *self);

/* Makes a chunk small enough that a file of `max_size_bytes` holds many. Events give way a chunk at
 * a time, so with large chunks a small bound might keep none. It takes up to twice `max_size_bytes`
 * of address space. */
chunk *chunk_create_for(uint64_t max_size_bytes);

/* Appends an event. Returns false when the chunk has become full with it, and takes no more. */
bool chunk_add(chunk *self, const event *next);

/* The same for an event known to be of that kind. */
bool chunk_add_alloc(chunk *self, const event *next);
bool chunk_add_free(chunk *self, const event *next);

/* The same again, for an event in no call that needs no marker but for its thread:
 * chunk_is_at must hold for its time, and for an allocation, chunk_expects for its block. */
bool chunk_add_plain_alloc(chunk *self, const event *next);
bool chunk_add_plain_free(chunk *self, const event *next);
bool chunk_is_at(const chunk *self, uint64_t time_ns);
bool chunk_expects(const chunk *self, uint64_t block);
