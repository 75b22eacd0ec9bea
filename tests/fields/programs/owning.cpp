// Structures that are owned in many ways. Each payload has a size of its own.
#include <heapprof.h>
#include <list>
#include <memory>
#include <thread>
#include <unordered_map>
#include <vector>

struct Shape {
    virtual ~Shape() = default;
};
struct Tagged {
    virtual ~Tagged() = default;
    long tag = 1;
};
struct Circle : Tagged, Shape {
    std::vector<char> outline = std::vector<char>(1000, 'c');
};
struct Page {
    char text[2000];
};
struct Conn {
    struct Server *server;
    std::vector<char> buffer = std::vector<char>(3000, 'b');
};
struct Server {
    std::unordered_map<int, std::list<Page>::iterator> index;
    std::list<Page> pages;                    // line: pages
    std::vector<std::unique_ptr<Conn>> conns; // line: conns
    std::vector<std::unique_ptr<Shape>> shapes;
    std::vector<std::shared_ptr<Page>> left, right;
    __attribute__((noinline)) void serve()
    {
        heapprof_inspect("busy");
        asm volatile("" : : "r"(this) : "memory");
    }
};

Conn *current;
thread_local std::vector<long> scratch;
std::vector<std::shared_ptr<Shape>> *drawn;

int main()
{
    Server server;
    drawn = new std::vector<std::shared_ptr<Shape>>;
    for (int i = 0; i < 100; i++) {
        server.index[i] = server.pages.emplace(server.pages.end());
        server.conns.emplace_back(current = new Conn{&server});
        server.shapes.push_back(std::make_unique<Circle>());
        server.left.push_back(std::make_shared<Page>());
        drawn->push_back(std::make_shared<Circle>());
    }
    server.right = server.left;
    scratch.assign(5000, 1);
    std::thread([&] {
        scratch.assign(7000, 2);
        server.serve();
    }).join();
}
