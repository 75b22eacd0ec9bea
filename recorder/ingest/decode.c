#include "recorder/ingest/decode.h"

enum { PUBLISH_WORDS = 8192, PREFETCH_WORDS = 256, STRETCH_WORDS = 128, LINE_WORDS = 8 };

#define RARE __attribute__((noinline))

/* Each word is read once: the program could change it between two looks. */
typedef const volatile uint64_t ring_word;

static void publish_tail(ring *source)
{
    if (source->published_tail == source->tail)
        return;
    source->published_tail = source->tail;
    /* Sequentially consistent, like the shim's store of `waiting` and its look at the tail. */
    atomic_store_explicit(&source->shared->tail, source->tail, memory_order_seq_cst);
    if (atomic_load_explicit(&source->shared->waiting, memory_order_seq_cst) &&
        atomic_exchange_explicit(&source->shared->waiting, false, memory_order_seq_cst))
        system_wake(&source->shared->tail);
}

RARE void decode_reject(ring_decoder *self, const ring *source)
{
    if (decode_is_damaged(self))
        return;
    error_set(&self->damage,
              "process %d overwrote the profiler's shared memory; recording ended there",
              source->image->pid);
}

/* The record of a free has no room for a tag, so it would never find such a block. */
static bool is_tagged_at(ring_word *address)
{
    return ARCH_TAG_BITS != 0 && (*address & ARCH_TAG_BITS) != 0;
}

static bool define_stack(interner *ids, ring *source, uint64_t header, ring_word *words)
{
    uint64_t kept = words[0], count = wire_value(header);
    if (kept > source->frames.count || kept + count > WIRE_MAX_FRAMES)
        return false;
    if (kept + count > source->frames.capacity)
        ARRAY_EXTEND(source->frames, kept + count);
    source->frames.count = kept + count;
    uint32_t stack = kept > 0 ? source->frames.items[kept - 1] : 0;
    for (uint64_t i = 0; i < count; i++)
        source->frames.items[kept + i] = stack =
            code_stack(ids, &source->image->code, stack, words[1 + i] & ~WIRE_ENDS_EARLY);
    if (kept == 0 && count > 0 && (words[1] & WIRE_ENDS_EARLY) != 0)
        code_note_early_end(&source->image->code, source->frames.items[0]);
    if (wire_stack(header) >= source->stacks.count)
        ARRAY_EXTEND(source->stacks, wire_stack(header) + 1);
    source->stacks.items[wire_stack(header)] = (known_stack){.stack = stack};
    return true;
}

static size_t decode_message(ring_decoder *self, ring *source, uint64_t header, ring_word *words,
                             size_t available)
{
    message content;
    content.length = wire_value(header);
    size_t length = WIRE_MESSAGE_WORDS + (content.length + 7) / 8;
    if (content.length > WIRE_MAX_TEXT || length > available)
        return 0;
    content.kind = wire_kind(header);
    content.stack = wire_stack(header) < source->stacks.count
                        ? source->stacks.items[wire_stack(header)].stack
                        : 0;
    for (size_t i = 1; i < WIRE_MESSAGE_WORDS; i++)
        content.arguments[i - 1] = words[i];
    for (size_t i = 0; i < content.length; i++)
        content.text[i] = ((const volatile char *)(words + WIRE_MESSAGE_WORDS))[i];
    content.text[content.length] = '\0';
    return messages_handle(&self->targets, source, &content) ? length : 0;
}

static void count_progress(event_accounts *accounts, ring *source, uint64_t name_id)
{
    const char *name = names_text(&source->image->spans.names, accounts->draft, name_id);
    event next = blocks_charge(accounts, source->thread, 0, ORIGIN_PROGRESS, name);
    next.kind = EVENT_AMOUNT;
    next.count = 1;
    sink_emit(&accounts->sink, next);
}

