#include "recorder/types/heap_types.h"

#include "recorder/types/dynamic_type.h"
#include "recorder/types/fit.h"

enum { WORD_BYTES = sizeof(uint64_t) };

/* Objects whose pointers are still to be followed. */
typedef struct {
    object_run run;
    uint32_t source;
    const char *lead; /* what their steps start with; NULL after a pointer */
} waiting_run;

typedef struct {
    data_type *target; /* or NULL */
    uint64_t address;
    uint32_t source, step;
    claim_strength claim;
    bool is_known_type; /* a vtable or a control block vouches for `target` at that address */
    bool was_suspect;
} pointer;

/* Owners go first. A plain pointer may dangle or have been cast, so it waits for them. One that
 * leads to a misfit, or into the middle of a list, is suspect, and waits for the other plain ones.
 * One whose type does not fill its block is doubtful, and waits for all else. */
typedef struct type_walk {
    ARRAY(waiting_run) runs;
    ARRAY(pointer) plain, suspect, doubtful;
    id_map step_numbers;
    fit_judge fit;
    dynamic_types dynamic;
    waiting_run current;
    bool is_on_stack;
} type_walk;

/* A step as it is being made, from its end backwards. */
typedef struct trail {
    const struct trail *before;
    const char *sign;         /* or NULL for a member */
    const data_type *owner;   /* of the member */
    const type_member *named; /* NULL for a sign; with a sign, the state of an async function */
    uint64_t hash;
} trail;

static trail extend(const trail *before, trail added)
{
    added.before = before;
    added.hash = number_scramble((before != NULL ? before->hash : 0) + (uintptr_t)added.sign +
                                 (uintptr_t)added.named);
    return added;
}

static void write_trail(heap_types *self, const trail *at, FILE *out, typed_step *step)
{
    if (at->before != NULL)
        write_trail(self, at->before, out, step);
    fputs(at->sign ?: "", out);
    if (at->named == NULL)
        return;
    Dwarf_Die entry = at->named->entry;
    frame declared = dwarf_index_declared(module_reader_dwarf(at->owner->reader), &entry);
    step->declared = declared.file != NULL ? declared : step->declared;
    if (at->before == NULL) /* the state of an async function, which its sign has named */
        return;
    const char *name = at->named->name;
    bool follows_pointer = at->before->sign == NULL && at->before->named == NULL;
    bool follows_scope = at->before->sign != NULL && at->before->named != NULL;
    if (at->owner->is_rust && !follows_scope && text_starts_with(name, "__")) /* of a tuple */
        name += strspn(name, "_");
    fprintf(out, "%s%s",
            follows_scope                            ? ""
            : follows_pointer && !at->owner->is_rust ? "->"
                                                     : ".",
            name);
    step->member =
        string_pool_take(self->view->strings, text_format("%s.%s", at->owner->name, name));
    step->member_type = at->named->type;
}

static uint32_t step_of(heap_types *self, const trail *at, const container *known)
{
    uint32_t count = (uint32_t)self->steps.count;
    uint32_t number = id_map_add(&self->walk->step_numbers, at->hash + (uintptr_t)known, count);
    if (number == count) {
        typed_step step = {.member = "", .container = known};
        text_builder text;
        write_trail(self, at, text_begin(&text), &step);
        step.text = string_pool_take(self->view->strings, text_finish(&text));
        *ARRAY_PUSH(self->steps) = step;
    }
    return number;
}

/* Returns whether it is the strongest claim so far. A block has only one owner. */
static bool add_edge(heap_types *self, uint32_t source, typed_edge edge)
{
    typed_node *target = &self->nodes[edge.target];
    /* An object that shares itself is a cycle, but is not its own holder. */
    bool is_strongest = edge.claim > target->claim && edge.target != source;
    if ((edge.target == source && edge.claim != CLAIM_SHARED) ||
        (!is_strongest && edge.claim >= CLAIM_LOCAL))
        return false;
    target->claim = is_strongest ? edge.claim : target->claim;
    edge.next = self->nodes[source].last_edge;
    self->nodes[source].last_edge = (uint32_t)self->edges.count;
    *ARRAY_PUSH(self->edges) = edge;
    return is_strongest;
}

