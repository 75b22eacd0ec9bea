#include "recorder/processes/moments.h"

#include "common/base/cgroup.h"
#include "common/base/proc.h"

/* No credit is longer while a level waits, since a limit may yet be set. */
enum { LEAST_PEAK_BYTES = 1 << 20, MOST_LEVEL_CREDIT_BYTES = 16 << 20 };

/* Returns whether a level has been passed. If not, lowers the credit to the distance, though not so
 * far that a process which stays just below would wait at each allocation. */
static bool passes(uint64_t used_bytes, uint64_t level_bytes, uint64_t *credit_bytes)
{
    if (level_bytes > used_bytes)
        *credit_bytes =
            number_min(*credit_bytes, number_max(level_bytes - used_bytes, level_bytes / 64));
    return level_bytes > 0 && level_bytes <= used_bytes;
}

static bool passes_share(int pid, uint64_t percent, uint64_t *credit_bytes)
{
    cgroup_memory group = cgroup_read(pid);
    return passes(group.limit_bytes - group.room_bytes, group.limit_bytes / 100 * percent,
                  credit_bytes) ||
           passes(proc_status_bytes(pid, "VmSize:"), proc_address_limit_bytes(pid) / 100 * percent,
                  credit_bytes);
}

static uint32_t check_levels(const wire_moments *plan, image *owner, uint64_t *credit_bytes)
{
    uint32_t passed_before = owner->passed_levels;
    for (uint32_t i = 0; i < number_min(plan->level_count, WIRE_MAX_LEVELS); i++) {
        if (passed_before & 1U << i)
            continue;
        *credit_bytes = number_min(*credit_bytes, MOST_LEVEL_CREDIT_BYTES);
        if (plan->levels[i].percent > 0
                ? passes_share(owner->pid, plan->levels[i].percent, credit_bytes)
                : passes(proc_status_bytes(owner->pid, "VmRSS:"), plan->levels[i].bytes,
                         credit_bytes))
            owner->passed_levels |= 1U << i;
    }
    return owner->passed_levels != passed_before ? 1U << INSPECTION_AT_RSS : 0;
}

/* The heap may grow by a quarter before the last inspection has less than four fifths of the peak.
 * One is due from a fifth on, so that some credit is always left. */
uint32_t moments_renew_credit(const wire_moments *plan, image *owner, uint64_t live_bytes)
{
    uint64_t credit_bytes = INT64_MAX;
    uint32_t due = check_levels(plan, owner, &credit_bytes);
    uint64_t last_bytes = number_max(owner->inspected_peak_bytes, LEAST_PEAK_BYTES / 5 * 4);
    if (plan->at_peak && live_bytes >= last_bytes + last_bytes / 5) {
        owner->inspected_peak_bytes = last_bytes = live_bytes;
        due |= 1U << INSPECTION_AT_PEAK;
    }
    if (plan->at_peak)
        credit_bytes = number_min(credit_bytes, last_bytes + last_bytes / 4 - live_bytes);
    wire_segment *header = owner->segments.items[0];
    atomic_store_explicit(&header->credit_bytes, (int64_t)credit_bytes, memory_order_relaxed);
    return due;
}

uint32_t moments_poll(const wire_moments *plan, image *owner, uint64_t now_ns)
{
    uint32_t due = check_levels(plan, owner, &(uint64_t){0});
    if (owner->timer_ns == 0)
        owner->timer_ns = now_ns;
    if (plan->every_ns == 0 || now_ns - owner->timer_ns < plan->every_ns)
        return due;
    owner->timer_ns = now_ns;
    return due | 1U << INSPECTION_BY_TIMER;
}
