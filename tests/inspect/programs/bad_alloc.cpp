// Asks both forms of operator new for too much.
#include <new>

volatile std::size_t huge = std::size_t{1} << 50;
void *volatile kept;

int main()
{
    kept = operator new(2 * huge, std::nothrow); // line: nothrow
    try {
        kept = operator new(huge); // line: throws
    } catch (const std::bad_alloc &) {
        return 0;
    }
    return 1;
}
