/* Pages: the rows that are too many for ordinary tables, as compressed columns of varints. */
#pragma once

#include "common/store/schema.h"

/* The rows of every page but the last of its kind. A snapshot is one page, of any length. */
enum { PACKED_PAGE_ROWS = COST_PAGE_ORIGINS };

/* A page being filled. All zeroes is a new one. */
typedef struct {
    packed_page_kind kind;
    uint32_t row_count;
    uint8_t *starts[COLUMNS_MAX], *ends[COLUMNS_MAX];
    ARRAY(uint8_t) memory;
} packed_page_builder;

/* Each of these makes a page of `count` rows, in place of the builder's last. */
void packed_page_of_stacks(packed_page_builder *self, const stack_node *stacks, uint32_t first_id,
                           size_t count);
void packed_page_of_origins(packed_page_builder *self, const origin *origins, size_t count,
                            string_pool *names);
void packed_page_of_costs(packed_page_builder *self, const cost *costs, size_t count);
void packed_page_of_holdings(packed_page_builder *self, const holding *holdings, size_t count);

uint64_t packed_page_hash(const packed_page_builder *self);

/* The caller frees the row's data. */
packed_page_row packed_page_encode(const packed_page_builder *self, column_codec *codec);

/* The memory that one row of a kind takes once it is loaded. */
size_t packed_page_row_bytes(packed_page_kind kind);

/* Appends the pages' rows to the profile's stacks, origins, costs and history, and touches nothing
 * else of it. Returns false if one is damaged. Ids are left unchecked, but for those of `names`. */
bool packed_pages_decode(const packed_page_row *pages, size_t count, const char *const *names,
                         size_t name_count, profile *out);
