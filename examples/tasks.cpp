/* Spans that follow their work through a thread pool, as plain jobs and as C++20 coroutines.
 * The pool carries the context, so the code that uses it needs nothing but HEAPPROF_SCOPE.
 *
 *     g++ -std=c++20 -g tasks.cpp $(pkg-config --cflags heapprof) && heapprof ./a.out */
#include <heapprof.hpp>

#include <atomic>
#include <condition_variable>
#include <coroutine>
#include <functional>
#include <latch>
#include <mutex>
#include <queue>
#include <thread>
#include <vector>

class thread_pool
{
  public:
    explicit thread_pool(size_t size) : workers(size)
    {
        for (std::jthread &worker : workers)
            worker = std::jthread([this](const std::stop_token &stop) { serve(stop); });
    }

    void submit(std::function<void()> work)
    {
        std::lock_guard lock(mutex);
        jobs.push({std::move(work), heapprof_context_get()});
        ready.notify_one();
    }

    /* `co_await pool.schedule()` goes on with the coroutine on a worker. */
    auto schedule()
    {
        struct awaiter : std::suspend_always {
            thread_pool *pool;
            void await_suspend(std::coroutine_handle<> rest) const
            {
                pool->submit(rest);
            }
        };
        return awaiter{{}, this};
    }

  private:
    struct job {
        std::function<void()> work;
        heapprof_context context;
    };

    void serve(const std::stop_token &stop)
    {
        for (;;) {
            std::unique_lock lock(mutex);
            if (!ready.wait(lock, stop, [this] { return !jobs.empty(); }))
                return;
            job next = std::move(jobs.front());
            jobs.pop();
            lock.unlock();

            heapprof::context_guard guard(next.context);
            next.work();
        }
    }

    std::mutex mutex;
    std::condition_variable_any ready;
    std::queue<job> jobs;
    std::vector<std::jthread> workers;
};

/* A coroutine that nobody awaits. */
struct detached {
    struct promise_type {
        detached get_return_object()
        {
            return {};
        }
        std::suspend_never initial_suspend()
        {
            return {};
        }
        std::suspend_never final_suspend() noexcept
        {
            return {};
        }
        void return_void()
        {
        }
        void unhandled_exception()
        {
            std::terminate();
        }
    };
};

static std::atomic<const char *> last_buffer; // keeps the optimizer from removing the buffers

static void fill_buffer(const char *step, size_t size)
{
    HEAPPROF_SCOPE(step);
    std::vector<char> buffer(size);
    last_buffer = buffer.data();
}

static detached handle_request(thread_pool &pool, std::latch &done)
{
    /* First to a worker, whose guard puts the thread's own context back at each suspension. */
    co_await pool.schedule();
    {
        HEAPPROF_SCOPE("request");
        fill_buffer("read", 1000);
        co_await pool.schedule();
        fill_buffer("reply", 5000);
    }
    done.count_down();
}

int main()
{
    constexpr int tiles = 16, requests = 10;
    std::latch tiles_done(tiles), requests_done(requests);
    thread_pool pool(4);
    {
        HEAPPROF_SCOPE("render");
        for (int i = 0; i < tiles; i++)
            pool.submit([&tiles_done] {
                fill_buffer("tile", 4096);
                tiles_done.count_down();
            });
        tiles_done.wait();
    }
    HEAPPROF_SCOPE("serve");
    for (int i = 0; i < requests; i++)
        handle_request(pool, requests_done);
    requests_done.wait();
}
