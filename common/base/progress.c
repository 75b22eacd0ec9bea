#include "common/base/progress.h"

#include "common/base/clock.h"

enum { FIRST_DRAW_NS = 400000000, REDRAW_NS = 100000000 };

progress_meter progress_begin(const char *label, uint64_t total)
{
    return (progress_meter){.label = label,
                            .total = total,
                            .next_draw_ns = clock_read_ns(CLOCK_MONOTONIC) + FIRST_DRAW_NS,
                            .on_terminal = isatty(STDERR_FILENO)};
}

void progress_update(progress_meter *self, uint64_t done)
{
    if (!self->on_terminal || clock_read_ns(CLOCK_MONOTONIC) < self->next_draw_ns)
        return;
    double share = done < self->total ? (double)done / (double)self->total : 1;
    fprintf(stderr, "\r%s %3.0f%%", self->label, 100 * share);
    self->next_draw_ns = clock_read_ns(CLOCK_MONOTONIC) + REDRAW_NS;
    self->drawn = true;
}

void progress_end(progress_meter *self)
{
    if (self->drawn)
        fputs("\r\033[K", stderr);
    self->drawn = false;
}
