#include "analyzer/growth/trend.h"

enum { MIN_PERIOD_NS = 1400000000, MIN_POINTS = 8, MIN_RISES = 4 };

/* How many snapshots come before the program takes its heap apart. */
static size_t points_before_teardown(const series *heap, size_t count)
{
    size_t earliest = count - count / 3;
    uint64_t highest = 0;
    for (size_t i = earliest - 1; i < count; i++)
        highest = heap->at[i] > highest ? heap->at[i] : highest;
    size_t kept = count;
    while (kept > earliest &&
           (heap->at[kept - 1] < highest / 4 || heap->at[kept - 1] < heap->at[kept - 2]))
        kept--;
    return kept;
}

/* Whether a process crashed or was killed. SIGTERM and the like do not count, since they also end a
 * healthy, idle server. */
static bool has_died(const profile *run)
{
    bool found = run->run.state == STATE_TRUNCATED;
    FOR_EACH_ID (const process, one, id, run->catalog.processes) {
        bool was_asked = one->status == SIGTERM || one->status == SIGINT || one->status == SIGHUP ||
                         one->status == SIGPIPE;
        found |= one->end == END_UNKNOWN || (one->end == END_SIGNAL && !was_asked);
    }
    return found;
}

bool trend_period_find(const profile *run, uint64_t from_ns, trend_period *out)
{
    *out = (trend_period){.snapshots = run->figures.history.items,
                          .count = run->figures.history.count,
                          .has_died = has_died(run)};
    while (out->count > TREND_MAX_POINTS || (out->count > 0 && out->snapshots->time_ns < from_ns))
        out->snapshots++, out->count--;
    if (out->count < MIN_POINTS ||
        out->snapshots[out->count - 1].time_ns < out->snapshots[0].time_ns + MIN_PERIOD_NS)
        return false;
    for (size_t i = 0; i < out->count; i++)
        out->heap.at[i] = ARRAY_SUM(out->snapshots[i].holdings, item->live_bytes);
    out->count = points_before_teardown(&out->heap, out->count);
    return true;
}

/* What is known of one series. `kept` is the memory that was never given back: the lowest value
 * from each point on. It is flat for a working set, however much that rises and falls. */
typedef struct {
    const trend_period *period;
    const uint64_t *live;
    uint64_t kept[TREND_MAX_POINTS];
} shape;

static double step_at(const shape *self, size_t point)
{
    return (double)(self->kept[point] - self->kept[point - 1]);
}

/* Whether the rises keep near a straight line. A vector that doubles is flat in between, so only
 * the points where it rises are judged. Gives the longest wait between two rises. */
static bool rises_evenly(const shape *self, const trend *window, size_t *longest_wait)
{
    double grown = (double)window->grown_bytes, length = (double)(window->last - window->first);
    double small = grown / length / 8;
    size_t rises = 0, previous = window->first;
    *longest_wait = 1;
    for (size_t i = window->first + 1; i <= window->last; i++) {
        if (step_at(self, i) > 0.6 * grown)
            return false;
        if (step_at(self, i) >= small) {
            rises++;
            *longest_wait = i - previous > *longest_wait ? i - previous : *longest_wait;
            previous = i;
        }
    }
    double first_step = step_at(self, window->first + 1);
    if (rises < MIN_RISES || first_step < small || first_step > 3 * grown / (double)rises)
        return false;
    for (size_t i = window->first + 1; i <= window->last; i++) {
        double ahead = (double)(self->kept[i] - self->kept[window->first]) / grown -
                       (double)(i - window->first) / length;
        if (step_at(self, i) >= small && (ahead > 0.15 + 1 / (double)rises || ahead < -0.35))
            return false;
    }
    return true;
}

/* Whether the rise is large beside the series' ups and downs, and no earlier point was as high as
 * its middle. */