static void set_type(heap_types *self, uint32_t block, typed_node typed)
{
    typed.claim = self->nodes[block].claim;
    typed.last_edge = self->nodes[block].last_edge;
    self->nodes[block] = typed;
}

/* ---- From a pointer to its block */

/* Puts the object's own class in place of a pointer's base class. */
static void find_class(heap_types *self, const live_block *live, pointer *from)
{
    dynamic_object found = dynamic_type_at(&self->walk->dynamic, live->start);
    if (found.type != NULL && from->target != NULL && from->target->is_polymorphic &&
        (found.offset > 0 || found.type->size_bytes == 0 ||
         view_fits(self->view->census, live, found.type->size_bytes))) {
        from->target = found.type;
        from->address = live->start + found.offset;
        from->is_known_type = true;
    }
}

static void enter(heap_types *self, pointer from, bool is_last_chance)
{
    uint32_t block = census_find(self->view->census, from.address);
    if (block != CENSUS_NONE && block == from.source)
        add_edge(self, block, (typed_edge){block, from.step, .claim = from.claim});
    if (block == CENSUS_NONE || block == from.source)
        return;
    const live_block *live = &self->view->census->blocks.items[block];
    const typed_node *node = &self->nodes[block];
    if (from.target != NULL && from.target->is_polymorphic && !from.is_known_type)
        find_class(self, live, &from);
    data_type *type = from.target;
    /* A pointer to bytes tells less than any other. */
    bool is_new = !node->is_whole || (!node->is_storage && node->type->size_bytes == 1) ||
                  (from.claim >= CLAIM_SHARED && from.claim > node->claim && node->type != type);
    bool has_room = type != NULL && from.address <= live_block_end(live) &&
                    type->size_bytes <= live_block_end(live) - from.address;
    uint64_t count = is_new && has_room ? fit_count_objects(&self->walk->fit, live, type,
                                                            from.address, from.is_known_type)
                                        : 0;
    bool is_part = count == 0 && has_room && node->type == NULL && type->kind == TYPE_RECORD &&
                   type->size_bytes > 0 && type->has_pointers && container_of(type) == NULL;
    if (is_part && !is_last_chance && from.claim == CLAIM_POINTER) {
        *ARRAY_PUSH(self->walk->doubtful) = from;
        return;
    }
    if (count == 1 && !is_last_chance && !from.was_suspect && from.claim == CLAIM_POINTER &&
        from.source != CENSUS_NONE && fit_is_inner_node(&self->walk->fit, type, from.address)) {
        *ARRAY_PUSH(self->walk->suspect) = from;
        return;
    }
    is_part = is_part && fit_looks_right(&self->walk->fit, type, from.address);
    if (count == 0 && !is_part && from.claim <= CLAIM_LINK)
        from.claim = from.address == live->start ? CLAIM_POINTER : CLAIM_LOOSE;
    if (from.source != CENSUS_NONE)
        add_edge(self, from.source, (typed_edge){block, from.step, .claim = from.claim});
    if ((count == 0 || (node->is_whole && node->type == type)) && !is_part)
        return;
    set_type(self, block, (typed_node){type, count, .is_whole = count > 0, .is_array = count > 1});
    if (type->has_pointers)
        *ARRAY_PUSH(self->walk->runs) =
            (waiting_run){{type, from.address, number_max(count, 1), type->size_bytes, false},
                          block,
                          count > 1 ? "[]" : NULL};
}

static claim_strength owner_claim(const heap_types *self)
{
    return self->walk->is_on_stack ? CLAIM_LOCAL : CLAIM_OWNER;
}

static bool is_in_array(const trail *at)
{
    return at->before != NULL && (at->sign != NULL || is_in_array(at->before));
}

