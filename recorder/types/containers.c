#include "recorder/types/containers.h"

#include <ctype.h>
#include <fnmatch.h>

#define NO_PLACE UINT64_MAX

typedef struct container_form {
    const char *names; /* a pattern of fnmatch for the qualified name, up to any "<" */
    container_shape shape;
    const char *places[CONTAINER_PLACES]; /* paths for data_type_find, or offsets */
    uint8_t size_bytes;                   /* that the type must have, or 0 for any */
    uint8_t header_bytes, links[2];       /* of a node; a second link of 0 is none */
} container_form;

#define STD(names) "std::?(__*::)@(" names ")"
#define ORDERED STD("map|set|multimap|multiset")
#define UNORDERED STD("unordered_*map|unordered_*set")
#define RUST_DEQUE "alloc::collections::*::VecDeque"
#define CHANNEL(flavor) "@(std::sync::mpmc|crossbeam_channel::flavors)::" flavor "::Channel"

/* The first row whose name matches and whose members exist describes a type. Strings go by offsets,
 * since clang leaves their members to the library's own debug data. */
static const container_form FORMS[] = {
    {STD("vector"), SHAPE_SPAN, .places = {"_M_start", "_M_finish", "_M_end_of_storage"}},
    {STD("vector"), SHAPE_SPAN, .places = {"__begin_", "__end_", "__end_cap_|__cap_"}},
    {"std::__cxx11::basic_string", SHAPE_GNU_STRING, {"0", "8", "16"}, .size_bytes = 32},
    {"std::__*1::basic_string", SHAPE_LLVM_STRING, {"16", "8", "0"}, .size_bytes = 24},
    {STD("list"), SHAPE_NODES, {"_M_next", "_M_size"}, .header_bytes = 16},
    {STD("list"), SHAPE_NODES, {"__next_", "__size_alloc_|__size_"}, 0, 16, {8}},
    {STD("forward_list"), SHAPE_NODES, {"_M_next|__before_begin_"}, .header_bytes = 8},
    {ORDERED, SHAPE_NODES, {"_M_parent", "_M_node_count"}, 0, 32, {16, 24}},
    {ORDERED, SHAPE_NODES, {"__pair1_|__end_node_", "__pair3_|__size_"}, 0, 25, {0, 8}},
    {UNORDERED, SHAPE_NODES, {"_M_before_begin", "_M_element_count", "_M_buckets"}, 0, 8, {0}},
    {UNORDERED,
     SHAPE_NODES,
     {"__p1_|__first_node_", "__p2_|__size_", "__bucket_list_"},
     0,
     16,
     {0}},
    {STD("deque"), SHAPE_GNU_DEQUE,
     .places = {"_M_start._M_node", "_M_finish._M_node", "_M_start._M_cur", "_M_finish._M_cur"}},
    {STD("deque"), SHAPE_LLVM_DEQUE, .places = {"__begin_", "__end_", "__start_", "__size_"}},
    {STD("unique_ptr"), SHAPE_UNIQUE, {"0"}, .size_bytes = 8},
    {STD("shared_ptr"), SHAPE_SHARED, {"0", "8"}, .size_bytes = 16},
    {STD("optional"), SHAPE_OPTIONAL, .places = {"_M_engaged|__engaged_"}},
    {STD("variant"), SHAPE_VARIANT, .places = {"_M_index|__index", "_M_u|__data"}},
    {STD("vector|weak_ptr|function|any|*_view|span|*iterator"), .shape = SHAPE_OPAQUE},

    {"alloc::@(vec::Vec|string::String)", SHAPE_RING, .places = {"ptr", "len", "cap"}},
    {"alloc::boxed::Box", SHAPE_RING, .places = {"data_ptr", "length", "length"}},
    {RUST_DEQUE, SHAPE_RING, .places = {"ptr", "len", "cap", "head"}},
    {RUST_DEQUE, SHAPE_OLD_RING, .places = {"ptr", "head", "cap", "tail"}},
    {"@(std|hashbrown)::*::Hash@(Map|Set)", SHAPE_SWISS_TABLE,
     .places = {"ctrl", "items", "bucket_mask"}},
    {"alloc::*::BTree@(Map|Set)", SHAPE_B_TREE, .places = {"root.node", "length", "root.height"}},
    {CHANNEL("array"), SHAPE_STAMPED_RING,
     .places = {"data_ptr", "tail", "cap", "head", "mark_bit"}},
    {CHANNEL("list"), SHAPE_SEGMENTS, .places = {"head.block", "head.index", "tail.index"}},
    {"tokio::sync::mpsc::chan::Chan", SHAPE_SEGMENTS,
     .places = {"rx_fields.head", "rx_fields.index", "tail_position"}},
    {"@(alloc::boxed::Box|[&*]*)", SHAPE_TRAIT_OBJECT, .places = {"pointer", "vtable"}},
    {"alloc::*::Weak", .shape = SHAPE_OPAQUE},
};

