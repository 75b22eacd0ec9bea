#include "recorder/inspect/channel.h"

/* A process that does not answer, as under SIGSTOP, is waited for up to a minute. */
enum { POLL_NS = 50000000, MOST_POLLS = 1200 };
/* For a smaller region, listing the pages is about as quick as asking is_filled_from_start. */
enum { LEAST_FILLED_BYTES = 16 << 20 };
/* A larger region may be mostly reserved address space. */
enum { LEAST_SPARSE_BYTES = 1 << 30 };

/* How much more of a region than is resident may be listed, where holes take time; and where the
 * pages are not known, so that they must all be read. */
#define MOST_HOLE_BYTES ((uint64_t)1 << 40)
#define MOST_UNKNOWN_HOLE_BYTES ((uint64_t)1 << 32)

bool channel_open(channel *self, int id, int32_t pid)
{
    struct shmid_ds status;
    *self = (channel){.id = id};
    if (shmctl(id, IPC_STAT, &status) == 0 && status.shm_cpid == pid)
        self->window = system_attach(id, sizeof *self->window);
    return self->window != NULL;
}

static uint32_t post(const channel *self, wire_question question)
{
    self->window->question = question;
    /* Pairs with the process's acquire. */
    uint32_t number = atomic_fetch_add_explicit(&self->window->asked, 1, memory_order_release) + 1;
    system_wake(&self->window->asked);
    return number;
}

static bool ask(channel *self, wire_question question)
{
    self->broken |= atomic_load_explicit(&self->is_abandoned, memory_order_relaxed);
    if (self->broken)
        return false;
    if (self->answer != NULL)
        return !(self->broken = !self->answer(self->source, question));
    uint32_t number = post(self, question), answered;
    /* Pairs with the process's release. */
    for (int poll = 0;
         (answered = atomic_load_explicit(&self->window->answered, memory_order_acquire)) != number;
         poll++) {
        struct shmid_ds status;
        self->broken = poll > 0 && (poll > MOST_POLLS || shmctl(self->id, IPC_STAT, &status) != 0 ||
                                    status.shm_nattch < 2);
        if (self->broken)
            return false;
        system_wait(&self->window->answered, answered, POLL_NS);
    }
    return true;
}

void channel_close(channel *self)
{
    if (self->window == NULL)
        return;
    post(self, QUESTION_END);
    shmdt(self->window);
    self->window = NULL;
}

static char *read_smaps(channel *self)
{
    text_builder builder;
    FILE *out = text_begin(&builder);
    for (size_t length = WINDOW_DATA_BYTES;
         length == WINDOW_DATA_BYTES && ask(self, QUESTION_MAPS);) {
        length = number_min(self->window->length, WINDOW_DATA_BYTES);
        fwrite(self->window->data, 1, length, out);
    }
    return text_finish(&builder);
}

/* Asks for the pages between two addresses. Returns how far the answer went. */
static uint64_t read_pages(channel *self, memory_map *map, uint64_t from, uint64_t to)
{
    wire_window *window = self->window;
    uint32_t count = 0;
    const region *next = regions_from(&map->regions, from);
    const region *end = map->regions.items + map->regions.count;
    for (; next < end && next->start < to && from < to && count < WINDOW_RANGES; next++) {
        uint64_t start = number_max(next->start, from);
        if (next->rss_bytes + next->swap_bytes > 0 && !next->is_device)
            window->ranges[count++] = (address_range){start, number_min(next->end, to) - start};
    }
    window->range_count = count;
    if (count == 0 || !ask(self, QUESTION_PAGES))
        return from;
    size_t length = number_min(window->length, WINDOW_DATA_BYTES / sizeof(address_range));
    for (size_t i = 0; i < length; i++)
        memory_map_add_pages(map, (address_range){window->data[2 * i], window->data[2 * i + 1]});
    return window->argument;
}

static void list_pages(channel *self, memory_map *map, uint64_t from, uint64_t to)
{
    for (uint64_t reached; (reached = read_pages(self, map, from, to)) > from;)
        from = reached;
}

/* Lists a large region in growing pieces, until all that smaps counts in it has been found. */
static void list_sparse(channel *self, memory_map *map, const region *sparse)
{
    const wire_window *window = self->window;
    uint64_t found_bytes = 0, listed_bytes = 0, size = sparse->end - sparse->start;
    while (listed_bytes < size && (found_bytes < sparse->rss_bytes || sparse->swap_bytes > 0)) {
        uint64_t most_bytes = window->skips_holes                    ? size
                              : window->page_source == PAGES_UNKNOWN ? MOST_UNKNOWN_HOLE_BYTES
                                                                     : MOST_HOLE_BYTES;
        if (listed_bytes > sparse->rss_bytes + most_bytes || self->broken) {
            map->has_unlisted = true;
            return;
        }
        size_t next_run = map->runs.count;
        uint64_t from = sparse->start + listed_bytes;
        listed_bytes = number_min(size, 2 * listed_bytes + LEAST_SPARSE_BYTES / 16);
        list_pages(self, map, from, sparse->start + listed_bytes);
        for (; next_run < map->runs.count; next_run++)
            if (map->runs.items[next_run].state == PAGE_RESIDENT)
                found_bytes += map->runs.items[next_run].end - map->runs.items[next_run].start;
    }
}

