// Keeps about BLOCKS blocks alive in containers, loses one more, and exits. With a second argument
// it first inspects itself, and prints the milliseconds for which that held it up.
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <heapprof.h>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

struct Order {
    std::string customer;
    std::vector<int> items;
};

struct Shop {
    std::map<long, Order> open;
    std::unordered_map<long, std::shared_ptr<Order>> paid;
};

Shop *shop;
void *volatile lost;

int main(int count, char **arguments)
{
    const long blocks_per_round = 7;
    lost = malloc(1000);
    lost = nullptr;
    shop = new Shop;
    for (long i = atol(arguments[1]) / blocks_per_round; i > 0; i--) {
        Order order{"the customer with number " + std::to_string(i),
                    std::vector<int>(i % 9 + 1, i)};
        shop->open[random()] = order;
        shop->paid[i] = std::make_shared<Order>(order);
    }
    if (count > 2) {
        auto start = std::chrono::steady_clock::now();
        heapprof_inspect("running");
        std::chrono::duration<double, std::milli> pause = std::chrono::steady_clock::now() - start;
        printf("%.1f\n", pause.count());
    }
}
