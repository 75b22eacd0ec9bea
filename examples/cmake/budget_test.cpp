/* Memory budgets in GoogleTest. The first include also gives every test a span of its name.
 *
 *     cmake -B build && cmake --build build
 *     ctest --test-dir build                             # passes
 *     build/budget_test --gtest_also_run_disabled_tests  # shows a failure */
#include <heapprof_gtest.hpp>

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
    EXPECT_TRUE(heapprof::WithinBudget("squares", "allocations <= 1, peak <= 4 kB, leaked <= 0",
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
        heapprof::WithinBudget("squares", "allocations <= 1", [] { squares(1000, false); }));
}

TEST(Squares, DISABLED_Leaks)
{
    static std::vector<int> *volatile result;
    result = new std::vector<int>(squares(1000, true)); // line: leaks
    EXPECT_EQ(result->back(), 999 * 999);
    result = nullptr;
}
