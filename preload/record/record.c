#include "preload/record/record.h"

#include "preload/core/gate.h"
#include "preload/core/run.h"
#include "preload/record/annotate.h"
#include "preload/record/announce.h"
#include "preload/unwind/rules.h"

static void count_verified(bool right)
{
    atomic_fetch_add_explicit(&shim.control->verified_stacks, 1, memory_order_relaxed);
    atomic_fetch_add_explicit(&shim.control->wrong_stacks, !right, memory_order_relaxed);
}

NOINLINE void record_verify_stack(const producer *self, const remembered_stack *known)
{
    count_verified(verify_remembered(&self->stacks, known));
}

/* Sends the frames that differ from those of the lane's last stack. */
static bool send_frames(lane *out, const stack_memory *stacks, stack_trace trace)
{
    uint32_t sent = trace.kept;
    do {
        uint32_t count = trace.depth - sent;
        count = count < WIRE_STACK_RECORD_FRAMES ? count : WIRE_STACK_RECORD_FRAMES;
        /* This checks the stamp again: another thread may just have announced one of the modules.
         */
        if (!lane_prepare(out, 2 + count + LANE_RECORD_WORDS))
            return false;
        out->cursor[0] = wire_header(RECORD_STACK, trace.id, count);
        out->cursor[1] = sent;
        for (uint32_t i = 0; i < count; i++)
            out->cursor[2 + i] = stacks->frames[sent + i].at.ip;
        if (sent == 0 && stacks->ends_early)
            out->cursor[2] |= WIRE_ENDS_EARLY;
        lane_publish(out, 2 + count);
        sent += count;
    } while (sent < trace.depth);
    return true;
}

typedef struct {
    lane *out;
    uintptr_t return_address;
} rule_question;

static unwind_rule decode_rule(const uint64_t *reply)
{
    uint64_t base = reply[WIRE_CFA_REGISTER];
    if (base != ARCH_REGISTER_SP && base != ARCH_REGISTER_BP)
        return (unwind_rule){.kind = RULE_GUESS};
    return cfi_plain_rule(base == ARCH_REGISTER_BP, (int32_t)reply[WIRE_CFA_OFFSET],
                          (int32_t)reply[WIRE_RETURN_OFFSET],
                          (int32_t)reply[WIRE_FRAME_POINTER_OFFSET]);
}

/* Asks the recorder for an unwind rule that is not in the program's memory: one of .debug_frame,
 * which may be packed or in another file. Replaces the RULE_UNASKED, with a guess if nothing better
 * is known. The module must have been announced. */
static void ask_rule(void *argument)
{
    const rule_question *self = argument;
    known_module *module = modules_find(self->return_address - 1);
    uint64_t answer = module != NULL ? module->unwind_answer : WIRE_NO_RULES;
    const uint64_t *reply = self->out->ring->figures;
    if (module != NULL && answer != WIRE_NO_RULES && answer != WIRE_GO_CODE) {
        message request = {REQUEST_UNWIND, .arguments = {self->return_address, ARCH_REGISTER_BP}};
        answer = lane_request(self->out, &request) ? reply[WIRE_UNWIND_ANSWER] : WIRE_NO_RULES;
        module->unwind_answer = (uint8_t)answer;
    }
    rule_kind kind = answer == WIRE_GO_CODE     ? RULE_CHAIN
                     : answer == WIRE_OUTERMOST ? RULE_END
                                                : RULE_GUESS;
    rules_set(self->return_address,
              answer == WIRE_RULE ? decode_rule(reply) : (unwind_rule){.kind = kind});
}

static NOINLINE uint32_t record_new_stack(producer *self, uintptr_t ip, uintptr_t sp, uintptr_t bp,
                                          uint16_t *place)
{
    stack_trace trace = stack_walk(&self->stacks, ip, sp, bp, place);
    while (UNLIKELY(trace.unasked != 0)) {
        announce_new_modules(&self->lane);
        shim_guarded(ask_rule, &(rule_question){&self->lane, trace.unasked});
        trace = stack_walk(&self->stacks, ip, sp, bp, place);
    }
    if (UNLIKELY(trace.depth == 0)) {
        run_give_up("out of memory");
        return RECORD_NO_STACK;
    }
    announce_new_modules(&self->lane);
    if (!send_frames(&self->lane, &self->stacks, trace))
        return RECORD_NO_STACK;
    if (UNLIKELY(shim.inspects))
        self->called[trace.id] = CALLED_malloc;
    if (UNLIKELY(shim.verify) && !trace.shortened)
        count_verified(verify_walked(self->stacks.frames, trace.depth));
    return trace.id;
}

