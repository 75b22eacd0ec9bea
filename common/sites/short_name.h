/* Function names cut down to what a person needs to tell them apart. */
#pragma once

#include "common/base/base.h"

typedef struct {
    char *text;          /* the caller frees it */
    bool had_parameters; /* as the symbols of C++ have, and those of Rust and C have not */
    const char *trait;   /* where the full name has the path of its Rust trait, or NULL */
} short_name;

/* Drops the return type, parameters, template arguments, ABI tags, inline namespaces and Rust hash
 * of a demangled name, so that all instances of one function get the same result:
 * "std::vector::push_back", "main::{lambda}", "<app::Row as Clone>::clone". */
short_name shorten_name(const char *function);

/* What follows the last "::" of a short name. */
const char *name_last_component(const char *name);
