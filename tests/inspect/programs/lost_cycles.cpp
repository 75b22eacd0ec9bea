// Loses 100 cycles of each of four kinds, and 100 objects whose containers point back at them.
// Keeps 50 pages alive by a field, and 5 behind an untyped pointer.
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <thread>
#include <vector>

struct Session;

struct Subscription {
    std::shared_ptr<Session> owner;
    std::weak_ptr<Session> observed; // this one closes no cycle
};

struct Session {
    std::vector<char> buffer = std::vector<char>(20000, 1);
    std::list<std::shared_ptr<Subscription>> subscriptions;
};

struct Timer {
    std::shared_ptr<Timer> self;
};

struct Button {
    std::function<void()> on_click;
};

struct Link {
    Link *next;
    explicit Link(Link *following) : next(following)
    {
    }
    virtual ~Link() = default;
};

struct Index {
    std::list<int> recent{1, 2, 3};
    std::map<int, int> counts{{1, 2}, {3, 4}};
    virtual ~Index() = default;
};

struct Page {
    std::unique_ptr<char[]> text;
};

struct Cache {
    std::vector<std::unique_ptr<Page>> pages;
};

Cache *cache;
void *opaque;
void *volatile last;

static void lose()
{
    for (int i = 0; i < 100; i++) {
        auto session = std::make_shared<Session>(); // line: session
        session->subscriptions.push_back(
            std::make_shared<Subscription>(Subscription{session, session}));
        auto timer = std::make_shared<Timer>(); // line: timer
        timer->self = timer;
        auto button = std::make_shared<Button>(); // line: button
        button->on_click = [button] {};
        Link *link = new Link(nullptr); // line: link
        link->next = new Link(new Link(link));
        last = link;
        last = new Index; // line: index
    }
    last = nullptr;
}

int main()
{
    std::thread(lose).join();
    cache = new Cache;
    void **slots = new void *[5];
    opaque = slots;
    for (int i = 0; i < 56; i++) {
        std::unique_ptr<char[]> text(new char[10000]); // line: text
        if (i < 50) {
            cache->pages.push_back(std::make_unique<Page>());
            cache->pages.back()->text = std::move(text);
        } else if (i < 55) {
            slots[i - 50] = text.release();
        }
    }
}
