// Holders whose types are only partly known. With an argument, it dies in that way.
#include <csignal>
#include <cstdlib>
#include <functional>
#include <sstream>
#include <string>
#include <vector>

// The debug data only declares a class whose vtable is in a library.
struct Logger {
    std::ostringstream text;
    std::vector<char> pending;
};

struct Leaf {
    char bytes[50000];
};

struct Branch {
    Leaf *leaf;
};

// `hidden` is the shorter way to the leaf, but has no type.
void **hidden;
Branch ***typed;
Logger *logger;
int *volatile nowhere;
std::string *spilled;
std::function<void()> *callback;
std::vector<char> shards[4];

// Both of its untyped members lead to one block, which therefore has no name.
struct {
    std::vector<char> named;
    void *left, *right;
} mixed;

int main(int count, char **arguments)
{
    std::vector<std::string> lines(500, std::string(999, 'x'));
    logger = new Logger;
    logger->text << std::string(100000, 'y');
    logger->pending.resize(20000);

    // An array of which only the start is in use, so that it is not taken for one of strings.
    spilled = static_cast<std::string *>(calloc(1, 3 * sizeof(std::string) + 8));
    for (int i = 0; i < 3; i++)
        new (spilled + i) std::string(9999, 'z');

    Leaf *leaf = new Leaf();
    typed = new Branch **(new Branch *(new Branch{leaf}));
    hidden = static_cast<void **>(calloc(1, 100));
    hidden[5] = leaf;
    leaf = nullptr;

    shards[2].resize(30000);
    mixed.named.resize(40000);
    void *common = calloc(1, 25000);
    mixed.left = new void *(common);
    mixed.right = new void *(common);

    long a = 1, b = 2, c = 3;
    callback = new std::function<void()>([a, b, c] { exit(a + b + c); });

    char way = count > 1 ? *arguments[1] : 'e';
    if (way == 'a')
        abort();
    if (way == 'f')
        *nowhere = 1;
    if (way == 't')
        raise(SIGTERM);
    _Exit(0);
}
