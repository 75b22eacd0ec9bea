#include "common/store/packed_page.h"

#define COST_OFFSET(member, source, unit, name, json_place, pprof_type, pprof_place, column,       \
                    column_place, place)                                                           \
    COST_IF_STORED(source, [(place)-1] = offsetof(cost, member), )
#define COUNT_ADDED(member, source, ...) COST_IF_ADDED_##source(+1)

static const size_t cost_offsets[] = {COST_TABLE(COST_OFFSET, COST_SKIP)};
enum {
    COST_COLUMNS = COUNT_OF(cost_offsets),
    ADDED_COST_COLUMNS = 0 COST_TABLE(COUNT_ADDED, COST_SKIP)
};

_Static_assert((int)COST_COLUMNS <= COLUMNS_MAX, "a page has room for every stored figure");

/* One page that is being decoded, and where its rows go. */
typedef struct {
    const packed_page_row *page;
    const char *const *names;
    size_t name_count;
    profile *out;
    column columns[COLUMNS_MAX];
    size_t column_count;
} unpacking;

/* Appends the page's rows to the profile. Returns false if one cannot be right. */
typedef bool unpacker(unpacking *self);
static unpacker unpack_stacks, unpack_origins, unpack_costs, unpack_holdings;

static const struct {
    size_t column_count;
    size_t row_bytes; /* the memory that a loaded row takes */
    unpacker *unpack;
    size_t added_columns; /* the last ones, which an older profile may lack */
} kinds[PACKED_PAGE_KINDS] = {
    [PACKED_PAGE_STACKS] = {2, sizeof(stack_node), unpack_stacks, 0},
    [PACKED_PAGE_ORIGINS] = {5, sizeof(origin), unpack_origins, 0},
    [PACKED_PAGE_COSTS] = {COST_COLUMNS, sizeof(cost), unpack_costs, ADDED_COST_COLUMNS},
    [PACKED_PAGE_HISTORY] = {2, sizeof(holding), unpack_holdings, 0},
};

static void begin(packed_page_builder *self, packed_page_kind kind, size_t row_count)
{
    assert(row_count <= PACKED_PAGE_ROWS || kind == PACKED_PAGE_HISTORY);
    size_t column_bytes = (row_count + 1) * VARINT_MAX_BYTES;
    ARRAY_EXTEND(self->memory, kinds[kind].column_count * column_bytes);
    for (size_t i = 0; i < kinds[kind].column_count; i++)
        self->starts[i] = self->ends[i] = self->memory.items + i * column_bytes;
    self->kind = kind;
    self->row_count = (uint32_t)row_count;
}

static void put(packed_page_builder *self, size_t index, uint64_t value)
{
    self->ends[index] = varint_put(self->ends[index], value);
}

void packed_page_of_stacks(packed_page_builder *self, const stack_node *stacks, uint32_t first_id,
                           size_t count)
{
    begin(self, PACKED_PAGE_STACKS, count);
    for (size_t i = 0; i < count; i++) {
        put(self, 0, (uint32_t)(first_id + i - stacks[i].parent));
        put(self, 1, stacks[i].location);
    }
}

void packed_page_of_origins(packed_page_builder *self, const origin *origins, size_t count,
                            string_pool *names)
{
    begin(self, PACKED_PAGE_ORIGINS, count);
    for (size_t i = 0; i < count; i++) {
        put(self, 0, origins[i].process);
        put(self, 1, zigzag((uint64_t)origins[i].stack - (i == 0 ? 0 : origins[i - 1].stack)));
        put(self, 2, origins[i].span);
        put(self, 3, origins[i].kind);
        put(self, 4, string_pool_number(names, origins[i].name));
    }
}

void packed_page_of_costs(packed_page_builder *self, const cost *costs, size_t count)
{
    begin(self, PACKED_PAGE_COSTS, count);
    /* Row by row, since a page of costs is too large to pass through the cache for each column. */
    uint8_t *ends[COST_COLUMNS];
    memcpy(ends, self->ends, sizeof ends);
    for (size_t i = 0; i < count; i++) {
#pragma GCC unroll 16
        for (size_t index = 0; index < COST_COLUMNS; index++)
            ends[index] = varint_put(ends[index], cost_at(&costs[i], cost_offsets[index]));
    }
    memcpy(self->ends, ends, sizeof ends);
}

void packed_page_of_holdings(packed_page_builder *self, const holding *holdings, size_t count)
{
    begin(self, PACKED_PAGE_HISTORY, count);
    for (size_t i = 0; i < count; i++) {
        put(self, 0, holdings[i].origin - (i == 0 ? 0 : holdings[i - 1].origin));
        put(self, 1, holdings[i].live_bytes);
    }
}

