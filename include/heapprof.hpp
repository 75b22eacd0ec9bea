/* heapprof for C++11: guards and budget assertions over heapprof.h. Nothing here allocates.
 * SPDX-License-Identifier: MIT */
#ifndef HEAPPROF_HPP
#define HEAPPROF_HPP

#include "heapprof.h"

#include <cstdio>
#include <cstdlib>
#include <iosfwd>
#include <utility>

namespace heapprof
{

/* Whether a budget held, and if not, the figures and the lines. Test frameworks print it. */
class verdict
{
  public:
    HEAPPROF_INLINE_ verdict(heapprof_span span, const char *limits) noexcept
        : held_(heapprof_span_verify(span, limits, text_, sizeof text_))
    {
    }

    explicit operator bool() const noexcept
    {
        return held_;
    }

    const char *text() const noexcept
    {
        return text_;
    }

  private:
    char text_[HEAPPROF_TEXT_BYTES];
    bool held_;
};

template <typename Traits>
std::basic_ostream<char, Traits> &operator<<(std::basic_ostream<char, Traits> &out,
                                             const verdict &shown)
{
    return out << (shown ? "held" : shown.text());
}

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
     * Every failure is explained on stderr, a missing library too.
     *
     * This and verify() have no frame of their own. One would lie where the span's work had its
     * frames, and a pointer that was left in an unused word there would hide a leak. */
    HEAPPROF_INLINE_ bool check(const char *limits) noexcept
    {
        return HEAPPROF_LOADED_ ? heapprof_span_check(release(), limits) : refuse(limits);
    }

    /* The same, but the explanation is in the result. */
    HEAPPROF_INLINE_ verdict verify(const char *limits) noexcept
    {
        return {release(), limits};
    }

  private:
    __attribute__((__noinline__)) bool refuse(const char *limits) noexcept
    {
        std::fprintf(stderr, "heapprof: \"%s\": %s\n", limits ? limits : "", verify(limits).text());
        return false;
    }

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

/* Not inlined, so that no pointer of the work's stays in the frame or the registers of its caller.
 */
template <typename Work> __attribute__((__noinline__)) void run_(Work &&work)
{
    std::forward<Work>(work)();
}

/* Runs `work` in a span, and returns whether it kept to `limits`; if not, stderr says why.
 *
 *     EXPECT_TRUE(heapprof::within_budget("parse", "allocations <= 1", [&] { parse(text); })); */
template <typename Work> bool within_budget(const char *name, const char *limits, Work &&work)
{
    scope span(name);
    run_(std::forward<Work>(work));
    return span.check(limits);
}

/* The same, but the explanation is in the result.
 *
 *     CHECK(heapprof::verify_budget("parse", "allocations <= 1", [&] { parse(text); })); */
template <typename Work> verdict verify_budget(const char *name, const char *limits, Work &&work)
{
    scope span(name);
    run_(std::forward<Work>(work));
    return span.verify(limits);
}

/* For tests with no framework: a failure is explained on stderr and aborts, even under NDEBUG. */
template <typename Work> void assert_budget(const char *name, const char *limits, Work &&work)
{
    if (!within_budget(name, limits, std::forward<Work>(work)))
        std::abort();
}

} // namespace heapprof

#endif