static bool is_named(const data_type *type, const char *pattern)
{
    SCOPED char *stem = text_format("%.*s", (int)strcspn(type->qualified, "<"), type->qualified);
    return type->is_library && fnmatch(pattern, stem, FNM_EXTMATCH) == 0;
}

/* What the pointer within some wrappers points to. */
static data_type *pointee(data_type *type)
{
    while (type != NULL && type->kind != TYPE_POINTER)
        type = type->members.count > 0 ? type->members.items[0].type : NULL;
    return type != NULL ? data_type_target(type) : NULL;
}

/* Finds the types of the elements and keys, and lays out an entry. `first` is the type of the first
 * place. Returns false if the debug data lacks them. */
static bool find_elements(container *self, data_type *type, data_type *first)
{
    uint64_t unused = 0;
    data_type *entry = self->element = data_type_argument(type, 0);
    if (self->shape == SHAPE_SWISS_TABLE) {
        entry = data_type_argument(data_type_find(type, "table", &unused), 0);
        self->key = data_type_find(entry, "__0", &self->key_offset);
        self->element = data_type_find(entry, "__1", &self->element_offset);
    } else if (self->shape == SHAPE_B_TREE) {
        self->node = pointee(first);
        self->key = entry = data_type_argument(self->node, 0);
        self->element = data_type_argument(self->node, 1);
    } else if (self->shape == SHAPE_SEGMENTS || self->shape == SHAPE_STAMPED_RING) {
        self->name = string_pool_take(
            type->table->strings, text_format("channel<%s>", entry != NULL ? entry->name : "?"));
        data_type *slots = data_type_find(self->node = pointee(first), "slots", &unused);
        entry = self->shape == SHAPE_STAMPED_RING ? self->node : slots ? slots->target : entry;
        if (slots != NULL || self->shape == SHAPE_STAMPED_RING)
            data_type_find(entry, "msg", &self->element_offset);
    } else if (first != NULL && first->kind == TYPE_POINTER && type->is_rust) {
        self->element = entry = data_type_target(first);
    } else if (is_named(type, "*map")) {
        self->key = entry;
        self->element = data_type_argument(type, 1);
    }
    bool is_text = strcasecmp(type->name, "string") == 0;
    if (is_text || self->shape >= SHAPE_TRAIT_OBJECT || self->shape == SHAPE_UNIQUE ||
        self->shape == SHAPE_SHARED) {
        self->element = is_text ? NULL : self->element;
        self->entry_bytes = 1;
        return true;
    }
    if (entry == NULL || self->element == NULL)
        return false;
    self->entry_bytes = entry->size_bytes;
    if (self->shape == SHAPE_NODES) {
        uint64_t alignment = number_max(entry->alignment, self->element->alignment);
        self->key_offset = align_up(self->form->header_bytes, alignment);
        self->element_offset =
            self->key_offset +
            (self->key != NULL ? align_up(entry->size_bytes, self->element->alignment) : 0);
        self->entry_bytes = align_up(self->element_offset + self->element->size_bytes,
                                     number_max(alignment, sizeof(uint64_t)));
    } else if (self->key != NULL && self->element->size_bytes == 0) { /* a set */
        self->element = self->key;
        self->element_offset = self->key_offset;
        self->key = NULL;
    }
    return self->entry_bytes > 0;
}

static bool describe(container *self, const container_form *form, data_type *type)
{
    *self = (container){
        form->shape, form, type->name,
        .is_counted = fnmatch("*const @(ArcInner|RcInner|RcBox)<*", type->name, FNM_EXTMATCH) == 0};
    data_type *members[CONTAINER_PLACES] = {0};
    for (size_t i = 0; i < CONTAINER_PLACES; i++) {
        const char *path = form->places[i];
        if (path == NULL || isdigit((unsigned char)*path))
            self->places[i] = path != NULL ? strtoul(path, NULL, 10) : NO_PLACE;
        else if ((members[i] = data_type_find(type, path, &self->places[i])) == NULL)
            return false;
    }
    self->node = members[1];
    return (form->size_bytes == 0 || form->size_bytes == type->size_bytes) &&
           (form->shape != SHAPE_SPAN || members[0]->kind == TYPE_POINTER) && /* no vector<bool> */
           find_elements(self, type, members[0]);
}