static void follow(heap_types *self, pointer from, const trail *at)
{
    type_walk *walk = self->walk;
    if (!census_may_hold(self->view->census, from.address))
        return;
    from.source = walk->current.source;
    from.step = step_of(self, at, NULL);
    if (from.claim == CLAIM_POINTER && from.target != NULL && walk->current.lead == NULL &&
        from.target == walk->current.run.type)
        from.claim = CLAIM_LINK;
    bool is_variable = from.source >= self->view->census->blocks.count && !is_in_array(at);
    if (from.claim == CLAIM_POINTER && is_variable &&
        fit_leads_to_misfit(&walk->fit, from.target, from.address))
        *ARRAY_PUSH(walk->suspect) = from;
    else if (from.claim == CLAIM_POINTER || from.claim == CLAIM_LINK)
        *ARRAY_PUSH(walk->plain) = from;
    else
        enter(self, from, false);
}

/* ---- From an object to its pointers */

static void visit(heap_types *self, data_type *type, uint64_t address, const trail *at);

static void visit_words(heap_types *self, uint64_t address, uint64_t size_bytes, const trail *at)
{
    for (uint64_t done = 0; done + WORD_BYTES <= size_bytes; done += WORD_BYTES)
        follow(self, (pointer){.address = view_word(self->view, address + done)}, at);
}

/* Returns false if the memory is not as the container's description says. */
static bool visit_elements(heap_types *self, data_type *type, uint64_t address, const trail *at)
{
    const container *known = type->container;
    container_contents *contents = &self->walk->fit.contents;
    if (!container_read(known, self->view, address, contents))
        return false;
    uint32_t first = contents->blocks.count > 0 ? contents->blocks.items[0].block : CENSUS_NONE;
    if (first == CENSUS_NONE ||
        !add_edge(self, self->walk->current.source,
                  (typed_edge){first, step_of(self, at, known), .claim = owner_claim(self)}))
        return true;
    FOR_EACH (const storage_block, part, contents->blocks) {
        add_edge(self, first, (typed_edge){part->block, STEP_WITHIN, .claim = CLAIM_OWNER});
        set_type(self, part->block,
                 (typed_node){known->element ?: type, part->elements, part->spare_bytes,
                              .is_whole = true, .is_storage = true,
                              .is_text = known->element == NULL});
    }
    FOR_EACH (const object_run, run, contents->runs)
        *ARRAY_PUSH(self->walk->runs) = (waiting_run){*run, first, run->is_key ? "[key]" : "[]"};
    return true;
}

/* make_shared puts the object into its control block. Any other control block goes with it. */
static void visit_shared(heap_types *self, pointer from, uint64_t control, const trail *at)
{
    const block_census *census = self->view->census;
    uint32_t block = census_find(census, from.address), counts = census_find(census, control);
    if (block == counts && from.target != NULL && !from.target->is_polymorphic)
        from.is_known_type = from.address == control + dynamic_control_bytes(from.target, false) ||
                             from.address == control + dynamic_control_bytes(from.target, true);
    from.claim = CLAIM_SHARED;
    follow(self, from, at);
    if (block != CENSUS_NONE && counts != CENSUS_NONE && self->nodes[block].is_whole &&
        self->nodes[counts].type == NULL && from.address == census->blocks.items[block].start &&
        add_edge(self, block, (typed_edge){counts, STEP_WITHIN, .claim = CLAIM_OWNER}))
        set_type(self, counts, (typed_node){self->nodes[block].type, .is_whole = true});
}

