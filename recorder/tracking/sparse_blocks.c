/* A hash table whose chains run through one array of entries. Neighbouring addresses get
 * neighbouring buckets, and the entry freed last is used first, so the table has the same cache
 * locality as the program's own allocator.
 *
 * The other entries of a chain have no such locality, and reading one would be a cache miss. So the
 * spare high bits of each link are a small Bloom filter of the pages that the rest of the chain
 * holds. A search for an absent address then mostly ends at the bucket. */
#include "recorder/tracking/sparse_blocks.h"

#define LARGE_SIZE 0xffff /* this and larger sizes are kept aside */
#define HAS_OWNER ((uint32_t)1 << 31)
#define VACANT (HAS_OWNER - 1) /* the origin of an entry that is free */

enum { FIRST_INDEX_BITS = 7, MAX_INDEX_BITS = 31 };

typedef struct {
    uint64_t key_and_size;
    uint64_t number; /* or, with LARGE_SIZE, an index of `large` */
    uint32_t next, origin;
} entry;

typedef struct {
    uint64_t size, number; /* while it is free, `number` is the next free one */
} large_block;

struct sparse_blocks {
    uint32_t *buckets;
    entry *entries; /* entry 0 is not used */
    uint32_t bucket_mask, index_mask, filter_mask, index_bits;
    uint32_t first_free, used;
    uint32_t *owners;         /* beside the entries, once any block has one */
    ARRAY(large_block) large; /* item 0 is not used */
    uint64_t first_free_large;
    uint32_t page_bits[64]; /* by the top of a page's hash */
};

/* An address's bucket, and its page's bit in the links' filters. */
typedef struct {
    uint32_t *bucket, page_bit;
} position;

/* A key is the 48 bits of an address, above 16 that are left for the size. */
static inline uint64_t key_of(uint64_t address)
{
    return address << 16;
}

/* Lower bits of the hash would put the arenas of glibc's threads, 64 MiB apart, on each other. */
static inline position position_of(const sparse_blocks *self, uint64_t key)
{
    uint64_t page_hash = (key >> (16 + 12)) * 0x9e3779b97f4a7c15U;
    return (position){&self->buckets[((key >> (16 + 4)) + (page_hash >> 38)) & self->bucket_mask],
                      self->page_bits[page_hash >> 58]};
}

static inline void link_first(sparse_blocks *self, position place, uint32_t index)
{
    uint32_t next = *place.bucket;
    entry *first = &self->entries[index];
    *place.bucket = (next & self->filter_mask) | place.page_bit | index;
    first->next = next;
}

/* Only called when no entry is free, so all that are used are live. A small table can afford to be
 * sparse; a large one has one bucket an entry. */
static __attribute__((noinline)) void resize(sparse_blocks *self, uint32_t index_bits)
{
    if (index_bits > MAX_INDEX_BITS)
        memory_exhausted();
    size_t capacity = (size_t)1 << index_bits;
    size_t bucket_count = capacity << (index_bits <= 15  ? 3
                                       : index_bits < 18 ? 18 - index_bits
                                                         : 0);
    self->index_mask = (uint32_t)(capacity - 1);
    self->filter_mask = ~self->index_mask;
    self->bucket_mask = (uint32_t)(bucket_count - 1);
    self->index_bits = index_bits;
    for (uint32_t i = 0; i < COUNT_OF(self->page_bits); i++)
        self->page_bits[i] = 1U << (index_bits + i % (32 - index_bits));
    self->entries = memory_resize(self->entries, capacity, sizeof *self->entries);
    if (self->owners != NULL)
        self->owners = memory_resize(self->owners, capacity, sizeof *self->owners);
    free(self->buckets);
    self->buckets = memory_allocate(bucket_count, sizeof *self->buckets);
    for (uint32_t i = 1; i < self->used; i++)
        link_first(self, position_of(self, self->entries[i].key_and_size), i);
}

sparse_blocks *sparse_create(void)
{
    sparse_blocks *self = memory_allocate(1, sizeof *self);
    self->used = 1;
    resize(self, FIRST_INDEX_BITS);
    return self;
}

void sparse_destroy(sparse_blocks *self, owner_releaser *release, void *context)
{
    for (uint32_t i = 1; self->owners != NULL && i < self->used; i++)
        if (self->entries[i].origin & HAS_OWNER)
            release(context, self->owners[i]);
    free(self->buckets);
    free(self->entries);
    free(self->owners);
    free(self->large.items);
    free(self);
}

