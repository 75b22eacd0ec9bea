/* A hash table whose chains run through one array of entries. Neighbouring addresses get
 * neighbouring buckets, and the entry freed last is used first, so the table has the same cache
 * locality as the program's own allocator.
 *
 * The other entries of a chain have no such locality, and reading one would be a cache miss. So the
 * spare high bits of each link are a small Bloom filter of the pages that the rest of the chain
 * holds. A search for an absent address then mostly ends at the bucket. */
#include "recorder/tracking/heap.h"

#include <assert.h>

#include "common/base/memory.h"

#define LARGE_SIZE 0xffff /* this and larger sizes are kept aside */
#define HAS_OWNER ((uint32_t)1 << 31)
#define VACANT (HAS_OWNER - 1) /* the origin of an entry that is free */

#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

enum { FIRST_INDEX_BITS = 7, MAX_INDEX_BITS = 31 };

typedef struct {
    uint64_t key_and_size;
    uint64_t number; /* or, with LARGE_SIZE, an index of `large` */
    uint32_t next, origin;
} entry;

typedef struct {
    uint64_t size, number; /* while it is free, `number` is the next free one */
} large_block;

struct heap {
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
static inline position position_of(const heap *self, uint64_t key)
{
    uint64_t page_hash = (key >> (16 + 12)) * 0x9e3779b97f4a7c15U;
    return (position){&self->buckets[((key >> (16 + 4)) + (page_hash >> 38)) & self->bucket_mask],
                      self->page_bits[page_hash >> 58]};
}

static inline void link_first(heap *self, position place, uint32_t index)
{
    uint32_t next = *place.bucket;
    entry *first = &self->entries[index];
    *place.bucket = (next & self->filter_mask) | place.page_bit | index;
    first->next = next;
}

/* Only called when no entry is free, so all that are used are live. A small table can afford to be
 * sparse; a large one has one bucket an entry. */
static __attribute__((noinline)) void resize(heap *self, uint32_t index_bits)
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

heap *heap_create(void)
{
    heap *self = memory_allocate(1, sizeof *self);
    self->used = 1;
    resize(self, FIRST_INDEX_BITS);
    return self;
}

void heap_destroy(heap *self, void (*release)(void *context, uint32_t owner), void *context)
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
static __attribute__((noinline)) uint64_t keep_large(heap *self, uint64_t size, uint64_t number)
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

static __attribute__((noinline)) void add_owners(heap *self)
{
    self->owners = memory_resize(NULL, (size_t)self->index_mask + 1, sizeof *self->owners);
}

/* Returns the link to the entry of a key, or NULL. */
static inline uint32_t *find_link(const heap *self, position place, uint64_t key)
{
    for (uint32_t *link = place.bucket; *link & place.page_bit;) {
        entry *candidate = &self->entries[*link & self->index_mask];
        if (__builtin_expect((candidate->key_and_size ^ key) <= LARGE_SIZE, 1))
            return link;
        link = &candidate->next;
    }
    return NULL;
}

bool heap_try_insert(heap *self, uint64_t address, const block *added)
{
    assert(added->owner == 0 && added->origin < VACANT);
    uint64_t key = key_of(address);
    position place = position_of(self, key);
    if (UNLIKELY(added->size >= LARGE_SIZE || find_link(self, place, key) != NULL))
        return false;
    uint32_t index = self->first_free;
    if (index != 0)
        self->first_free = self->entries[index].next;
    else if (self->used <= self->index_mask)
        index = self->used++;
    else
        return false;
    entry *fresh = &self->entries[index];
    link_first(self, place, index);
    fresh->key_and_size = key | added->size;
    fresh->number = added->number;
    fresh->origin = added->origin;
    return true;
}

bool heap_insert(heap *self, uint64_t address, const block *added)
{
    if (self->first_free == 0 && self->used > self->index_mask)
        resize(self, self->index_bits + 1);
    uint32_t index = self->first_free != 0 ? self->first_free : self->used;
    bool is_large = added->size >= LARGE_SIZE;
    if (!heap_try_insert(self, address,
                         &(block){is_large ? 0 : added->size, added->number, added->origin, 0}))
        return false;
    entry *fresh = &self->entries[index];
    if (is_large) {
        fresh->key_and_size |= LARGE_SIZE;
        fresh->number = keep_large(self, added->size, added->number);
    }
    if (added->owner != 0) {
        if (self->owners == NULL)
            add_owners(self);
        self->owners[index] = added->owner;
        fresh->origin |= HAS_OWNER;
    }
    return true;
}

static inline block block_of(const heap *self, uint32_t index)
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

static inline void vacate(heap *self, uint32_t *link)
{
    uint32_t index = *link & self->index_mask, next_free = self->first_free;
    entry *found = &self->entries[index];
    *link = found->next;
    found->next = next_free;
    found->origin = VACANT;
    self->first_free = index;
}

bool heap_try_release(heap *self, uint64_t address, block *freed)
{
    uint64_t key = key_of(address);
    for (position place = position_of(self, key); *place.bucket & place.page_bit;) {
        entry *candidate = &self->entries[*place.bucket & self->index_mask];
        uint64_t size = candidate->key_and_size ^ key;
        if (__builtin_expect(size < LARGE_SIZE && candidate->origin < HAS_OWNER, 1)) {
            *freed = (block){size, candidate->number, candidate->origin, 0};
            vacate(self, place.bucket);
            return true;
        }
        place.bucket = &candidate->next;
    }
    return false;
}

bool heap_release(heap *self, uint64_t address, block *freed)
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

void heap_visit(const heap *self, void (*visit)(void *context, uint64_t address, const block *live),
                void *context)
{
    for (uint32_t i = 1; i < self->used; i++) {
        if (self->entries[i].origin == VACANT)
            continue;
        block live = block_of(self, i);
        visit(context, self->entries[i].key_and_size >> 16, &live);
    }
}

size_t heap_most_blocks(const heap *self)
{
    return self->used - 1;
}

bool heap_is_large(const heap *self)
{
    return self->used > 1 << 14;
}

void heap_prefetch(const heap *self, const uint64_t *addresses, size_t count)
{
    for (size_t i = 0; i < count; i++)
        __builtin_prefetch(position_of(self, key_of(addresses[i])).bucket, 1);
    for (size_t i = 0; i < count; i++) {
        position place = position_of(self, key_of(addresses[i]));
        uint32_t link = *place.bucket;
        __builtin_prefetch(&self->entries[link & place.page_bit ? link & self->index_mask : 0], 1);
    }
}
