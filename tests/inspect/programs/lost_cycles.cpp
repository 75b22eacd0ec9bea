// Loses 100 cycles, and 100 objects whose containers point back at them. Keeps 50 blocks alive.
#include <list>
#include <map>
#include <memory>
#include <thread>
#include <vector>

struct Session;

struct Subscription {
    std::shared_ptr<Session> owner;
};

struct Session {
    std::vector<char> buffer = std::vector<char>(20000, 1);
    std::list<std::shared_ptr<Subscription>> subscriptions;
};

struct Index {
    std::list<int> recent{1, 2, 3};
    std::map<int, int> counts{{1, 2}, {3, 4}};
    virtual ~Index() = default;
};

struct Page {
    std::vector<char> text;
};

struct Cache {
    std::vector<std::unique_ptr<Page>> pages;
};

Cache *cache;
Index *volatile last;

static void lose()
{
    for (int i = 0; i < 100; i++) {
        auto session = std::make_shared<Session>();
        session->subscriptions.push_back(std::make_shared<Subscription>(Subscription{session}));
        last = new Index; // line: index
    }
    last = nullptr;
}

int main()
{
    std::thread(lose).join();
    cache = new Cache;
    for (int i = 0; i < 50; i++) {
        cache->pages.push_back(std::make_unique<Page>());
        cache->pages.back()->text.assign(10000, 'x'); // line: text
    }
}
