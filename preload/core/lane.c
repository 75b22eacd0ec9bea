#include "preload/core/lane.h"

#include "preload/core/run.h"

enum {
    FIRST_EXTENT_WORDS = 4096,
    /* A stamp with its ticks, a time and a wrap may come before any record. */
    STAMP_WORDS = 3,
    PREFIX_WORDS = STAMP_WORDS + 3,
    /* The clock is read once in a stride, which lengthens while strides are quick. A tick is
     * between a quarter of a nanosecond and one. */
    MAX_STRIDE_WORDS = 256,
    QUICK_STRIDE_TICKS = 1 << 15,
    TIME_STEP_TICKS = 1 << 16,
    BURST_STRIDE_WORDS = 8,
    /* With this much unread, a napping recorder is woken. */
    BACKLOG_WORDS = 1 << 15,
};

static _Atomic uint32_t alert_count; /* released before the stamp counter moves on a round */

void lane_open(lane *self, wire_ring *ring, size_t ring_bytes)
{
    SHIM_ASSERT(wire_ring_words(ring_bytes) >= FIRST_EXTENT_WORDS);
    self->ring = ring;
    self->counter = &shim.control->counter;
    self->capacity_words = wire_ring_words(ring_bytes);
    self->extent_words = FIRST_EXTENT_WORDS;
}

void lane_reset(lane *self)
{
    self->cursor = lane_words(self) + atomic_load_explicit(&self->ring->head, memory_order_relaxed);
    self->limit = NULL;
    self->stamp = 0;
    self->stride_words = 1;
    self->busy = 0;
}

