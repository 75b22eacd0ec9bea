// Wastes a known number of bytes in each way, and holds other blocks that waste none.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <heapprof.h>
#include <string>
#include <vector>

struct Cell { // 24 B, and 16 B in a better order
    char kind;
    double value;
    char flag;
};

namespace long_named_library
{
template <typename T> struct Holder {
    T value;
};
} // namespace long_named_library

using long_named_library::Holder;
std::vector<Holder<Holder<Holder<Holder<Holder<Holder<int>>>>>>> nested(1);
std::vector<int> lists[100];
std::string labels[200], names[10];
std::vector<Cell> cells;
char *masks[100], *tails[255], *untouched;

int main(int count, char **)
{
    for (int i = 0; i < 100; i++) {
        lists[i].reserve(1000); // line: capacity
        lists[i].assign(100, 1 + i % 50);
    }
    for (int i = 0; i < 200; i++)
        labels[i] = std::string(2999, static_cast<char>('a' + i % 4)); // line: duplicate
    for (int i = 0; i < 10; i++) { // equal, but for what is left past their ends
        names[i].assign(1000, static_cast<char>('A' + i)); // line: shortened
        names[i].assign(i < 5 ? 100 : 900, 'n');
    }
    for (char *&mask : masks)
        mask = static_cast<char *>(std::calloc(1, 3000)); // line: zero
    cells.assign(5000, Cell{1, 2, 3});                    // line: padding
    for (int i = 0; i < 255; i++) { // these differ only in a last word that is not whole
        tails[i] = static_cast<char *>(std::calloc(1, 25)); // line: rounding
        tails[i][24] = static_cast<char>(i + 1);
    }
    untouched = static_cast<char *>(std::calloc(1, 64 << 20)); // line: untouched
    heapprof_inspect("full");
    if (count > 1) { // echoes a letter, and waits
        std::putchar(std::getchar());
        std::fflush(stdout);
        std::getchar();
    }
}