NOINLINE uint32_t record_find_stack(producer *self, uintptr_t ip, uintptr_t sp, uintptr_t bp)
{
    SHIM_ASSERT(self->lane.busy != 0);
    uint16_t *place;
    const remembered_stack *known = stack_search(&self->stacks, ip, sp, &place);
    return known != NULL ? record_id_of(self, known) : record_new_stack(self, ip, sp, bp, place);
}

/* Sends the thread's allocation function if the stack had another. Leaves the lane ready for one
 * record; or else leaves the producer and returns NULL. */
static NOINLINE producer *send_function(producer *self, uint32_t stack)
{
    uint8_t called = this_thread.called;
    this_thread.called = CALLED_malloc;
    if (self->called[stack] == called)
        return self;
    if (!lane_prepare(&self->lane, 1 + LANE_RECORD_WORDS)) {
        producer_leave(self);
        return NULL;
    }
    self->lane.cursor[0] = wire_header(RECORD_FUNCTION, stack, self->called[stack] = called);
    lane_publish(&self->lane, 1);
    return self;
}

/* See wire_segment. A picked block stands for at most its size and one interval of sampling. */
static void spend_credit(size_t size)
{
    int64_t spent_bytes = (int64_t)(size + shim.sample_bytes);
    wire_segment *header = shim.process->first_segment; /* NULL if a signal handler has forked */
    if (header != NULL && atomic_fetch_sub_explicit(&header->credit_bytes, spent_bytes,
                                                    memory_order_relaxed) < spent_bytes)
        producer_request(&(message){.kind = REQUEST_MOMENT});
}

void *record_allocation(void *block, size_t size, uint64_t replaced, uintptr_t ip, uintptr_t sp,
                        uintptr_t bp)
{
    if (UNLIKELY(size > WIRE_MAX_VALUE) && replaced != 0) {
        record_bare_realloc(replaced, size);
        replaced = 0;
    }
    uint32_t stack;
    producer *self = record_enter((frame_registers){ip, sp, bp}, &stack);
    if (UNLIKELY(shim.inspects) && self != NULL)
        self = send_function(self, stack);
    if (UNLIKELY(self == NULL)) {
        if (replaced != 0)
            record_bare_realloc(replaced, size);
        return block;
    }
    if (UNLIKELY(shim.sample_bytes != 0))
        sample_hold(block);
    uint64_t *words = self->lane.cursor;
    words[0] = wire_header(replaced != 0 ? RECORD_REALLOC : RECORD_ALLOC, stack, size);
    words[1] = (uintptr_t)block;
    words[2] = replaced;
    if (UNLIKELY(size > WIRE_MAX_VALUE)) {
        words[0] = wire_header(RECORD_HUGE_ALLOC, stack, 0);
        words[2] = size;
    }
    lane_publish(&self->lane, 2 + (words[2] != 0));
    producer_leave(self);
    if (UNLIKELY(this_thread.ignoring_depth > 0))
        annotate(ANNOTATE_IGNORED, block, 0);
    if (UNLIKELY(shim.has_credit))
        spend_credit(size);
    return block;
}

void record_bare_realloc(uint64_t replaced, size_t size)
{
    producer *self = producer_enter();
    if (self != NULL) {
        self->lane.cursor[0] =
            wire_header(RECORD_REALLOC, 0, size > WIRE_MAX_VALUE ? WIRE_MAX_VALUE : size);
        self->lane.cursor[1] = 0;
        self->lane.cursor[2] = replaced;
        lane_publish(&self->lane, 3);
        producer_leave(self);
    }
}

void record_message(message *content, frame_registers caller)
{
    ENTERED producer *self = record_identify(producer_enter(), caller, &content->stack);
    if (self != NULL)
        lane_send(&self->lane, content);
}

void record_failure_of(size_t size, frame_registers caller)
{
    if (size == 0 || !producer_counts(FOLLOW_ALLOCATIONS))
        return;
    /* The flag only picks one thread, so it is relaxed. */
    bool is_first =
        !atomic_exchange_explicit(&shim.process->has_failed, true, memory_order_relaxed);
    void *room = is_first ? shim.spare_room : NULL;
    if (room != NULL) {
        shim.spare_room = NULL;
        system_unmap(room, SPARE_ROOM_BYTES);
    }
    record_message(&(message){MESSAGE_FAILURE, .arguments = {size}}, caller);
    if (is_first) { /* the recorder reads the process's limits meanwhile */
        producer_request(&(message){REQUEST_MOMENT, .arguments = {true}});
        if (shim.inspects)
            gate_pass();
    }
}

/* The recorder drops the shim's own frames from the stack, so the hooks need not pass a caller. */
NOINLINE void *record_failure(size_t size)
{
    record_failure_of(size, ARCH_CALLER());
    return NULL;
}