/* The kinds that are not worth inlining. Returns the record's length, or 0 if it is invalid. */
static RARE size_t decode_other(ring_decoder *self, ring *source, uint64_t header, ring_word *words,
                                size_t available)
{
    static const uint8_t lengths[MESSAGE_START] = {
        [RECORD_STACK] = 2,     [RECORD_TIME] = 2,          [RECORD_SPAN_BEGIN] = 3,
        [RECORD_SPAN_END] = 3,  [RECORD_CONTEXT] = 2,       [RECORD_PROGRESS] = 1,
        [RECORD_REALLOC] = 3,   [RECORD_REALLOC_BEGIN] = 1, [RECORD_FUNCTION] = 1,
        [RECORD_HUGE_ALLOC] = 3};
    record_kind kind = wire_kind(header);
    uint64_t value = wire_value(header);
    event_accounts *accounts = self->targets.accounts;
    if (kind >= MESSAGE_START)
        return decode_message(self, source, header, words, available);
    size_t length = lengths[kind] + (kind == RECORD_STACK ? value : 0);
    if (length > available || (source->thread->id == 0 && kind != RECORD_TIME))
        return 0;
    if ((kind == RECORD_ALLOC || kind == RECORD_REALLOC || kind == RECORD_HUGE_ALLOC) &&
        available > 1 && is_tagged_at(words + 1)) {
        error_set(&self->damage,
                  "process %d has tagged heap pointers, which cannot be followed: turn tagging off "
                  "(for glibc, glibc.mem.tagging in GLIBC_TUNABLES)",
                  source->image->pid);
        return 0;
    }
    switch (kind) {
    case RECORD_STACK:
        return define_stack(&self->targets.draft->ids, source, header, words + 1) ? length : 0;
    case RECORD_SPAN_BEGIN:
        scopes_begin(&accounts->spans, &source->image->spans, source->thread, value, words[1],
                     words[2]);
        return length;
    case RECORD_SPAN_END:
        scopes_end(&accounts->spans, &source->image->spans, source->thread, value, words[1],
                   words[2], &source->judged);
        return length;
    case RECORD_REALLOC: {
        uint64_t address = words[1];
        if (address != 0 && wire_stack(header) >= source->stacks.count)
            return 0;
        blocks_reallocate(accounts, source->thread,
                          address != 0 ? &source->stacks.items[wire_stack(header)] : NULL, value,
                          address, words[2]);
        return length;
    }
    case RECORD_HUGE_ALLOC: {
        uint64_t size = words[2];
        if (wire_stack(header) >= source->stacks.count || size >> ARCH_ADDRESS_BITS != 0)
            return 0;
        blocks_allocate(accounts, source->thread, &source->stacks.items[wire_stack(header)], size,
                        words[1]);
        return length;
    }
    case RECORD_REALLOC_BEGIN:
        blocks_begin_realloc(accounts, source->thread, header);
        return length;
    case RECORD_TIME:
        sink_advance(&accounts->sink, clock_to_ns(self->targets.clock, words[1]));
        return length;
    case RECORD_CONTEXT:
        scopes_set_context(&accounts->spans, &source->image->spans, source->thread, words[1],
                           value != 0);
        return length;
    case RECORD_FUNCTION: {
        if (wire_stack(header) >= source->stacks.count || value >= CALLED_KINDS)
            return 0;
        known_stack *known = &source->stacks.items[wire_stack(header)];
        *known = (known_stack){.stack = known->stack, .called = (uint16_t)value};
        return length;
    }
    case RECORD_PROGRESS:
        count_progress(accounts, source, value);
        return length;
    default:
        return 0;
    }
}

/* Prefetches the table entries that the coming records will touch. It does not parse them: any word
 * that looks like a free, or follows one that looks like an allocation or a realloc, is taken for
 * an address. A mistake costs only a needless prefetch. */
static void prefetch_blocks(heap *blocks, ring_word *next, ring_word *end)
{
    uint64_t addresses[STRETCH_WORDS];
    size_t count = 0;
    for (bool is_address = false; next < end; next++) {
        uint64_t word = *next;
        bool is_free = wire_kind(word) == RECORD_FREE;
        addresses[count] = is_free ? wire_free_address(word) : word;
        count += is_free | is_address;
        is_address = (uint64_t)(1 << RECORD_ALLOC | 1 << RECORD_REALLOC) >> wire_kind(word) & 1;
    }
    heap_prefetch(blocks, addresses, count);
}

static ring_word *words_of(const ring *source)
{
    return (ring_word *)(source->shared + 1);
}

static void end_stretch(ring_decoder *self, ring *source)
{
    if (source->next == NULL)
        return;
    uint32_t tail = (uint32_t)(source->next - words_of(source));
    self->words_read += tail - source->tail;
    source->tail = tail;
    source->next = source->pause = source->end = NULL;
}

