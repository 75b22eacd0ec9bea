// A server on a loopback port, with a thread for each connection. It answers each line with "ok".
// "fail" queues a request that nobody retries, "burst" frees much that its arena then keeps, and
// "trim" calls malloc_trim.
#include <arpa/inet.h>
#include <malloc.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

struct Request {
    std::string body;
};

struct Server {
    std::mutex lock;
    std::deque<Request> retry_queue;
    std::map<size_t, std::string> recent;
    size_t served = 0;
};

std::unique_ptr<Server> server;

static void answer(const std::string &line)
{
    const std::vector<std::string> burst(line == "burst\n" ? 2000 : 1, std::string(10000, 'b'));
    const std::lock_guard<std::mutex> held(server->lock);
    server->recent[server->served++ % 1000] = std::string(200, 'r');
    if (line == "fail\n" || line == "burst\n")
        server->retry_queue.push_back({std::string(100000, 'f')});
    if (line == "trim\n")
        malloc_trim(0);
}

static void serve(int client)
{
    FILE *requests = fdopen(client, "r");
    for (char line[64]; fgets(line, sizeof line, requests) != nullptr;) {
        answer(line);
        dprintf(client, "ok\n");
    }
    fclose(requests);
}

int main(int count, char **arguments)
{
    server = std::make_unique<Server>();
    sockaddr_in address{};
    address.sin_family = AF_INET;
    address.sin_port = htons(count > 1 ? (uint16_t)strtol(arguments[1], nullptr, 10) : 0);
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    const int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (sockaddr *)&address, sizeof address) != 0 || listen(listener, 64) != 0)
        return 1;
    for (int client; (client = accept(listener, nullptr, nullptr)) >= 0;)
        std::thread(serve, client).detach();
    return 1;
}
