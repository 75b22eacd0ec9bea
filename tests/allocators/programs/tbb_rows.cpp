/* A container of TBB grows to 8 MiB, and one block of 5,000 bytes from its allocator is lost. */
#include <tbb/concurrent_vector.h>
#include <tbb/tbb_allocator.h>

extern "C" __attribute__((noinline)) void site_lose()
{
    *static_cast<volatile char *>(tbb::tbb_allocator<char>().allocate(5000)) = 1;
}

int main()
{
    site_lose();
    tbb::concurrent_vector<long> rows;
    for (long i = 0; i < 1 << 20; i++)
        rows.push_back(i);
    return rows.size() != 1 << 20;
}
