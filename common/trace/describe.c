/* The part of tracer.h that describes stopped threads to an inspection. */
#include "common/trace/tracer.h"

/* Adds a thread's vector registers. Returns false if they cannot be read, or the window is full. */
static bool add_vector_words(const traced_thread *thread, wire_window *window, size_t *word_count,
                             wire_thread *out)
{
    static cpu_context context;
    if (!cpu_save_vectors(thread->tid, &context))
        return false;
    address_range live =
        thread->call.number >= 0 ? cpu_vectors_kept : (address_range){0, context.vector_bytes};
    out->first_vector_word = (uint32_t)*word_count;
    for (uint64_t offset = 0, word; offset + sizeof word <= live.size; offset += sizeof word) {
        memcpy(&word, context.vector + live.start + offset, sizeof word);
        if (word != 0 && *word_count == WINDOW_VECTOR_WORDS)
            return false;
        if (word != 0)
            window->vector_words[(*word_count)++] = word;
    }
    out->vector_word_count = (uint32_t)*word_count - out->first_vector_word;
    return true;
}

void tracer_describe(const tracer *self, bool foreign_pids, wire_window *window)
{
    size_t word_count = 0;
    uint32_t count = window->thread_count;
    for (size_t i = 0; i < self->threads.count && count < WINDOW_THREADS; i++) {
        const traced_thread *thread = &self->threads.items[i];
        if (thread->status != THREAD_STOPPED)
            continue;
        wire_thread *out = &window->threads[count++];
        *out = (wire_thread){.tid = foreign_pids ? proc_own_tid(thread->tid) : thread->tid,
                             .thread_pointer = cpu_thread_pointer(thread->tid, &thread->registers),
                             .stack_start = cpu_free_stack(&thread->registers)};
        memcpy(out->registers, &thread->registers, sizeof out->registers);
        out->stopped = add_vector_words(thread, window, &word_count, out);
    }
    window->thread_count = count;
}
