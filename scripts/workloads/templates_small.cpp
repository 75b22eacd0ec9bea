#include <utility>

template <typename Value> std::pair<Value, Value> ordered(Value first, Value second)
{
    if (second < first)
        std::swap(first, second);
    return {first, second};
}

long spread(const long *values, int count)
{
    long sum = 0;
    for (int i = 1; i < count; i++)
        sum += ordered(values[i - 1], values[i]).second;
    return sum;
}