const container *container_of(data_type *type)
{
    bool may_be_one = !type->was_matched && type->is_library && type->kind == TYPE_RECORD;
    type->was_matched = true;
    container found;
    for (size_t i = 0; may_be_one && i < COUNT_OF(FORMS) && type->container == NULL; i++)
        if (is_named(type, FORMS[i].names) && describe(&found, &FORMS[i], type))
            type->container = memcpy(memory_allocate(1, sizeof found), &found, sizeof found);
    return type->container;
}

data_type *container_alternative(const container *self, uint64_t index)
{
    uint64_t unused = 0;
    data_type *rest = self->node;
    for (; index > 0 && rest != NULL; index--)
        rest = data_type_find(rest, "_M_rest|__tail", &unused);
    return data_type_argument(data_type_find(rest, "_M_first|__head", &unused), 0);
}

const char *container_own_name(data_type *type)
{
    if (type->own_name != NULL)
        return type->own_name;
    type->own_name = type->name;
    data_type *inner = is_named(type, "*::@(ArcInner|RcInner|RcBox|Node|Counter|Mutex|RwLock|*Cell|"
                                      "_Sp_counted_ptr_inplace|__shared_ptr_emplace)")
                           ? data_type_argument(type, 0)
                           : NULL;
    if (inner != NULL && is_named(type, "tokio::*::task::core::Cell")) {
        const char *future = inner->scope ?: inner->name;
        int length = (int)(strlen(future) - (inner->scope != NULL ? strlen("::") : 0));
        return type->own_name = string_pool_take(type->table->strings,
                                                 text_format("task<%.*s>", length, future));
    }
    return type->own_name = inner != NULL ? container_own_name(inner) : type->name;
}

const char *container_element_name(const container *self)
{
    data_type *type = self->element, *target = type;
    const container *known = type != NULL ? container_of(type) : NULL;
    if (known != NULL && (known->shape == SHAPE_UNIQUE || known->shape == SHAPE_SHARED))
        target = known->element;
    else if (type != NULL && (type->kind == TYPE_POINTER || is_named(type, "alloc::*::@(Rc|Arc)")))
        target = type->kind == TYPE_POINTER ? data_type_target(type) : data_type_argument(type, 0);
    return type == NULL
               ? NULL
               : container_own_name(target != NULL && target->size_bytes > 1 ? target : type);
}

/* ---- Reading */

typedef struct {
    const container *self;
    process_view *view;
    container_contents *out;
    uint64_t address, at[CONTAINER_PLACES]; /* of the container, and the words at its places */
} reading;

/* Adds the block that starts at `address`, if it has that size. */
static bool add_block(reading *job, uint64_t address, uint64_t size_bytes, storage_block added)
{
    const block_census *census = job->view->census;
    added.block = census_find(census, address);
    if (added.block == CENSUS_NONE || census->blocks.items[added.block].start != address ||
        !view_fits(census, &census->blocks.items[added.block], size_bytes))
        return false;
    *ARRAY_PUSH(job->out->blocks) = added;
    return job->out->blocks.count <= census->blocks.count;
}

static void add_index(reading *job, uint64_t address)
{
    uint32_t block = census_find(job->view->census, address);
    if (block != CENSUS_NONE && block != census_find(job->view->census, job->address))
        *ARRAY_PUSH(job->out->blocks) = (storage_block){.block = block};
}

static void add_run(reading *job, object_run run)
{
    job->out->elements += run.is_key ? 0 : run.count;
    if (run.type != NULL && run.type->has_pointers && run.count > 0)
        *ARRAY_PUSH(job->out->runs) = run;
}

static void add_entries(reading *job, uint64_t address, uint64_t count)
{
    const container *self = job->self;
    add_run(job,
            (object_run){self->key, address + self->key_offset, count, self->entry_bytes, true});
    add_run(job, (object_run){self->element, address + self->element_offset, count,
                              self->entry_bytes, false});
}

/* `extra` entries follow the room, as a string's NUL does. */
static bool read_ring(reading *job, uint64_t length, uint64_t room, uint64_t first, uint64_t extra)
{
    uint64_t size = job->self->entry_bytes, to_end = number_min(length, room - first);
    if (room == 0 || length > room || first > room || room > UINT64_MAX / 2 / size)
        return length == 0 && room == 0;
    add_entries(job, job->at[0] + first * size, to_end);
    add_entries(job, job->at[0], length - to_end);
    return add_block(job, job->at[0], (room + extra) * size,
                     (storage_block){.elements = length, (room - length) * size});
}

