/* An answer that a process sleeps on. Either of the recorder's threads may give it. */
#pragma once

#include "common/base/base.h"
#include "common/wire/system.h"

typedef struct {
    _Atomic uint32_t *word;
    uint32_t value;
    _Atomic uint32_t *owed; /* counts the answers that keep `word` mapped; may be NULL */
} reply;

static inline void reply_give(reply answer)
{
    /* Publishes the rest of the reply to the shim's acquire. */
    atomic_store_explicit(answer.word, answer.value, memory_order_release);
    system_wake(answer.word);
    if (answer.owed != NULL)
        /* Pairs with the acquire in images_free_ended, which may then unmap `word`. */
        atomic_fetch_sub_explicit(answer.owed, 1, memory_order_release);
}
