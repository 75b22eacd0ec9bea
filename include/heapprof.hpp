/* heapprof for C++11: guards and budget assertions over heapprof.h. Nothing here allocates.
 * SPDX-License-Identifier: MIT */
#ifndef HEAPPROF_HPP
#define HEAPPROF_HPP

#include "heapprof.h"

#include <cstdio>
#include <cstdlib>
#include <utility>

namespace heapprof
{

/* A span that ends with this object, unless end(), measure() or check() ended it before. */
class scope
{
  public:
    explicit scope(const char *name) noexcept : span_(heapprof_span_begin(name))
    {
    }

    scope(scope &&other) noexcept : span_(other.release())
    {
    }

    scope(const scope &) = delete;
    scope &operator=(const scope &) = delete;

    ~scope()
    {
        end();
    }

    void tag(const char *key, const char *value) const noexcept
    {
        heapprof_span_tag(span_, key, value);
    }

    void size(uint64_t work_bytes) const noexcept
    {
        heapprof_span_size(span_, work_bytes);
    }

    void end() noexcept
    {
        heapprof_span_end(release());
    }

    /* Ends the span and gives its cost. Returns false when it was not measured. */
    bool measure(heapprof_cost &cost) noexcept
    {
        return heapprof_span_measure(release(), &cost);
    }

    /* Ends the span and checks it against limits such as "allocations <= 10, peak <= 64 KiB".
     * Every failure is explained on stderr, a missing library too. */
    bool check(const char *limits) noexcept
    {
        if (HEAPPROF_LOADED_)
            return heapprof_span_check(release(), limits);
#ifdef HEAPPROF_DISABLE
        const char *reason = "this code was compiled with HEAPPROF_DISABLE";
#else
        const char *reason = "libheapprof.so is not loaded; run the program under `heapprof`, or "
                             "link it with `pkg-config --libs heapprof`";
#endif
        std::fprintf(stderr, "heapprof: the budget \"%s\" was not measured: %s\n",
                     limits ? limits : "", reason);
        return false;
    }

  private:
    heapprof_span release() noexcept
    {
        heapprof_span span = span_;
        span_ = 0;
        return span;
    }

    heapprof_span span_;
};

/* Makes a context current on this thread for as long as this object lives. */
class context_guard
{
  public:
    explicit context_guard(heapprof_context context) noexcept
        : previous_(heapprof_context_set(context))
    {
    }

    context_guard(const context_guard &) = delete;
    context_guard &operator=(const context_guard &) = delete;

    ~context_guard()
    {
        heapprof_context_set(previous_);
    }

  private:
    heapprof_context previous_;
};

/* Runs `work` in a span, and returns whether it kept to `limits`; if not, stderr says why.
 *
 *     EXPECT_TRUE(heapprof::within_budget("parse", "allocations <= 1", [&] { parse(text); })); */
template <typename Work> bool within_budget(const char *name, const char *limits, Work &&work)
{
    scope span(name);
    std::forward<Work>(work)();
    return span.check(limits);
}

/* The same, for tests with no framework: a failure aborts, even under NDEBUG. */
template <typename Work> void assert_budget(const char *name, const char *limits, Work &&work)
{
    if (!within_budget(name, limits, std::forward<Work>(work)))
        std::abort();
}

} // namespace heapprof

#endif