RARE void decode_set_aside(ring_decoder *self, ring *source)
{
    end_stretch(self, source);
    publish_tail(source);
}

/* Does all that need not be done for each record. Returns false if there is no more to read, or
 * the ring is damaged. */
static RARE bool begin_stretch(ring_decoder *self, ring *source)
{
    assert(source->head < source->capacity_words); /* the private copy, which the caller checked */
    for (end_stretch(self, source); source->tail != source->head && !source->image->ended;) {
        if (source->tail - source->published_tail >= PUBLISH_WORDS)
            publish_tail(source);
        ring_word *next = words_of(source) + source->tail;
        size_t available =
            (source->head > source->tail ? source->head : source->capacity_words) - source->tail;
        uint64_t header = available > 0 ? *next : 0;
        if (wire_kind(header) == RECORD_WRAP && source->head < source->tail) {
            source->tail = 0;
            continue;
        }
        /* Until its thread is introduced, a ring has no events. Those with a stack fail for want
         * of one, and the others but for a free are refused by decode_other. */
        bool is_anonymous = source->thread->id == 0;
        if (available == 0 || wire_kind(header) == RECORD_WRAP ||
            (is_anonymous && wire_kind(header) == RECORD_FREE))
            break;
        source->next = next;
        source->end = next + available;
        source->pause = next + (is_anonymous ? 1 : number_min(available, STRETCH_WORDS));
        for (size_t i = 0; i < STRETCH_WORDS; i += LINE_WORDS)
            __builtin_prefetch((const void *)(next + PREFETCH_WORDS + i));
        if (heap_wants_prefetch(source->image->blocks.live))
            prefetch_blocks(source->image->blocks.live, next, source->pause);
        return true;
    }
    if (source->tail != source->head && !source->image->ended)
        decode_reject(self, source);
    return false;
}

static decode_result end_turn(ring *source, ring_word *next)
{
    source->next = next;
    __builtin_prefetch((const void *)(next + 2 * (size_t)LINE_WORDS)); /* for later turns */
    return DECODE_NEW_STAMP;
}

decode_result decode_run(ring_decoder *self, ring *source)
{
    event_accounts *accounts = self->targets.accounts;
    for (ring_word *next = source->next;;) {
        if (__builtin_expect((uintptr_t)next >= (uintptr_t)source->pause, 0)) {
            source->next = next;
            if (!begin_stretch(self, source))
                return decode_is_damaged(self) ? DECODE_DAMAGED : DECODE_DRAINED;
            next = source->next;
        }
        uint64_t header = *next;
        record_kind kind = wire_kind(header);
        uint32_t stack = wire_stack(header);
        if (kind == RECORD_FREE) {
            blocks_free(accounts, source->thread, header);
            next++;
        } else if (kind == RECORD_ALLOC && stack < source->stacks.count && next + 1 < source->end &&
                   !is_tagged_at(next + 1)) {
            blocks_allocate(accounts, source->thread, &source->stacks.items[stack],
                            wire_value(header), next[1]);
            next += 2;
        } else if (kind == RECORD_TICKS) {
            source->place = wire_ticks(header);
            return end_turn(source, next + 1);
        } else if (kind == RECORD_STAMP && next + 1 < source->end) {
            source->stamp = next[1];
            source->place = source->stamp & WIRE_STAMP_TIMED ? 0 : source->stamp;
            return end_turn(source, next + 2);
        } else if (kind == RECORD_COPY && stack < source->stacks.count) {
            blocks_copy(accounts, source->thread, &source->stacks.items[stack], wire_value(header));
            next++;
        } else if (kind == RECORD_REALLOC && stack < source->stacks.count &&
                   next + 2 < source->end && !is_tagged_at(next + 1)) {
            blocks_reallocate(accounts, source->thread, &source->stacks.items[stack],
                              wire_value(header), next[1], next[2]);
            next += 3;
        } else if (kind == RECORD_WRAP) {
            source->pause = next;
        } else {
            size_t length = decode_other(self, source, header, next, (size_t)(source->end - next));
            if (length == 0) {
                decode_reject(self, source);
                return DECODE_DAMAGED;
            }
            next += length;
        }
    }
}
