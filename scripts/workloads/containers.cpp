// Two threads of C++ containers and regular expressions. usage: containers logs|words ROUNDS
#include <deque>
#include <iostream>
#include <map>
#include <regex>
#include <set>
#include <sstream>
#include <string>
#include <thread>
#include <unordered_map>
#include <vector>

namespace
{

// Parses lines of a log, and keeps each user's recent paths.
size_t index_logs(unsigned rounds)
{
    const std::regex line_form(R"((\w+)@host-(\d+) GET (/[\w/]+))");
    std::map<std::string, std::vector<std::string>> paths;
    for (unsigned i = 0; i < rounds; i++) {
        std::string line = "a_user_named_" + std::to_string(i * 7919 % 5000) + "@host-" +
                           std::to_string(i % 64) + " GET /api/items/" + std::to_string(i);
        std::smatch parts;
        if (!std::regex_match(line, parts, line_form))
            continue;
        auto &recent = paths[parts[1]];
        recent.push_back(parts[3]);
        if (recent.size() > 8)
            recent = {};
    }
    return paths.size();
}

// Rewrites sentences, and keeps where each word of the last thousand stands.
size_t index_words(unsigned rounds)
{
    const std::regex number("[0-9]+");
    std::unordered_map<std::string, std::set<unsigned>> places;
    std::deque<std::vector<std::string>> window;
    for (unsigned i = 0; i < rounds; i++) {
        std::ostringstream sentence;
        sentence << "shipment " << i % 977 << " left at " << i % 1440;
        std::istringstream words(std::regex_replace(sentence.str(), number, "reference-number-$&"));
        window.emplace_back();
        for (std::string word; words >> word; window.back().push_back(word))
            places[word].insert(i);
        if (window.size() > 1000) {
            for (const std::string &word : window.front())
                places[word].erase(i - 1000);
            window.pop_front();
        }
    }
    return places.size();
}

} // namespace

int main(int count, char **words) // NOLINT(bugprone-exception-escape)
{
    if (count != 3)
        return 2;
    auto *work = std::string(words[1]) == "logs" ? index_logs : index_words;
    auto rounds = static_cast<unsigned>(std::stoul(words[2]));
    std::thread second(work, rounds);
    std::cout << work(rounds) << '\n';
    second.join();
}
