#include "common/model/sampling.h"

#include <math.h>

static uint64_t round_by_dice(double value, uint32_t dice)
{
    return (uint64_t)fmin(value + dice * 0x1p-32, 0x1p63);
}

sample_weight sampling_weigh(const event *sampled, uint64_t interval_bytes)
{
    assert(sampled->kind == EVENT_ALLOC || sampled->kind == EVENT_FREE ||
           sampled->kind == EVENT_AMOUNT);
    bool is_copy = sampled->kind == EVENT_AMOUNT;
    sample_weight weight = {is_copy ? sampled->count : 1, sampled->size};
    if (interval_bytes == 0 || weight.count == 0)
        return weight;

    uint64_t dice = sampled->block;
    if (is_copy)
        dice = number_scramble(number_scramble(sampled->time_ns) + sampled->size) + sampled->origin;
    dice = number_scramble(dice);

    /* This is 1 / p - 1, the events missed for each one kept. It stays precise as p nears 1. */
    double size = fmax((double)weight.bytes / (double)weight.count, 1);
    double missed = 1 / expm1(size / (double)interval_bytes);
    weight.count += round_by_dice(missed * (double)weight.count, (uint32_t)dice);
    weight.bytes += round_by_dice(missed * (double)weight.bytes, (uint32_t)(dice >> 32));
    return weight;
}

/* A block of s bytes adds s * s / expm1(s / interval) to the variance, which is below s * interval.
 * So the variance is at most truth * interval. The margin reaches the truth that lies two standard
 * deviations above the estimate, so an estimate of 0 has one too. */
uint64_t sampling_margin_bytes(uint64_t estimate_bytes, uint64_t interval_bytes)
{
    double interval = (double)interval_bytes;
    return (uint64_t)fmin(2 * (interval + sqrt(interval * (interval + (double)estimate_bytes))),
                          0x1p63);
}
