// Allocates a known number of each type, in each of the usual ways.
#include <cstdlib>
#include <list>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

namespace app
{
#define DECLARE(name, words)                                                                       \
    struct name {                                                                                  \
        long cells[words];                                                                         \
    }
DECLARE(Row, 5);
DECLARE(Shared, 6);
DECLARE(Unique, 7);
DECLARE(Listed, 8);
DECLARE(Mapped, 9);
DECLARE(Hashed, 10);

struct Called {
    long cells[11];
    __attribute__((noinline)) explicit Called(const std::string &name) : cells{name[0]}
    {
    }
};

struct Inlined {
    long cells[12];
    explicit Inlined(long first) : cells{first}
    {
    }
};

// Its blocks have room after them, so they do not fit the type.
struct Padded {
    long first;
    explicit Padded(long value) : first(value)
    {
    }
    static void *operator new(size_t size)
    {
        return std::malloc(size + 40);
    }
};

// It is constructed on the line of an allocation of its own size.
struct Handle {
    void *block;
    __attribute__((noinline)) explicit Handle(void *owned) : block(owned)
    {
    }
};
} // namespace app

using namespace app;
void *volatile sink;

int main(int count, char **)
{
    std::vector<Row> rows(1000);
    sink = rows.data();
    std::list<Listed> listed(10);
    std::map<int, Mapped> mapped;
    std::unordered_map<int, Hashed> hashed;
    for (int i = 0; i < 10 * count; i++) {
        sink = std::make_shared<Shared>().get();
        sink = std::make_unique<Unique>().get();
        sink = &mapped[i];
        sink = &hashed[i];
        sink = new Called(std::string(999, 'x'));
        sink = new Inlined(i);
        sink = new Padded(i);
        sink = Handle(new char[sizeof(Handle)]).block;
    }
}