uint64_t packed_page_hash(const packed_page_builder *self)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < kinds[self->kind].column_count; i++)
        hash = number_hash_bytes(hash, self->starts[i], (size_t)(self->ends[i] - self->starts[i]));
    return hash;
}

packed_page_row packed_page_encode(const packed_page_builder *self, column_codec *codec)
{
    column columns[COLUMNS_MAX];
    for (size_t i = 0; i < kinds[self->kind].column_count; i++)
        columns[i] = (column){self->starts[i], self->ends[i]};
    return (packed_page_row){.kind = self->kind,
                             .row_count = self->row_count,
                             .data = columns_pack(codec, columns, kinds[self->kind].column_count)};
}

/* A column that is too short is read one value past its end, into the padding, and no further. Its
 * start then differs from its end, which decode_page reports as damage. */
static uint64_t get(column *source)
{
    return source->start <= source->end ? varint_get(&source->start) : 0;
}

static bool unpack_stacks(unpacking *self)
{
    run_catalog *out = &self->out->catalog;
    for (size_t left = self->page->row_count; left > 0; left--) {
        uint32_t parent = (uint32_t)(out->stacks.count - get(&self->columns[0]));
        *ARRAY_PUSH(out->stacks) = (stack_node){parent, (uint32_t)get(&self->columns[1])};
    }
    return true;
}

static bool unpack_origins(unpacking *self)
{
    uint32_t stack = 0;
    for (size_t left = self->page->row_count; left > 0; left--) {
        origin *each = ARRAY_PUSH(self->out->catalog.origins);
        each->process = (uint32_t)get(&self->columns[0]);
        each->stack = stack += (uint32_t)unzigzag(get(&self->columns[1]));
        each->span = (uint32_t)get(&self->columns[2]);
        each->kind = (uint32_t)get(&self->columns[3]);
        uint64_t name = get(&self->columns[4]);
        if (name >= self->name_count)
            return false;
        each->name = self->names[name];
    }
    return true;
}

static bool unpack_costs(unpacking *self)
{
    for (size_t left = self->page->row_count; left > 0; left--) {
        char *spent = (char *)ARRAY_PUSH(self->out->figures.origins);
        for (size_t index = 0; index < self->column_count; index++)
            *(uint64_t *)(void *)(spent + cost_offsets[index]) = get(&self->columns[index]);
    }
    return true;
}

static bool unpack_holdings(unpacking *self)
{
    const packed_page_row *page = self->page;
    snapshot *taken = ARRAY_PUSH(self->out->figures.history);
    *taken = (snapshot){.time_ns = page->time_ns, .allocations = page->allocations};
    ARRAY_EXTEND(taken->holdings, page->row_count);
    uint32_t id = 0;
    for (size_t i = 0; i < page->row_count; i++) {
        taken->holdings.items[i].origin = id += (uint32_t)get(&self->columns[0]);
        taken->holdings.items[i].live_bytes = get(&self->columns[1]);
    }
    return true;
}

size_t packed_page_row_bytes(packed_page_kind kind)
{
    return kinds[kind].row_bytes;
}

/* `self` has all but its columns. */
static bool decode_page(unpacking *self, column_codec *codec)
{
    const packed_page_row *page = self->page;
    assert(page->kind < PACKED_PAGE_KINDS);
    column *columns = self->columns;
    size_t most = self->column_count = kinds[page->kind].column_count;
    while (!columns_unpack(codec, page->data.bytes, page->data.size,
                           (size_t)page->row_count * VARINT_MAX_BYTES, columns, self->column_count))
        if (most - --self->column_count > kinds[page->kind].added_columns)
            return false;
    if ((size_t)(columns[0].end - columns[0].start) < page->row_count ||
        !kinds[page->kind].unpack(self))
        return false;
    for (size_t i = 0; i < self->column_count; i++)
        if (columns[i].start != columns[i].end)
            return false;
    return true;
}

bool packed_pages_decode(const packed_page_row *pages, size_t count, const char *const *names,
                         size_t name_count, profile *out)
{
    size_t rows[PACKED_PAGE_KINDS] = {0};
    for (size_t i = 0; i < count; i++)
        rows[pages[i].kind] += pages[i].row_count;
    ARRAY_RESERVE(out->catalog.stacks, out->catalog.stacks.count + rows[PACKED_PAGE_STACKS]);
    ARRAY_RESERVE(out->catalog.origins, out->catalog.origins.count + rows[PACKED_PAGE_ORIGINS]);
    ARRAY_RESERVE(out->figures.origins, out->figures.origins.count + rows[PACKED_PAGE_COSTS]);

    SCOPED_BY(column_codec_free) column_codec codec = {0};
    for (size_t i = 0; i < count; i++)
        if (!decode_page(&(unpacking){&pages[i], names, name_count, .out = out}, &codec))
            return false;
    return true;
}
