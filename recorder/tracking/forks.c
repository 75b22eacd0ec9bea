#include "recorder/tracking/forks.h"

/* A fork that failed, or whose child was killed at once, is never claimed. */
enum { MOST_UNCLAIMED = 1024, FIRST_LOG_LIMIT = 1024 };

typedef struct inheritance {
    lineage *parent;
    uint64_t key;
    uint64_t last_block;        /* UINT64_MAX until the fork has ended */
    uint32_t number;            /* among the parent's forks, from 1 */
    annotation_set annotations; /* until it is claimed */
} inheritance;

typedef struct {
    uint64_t address;
    block freed;
    uint32_t forks_before; /* how many the process had begun */
} logged_free;

/* Lasts until the process has ended and has no heirs. */
struct lineage {
    process_blocks *process; /* NULL once it has ended */
    heap *empty;
    inheritance *inherited;
    id_map freed_inherited; /* from an address to one more than the forks that came before */
    uint32_t fork_count;
    ARRAY(inheritance *) heirs;
    uint64_t last_inherited; /* the highest `last_block` of the heirs */
    ARRAY(logged_free) log;
    size_t log_limit; /* at this length, what no heir needs is dropped */
};

static lineage *family_of(process_blocks *process)
{
    if (process->family == NULL) {
        process->family = memory_allocate(1, sizeof(lineage));
        *process->family = (lineage){process, heap_create(), .log_limit = FIRST_LOG_LIMIT};
    }
    return process->family;
}

static void count_heirs(lineage *self)
{
    self->last_inherited = ARRAY_MAX(self->heirs, (*item)->last_block);
    if (self->process != NULL)
        self->process->quickly_freed = self->heirs.count > 0 ? self->empty : self->process->live;
}

/* Returns the parent's lineage. */
static lineage *drop_inheritance(inheritance *dropped)
{
    lineage *parent = dropped->parent;
    ARRAY_KEEP(parent->heirs, *item != dropped);
    count_heirs(parent);
    annotations_free(&dropped->annotations);
    free(dropped);
    return parent;
}

static void free_if_unused(lineage *self)
{
    while (self != NULL && self->process == NULL && self->heirs.count == 0) {
        lineage *parent = self->inherited != NULL ? drop_inheritance(self->inherited) : NULL;
        heap_destroy(self->empty, NULL, NULL);
        id_map_free(&self->freed_inherited);
        ARRAY_FREE(self->heirs);
        ARRAY_FREE(self->log);
        free(self);
        self = parent;
    }
}

static inheritance *take_unclaimed(fork_list *self, size_t index)
{
    inheritance *taken = self->items[index];
    ARRAY_REMOVE(*self, index);
    return taken;
}

void forks_begin(fork_list *self, uint64_t key, process_blocks *parent,
                 const annotation_set *annotations)
{
    if (self->count == MOST_UNCLAIMED)
        free_if_unused(drop_inheritance(take_unclaimed(self, 0)));
    lineage *family = family_of(parent);
    inheritance *added = memory_allocate(1, sizeof *added);
    *added = (inheritance){family, key, UINT64_MAX, ++family->fork_count,
                           annotations_for_child(annotations)};
    *ARRAY_PUSH(*self) = added;
    *ARRAY_PUSH(family->heirs) = added;
    count_heirs(family);
}

void forks_end(uint64_t key, process_blocks *parent, uint64_t last_block)
{
    lineage *family = family_of(parent);
    for (size_t i = 0; i < family->heirs.count; i++)
        if (family->heirs.items[i]->key == key)
            family->heirs.items[i]->last_block = last_block;
    count_heirs(family);
}

bool forks_inherit(fork_list *self, uint64_t key, process_blocks *child,
                   annotation_set *annotations)
{
    for (size_t i = self->count; i-- > 0 && child->family == NULL;) {
        if (self->items[i]->key != key)
            continue;
        inheritance *claimed = family_of(child)->inherited = take_unclaimed(self, i);
        annotations_free(annotations);
        *annotations = claimed->annotations;
        claimed->annotations = (annotation_set){0};
        return true;
    }
    return false;
}

static bool has_inherited(const inheritance *heir, const logged_free *entry)
{
    return entry->forks_before >= heir->number && entry->freed.number <= heir->last_block;
}

static bool is_needed(const lineage *self, const logged_free *entry)
{
    return ARRAY_FIND(self->heirs, has_inherited(*item, entry)) != NULL;
}

static void log_free(void *family, uint64_t address, const block *freed)
{
    lineage *self = family;
    if (freed->number > self->last_inherited)
        return;
    if (self->log.count == self->log_limit) {
        ARRAY_KEEP(self->log, is_needed(self, item));
        self->log_limit = 2 * self->log.count + FIRST_LOG_LIMIT;
    }
    *ARRAY_PUSH(self->log) = (logged_free){address, *freed, self->fork_count};
}

void forks_note_free(lineage *family, uint64_t address, const block *freed)
{
    if (freed != NULL)
        log_free(family, address, freed);
    else if (family->inherited != NULL)
        id_map_add(&family->freed_inherited, address, family->fork_count + 1);
}

typedef struct {
    const lineage *child;
    const inheritance *from; /* whose parent's blocks are being visited */
    block_visitor *visit;
    void *context;
} inherited_walk;

/* An inherited block is gone if the child has freed it, or if an ancestor freed it before the fork
 * that led to the child. */
static void visit_unless_freed(void *context, uint64_t address, const block *live)
{
    const inherited_walk *self = context;
    uint32_t fork_number = UINT32_MAX;
    for (const lineage *heir = self->child; heir != self->from->parent;) {
        uint32_t freed_before = id_map_find(&heir->freed_inherited, address);
        if (freed_before != 0 && freed_before <= fork_number)
            return;
        fork_number = heir->inherited->number;
        heir = heir->inherited->parent;
    }
    if (live->number <= self->from->last_block)
        self->visit(self->context, address, &(block){live->size, live->number, live->origin, 0});
}

void forks_visit_inherited(const process_blocks *child, block_visitor *visit, void *context)
{
    inherited_walk walk = {child->family, child->family != NULL ? child->family->inherited : NULL,
                           visit, context};
    for (; walk.from != NULL; walk.from = walk.from->parent->inherited) {
        const lineage *parent = walk.from->parent;
        if (parent->process != NULL)
            heap_visit(parent->process->live, visit_unless_freed, &walk);
        FOR_EACH (const logged_free, entry, parent->log)
            if (has_inherited(walk.from, entry))
                visit_unless_freed(&walk, entry->address, &entry->freed);
    }
}

void forks_leave(process_blocks *ended)
{
    lineage *family = ended->family;
    if (family == NULL)
        return;
    if (family->heirs.count > 0)
        heap_visit(ended->live, log_free, family);
    family->process = NULL;
    ended->family = NULL;
    free_if_unused(family);
}

void forks_free(fork_list *self)
{
    ARRAY_FREE_WITH(*self, free_if_unused(drop_inheritance(*item)));
}