static bool read_stamped_ring(reading *job)
{
    uint64_t lap = job->at[4], room = job->at[2], tail = job->at[1] & ~lap, head = job->at[3];
    uint64_t first = head & (lap - 1), end = tail & (lap - 1);
    return read_ring(job,
                     tail == head  ? 0
                     : end > first ? end - first
                                   : room - first + end,
                     room, first, 0);
}

DEFINE_ORDER(compare_blocks, storage_block, item->block)

/* A list may lead back to the container. A node may end with its key's hash. */
static bool read_nodes(reading *job)
{
    const container *self = job->self;
    const uint8_t *links = self->form->links;
    const live_block *blocks = job->view->census->blocks.items;
    uint64_t next[2] = {job->at[0]}, end = job->address + self->places[0] - links[0];
    bool is_counted = self->places[1] != NO_PLACE;
    for (size_t done = 0;; done++) {
        for (size_t i = 0; i < COUNT_OF(next); i++)
            if (next[i] != 0 && next[i] != end &&
                !add_block(job, next[i], self->entry_bytes, (storage_block){.elements = 1}) &&
                !(self->places[2] != NO_PLACE &&
                  add_block(job, next[i],
                            align_up(self->entry_bytes + sizeof end, self->element->alignment),
                            (storage_block){.elements = 1})))
                return false;
        if (done == job->out->blocks.count || (is_counted && done > job->at[1]))
            break;
        job->view->recent = job->out->blocks.items[done].block;
        uint64_t node = blocks[job->view->recent].start;
        next[0] = view_word(job->view, node + links[0]);
        next[1] = links[1] != 0 ? view_word(job->view, node + links[1]) : 0;
    }
    /* All later passes follow this order, and in that of the links each would miss the cache. */
    ARRAY_SORT(job->out->blocks, compare_blocks);
    FOR_EACH (const storage_block, node, job->out->blocks)
        add_entries(job, blocks[node->block].start, 1);
    add_index(job, job->at[2]);
    return !is_counted || job->out->elements == job->at[1];
}

/* The elements from `first` to `end` lie in the chunks that the slots point to. */
static bool read_chunks(reading *job, uint64_t slots, uint64_t room, uint64_t first, uint64_t end)
{
    uint64_t size = job->self->entry_bytes;
    for (uint64_t i = 0; i < slots; i++) {
        uint64_t chunk = view_word(job->view, job->at[0] + i * sizeof chunk);
        uint64_t from = number_less(first, i * room);
        uint64_t count = number_less(number_min(number_less(end, i * room), room), from);
        if (!add_block(job, chunk, room * size,
                       (storage_block){.elements = count, (room - count) * size}))
            return false;
        add_entries(job, chunk + from * size, count);
    }
    add_index(job, job->at[0]);
    return job->out->elements == end - first;
}

static bool read_swiss_table(reading *job)
{
    enum { IS_EMPTY = 0x80, WIDE_GROUP_BYTES = 16, NARROW_GROUP_BYTES = 8 };
    uint64_t control = job->at[0], buckets = job->at[2] + 1, size = job->self->entry_bytes;
    uint32_t block = census_find(job->view->census, control);
    if (block == CENSUS_NONE || buckets == 1)
        return job->at[1] == 0;
    const live_block *table = &job->view->census->blocks.items[block];
    /* Only the buckets that shrink_to_fit would give up are spare. */
    uint64_t front_bytes = control - table->start, needed = 4;
    while (needed <= buckets / 2 && needed - (needed + 7) / 8 < job->at[1])
        needed *= 2;
    storage_block added = {.elements = job->at[1], number_less(buckets, needed) * (size + 1)};
    if (front_bytes / size < buckets ||
        !(add_block(job, table->start, front_bytes + buckets + WIDE_GROUP_BYTES, added) ||
          add_block(job, table->start, front_bytes + buckets + NARROW_GROUP_BYTES, added)))
        return false;
    for (uint64_t i = 0; i < buckets; i++)
        if ((view_number(job->view, control + i, 1) & IS_EMPTY) == 0)
            add_entries(job, control - (i + 1) * size, 1);
    return job->out->elements == job->at[1];
}

