/* Sizes, counts and times, as people type and read them. Independent of the locale. */
#pragma once

#include <stdint.h>

#include "common/base/error.h"

/* Returned by value, so that `format_bytes(n).text` can be an argument of printf. */
typedef struct {
    char text[32];
} quantity;

quantity format_bytes(uint64_t size_bytes);     /* "512 B", "31.0 MiB" */
quantity format_count(uint64_t count);          /* "462,033" */
quantity format_duration(uint64_t duration_ns); /* "85 ns", "1.2 ms", "0.61 s" */

/* Reads the whole of `text`: "4096", "512KiB", "1.5 MB". An error quotes it and names the cause. */
bool parse_size(const char *text, uint64_t *size_bytes, error *failure);

/* The same, but a bare K, M or G, which parse_size takes as a power of 1,024, is ambiguous. */
bool parse_exact_size(const char *text, uint64_t *size_bytes, error *failure);

/* Reads a whole number with no unit: "12", "1_000", "1,000,000". "1,900" is ambiguous. */
bool parse_count(const char *text, uint64_t *count, error *failure);

/* Reads "1.5s", "200ms", "5min" or "1h". A bare number is in seconds. */
bool parse_duration(const char *text, uint64_t *duration_ns);
