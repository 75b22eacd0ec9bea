/* Chains through a pool of entries. Neighbouring addresses get neighbouring buckets, and the entry
 * freed last is used first, so the table has the locality of the allocator that it mirrors. */
#include "model/heap.h"

#include "base/memory.h"

#define ADDRESS_MASK (((uint64_t)1 << 48) - 1)
#define NUMBER_MASK (((uint64_t)1 << 44) - 1)
#define HUGE_SIZE (((uint64_t)1 << 36) - 1) /* this and larger sizes are kept aside */
#define HAS_OWNER ((uint32_t)1 << 31)

enum { FIRST_BUCKETS = 1024, SPARSE_BUCKETS = 1 << 18 };

typedef struct {
    uint64_t address_and_size; /* the low 16 bits of the size on top */
    uint64_t number_and_size;  /* the other 20 on top */
    uint32_t next, origin;
} entry;

typedef struct {
    uint32_t entry;
    uint64_t size;
} huge_block;

struct heap {
    uint32_t *buckets;
    entry *entries; /* entry 0 is not used */
    uint32_t mask, first_free;
    uint32_t used, capacity, crowded_at;
    uint64_t newest_number;
    uint32_t *owners; /* beside the entries, once any block has one */
    ARRAY(huge_block) huge;
};

static inline uint32_t *bucket_of(const heap *self, uint64_t address)
{
    return &self->buckets[((address >> 4) + ((address >> 12) * 0x9e3779b97f4a7c15U >> 32)) &
                          self->mask];
}

/* A small table can afford to be sparse, which makes chains rare. */
static void set_buckets(heap *self, uint32_t count)
{
    free(self->buckets);
    self->buckets = memory_allocate(count, sizeof *self->buckets);
    self->mask = count - 1;
    self->crowded_at = count <= SPARSE_BUCKETS ? count / 8 : count + count / 3;
    if (count > SPARSE_BUCKETS && count <= 4 * SPARSE_BUCKETS)
        self->crowded_at = count / 2;
    for (uint32_t i = 1; i < self->used; i++) {
        uint32_t *bucket = bucket_of(self, self->entries[i].address_and_size & ADDRESS_MASK);
        self->entries[i].next = *bucket;
        *bucket = i;
    }
}

heap *heap_create(void)
{
    heap *self = memory_allocate(1, sizeof *self);
    self->used = 1;
    set_buckets(self, FIRST_BUCKETS);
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
    free(self->huge.items);
    free(self);
}

/* Only called when no entry is free, so all that are used are live. */
static __attribute__((noinline)) void grow(heap *self)
{
    if (self->used >= self->capacity) {
        if (self->capacity > UINT32_MAX / 4)
            memory_exhausted();
        self->capacity = self->capacity == 0 ? 256 : self->capacity * 2;
        self->entries = memory_resize(self->entries, self->capacity, sizeof *self->entries);
        if (self->owners != NULL)
            self->owners = memory_resize(self->owners, self->capacity, sizeof *self->owners);
    }
    if (self->used >= self->crowded_at)
        set_buckets(self, (self->mask + 1) * (self->mask < SPARSE_BUCKETS ? 4 : 2));
}

static __attribute__((noinline)) uint64_t take_huge_size(heap *self, uint32_t index)
{
    huge_block *found = self->huge.items;
    while (found->entry != index)
        found++;
    uint64_t size = found->size;
    *found = self->huge.items[--self->huge.count];
    return size;
}

static inline uint32_t *find_link(const heap *self, uint32_t *link, uint64_t address)
{
    while (*link != 0 && (self->entries[*link].address_and_size & ADDRESS_MASK) != address)
        link = &self->entries[*link].next;
    return link;
}

inline __attribute__((always_inline)) bool heap_insert(heap *self, uint64_t address,
                                                       const block *added)
{
    address &= ADDRESS_MASK;
    uint32_t index = self->first_free;
    if (index == 0 && (self->used >= self->capacity || self->used >= self->crowded_at))
        grow(self);
    uint32_t *bucket = bucket_of(self, address);
    if (*find_link(self, bucket, address) != 0)
        return false;
    if (index != 0)
        self->first_free = self->entries[index].next;
    else
        index = self->used++;

    uint64_t size = added->size;
    uint32_t origin = added->origin;
    if (__builtin_expect(size >= HUGE_SIZE, 0)) {
        *ARRAY_PUSH(self->huge) = (huge_block){index, size};
        size = HUGE_SIZE;
    }
    if (added->owner != 0) {
        if (self->owners == NULL)
            self->owners = memory_resize(NULL, self->capacity, sizeof *self->owners);
        self->owners[index] = added->owner;
        origin |= HAS_OWNER;
    }
    self->entries[index] = (entry){
        address | size << 48, (added->number & NUMBER_MASK) | size >> 16 << 44, *bucket, origin};
    *bucket = index;
    if (added->number > self->newest_number)
        self->newest_number = added->number;
    return true;
}

inline __attribute__((always_inline)) bool heap_release(heap *self, uint64_t address, block *freed)
{
    address &= ADDRESS_MASK;
    uint32_t *link = find_link(self, bucket_of(self, address), address), index = *link;
    if (index == 0)
        return false;
    entry *found = &self->entries[index];
    freed->size = found->address_and_size >> 48 | found->number_and_size >> 44 << 16;
    if (__builtin_expect(freed->size == HUGE_SIZE, 0))
        freed->size = take_huge_size(self, index);
    /* Only the low bits of the number are kept: it is the latest one that has them. */
    freed->number =
        self->newest_number - ((self->newest_number - found->number_and_size) & NUMBER_MASK);
    freed->origin = found->origin & ~HAS_OWNER;
    freed->owner = found->origin & HAS_OWNER ? self->owners[index] : 0;
    *link = found->next;
    found->next = self->first_free;
    found->origin = 0;
    self->first_free = index;
    return true;
}

void heap_prefetch(const heap *self, uint64_t address)
{
    __builtin_prefetch(bucket_of(self, address & ADDRESS_MASK), 1);
}