/* Whether a large region's resident pages are exactly its first ones, as in most of glibc's heaps.
 * That is so if the rest has none, which is much quicker to find out than to list them. */
static bool is_filled_from_start(channel *self, const region *candidate)
{
    uint64_t size = candidate->end - candidate->start, rss_bytes = candidate->rss_bytes;
    if (candidate->has_file || candidate->is_device || candidate->swap_bytes > 0 ||
        rss_bytes < LEAST_FILLED_BYTES || rss_bytes > size || size - rss_bytes > rss_bytes / 4)
        return false;
    self->window->ranges[0] = (address_range){candidate->start + rss_bytes, size - rss_bytes};
    self->window->range_count = 1;
    return ask(self, QUESTION_PAGES) && self->window->length == 0;
}

void channel_read_map(channel *self, memory_map *out)
{
    memory_map_parse(out, read_smaps(self), (uint64_t)getpagesize());
    uint64_t from = 0;
    FOR_EACH (region, next, out->regions) {
        /* The shim marks its rings only in a run with inspections. */
        next->is_marked |= self->answer != NULL && text_starts_with(next->name, "/SYSV");
        next->is_marked &= self->window->shim.size > 0;
        bool is_filled = is_filled_from_start(self, next);
        if (!is_filled && (next->end - next->start < LEAST_SPARSE_BYTES || next->is_device))
            continue;
        list_pages(self, out, from, next->start);
        if (is_filled)
            memory_map_add_pages(out,
                                 (address_range){next->start | PAGE_RESIDENT, next->rss_bytes});
        else
            list_sparse(self, out, next);
        from = next->end;
    }
    list_pages(self, out, from, UINT64_MAX);
    memory_map_mark_zero_pages(out);
}

void channel_resume(channel *self, bool may_copy, const region_list *dropped)
{
    address_range *ranges = (address_range *)self->window->data;
    may_copy &= dropped->count <= WINDOW_DATA_BYTES / sizeof *ranges;
    self->window->argument = may_copy;
    self->window->length = dropped->count;
    for (size_t i = 0; may_copy && i < dropped->count; i++)
        ranges[i] = (address_range){dropped->items[i].start,
                                    dropped->items[i].end - dropped->items[i].start};
    ask(self, QUESTION_RESUME);
}

static void deliver(channel_reader *self)
{
    wire_window *window = self->from->window;
    if (self->asked.count == 0)
        return;
    memcpy(window->ranges, self->asked.items, self->asked.count * sizeof(address_range));
    window->range_count = (uint32_t)self->asked.count;
    const uint64_t *words = window->data;
    bool answered = ask(self->from, QUESTION_READ);
    self->from->missed_protected |=
        (self->asks_protected || window->reads_by_kernel) && window->length > 0;
    self->asks_protected = false;
    for (size_t i = 0; answered && i < self->asked.count; i++) {
        size_t count = self->asked.items[i].size / sizeof *words;
        self->take(self->context, self->asked.items[i].start, words, count);
        words += count;
    }
    self->asked.count = self->asked_bytes = 0;
}

static void add_range(channel_reader *self, uint64_t start, uint64_t end, bool is_protected)
{
    while (start < end) {
        self->asks_protected |= is_protected;
        uint64_t size = number_min(end - start, WINDOW_DATA_BYTES - self->asked_bytes);
        *ARRAY_PUSH(self->asked) = (address_range){start, size};
        self->asked_bytes += size;
        start += size;
        if (self->asked_bytes == WINDOW_DATA_BYTES || self->asked.count == WINDOW_RANGES)
            deliver(self);
    }
}

void channel_read(channel_reader *self, const memory_map *map, uint64_t start, uint64_t end)
{
    start = number_plus(start, sizeof(uint64_t) - 1) & -sizeof(uint64_t);
    end &= -sizeof(uint64_t);
    size_t low = SEARCH_UP_TO(map->runs, end, start);
    for (; low < map->runs.count && map->runs.items[low].start < end; low++) {
        const page_run *run = &map->runs.items[low];
        add_range(self, number_max(start, run->start), number_min(end, run->end),
                  !map->regions.items[run->region].readable);
    }
}

void channel_finish_reading(channel_reader *self)
{
    deliver(self);
    ARRAY_FREE(self->asked);
}

char *channel_call(channel *self, uint64_t function)
{
    self->window->argument = function;
    size_t length =
        ask(self, QUESTION_CALL) ? number_min(self->window->length, WINDOW_DATA_BYTES) : 0;
    return memcpy(memory_allocate(length + 1, 1), self->window->data, length);
}

bool channel_test(channel *self, uint64_t function)
{
    self->window->argument = function;
    return ask(self, QUESTION_TEST) && self->window->length == 1;
}