void lane_orphan(lane *self)
{
    /* The rings of one segment share pages, some of which may be mapped by now. */
    uintptr_t page_bytes = arch_page_bytes(), page = (uintptr_t)self->ring & -page_bytes;
    for (; page < (uintptr_t)(lane_words(self) + self->extent_words); page += page_bytes)
        SYSCALL(mmap, page, page_bytes, PROT_READ | PROT_WRITE,
                MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    atomic_store_explicit(&self->ring->closed, true, memory_order_relaxed);
    self->limit = NULL;
}

static uint32_t load_tail(const lane *self)
{
    /* Pairs with the recorder's store, once it has read the words before the tail. */
    return atomic_load_explicit(&self->ring->tail, memory_order_acquire);
}

static bool has_reader(const lane *self)
{
    return run_is_alive() && !atomic_load_explicit(&self->ring->closed, memory_order_relaxed);
}

static bool wait_for_recorder(lane *self, uint32_t tail)
{
    uint64_t start_ticks = control_ticks(shim.control);
    /* Sequentially consistent, like the recorder's store of the tail and its look at this flag. */
    atomic_store_explicit(&self->ring->waiting, true, memory_order_seq_cst);
    control_ring_doorbell(shim.control);
    control_wait(shim.control, &self->ring->tail, tail);
    atomic_fetch_add_explicit(&shim.control->waited_ticks,
                              control_ticks(shim.control) - start_ticks, memory_order_relaxed);
    return has_reader(self);
}

static void extend(lane *self)
{
    uint32_t doubled = self->extent_words * 2;
    self->extent_words = doubled < self->capacity_words ? doubled : self->capacity_words;
    atomic_store_explicit(&self->ring->extent_words, self->extent_words, memory_order_relaxed);
}

/* Returns how many words are free at the cursor, which is more than `words`; or 0 if recording has
 * ended. Only the start of a ring is used while the recorder keeps up, so that the rest of it never
 * becomes resident. */
static uint32_t make_room(lane *self, uint32_t words)
{
    for (bool extended = false;;) {
        uint32_t head = (uint32_t)(self->cursor - lane_words(self)), tail = load_tail(self);
        uint32_t room = (tail > head ? tail : self->extent_words) - head;
        uint32_t unread = tail > head ? self->extent_words - room : head - tail;
        if (room > words) {
            if (unread > BACKLOG_WORDS &&
                atomic_load_explicit(&shim.control->pace, memory_order_relaxed) != RECORDER_BUSY)
                control_ring_doorbell(shim.control);
            return room;
        }
        bool can_extend = self->extent_words < self->capacity_words;
        if (tail <= head && can_extend && tail < head / 2 + words) {
            extend(self);
        } else if (tail <= head && tail > words) {
            *self->cursor = wire_header(RECORD_WRAP, 0, 0);
            self->cursor = lane_words(self);
            lane_publish(self, 0);
        } else {
            if (can_extend && !extended)
                extend(self);
            extended = true;
            if (!wait_for_recorder(self, tail))
                return 0;
        }
    }
}

static void put_pair(lane *self, record_kind kind, uint64_t word)
{
    self->cursor[0] = wire_header(kind, 0, 0);
    self->cursor[1] = word;
    lane_publish(self, 2);
}

/* Returns whether a new round has begun since the lane's last stamp. */
static bool restamp(lane *self)
{
    /* Both pair with the increment that begins a round, in the recorder or in lane_alert_all. */
    _Atomic uint64_t *counter = &shim.control->counter;
    uint64_t stamp = atomic_load_explicit(counter, memory_order_acquire), old = self->stamp;
    if (!(stamp & WIRE_STAMP_TIMED))
        stamp = atomic_fetch_add_explicit(counter, WIRE_STAMP_STEP, memory_order_acq_rel) +
                WIRE_STAMP_STEP;
    /* Without its flag, a timed stamp never equals the counter, so each event comes here. */
    self->stamp = stamp & ~(uint64_t)WIRE_STAMP_TIMED;
    if (self->stamp != old)
        put_pair(self, RECORD_STAMP, stamp);
    if (stamp & WIRE_STAMP_TIMED) {
        self->cursor[0] = wire_ticks_header(arch_cycles_in_order() - shim.control->start_ticks);
        lane_publish(self, 1);
    }
    return (stamp ^ old) >= WIRE_STAMP_ROUND;
}

/* Returns whether the time has moved on by a step. */
static bool read_clock(lane *self)
{
    uint64_t now_ticks = control_ticks(shim.control);
    uint64_t stride_ticks = now_ticks - self->refreshed_ticks;
    self->refreshed_ticks = now_ticks;
    if (stride_ticks > TIME_STEP_TICKS * (uint64_t)2)
        self->stride_words = 1;
    else if (stride_ticks > QUICK_STRIDE_TICKS)
        self->stride_words = (self->stride_words + 1) / 2;
    else if (self->stride_words < MAX_STRIDE_WORDS)
        self->stride_words *= 2;
    /* After a burst the stride is long, so events that follow a pause would get an old time. The
     * recorder's rounds force a new reading of the clock, so it must not stay asleep. */
    if (self->stride_words >= BURST_STRIDE_WORDS &&
        atomic_load_explicit(&shim.control->pace, memory_order_relaxed) == RECORDER_ASLEEP)
        control_ring_doorbell(shim.control);
    if (now_ticks - self->sent_ticks < TIME_STEP_TICKS)
        return false;
    self->sent_ticks = now_ticks;
    put_pair(self, RECORD_TIME, now_ticks);
    return true;
}

NOINLINE bool lane_refresh(lane *self, uint32_t words)
{
    SHIM_ASSERT(self->ring != NULL && words + PREFIX_WORDS < FIRST_EXTENT_WORDS / 2);
    /* Often the lane is unready only because other threads are busy too, and a new stamp is all
     * that it needs. */
    if (self->cursor + words + STAMP_WORDS <= self->limit && !lane_is_ready(self) && !restamp(self))
        return true;

    self->limit = NULL;
    uint32_t room = has_reader(self) ? make_room(self, words + PREFIX_WORDS) : 0;
    if (room == 0)
        return false;
    const uint64_t *end = self->cursor + room - PREFIX_WORDS;
    arch_order_loads();
    if (atomic_load_explicit(self->counter, memory_order_relaxed) != self->stamp)
        restamp(self);
    self->time_moved |= read_clock(self);

    uint32_t alerts = atomic_load_explicit(&alert_count, memory_order_acquire);
    if (alerts != self->alerts_seen) {
        self->alerts_seen = alerts;
        self->alerted = true;
    }
    /* The writer may be in the middle of an event. Staying unready sends its next one through the
     * slow path, where it can act on the alert. */
    if (!self->alerted) {
        self->limit = self->cursor + self->stride_words;
        if (self->limit > end - LANE_RECORD_WORDS)
            self->limit = (uint64_t *)end - LANE_RECORD_WORDS;
    }
    return true;
}

bool lane_send(lane *self, const message *content)
{
    SHIM_ASSERT(content->kind >= MESSAGE_START && content->length <= WIRE_MAX_TEXT);
    uint32_t words = WIRE_MESSAGE_WORDS + (uint32_t)(content->length + 7) / 8;
    if (!lane_prepare(self, words))
        return false;
    self->cursor[0] = wire_header(content->kind, content->stack, content->length);
    for (size_t i = 1; i < WIRE_MESSAGE_WORDS; i++)
        self->cursor[i] = content->arguments[i - 1];
    bytes_copy(self->cursor + WIRE_MESSAGE_WORDS, content->text, content->length);
    lane_publish(self, words);
    return true;
}

uint32_t lane_ask(lane *self, message *request)
{
    request->arguments[2] = ++self->last_ticket;
    if (lane_send(self, request))
        control_ring_doorbell(shim.control);
    return self->last_ticket;
}

bool lane_await(lane *self, uint32_t ticket)
{
    /* Both loads pair with the release that publishes a reply. */
    uint32_t answered = atomic_load_explicit(&self->ring->ticket, memory_order_acquire);
    if (answered != ticket)
        control_wait(shim.control, &self->ring->ticket, answered);
    return atomic_load_explicit(&self->ring->ticket, memory_order_acquire) == ticket;
}

bool lane_request(lane *self, message *request)
{
    uint32_t ticket = lane_ask(self, request);
    while (!lane_await(self, ticket))
        if (!has_reader(self))
            return false;
    /* A recorder that wakes up too late answers without the events that were dropped meanwhile. */
    return !control_has_stalled(shim.control);
}

void lane_alert_all(void)
{
    atomic_fetch_add_explicit(&alert_count, 1, memory_order_release);
    atomic_fetch_add_explicit(&shim.control->counter, WIRE_STAMP_ROUND, memory_order_release);
}
