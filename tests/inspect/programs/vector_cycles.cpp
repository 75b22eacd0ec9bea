// Loses 600 cycles. On a heap without headers, each full vector ends where the next one starts.
// With an argument it then runs that program; without, it answers each byte of its input.
#include <memory>
#include <thread>
#include <unistd.h>
#include <vector>

struct Node {
    std::vector<std::shared_ptr<Node>> first, second;
};

static void lose()
{
    for (int i = 0; i < 600; i++) {
        auto node = std::make_shared<Node>();
        node->first.push_back(node);
        node->second.push_back(node);
    }
}

int main(int count, char **arguments)
{
    std::thread(lose).join();
    if (count > 1)
        execv(arguments[1], arguments + 1);
    for (char letter; read(0, &letter, 1) == 1 && write(1, &letter, 1) == 1;)
        continue;
}