/* A union has a type only if just one of its pointers fits. */
static void visit_union(heap_types *self, data_type *type, uint64_t address, const trail *at)
{
    pointer from = {.address = view_word(self->view, address), .claim = CLAIM_POINTER};
    uint32_t block = census_find(self->view->census, from.address);
    const type_member *chosen = NULL;
    size_t fitting = 0;
    FOR_EACH (const type_member, member, type->members) {
        /* The value of a OnceLock, a LazyLock or a thread-local; in an array it may be stale. */
        if (type->is_rust && type->is_library && strcmp(member->name ?: "", "value") == 0 &&
            (at->before == NULL || at->sign == NULL)) {
            visit(self, member->type, address, at);
            return;
        }
        if (block == CENSUS_NONE || !member->type->has_pointers)
            continue;
        from.target = member->type->kind == TYPE_POINTER ? data_type_target(member->type) : NULL;
        if (from.target == NULL || from.target->size_bytes == 0 ||
            (fit_count_objects(&self->walk->fit, &self->view->census->blocks.items[block],
                               from.target, from.address, false) > 0 &&
             fit_looks_right(&self->walk->fit, from.target, from.address)))
            chosen = member, fitting++;
    }
    if (fitting == 1 && chosen->type->kind == TYPE_POINTER && chosen->name && !type->is_library) {
        trail next = extend(at, (trail){.owner = type, .named = chosen});
        visit(self, chosen->type, address, &next);
    } else {
        visit_words(self, address, type->size_bytes, at);
    }
}

static void visit_container(heap_types *self, data_type *type, uint64_t address, const trail *at)
{
    const container *known = type->container;
    if (known->shape < SHAPE_UNIQUE || known->shape == SHAPE_OPAQUE) {
        if (known->shape == SHAPE_OPAQUE || !visit_elements(self, type, address, at))
            visit_words(self, address, type->size_bytes, at);
        return;
    }
    uint64_t first = address + known->places[0], second = address + known->places[1];
    pointer from = {known->element, view_word(self->view, first), .claim = owner_claim(self)};
    if (from.target != NULL && from.target->is_open && from.target->kind == TYPE_ARRAY)
        from.target = from.target->target;
    trail value = at->before == NULL && at->sign == NULL ? extend(at, (trail){.sign = ""}) : *at;
    if (known->shape == SHAPE_UNIQUE) {
        follow(self, from, at);
    } else if (known->shape == SHAPE_SHARED) {
        visit_shared(self, from, view_word(self->view, second), at);
    } else if (known->shape == SHAPE_TRAIT_OBJECT) {
        from.target = dynamic_trait_object(&self->walk->dynamic, view_word(self->view, second));
        from.claim = known->is_counted           ? CLAIM_SHARED
                     : type->qualified[0] == 'a' ? from.claim
                                                 : CLAIM_POINTER;
        from.is_known_type = from.target != NULL && known->is_counted;
        from.address += from.is_known_type ? align_up(2 * WORD_BYTES, from.target->alignment) : 0;
        follow(self, from, at);
    } else if (known->shape == SHAPE_VARIANT) {
        visit(self, container_alternative(known, view_number(self->view, first, 1)), second,
              &value);
    } else if (view_number(self->view, first, 1) == 1) {
        visit(self, known->element, address, &value);
    }
}

static void visit_member(heap_types *self, data_type *type, const type_member *member,
                         uint64_t address, const trail *at)
{
    if (!member->type->has_pointers)
        return;
    trail next = member->name == NULL || type->is_library
                     ? *at
                     : extend(at, (trail){.owner = type, .named = member});
    address += member->offset;
    /* uthash links its items, and not their handles, through untyped pointers. */
    if (strcmp(type->name, "UT_hash_handle") == 0 && strcmp(member->name ?: "", "next") == 0)
        follow(self,
               (pointer){self->walk->current.run.type, view_word(self->view, address),
                         .claim = CLAIM_POINTER},
               &next);
    else if (member->type->is_declared_only && member->name != NULL && !type->is_library)
        visit_words(self, address, data_type_room_bytes(type, member), &next);
    else
        visit(self, member->type, address, &next);
}

static const type_member *find_variant(heap_types *self, const data_type *type, uint64_t address)
{
    uint64_t size = type->tag.type != NULL ? type->tag.type->size_bytes : 0;
    uint64_t tag = view_number(self->view, address + type->tag.offset, size);
    uint64_t mask = size < WORD_BYTES ? ((uint64_t)1 << size * 8) - 1 : UINT64_MAX;
    const type_member *other = NULL;
    FOR_EACH (const type_member, variant, type->members) {
        if (variant->has_tag && (variant->tag & mask) == tag)
            return variant;
        other = variant->has_tag ? other : variant;
    }
    return other;
}