/* Returns the index in `large`. */
static __attribute__((noinline)) uint64_t keep_large(sparse_blocks *self, uint64_t size,
                                                     uint64_t number)
{
    uint64_t index = self->first_free_large;
    if (index == 0) {
        index = self->large.count > 0 ? self->large.count : 1;
        ARRAY_EXTEND(self->large, index + 1);
    }
    self->first_free_large = self->large.items[index].number;
    self->large.items[index] = (large_block){size, number};
    return index;
}

static __attribute__((noinline)) void add_owners(sparse_blocks *self)
{
    self->owners = memory_resize(NULL, (size_t)self->index_mask + 1, sizeof *self->owners);
}

/* Returns the link to the entry of a key, or NULL. */
static inline uint32_t *find_link(const sparse_blocks *self, position place, uint64_t key)
{
    for (uint32_t *link = place.bucket; *link & place.page_bit;) {
        entry *candidate = &self->entries[*link & self->index_mask];
        if (__builtin_expect((candidate->key_and_size ^ key) <= LARGE_SIZE, 1))
            return link;
        link = &candidate->next;
    }
    return NULL;
}

bool sparse_has(const sparse_blocks *self, uint64_t address)
{
    return find_link(self, position_of(self, key_of(address)), key_of(address)) != NULL;
}

bool sparse_insert(sparse_blocks *self, uint64_t address, const block *added)
{
    assert(added->origin < VACANT);
    if (self->first_free == 0 && self->used > self->index_mask)
        resize(self, self->index_bits + 1);
    uint64_t key = key_of(address);
    position place = position_of(self, key);
    if (find_link(self, place, key) != NULL)
        return false;
    uint32_t index = self->first_free != 0 ? self->first_free : self->used++;
    entry *fresh = &self->entries[index];
    if (self->first_free != 0)
        self->first_free = fresh->next;
    link_first(self, place, index);
    bool is_large = added->size >= LARGE_SIZE;
    fresh->key_and_size = key | (is_large ? LARGE_SIZE : added->size);
    fresh->number = is_large ? keep_large(self, added->size, added->number) : added->number;
    fresh->origin = added->origin;
    if (added->owner != 0) {
        if (self->owners == NULL)
            add_owners(self);
        self->owners[index] = added->owner;
        fresh->origin |= HAS_OWNER;
    }
    return true;
}

static inline block block_of(const sparse_blocks *self, uint32_t index)
{
    const entry *found = &self->entries[index];
    block live = {(uint16_t)found->key_and_size, found->number, found->origin, 0};
    if (__builtin_expect(live.size == LARGE_SIZE, 0)) {
        live.size = self->large.items[found->number].size;
        live.number = self->large.items[found->number].number;
    }
    if (__builtin_expect(live.origin & HAS_OWNER, 0)) {
        live.origin &= ~HAS_OWNER;
        live.owner = self->owners[index];
    }
    return live;
}

static inline void vacate(sparse_blocks *self, uint32_t *link)
{
    uint32_t index = *link & self->index_mask, next_free = self->first_free;
    entry *found = &self->entries[index];
    *link = found->next;
    found->next = next_free;
    found->origin = VACANT;
    self->first_free = index;
}

bool sparse_release(sparse_blocks *self, uint64_t address, block *freed)
{
    uint32_t *link = find_link(self, position_of(self, key_of(address)), key_of(address));
    if (link == NULL)
        return false;
    const entry *found = &self->entries[*link & self->index_mask];
    *freed = block_of(self, *link & self->index_mask);
    if (freed->size >= LARGE_SIZE) {
        self->large.items[found->number].number = self->first_free_large;
        self->first_free_large = found->number;
    }
    vacate(self, link);
    return true;
}

void sparse_visit(const sparse_blocks *self, block_visitor *visit, void *context)
{
    for (uint32_t i = 1; i < self->used; i++) {
        if (self->entries[i].origin == VACANT)
            continue;
        block live = block_of(self, i);
        visit(context, self->entries[i].key_and_size >> 16, &live);
    }
}

size_t sparse_most_blocks(const sparse_blocks *self)
{
    return self->used - 1;
}

void sparse_prefetch(const sparse_blocks *self, const uint64_t *addresses, size_t count)
{
    for (size_t i = 0; i < count; i++)
        __builtin_prefetch(position_of(self, key_of(addresses[i])).bucket, 1);
    for (size_t i = 0; i < count; i++) {
        position place = position_of(self, key_of(addresses[i]));
        uint32_t link = *place.bucket;
        __builtin_prefetch(&self->entries[link & place.page_bit ? link & self->index_mask : 0], 1);
    }
}
