/* Small sums on unsigned 64-bit figures. */
#pragma once

#include <stdint.h>
#include <string.h>

static inline uint64_t number_min(uint64_t first, uint64_t second)
{
    return first < second ? first : second;
}

static inline uint64_t number_max(uint64_t first, uint64_t second)
{
    return first > second ? first : second;
}

/* A difference that stops at 0. */
static inline uint64_t number_less(uint64_t value, uint64_t part)
{
    return value > part ? value - part : 0;
}

static inline uint64_t number_distance(uint64_t first, uint64_t second)
{
    return first > second ? first - second : second - first;
}

/* `alignment` is a power of two. */
static inline uint64_t number_round_up(uint64_t value, uint64_t alignment)
{
    return (value + alignment - 1) & -alignment;
}

/* Gives -1, 0 or 1, as strcmp would. Chain keys with `?:`, and swap the two to put higher first. */
static inline int number_order(uint64_t first, uint64_t second)
{
    return (first > second) - (first < second);
}

/* A sum that stops at UINT64_MAX. */
static inline uint64_t number_plus(uint64_t value, uint64_t part)
{
    return value + part < value ? UINT64_MAX : value + part;
}

/* A one-to-one hash in which every bit of the result depends on every bit of `value`. */
static inline uint64_t number_scramble(uint64_t value)
{
    value = (value + 1) * 0x9e3779b97f4a7c15;
    value = (value ^ value >> 32) * 0xd6e8feb86659fd93;
    value = (value ^ value >> 32) * 0xd6e8feb86659fd93;
    return value ^ value >> 32;
}

/* Adds bytes to a hash. */
static inline uint64_t number_hash_bytes(uint64_t hash, const void *bytes, size_t size)
{
    const uint8_t *at = bytes;
    uint64_t word;
    hash = number_scramble(hash ^ size);
    for (; size >= sizeof word; size -= sizeof word, at += sizeof word) {
        memcpy(&word, at, sizeof word);
        hash = (hash << 23 | hash >> 41) + number_scramble(word);
        hash *= 0x9e3779b97f4a7c15;
    }
    word = 0;
    memcpy(&word, at, size);
    return number_scramble(hash ^ word);
}
