/* Memory budgets in GoogleTest.
 *
 *     g++ -g budget_test.cpp -lgtest -lgtest_main $(pkg-config --cflags --libs heapprof)
 *     ./a.out                                    # passes
 *     ./a.out --gtest_also_run_disabled_tests    # shows a failure */
#include <heapprof.hpp>

#include <gtest/gtest.h>
#include <vector>

static std::vector<int> squares(int count, bool reserve)
{
    std::vector<int> result;
    if (reserve)
        result.reserve(count);
    for (int i = 0; i < count; i++)
        result.push_back(i * i); // line: grows
    return result;
}

TEST(Squares, AllocatesOnce)
{
    EXPECT_TRUE(heapprof::within_budget("squares", "allocations <= 1, peak <= 4 kB",
                                        [] { squares(1000, true); }));
}

TEST(Squares, KeepsOnlyItsResult)
{
    heapprof::scope span("squares");
    std::vector<int> result = squares(1000, false);
    heapprof_cost cost;
    ASSERT_TRUE(span.measure(cost));
    EXPECT_EQ(cost.retained_bytes, result.capacity() * sizeof(int));
}

TEST(Squares, DISABLED_AllocatesOnceWithoutReserve)
{
    EXPECT_TRUE(
        heapprof::within_budget("squares", "allocations <= 1", [] { squares(1000, false); }));
}