/* An inner node is a leaf that is followed by its edges. Each pass adds one level. */
static bool read_b_tree(reading *job)
{
    enum { EDGES = 12 };
    const container *self = job->self;
    uint64_t keys = 0, values = 0, length = 0, leaf_bytes = self->node->size_bytes;
    if (job->at[0] == 0 || !data_type_find(self->node, "keys", &keys) ||
        !data_type_find(self->node, "vals", &values) || !data_type_find(self->node, "len", &length))
        return job->at[1] == 0;
    SCOPED ARRAY(uint64_t) nodes = {0};
    *ARRAY_PUSH(nodes) = job->at[0];
    for (uint64_t done = 0, level_end = 1, height = job->at[2]; done < nodes.count; done++) {
        if (done == level_end)
            height--, level_end = nodes.count;
        uint64_t node = nodes.items[done], count = view_number(job->view, node + length, 2);
        if (count >= EDGES ||
            !add_block(job, node, leaf_bytes + (height > 0 ? EDGES * sizeof node : 0),
                       (storage_block){.elements = count}))
            return false;
        add_run(job, (object_run){self->key, node + keys, count, self->entry_bytes, true});
        add_run(job, (object_run){self->element, node + (self->key != NULL ? values : keys), count,
                                  self->element->size_bytes, false});
        for (uint64_t i = 0; height > 0 && i <= count; i++)
            *ARRAY_PUSH(nodes) = view_word(job->view, node + leaf_bytes + i * sizeof node);
    }
    return job->out->elements == job->at[1];
}

/* A segment spans 32 indexes. Those of tokio know their first index, and which slots are written.
 * The others use an index's lowest bit as a mark, and have no slot for the last index. */
static bool read_segments(reading *job)
{
    enum { LAP = 32 };
    data_type *node = job->self->node;
    uint64_t next = 0, slots = 0, start = 0, ready = 0;
    bool is_tokio =
        data_type_find(node, "start_index", &start) && data_type_find(node, "ready_slots", &ready);
    uint64_t head = job->at[1] >> !is_tokio, tail = job->at[2] >> !is_tokio;
    if (!data_type_find(node, "next", &next) || !data_type_find(node, "slots|values", &slots))
        return false;
    uint64_t index = is_tokio ? view_word(job->view, job->at[0] + start) : head / LAP * LAP;
    for (uint64_t at = job->at[0]; at != 0; at = view_word(job->view, at + next)) {
        uint64_t before = job->out->elements;
        uint64_t written = is_tokio ? view_word(job->view, at + ready) : UINT32_MAX >> 1;
        for (uint64_t slot = 0; slot < LAP; slot++, index++)
            if (index >= head && index < tail && (written >> slot & 1))
                add_entries(job, at + slots + slot * job->self->entry_bytes, 1);
        if (!add_block(job, at, node->size_bytes,
                       (storage_block){.elements = job->out->elements - before}))
            return false;
    }
    return true;
}

bool container_read(const container *self, process_view *view, uint64_t address,
                    container_contents *out)
{
    reading job = {self, view, out, .address = address};
    const uint64_t *at = job.at, size = self->entry_bytes;
    for (size_t i = 0; i < CONTAINER_PLACES && self->places[i] != NO_PLACE; i++)
        job.at[i] = view_word(view, address + self->places[i]);
    out->elements = out->blocks.count = out->runs.count = 0;
    uint64_t slots = (at[1] - at[0]) / sizeof address, room;
    switch (self->shape) {
    case SHAPE_SPAN:
        return read_ring(&job, (at[1] - at[0]) / size, (at[2] - at[0]) / size, 0, 0);
    case SHAPE_RING:
        return read_ring(&job, at[1], at[2], at[3], 0);
    case SHAPE_OLD_RING:
        return read_ring(&job, (at[1] - at[3]) & (at[2] - 1), at[2], at[3], 0);
    case SHAPE_STAMPED_RING:
        return read_stamped_ring(&job);
    case SHAPE_GNU_STRING:
        out->elements = at[0] == address + self->places[2] ? at[1] : 0;
        return at[0] == address + self->places[2] || read_ring(&job, at[1], at[2], 0, 1);
    case SHAPE_LLVM_STRING:
        out->elements = at[2] % 2 == 0 ? (at[2] & UINT8_MAX) / 2 : 0;
        return at[2] % 2 == 0 || read_ring(&job, at[1], at[2] - 2, 0, 1);
    case SHAPE_NODES:
        return read_nodes(&job);
    case SHAPE_GNU_DEQUE:
        room = number_max(512 / size, 1);
        return read_chunks(&job, slots + 1, room, (at[2] - view_word(view, at[0])) / size,
                           slots * room + (at[3] - view_word(view, at[1])) / size);
    case SHAPE_LLVM_DEQUE:
        return read_chunks(&job, slots, number_max(4096 / size, 16), at[2], at[2] + at[3]);
    case SHAPE_SWISS_TABLE:
        return read_swiss_table(&job);
    case SHAPE_B_TREE:
        return read_b_tree(&job);
    default:
        return read_segments(&job);
    }
}
