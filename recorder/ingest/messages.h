/* Hands each of the rarer records to the module that it concerns. common/wire/wire.h lists their
 * fields. */
#pragma once

#include "recorder/inspect/inspector.h"
#include "recorder/patch/plans.h"
#include "recorder/processes/exits.h"
#include "recorder/processes/rss.h"
#include "recorder/processes/tasks.h"

/* The modules that messages go to, and that a commit gathers its figures from. */
typedef struct {
    profile_draft *draft;
    const run_clock *clock;
    event_accounts *accounts;
    module_table *modules;
    plan_table *plans;
    image_table *images;
    task_table *tasks;
    rss_monitor *rss;
    exit_queue *exits;
    inspector *inspector;
    wire_control *control;
    const error *damage; /* the decoder's */
} message_targets;

/* A private copy of a message. */
typedef struct {
    record_kind kind;
    uint32_t stack; /* of the catalog */
    uint64_t arguments[WIRE_MESSAGE_WORDS - 1];
    size_t length;
    char text[WIRE_MAX_TEXT + 1]; /* may hold NULs, and has one after `length` */
} message;

/* Returns false if the message is invalid. */
bool messages_handle(const message_targets *self, ring *source, message *content);

/* Names an instant, as the ring's thread would. */
void messages_add_mark(const message_targets *self, const ring *source, uint64_t ticks,
                       const char *name);

/* Has the writer commit all that has been read. Returns without waiting. The replies are given once
 * the commit is done; `final` closes the file.
 */
void commit_profile(const message_targets *self, bool final, const reply *answers,
                    size_t answer_count);
