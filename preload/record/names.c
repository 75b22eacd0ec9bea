#include "preload/record/names.h"

#include "preload/record/notice.h"

enum { INDEX_SIZE = 2 * WIRE_NAMES, TEXT_BATCH_BYTES = 64 * 1024 };

known_name names_by_id[WIRE_NAMES];

/* Readers take no lock: an id is released here once its entry is complete. */
static _Atomic uint16_t index_by_hash[INDEX_SIZE];
static _Atomic uint32_t name_count = 1; /* relaxed: it changes only under the shim's lock */
static char *text_batch;
static size_t text_used = TEXT_BATCH_BYTES;

typedef struct {
    const char *text;
    size_t length;
    uint32_t id;
    _Atomic uint16_t *place;
} name_search;

static void search(name_search *self)
{
    for (uint64_t i = chars_hash(self->text, self->length);; i++) {
        self->place = &index_by_hash[i % INDEX_SIZE];
        self->id = atomic_load_explicit(self->place, memory_order_acquire);
        if (self->id == 0)
            return;
        const char *known = names_by_id[self->id].text;
        if (chars_after(self->text, known) == self->text + self->length)
            return;
    }
}

static bool is_full(void)
{
    return atomic_load_explicit(&name_count, memory_order_relaxed) == WIRE_NAMES;
}

static void add(void *argument)
{
    name_search *self = argument;
    search(self);
    if (self->id != 0 || is_full())
        return;
    if (text_used + self->length + 1 > TEXT_BATCH_BYTES) {
        char *batch = system_map(TEXT_BATCH_BYTES);
        if (batch == NULL)
            return;
        text_batch = batch;
        text_used = 0;
    }
    char *copy = text_batch + text_used;
    text_used += self->length + 1;
    self->id = atomic_fetch_add_explicit(&name_count, 1, memory_order_relaxed);
    names_by_id[self->id].text = bytes_copy(copy, self->text, self->length);
    atomic_store_explicit(self->place, (uint16_t)self->id, memory_order_release);
}

bool names_send(lane *out, uint32_t id)
{
    known_name *name = &names_by_id[id];
    if (id != 0 && atomic_load_explicit(&name->sent_by, memory_order_acquire) != shim.process->id) {
        lane_send(out, &(message){MESSAGE_NAME, .arguments = {id}, .text = name->text,
                                  .length = chars_length(name->text, WIRE_MAX_NAME)});
        atomic_store_explicit(&name->sent_by, shim.process->id, memory_order_release);
    }
    /* Even if another thread sent the name, the next record must be stamped after that thread's
     * message. */
    return lane_prepare(out, LANE_RECORD_WORDS);
}

void names_forget_sent(void)
{
    for (uint32_t id = 1; id < atomic_load_explicit(&name_count, memory_order_relaxed); id++)
        atomic_store_explicit(&names_by_id[id].sent_by, 0, memory_order_relaxed);
}

NOINLINE bool names_find_slowly(lane *out, name_cache *cache, const char *name, uint32_t *id)
{
    name_search self = {.text = name != NULL ? name : "(null)"};
    self.length = chars_length(self.text, WIRE_MAX_NAME);
    if (name == NULL)
        notice_send(out, NOTICE_NULL_NAME, "");
    else if (name[self.length] != '\0')
        notice_send(out, NOTICE_LONG_NAME, name);
    search(&self);
    if (self.id == 0 && !is_full())
        shim_guarded(add, &self);
    if (self.id == 0)
        notice_send(out, NOTICE_TOO_MANY_NAMES, self.text);
    *names_cache_entry(cache, name) = (uint16_t)self.id;
    *id = self.id;
    return names_send(out, self.id);
}
