/* Reads a command line by a table of options, with getopt_long. The same table gives --help and
 * says which options go together. */
#pragma once

#include "common/base/base.h"

typedef struct option_spec option_spec;

/* Checks an option's value and stores it in `field`. An error names the option. */
typedef bool option_reader(const option_spec *spec, const char *value, void *field, error *failure);

struct option_spec {
    const char *name;       /* "--output" */
    const char *value_name; /* "FILE"; NULL if it takes no value */
    option_reader *read;
    const char *help;
    const char *heading; /* starts a group in --help */
    char letter;
    bool once;            /* giving it twice is an error */
    bool is_list;         /* giving it again adds to its `variable`, after a comma */
    const char *implied;  /* the value of an option that takes none; NULL stands for "1" */
    const char *variable; /* of the environment, which the option sets to its value */
    size_t offset, size;  /* of its field in the command's struct */

    /* For numbers, sizes and times: the range, and how an error describes it. */
    uint64_t least, most;
    const char *wanted;

    /* A mode is a bit that the command defines, for an option that changes what others mean. */
    unsigned mode;    /* the one that this option turns on */
    unsigned needs;   /* the one without which it would be ignored */
    unsigned refuses; /* all those in which it would be ignored */
    const char *does; /* with `mode`, why others are refused: "writes no report"; or NULL */
    const char *kind; /* what a refusal calls options like this one: "filters"; or NULL */
};

#define OPTION_FIELD(type, member)                                                                 \
    .offset = offsetof(type, member), .size = sizeof(((type *)0)->member)

option_reader option_switch;   /* a bool, from 0, 1, no, yes, off, on, false or true */
option_reader option_text;     /* a string, which is not copied */
option_reader option_number;   /* an integer of 32 or 64 bits, from plain digits */
option_reader option_size;     /* the same, from "512KiB" */
option_reader option_duration; /* nanoseconds, from "1.5s" */
option_reader option_moments;  /* adds to a wire_moments, from "peak,rss=90%" */

/* Ends a reader: stores `number` if it `is_valid` and in the option's range, or else fails. */
bool option_store(const option_spec *spec, const char *value, bool is_valid, uint64_t number,
                  void *field, error *failure);

typedef struct {
    const option_spec *specs; /* ended by one whose name is NULL */
    /* Reads each word that is no option. If this is NULL, the first such word ends the options. */
    const option_spec *operand;
    void *values; /* the command's struct */

    ARRAY(const option_spec *) given; /* each once; the caller may add others, and frees it */
    char **rest;                      /* the words that were not read */
} option_parser;

/* Names must be spelled in full, so that a new option never breaks a script. */
bool options_parse(option_parser *self, int count, char **arguments, error *failure);

bool options_have(const option_parser *self, const char *name);

/* Refuses an option that would be ignored, so that nobody trusts an answer that lacks it. */
bool options_check_modes(const option_parser *self, error *failure);

void options_write_help(FILE *out, const option_spec *specs);
