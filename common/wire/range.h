/* A range of addresses, as the shim, the recorder and the launcher all hold one. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    uint64_t start, size;
} address_range;

static inline bool range_holds(address_range self, uint64_t address)
{
    return address - self.start < self.size;
}
