#include "preload/record/coz.h"

#include "preload/record/names.h"

enum { MAX_POINTS = 1024 };

typedef struct {
    coz_counter *counter; /* Coz's if it is loaded, or else `own` */
    coz_counter own;
    _Atomic size_t reported;
    uint32_t name;
    int type;
} coz_point;

static coz_point points[MAX_POINTS];
static _Atomic uint32_t point_count; /* released once the point is complete */

/* Claims what a counter has gained. Only the sum matters, so these pair with nothing. */
static size_t take_gain(coz_point *point)
{
    size_t reported = atomic_load_explicit(&point->reported, memory_order_relaxed);
    size_t count = atomic_load_explicit(&point->counter->count, memory_order_relaxed);
    if (count == reported ||
        !atomic_compare_exchange_strong_explicit(&point->reported, &reported, count,
                                                 memory_order_seq_cst, memory_order_seq_cst))
        return 0;
    return count - reported;
}

bool coz_report(lane *out)
{
    uint32_t count = atomic_load_explicit(&point_count, memory_order_acquire);
    for (coz_point *point = points; point < points + count; point++) {
        size_t gain = take_gain(point);
        if (gain != 0 && following(FOLLOW_ALLOCATIONS) && names_send(out, point->name))
            lane_send(out, &(message){MESSAGE_COZ,
                                      .arguments = {point->name, gain, (uint64_t)point->type}});
    }
    return count > 0;
}

void coz_forget_counts(void)
{
    uint32_t count = atomic_load_explicit(&point_count, memory_order_acquire);
    for (uint32_t i = 0; i < count; i++)
        take_gain(&points[i]);
}

static void find_or_add(void *argument)
{
    coz_point *wanted = argument;
    uint32_t count = atomic_load_explicit(&point_count, memory_order_relaxed);
    coz_point *point = points;
    while (point < points + count && (point->name != wanted->name || point->type != wanted->type))
        point++;
    if (point == points + MAX_POINTS)
        return;
    if (point == points + count) {
        point->name = wanted->name;
        point->type = wanted->type;
        point->counter = wanted->counter != NULL ? wanted->counter : &point->own;
        take_gain(point); /* Coz's counters do not start at zero */
        atomic_store_explicit(&point_count, count + 1, memory_order_release);
    }
    if (wanted->counter == NULL)
        wanted->counter = point->counter;
}

coz_counter *coz_watch(int type, uint32_t name_id, coz_counter *given)
{
    coz_point wanted = {.counter = given, .name = name_id, .type = type};
    shim_guarded(find_or_add, &wanted);
    return wanted.counter;
}
