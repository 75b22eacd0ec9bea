// Fills any nest of containers at random, and counts the bytes that this takes.
#include <array>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <forward_list>
#include <heapprof.h>
#include <list>
#include <malloc.h>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <variant>
#include <vector>

static long asked_bytes, usable_bytes;
static unsigned sizes[1 << 22];

static unsigned &size_of(void *block)
{
    return sizes[reinterpret_cast<size_t>(block) / 16 % std::size(sizes)];
}

void *operator new(size_t size)
{
    void *block = calloc(1, size);
    asked_bytes += size_of(block) = size;
    usable_bytes += malloc_usable_size(block);
    return block;
}

void operator delete(void *block) noexcept
{
    asked_bytes -= block != nullptr ? size_of(block) : 0;
    usable_bytes -= malloc_usable_size(block);
    free(block);
}

void operator delete(void *block, size_t) noexcept
{
    operator delete(block);
}

struct Leaf {
    long id;
    std::string text;
    std::vector<short> marks;
};

template <class T, class = void> struct Filler;

template <class T> void fill(T &value, int count)
{
    Filler<T>::run(value, count);
}

template <class T> T made()
{
    T value{};
    fill(value, rand() % 5);
    return value;
}

template <> struct Filler<int> {
    static void run(int &value, int)
    {
        value = rand();
    }
};

template <> struct Filler<std::string> {
    static void run(std::string &text, int count)
    {
        text = std::to_string(rand()).append(count * 9, 's');
    }
};

template <> struct Filler<Leaf> {
    static void run(Leaf &leaf, int count)
    {
        fill(leaf.text, count);
        leaf.marks.resize(count);
    }
};

template <class T> struct Filler<T, std::void_t<typename T::element_type>> {
    static void run(T &pointer, int)
    {
        using Target = typename T::element_type;
        if constexpr (std::is_same_v<T, std::shared_ptr<Target>>)
            pointer = rand() % 2 ? std::make_shared<Target>(made<Target>())
                                 : T(new Target(made<Target>()));
        else
            pointer = std::make_unique<Target>(made<Target>());
    }
};

template <class T> struct Filler<std::optional<T>> {
    static void run(std::optional<T> &value, int count)
    {
        if (count > 0)
            value = made<T>();
    }
};

template <class T> struct Filler<std::variant<long, T>> {
    static void run(std::variant<long, T> &value, int count)
    {
        if (count > 0)
            value.template emplace<1>(made<T>());
    }
};

template <class T> struct Filler<T, decltype(void(typename T::allocator_type()))> {
    template <class U> static auto add(U &map, int) -> decltype(typename U::mapped_type(), void())
    {
        map.emplace(made<typename U::key_type>(), made<typename U::mapped_type>());
    }
    template <class U> static void add(std::forward_list<U> &list, int)
    {
        list.push_front(made<U>());
    }
    template <class U> static void add(std::vector<U> &list, int)
    {
        list.push_back(made<U>());
    }
    template <class U> static void add(std::list<U> &list, int)
    {
        list.push_back(made<U>());
    }
    template <class U> static void add(std::deque<U> &queue, int)
    {
        rand() % 2 ? queue.push_front(made<U>()) : queue.push_back(made<U>());
    }
    template <class U> static void add(U &set, long)
    {
        set.insert(made<typename U::value_type>());
    }
    static void run(T &container, int count)
    {
        while (count-- > 0)
            add(container, 0);
    }
};

// Prints the field's name, its elements, and its bytes as they were asked for and as granted.
template <class T> void report(const char *name, T &field)
{
    asked_bytes = usable_bytes = 0;
    T filled;
    fill(filled, 200 + rand() % 300);
    field.swap(filled);
    printf("%s %ld %ld %ld\n", name, static_cast<long>(std::distance(field.begin(), field.end())),
           asked_bytes, usable_bytes);
}

static int finish()
{
    heapprof_inspect("filled");
    puts("ready");
    fflush(stdout);
    return getchar() == 0;
}
