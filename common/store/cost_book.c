#include "common/store/cost_book.h"

enum { PAGE_ORIGINS_BYTES = PACKED_PAGE_ROWS * sizeof(origin) };

void cost_book_free(cost_book *self)
{
    FOR_EACH (book_page, page, self->pages) {
        free(page->costs.data.bytes);
        free(page->origins.bytes);
    }
    ARRAY_FREE(self->pages);
    ARRAY_FREE(self->processes);
    ARRAY_FREE(self->counts.rows);
    ARRAY_FREE(self->progress.rows);
    id_map_free(&self->counts.numbers);
    id_map_free(&self->progress.numbers);
    ARRAY_FREE(self->builder.memory);
    column_codec_free(&self->codec);
}

/* The caller frees the result. */
static cost *unpack_costs(const book_page *page)
{
    profile unpacked = {0};
    if (!packed_pages_decode(&page->costs, 1, NULL, 0, &unpacked))
        abort(); /* the bytes never left this process */
    return unpacked.figures.origins.items;
}

/* The result lasts until the codec is next used. */
static const origin *unpack_origins(cost_book *self, const book_page *page)
{
    column bytes;
    if (!columns_unpack(&self->codec, page->origins.bytes, page->origins.size, PAGE_ORIGINS_BYTES,
                        &bytes, 1))
        abort();
    return (const origin *)(const void *)bytes.start;
}

static void add_to_sums(cost_book *self, const origin *source, const cost *change)
{
    if (source->kind == ORIGIN_HEAP) {
        ARRAY_EXTEND(self->processes, (size_t)source->process + 1);
        process_figures_add(&self->processes.items[source->process], change);
    } else if (source->kind == ORIGIN_COUNT || source->kind == ORIGIN_PROGRESS) {
        named_sums *sums = source->kind == ORIGIN_COUNT ? &self->counts : &self->progress;
        named_sum *row =
            ITEM_BY_KEY(sums->rows, sums->numbers, (uintptr_t)source->name, (named_sum){0});
        *row = (named_sum){source->name, row->events + change->calls, row->total + change->bytes};
    }
}

bool cost_book_update(cost_book *self, const run_catalog *catalog, cost_page *page)
{
    size_t number = page->first / PACKED_PAGE_ROWS;
    assert(number <= self->pages.count && page->first + page->count <= catalog->origins.count);
    ARRAY_EXTEND(self->pages, number + 1);
    book_page *kept = &self->pages.items[number];
    assert(!kept->is_final && kept->costs.row_count <= page->count);
    kept->is_final = page->is_final;
    packed_page_of_costs(&self->builder, page->costs, page->count);
    uint64_t hash = packed_page_hash(&self->builder) | 1;
    if (hash == kept->hash && page->count == kept->costs.row_count)
        return false;

    SCOPED cost *old = kept->costs.row_count > 0 ? unpack_costs(kept) : NULL;
    for (size_t i = 0; i < page->count; i++) {
        if (i < kept->costs.row_count)
            cost_subtract(&page->costs[i], &old[i]);
        if (cost_any(&page->costs[i]))
            add_to_sums(self, &catalog->origins.items[page->first + i], &page->costs[i]);
    }
    free(kept->costs.data.bytes);
    kept->costs = packed_page_encode(&self->builder, &self->codec);
    kept->hash = hash;
    return true;
}

void cost_book_shelve(cost_book *self, run_catalog *catalog, size_t last)
{
    for (size_t i = 0; i < self->pages.count && i < last / PACKED_PAGE_ROWS; i++) {
        book_page *page = &self->pages.items[i];
        if (!page->is_final || page->origins.size > 0)
            continue;
        size_t first = i * PACKED_PAGE_ROWS + 1;
        const uint8_t *start = (const uint8_t *)&catalog->origins.items[first];
        page->origins = columns_pack(&self->codec, &(column){start, start + PAGE_ORIGINS_BYTES}, 1);
        ARRAY_RELEASE(catalog->origins, first, PACKED_PAGE_ROWS);
    }
}

void cost_book_restore(cost_book *self, run_catalog *catalog)
{
    for (size_t i = 0; i < self->pages.count; i++) {
        book_page *page = &self->pages.items[i];
        if (page->origins.size == 0)
            continue;
        memcpy(&catalog->origins.items[i * PACKED_PAGE_ROWS + 1], unpack_origins(self, page),
               PAGE_ORIGINS_BYTES);
        free(page->origins.bytes);
        page->origins = (blob){0};
    }
}

void cost_book_visit(cost_book *self, const run_catalog *catalog, cost_visitor *visit,
                     void *context)
{
    for (size_t i = 0; i < self->pages.count; i++) {
        const book_page *page = &self->pages.items[i];
        const origin *origins = page->origins.size > 0
                                    ? unpack_origins(self, page)
                                    : &catalog->origins.items[i * PACKED_PAGE_ROWS + 1];
        SCOPED cost *costs = unpack_costs(page);
        visit(context, origins, costs, page->costs.row_count);
    }
}