/* Passes over untouched pages, since an array may be terabytes of reserved address space. */
static void visit_each(heap_types *self, object_run run, const trail *at)
{
    enum { STRETCH = 1024 };
    for (uint64_t i = 0; i < run.count; i++) {
        uint64_t address = run.address + i * run.stride_bytes;
        visit(self, run.type, address, at);
        if (i % STRETCH == STRETCH - 1 && run.stride_bytes > 0)
            i += number_less(
                self->view->hole_bytes(self->view->context, address) / run.stride_bytes, 1);
    }
}

static void visit_array(heap_types *self, data_type *type, uint64_t address, const trail *at)
{
    const block_list *blocks = &self->view->census->blocks;
    uint32_t source = self->walk->current.source;
    uint64_t end = address + type->size_bytes, stride = type->target->size_bytes;
    if (type->is_open && source < blocks->count && self->nodes[source].objects == 1)
        end = live_block_end(&blocks->items[source]);
    trail next = extend(at, (trail){.sign = "[]"});
    uint64_t count = number_less(end, address) / number_max(stride, 1);
    visit_each(self, (object_run){type->target, address, count, stride, false}, &next);
}

static void visit(heap_types *self, data_type *type, uint64_t address, const trail *at)
{
    const type_member *variant;
    if (type == NULL || !type->has_pointers)
        return;
    if (container_of(type) != NULL) {
        visit_container(self, type, address, at);
    } else if (type->kind == TYPE_POINTER) {
        pointer from = {.address = view_word(self->view, address), .claim = CLAIM_POINTER};
        if (!census_may_hold(self->view->census, from.address))
            return;
        from.target = dynamic_task(&self->walk->dynamic, data_type_target(type), from.address);
        if (type->is_rust && text_starts_with(type->name, "Box<"))
            from.claim = owner_claim(self);
        else if (from.target != NULL && from.target->is_counted)
            from.claim = CLAIM_SHARED;
        trail task;
        if (from.target != type->target) {
            task = extend(NULL, (trail){.sign = container_own_name(from.target)});
            at = &task;
        }
        follow(self, from, at);
    } else if (type->kind == TYPE_ARRAY) {
        visit_array(self, type, address, at);
    } else if (type->kind == TYPE_UNION) {
        visit_union(self, type, address, at);
    } else if (type->kind == TYPE_RECORD) {
        FOR_EACH (const type_member, member, type->members)
            visit_member(self, type, member, address, at);
    } else if ((variant = find_variant(self, type, address)) != NULL) {
        /* The states of an async function are numbered, and their members are its variables. */
        trail state = extend(NULL, (trail){.sign = type->scope, type, variant});
        if (type->scope != NULL)
            visit(self, variant->type, address, &state);
        else
            visit_member(self, type, variant, address, at);
    }
}

/* ---- The order of the work */

static void visit_run(heap_types *self, waiting_run next)
{
    self->walk->current = next;
    trail start = extend(NULL, (trail){.sign = next.lead});
    visit_each(self, next.run, &start);
}

/* A suspect whose block has meanwhile been given another type holds it only loosely. */
static void enter_suspect(heap_types *self, pointer from)
{
    uint32_t block = census_find(self->view->census, from.address);
    from.was_suspect = true;
    if (self->nodes[block].is_whole && self->nodes[block].type != from.target)
        add_edge(self, from.source, (typed_edge){block, from.step, .claim = CLAIM_LOOSE});
    else
        enter(self, from, false);
}

/* Goes depth first and in the order of the members, so a list belongs to its head. The plain
 * pointers from `settled` on are still in the order in which they were met. */
