#include "analyzer/replay/call_tags.h"

#include "common/model/tag_list.h"

static uint32_t ordinal_of(const call_tags *self, uint64_t number)
{
    return number < self->ordinals.count ? self->ordinals.items[number] : 0;
}

bool call_tags_visit(void *tags, const event *events, size_t count)
{
    call_tags *self = tags;
    ARRAY_EXTEND(self->calls, 1);
    for (const event *next = events; next < events + count; next++) {
        if (next->kind == EVENT_SPAN_BEGIN && next->call != 0) {
            ARRAY_PUSH(self->calls)->parent = ordinal_of(self, next->parent_call);
            ARRAY_EXTEND(self->ordinals, (size_t)next->call + 1);
            self->ordinals.items[next->call] = (uint32_t)self->calls.count - 1;
        } else if (next->kind == EVENT_SPAN_TAG && ordinal_of(self, next->call) != 0 &&
                   tag_has_key_of(next->text, self->key)) {
            self->calls.items[ordinal_of(self, next->call)].text =
                string_pool_number(&self->texts, next->text);
        }
    }
    return true;
}

uint32_t call_tags_of(call_tags *self, uint64_t ordinal)
{
    if (ordinal >= self->calls.count)
        return 0;
    tagged_call *calls = self->calls.items, *call = &calls[ordinal];
    for (; call->text == 0 && call->parent != 0; call->parent = calls[call->parent].parent)
        call->text = calls[call->parent].text;
    return call->text;
}

void call_tags_free(call_tags *self)
{
    string_pool_free(&self->texts);
    ARRAY_FREE(self->calls);
    ARRAY_FREE(self->ordinals);
}
