/* Unsigned LEB128 integers. The caller sees to it that VARINT_MAX_BYTES can be touched. */
#pragma once

#include <endian.h>

#include "common/base/base.h"

enum { VARINT_MAX_BYTES = 10 };

/* Returns the end of what it wrote. */
static inline uint8_t *varint_put(uint8_t *out, uint64_t value)
{
    /* One byte or two is a coin toss on real data, so that choice is made without a branch. */
    while (__builtin_expect(value >= 1 << 14, 0)) {
        *out++ = (uint8_t)(value | 0x80);
        value >>= 7;
    }
    uint64_t high = value & 0x3f80, more = high != 0;
    uint16_t bytes = htole16((uint16_t)(value + high + (more << 7)));
    memcpy(out, &bytes, sizeof bytes);
    return out + 1 + more;
}

/* Reads a value and moves `*cursor` past it. Malformed input gives some value. */
static inline uint64_t varint_get(const uint8_t **cursor)
{
    const uint8_t *in = *cursor;
    uint64_t first = in[0], second = in[1];
    if (__builtin_expect((first & second) < 0x80, 1)) {
        uint64_t more = first >> 7;
        *cursor = in + 1 + more;
        return (first & 0x7f) | (second << 7 & -more);
    }
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        value |= (uint64_t)(*in & 0x7f) << shift;
        if (*in++ < 0x80)
            break;
    }
    *cursor = in;
    return value;
}

/* Maps the wrapping differences 0, -1, 1, -2... to 0, 1, 2, 3..., and back. */
static inline uint64_t zigzag(uint64_t difference)
{
    return difference << 1 ^ -(difference >> 63);
}

static inline uint64_t unzigzag(uint64_t value)
{
    return value >> 1 ^ -(value & 1);
}