static void drain(heap_types *self)
{
    type_walk *walk = self->walk;
    for (size_t settled = 0, suspects_done = 0;; settled = walk->plain.count) {
        while (walk->runs.count > 0)
            visit_run(self, walk->runs.items[--walk->runs.count]);
        ARRAY_REVERSE(walk->plain, settled);
        if (walk->plain.count > 0)
            enter(self, walk->plain.items[--walk->plain.count], false);
        else if (suspects_done < walk->suspect.count)
            enter_suspect(self, walk->suspect.items[suspects_done++]);
        else
            break;
    }
    walk->suspect.count = 0;
}

static void drain_all(heap_types *self)
{
    drain(self);
    for (size_t i = 0; i < self->walk->doubtful.count; i++) {
        enter(self, self->walk->doubtful.items[i], true);
        drain(self);
    }
    self->walk->doubtful.count = 0;
}

void heap_types_begin(heap_types *out, process_view *view)
{
    *out = (heap_types){view, memory_allocate(graph_node_count(view->edges), sizeof *out->nodes),
                        .table = {.strings = view->strings},
                        .walk = memory_allocate(1, sizeof *out->walk)};
    out->walk->fit.view = view;
    out->walk->dynamic = (dynamic_types){.view = view, .table = &out->table};
    ARRAY_EXTEND(out->edges, 1);
    for (size_t i = 0; i <= STEP_WITHIN; i++)
        *ARRAY_PUSH(out->steps) = (typed_step){.text = "", .member = ""};
}

void heap_types_read_vtable(heap_types *self, uint32_t index)
{
    const live_block *live = &self->view->census->blocks.items[index];
    if (self->nodes[index].is_whole || live->size < WORD_BYTES)
        return;
    dynamic_object found = dynamic_type_at(&self->walk->dynamic, live->start);
    if (found.type == NULL)
        return;
    pointer from = {found.type,    live->start + found.offset, CENSUS_NONE, 0,
                    CLAIM_POINTER, .is_known_type = true};
    enter(self, from, false);
    drain(self);
}

void heap_types_find(heap_types *self, const view_root_list *variables)
{
    FOR_EACH (const view_root, variable, *variables) {
        if (variable->is_on_stack && (variable == variables->items || !variable[-1].is_on_stack))
            drain(self);
        Dwarf_Die entry = variable->entry;
        data_type *type = dwarf_type_of(&entry, &entry)
                              ? type_table_at(&self->table, variable->reader, entry)
                              : NULL;
        self->walk->is_on_stack = variable->is_on_stack;
        self->nodes[variable->node].is_whole = type != NULL && type->size_bytes > 0;
        visit_run(self, (waiting_run){{type, variable->address, 1, 0, false}, variable->node, ""});
        self->walk->is_on_stack = false;
    }
    drain(self);
    for (uint32_t block = 0; block < self->view->census->blocks.count; block++)
        heap_types_read_vtable(self, block);
    drain_all(self);
}

void heap_types_assume(heap_types *self, uint32_t index, module_reader *reader, Dwarf_Die entry)
{
    enter(self,
          (pointer){type_table_at(&self->table, reader, entry),
                    self->view->census->blocks.items[index].start, CENSUS_NONE,
                    .claim = CLAIM_POINTER},
          false);
    ARRAY_KEEP(self->walk->doubtful, item->source != CENSUS_NONE);
    drain_all(self);
}

void heap_types_free(heap_types *self)
{
    type_walk *walk = self->walk;
    ARRAY_FREE(walk->runs);
    ARRAY_FREE(walk->plain);
    ARRAY_FREE(walk->suspect);
    ARRAY_FREE(walk->doubtful);
    ARRAY_FREE(walk->fit.contents.blocks);
    ARRAY_FREE(walk->fit.contents.runs);
    id_map_free(&walk->step_numbers);
    dynamic_types_free(&walk->dynamic);
    free(walk);
    free(self->nodes);
    ARRAY_FREE(self->edges);
    ARRAY_FREE(self->steps);
    type_table_free(&self->table);
}