static bool stands_out(const shape *self, const trend *window)
{
    double excess = 0;
    for (size_t i = window->first; i <= window->last; i++)
        excess += (double)(self->live[i] - self->kept[i]);
    size_t as_high_before = 0;
    for (size_t i = 0; i < window->first; i++)
        as_high_before += self->live[i] > self->kept[window->last] - window->grown_bytes / 2;
    return excess / (double)(window->last - window->first) <= (double)window->grown_bytes / 4 &&
           as_high_before == 0;
}

/* Whether the window follows a steeper rise. A cache that fills ever more slowly looks straight
 * near its end, and this tells it from a leak. */
static bool is_levelling_off(const shape *self, const trend *window)
{
    size_t length = window->last - window->first, looked = 0, steeper = 0;
    double usual = (double)window->grown_bytes / (double)length;
    for (size_t i = window->first; i > 0 && looked < length; i--, looked++)
        steeper += step_at(self, i) > 1.5 * usual;
    return steeper >= 3 && steeper * 2 > looked;
}

static uint64_t allocations_a_step(const trend_period *period, size_t first, size_t last)
{
    return (period->snapshots[last].allocations - period->snapshots[first].allocations) /
           (last - first);
}

/* Whether the growth lasted until the end, or until the program fell idle. Sets `stopped`. */
static bool goes_on(const shape *self, trend *window, size_t longest_wait)
{
    const trend_period *period = self->period;
    size_t tail = period->count - 1 - window->last;
    size_t allowed = 2 * longest_wait > period->count / 10 ? 2 * longest_wait : period->count / 10;
    window->stopped = tail > allowed;
    if (!window->stopped)
        return true;
    size_t end = period->count - 1;
    if (allocations_a_step(period, window->last + 1, end) >
        allocations_a_step(period, window->first, window->last) / 10)
        return false;
    /* The program all but stopped allocating when the growth stopped, so this is a leak that ran
     * out of work, or a first loading. A loading comes first, and is short beside the wait that
     * follows it, and the program does not die of it. */
    size_t length = window->last - window->first;
    uint64_t length_ns =
        period->snapshots[window->last].time_ns - period->snapshots[window->first].time_ns;
    bool after_loading =
        window->first > 0 && period->heap.at[window->first] >= window->grown_bytes / 4;
    return period->has_died || 2 * tail <= length ||
           (length_ns >= MIN_PERIOD_NS && tail <= 2 * length) ||
           (after_loading && 4 * tail <= 3 * period->count);
}

static bool find_window(const shape *self, size_t last, trend *out)
{
    size_t shortest = self->period->count / 10 > MIN_RISES ? self->period->count / 10 : MIN_RISES;
    for (size_t first = 0; first + shortest <= last; first++) {
        *out = (trend){first, last, self->kept[last] - self->kept[first], false};
        size_t longest_wait;
        if (out->grown_bytes < TREND_MIN_BYTES)
            return false;
        if (self->kept[first + 1] > self->kept[first] && rises_evenly(self, out, &longest_wait))
            return stands_out(self, out) && !is_levelling_off(self, out) &&
                   goes_on(self, out, longest_wait);
    }
    return false;
}

bool trend_find(const trend_period *period, const series *live, trend *out)
{
    assert(period->count > 0 && period->count <= TREND_MAX_POINTS);
    shape self = {.period = period, .live = live->at};
    size_t end = period->count - 1;
    self.kept[end] = live->at[end];
    for (size_t i = end; i-- > 0;)
        self.kept[i] = live->at[i] < self.kept[i + 1] ? live->at[i] : self.kept[i + 1];

    /* Two ends of the window are tried: the knee, where 99.5% of the growth is done, and then the
     * very last rise. */
    size_t last_rise = end;
    while (last_rise > 0 && self.kept[last_rise - 1] == self.kept[end])
        last_rise--;
    size_t knee = last_rise;
    while (knee > 0 &&
           self.kept[end] - self.kept[knee - 1] <= (self.kept[end] - self.kept[0]) / 200)
        knee--;
    return (knee < last_rise && find_window(&self, knee, out)) ||
           find_window(&self, last_rise, out);
}
