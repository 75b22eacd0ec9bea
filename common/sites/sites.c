#include "common/sites/sites.h"

#include "common/sites/frame_roles.h"

/* The frames that an allocator's wrapper calls, such as the hook behind CRYPTO_malloc, are never
 * the site. For a wrapper that the user named, that is all of them. For one that was guessed from
 * its name it is only a few, so that a wrong guess hides little. */
enum { WRAPPER_REACH = 4, ENDLESS_REACH = UINT8_MAX };

/* A library's unnamed frame yields to a named one that is at most so many frames further out. */
enum { NAME_REACH = 2 };

typedef struct {
    judged_frame frame;
    uint32_t location, frame_count; /* how many its location has */
    uint32_t place;                 /* 0 until the frame has been a site */
    uint32_t name;                  /* a number for its name; 0 until it has been on a route */
} known_frame;

/* Folding picks a stack's site and hides the frames inside it. This is the result for one stack. It
 * follows from the result for the stack's parent, so each node is visited once. The ids are of
 * known frames. */
typedef struct {
    uint32_t site, caller, via;
    uint8_t wrapper_reach; /* how many more frames belong to a wrapper */
    uint8_t folded_count;  /* inside the site, up to NAME_REACH */
} folding;

/* A site, as it lasts from one sum to the next. */
typedef struct {
    uint32_t frame, id;
    uint32_t standing; /* in the standing sums, counted from 1; 0 until it has had a change */
} place;

typedef struct {
    const char *caller, *via;
    uint64_t place;
} route_key;

typedef struct {
    uint64_t peak_bytes, bytes, other_bytes, calls;
} weight;

/* The stacks of a site that share a caller and a library call. The heaviest describes the site. */
typedef struct {
    route_key key;
    weight load;     /* in the last list of sites */
    weight standing; /* the sum of all changes */
} route;

typedef struct {
    cost costs[ORIGIN_KINDS];
} standing_sum;

struct site_index {
    run_catalog *catalog;
    frame_judge *judge;
    bool no_fold;
    ARRAY(known_frame) frames;
    ARRAY(uint32_t) first_frames; /* by location; 0 until it is judged */
    ARRAY(folding) stacks;        /* by id */
    ARRAY(uint32_t) stack_routes; /* by stack; 0 until it has had a cost */
    ARRAY(place) places;
    ARRAY(route) routes;
    ARRAY(standing_sum) standing;
    id_map name_numbers;  /* of a pooled name or file */
    id_map file_numbers;  /* of a function's name, with its file or else its module */
    id_map place_numbers; /* of that and a line */
    id_map pair_numbers;  /* of the names of a caller and a library call */
    id_map route_numbers; /* of such a pair and a place */
};

site_index *site_index_create(run_catalog *catalog, const fold_options *options)
{
    site_index *self = memory_allocate(1, sizeof *self);
    self->catalog = catalog;
    self->judge = frame_judge_create(catalog, options);
    self->no_fold = options != NULL && options->no_fold;
    ARRAY_PUSH(self->frames)->frame.name = string_pool_add(&catalog->strings, "[no stack]");
    ARRAY_EXTEND(self->stacks, 1);
    ARRAY_EXTEND(self->places, 1);
    ARRAY_EXTEND(self->routes, 1);
    return self;
}

void site_index_destroy(site_index *self)
{
    if (self == NULL)
        return;
    id_map_free(&self->file_numbers);
    id_map_free(&self->place_numbers);
    id_map_free(&self->name_numbers);
    id_map_free(&self->pair_numbers);
    id_map_free(&self->route_numbers);
    ARRAY_FREE(self->frames);
    ARRAY_FREE(self->first_frames);
    ARRAY_FREE(self->stacks);
    ARRAY_FREE(self->stack_routes);
    ARRAY_FREE(self->standing);
    ARRAY_FREE(self->places);
    ARRAY_FREE(self->routes);
    frame_judge_destroy(self->judge);
    free(self);
}

static void judge_location(site_index *self, uint32_t location_id)
{
    const location *call = &self->catalog->locations.items[location_id];
    const frame *sources = &self->catalog->frames.items[call->first_frame];
    ARRAY_EXTEND(self->first_frames, self->catalog->locations.count);
    self->first_frames.items[location_id] = (uint32_t)self->frames.count;
    uint32_t count = call->frame_count ?: 1;
    for (uint32_t depth = 0; depth < count; depth++)
        *ARRAY_PUSH(self->frames) =
            (known_frame){frame_judge_frame(self->judge, call, &sources[depth]),
                          .location = location_id, .frame_count = count};
}

static inline uint32_t first_frame_of(site_index *self, uint32_t location_id)
{
    if (location_id >= self->first_frames.count || self->first_frames.items[location_id] == 0)
        judge_location(self, location_id);
    return self->first_frames.items[location_id];
}

static const judged_frame *frame_at(const site_index *self, uint32_t id)
{
    return &self->frames.items[id].frame;
}

/* Whether `next`, the frame that is one further in, replaces `current` as the site. */
static bool takes_over(const folding *outer, const judged_frame *current, const judged_frame *next)
{
    if (outer->site == 0)
        return true;
    if (outer->wrapper_reach > 0)
        return false;
    if (next->role != current->role)
        return next->role > current->role;
    /* When the runtime allocates for itself, the function by which it was entered is a better site
     * than the containers that it uses. */
    if (next->role == ROLE_RUNTIME && next->file != NULL && current->file != NULL)
        return false;
    return next->named || !current->named || next->role >= ROLE_INSTALLED ||
           next->module != current->module || outer->folded_count >= NAME_REACH;
}

/* Adds one frame to the inner end of a folded stack. */
static folding fold_frame(const site_index *self, folding state, uint32_t id)
{
    const judged_frame *next = frame_at(self, id), *current = frame_at(self, state.site);
    if ((next->prints_backtrace || (next->starts_rust && strcmp(current->name, "main") == 0)) &&
        !self->no_fold)
        state = (folding){0};

    if (self->no_fold || takes_over(&state, current, next)) {
        /* The libraries and start-up code that call the user's code tell nothing about it. */
        if (state.site == 0 || (!self->no_fold && current->role < next->role))
            state.caller = 0;
        /* The old site becomes the caller, unless a bare address would replace a name. */
        else if (current->name != next->name &&
                 (current->named || !frame_at(self, state.caller)->named))
            state.caller = state.site;
        state = (folding){.site = id, .caller = state.caller};
    } else {
        if (state.via == 0)
            state.via = id;
        if (state.folded_count < NAME_REACH)
            state.folded_count++;
    }

    if (next->role == ROLE_NAMED_WRAPPER || next->prints_backtrace ||
        state.wrapper_reach == ENDLESS_REACH)
        state.wrapper_reach = ENDLESS_REACH;
    else if (next->role == ROLE_WRAPPER)
        state.wrapper_reach = WRAPPER_REACH;
    else if (state.wrapper_reach > 0)
        state.wrapper_reach--;
    return state;
}

static void give_place(site_index *self, uint32_t frame_id)
{
    known_frame *known = &self->frames.items[frame_id];
    const judged_frame *source = &known->frame;
    uint32_t name = id_map_number(&self->name_numbers, (uintptr_t)source->name);
    /* Numbers of files count down from the top, and so never meet the ids of modules. */
    uint32_t file = source->file != NULL
                        ? -id_map_number(&self->name_numbers, (uintptr_t)source->file)
                        : source->module;
    uint32_t in_file = id_map_number(&self->file_numbers, id_pair(name, file));
    known->place = id_map_number(&self->place_numbers, id_pair(in_file, source->line));
    if (known->place == self->places.count)
        ARRAY_PUSH(self->places)->frame = frame_id;
}

void site_index_fold(site_index *self)
{
    size_t id = self->stacks.count, count = self->catalog->stacks.count;
    ARRAY_RESERVE(self->stacks, count);
    give_place(self, 0);
    for (; id < count; id++) {
        const stack_node *node = &self->catalog->stacks.items[id];
        folding state = self->stacks.items[node->parent];
        uint32_t first = first_frame_of(self, node->location);
        for (uint32_t depth = self->frames.items[first].frame_count; depth-- > 0;)
            state = fold_frame(self, state, first + depth);
        if (self->frames.items[state.site].place == 0)
            give_place(self, state.site);
        self->stacks.items[id] = state;
    }
    self->stacks.count = count;
}

static const char *name_or_nothing(const site_index *self, uint32_t frame_id)
{
    return frame_id != 0 ? frame_at(self, frame_id)->name : "";
}

static uint32_t name_number(site_index *self, uint32_t frame_id)
{
    known_frame *known = &self->frames.items[frame_id];
    if (known->name == 0)
        known->name =
            id_map_number(&self->name_numbers, (uintptr_t)name_or_nothing(self, frame_id));
    return known->name;
}

static uint32_t find_route(site_index *self, uint32_t stack_id)
{
    const folding *stack = &self->stacks.items[stack_id];
    uint32_t where = self->frames.items[stack->site].place;
    uint32_t pair = id_map_number(&self->pair_numbers, id_pair(name_number(self, stack->caller),
                                                               name_number(self, stack->via)));
    uint32_t index = id_map_number(&self->route_numbers, id_pair(pair, where));
    if (index == self->routes.count)
        ARRAY_PUSH(self->routes)->key = (route_key){name_or_nothing(self, stack->caller),
                                                    name_or_nothing(self, stack->via), where};
    return index;
}

static route *route_of(site_index *self, uint32_t stack_id)
{
    uint32_t *index = &self->stack_routes.items[stack_id];
    if (*index == 0)
        *index = find_route(self, stack_id);
    return &self->routes.items[*index];
}

static void weigh(weight *load, origin_kind kind, const cost *spent)
{
    load->calls += spent->calls;
    load->peak_bytes += kind == ORIGIN_HEAP ? spent->peak_bytes : 0;
    *(kind == ORIGIN_HEAP ? &load->bytes : &load->other_bytes) += spent->bytes;
}

static site site_at(site_index *self, uint32_t frame_id)
{
    const judged_frame *source = frame_at(self, frame_id);
    const char *path = self->catalog->modules.items[source->module].path;
    return (site){.function = source->name,
                  .file = source->file ?: "",
                  .line = source->line,
                  .module = path ?: "",
                  .named = source->named};
}

site site_index_name(site_index *self, uint32_t stack)
{
    site_index_fold(self);
    site named = site_at(self, self->stacks.items[stack].site);
    named.caller = name_or_nothing(self, self->stacks.items[stack].caller);
    return named;
}

static site *site_of(site_index *self, place *where, site_list *out)
{
    if (where->id == 0) {
        *ARRAY_PUSH(*out) = site_at(self, where->frame);
        out->items[out->count - 1].id = (uint32_t)(where - self->places.items);
        where->id = (uint32_t)out->count;
    }
    return &out->items[where->id - 1];
}

DEFINE_ORDER(compare_weights, weight, item->peak_bytes, item->bytes, item->other_bytes, item->calls)

static void describe_by_heaviest_route(const site_index *self, site_list *out)
{
    SCOPED weight *heaviest = memory_allocate(out->count, sizeof *heaviest);
    FOR_EACH_ID (const route, way, i, self->routes) {
        uint32_t id = self->places.items[way->key.place].id;
        if (id != 0 && (out->items[id - 1].via == NULL ||
                        compare_weights(&way->load, &heaviest[id - 1]) > 0)) {
            heaviest[id - 1] = way->load;
            out->items[id - 1].caller = way->key.caller;
            out->items[id - 1].via = way->key.via;
        }
    }
}

static int compare_sites(const void *left_item, const void *right_item)
{
    const site *left = left_item, *right = right_item;
    int order =
        number_order(right->costs[ORIGIN_HEAP].peak_bytes, left->costs[ORIGIN_HEAP].peak_bytes);
    for (int kind = 0; kind < ORIGIN_KINDS && order == 0; kind++)
        order = number_order(right->costs[kind].bytes, left->costs[kind].bytes);
    order = order ?: strcmp(left->function, right->function);
    order = order ?: strcmp(left->file, right->file);
    order = order ?: number_order(left->line, right->line);
    return order ?: number_order(left->id, right->id);
}

static void finish_list(site_index *self, site_list *out)
{
    describe_by_heaviest_route(self, out);

    /* So far a site's `id` has been its index in `places`. Now it gets its final one. */
    ARRAY_SORT(*out, compare_sites);
    for (uint32_t i = 0; i < out->count; i++) {
        self->places.items[out->items[i].id].id = i + 1;
        out->items[i].id = i + 1;
    }
}

void site_index_sum(site_index *self, const cost *costs, size_t origin_count, site_list *out)
{
    assert(origin_count <= self->catalog->origins.count);
    site_index_fold(self);
    ARRAY_EXTEND(self->stack_routes, self->stacks.count);
    for (size_t i = 0; i < self->places.count; i++)
        self->places.items[i].id = 0;
    for (size_t i = 0; i < self->routes.count; i++)
        self->routes.items[i].load = (weight){0};

    out->count = 0;
    for (size_t id = 1; id < origin_count; id++) {
        const cost *spent = &costs[id];
        const origin *source = &self->catalog->origins.items[id];
        if (source->kind == ORIGIN_PROGRESS || !cost_any(spent))
            continue;
        route *way = route_of(self, source->stack);
        weigh(&way->load, source->kind, spent);
        cost_add(&site_of(self, &self->places.items[way->key.place], out)->costs[source->kind],
                 spent);
    }
    finish_list(self, out);
}

void site_index_add(site_index *self, const origin *origins, const cost *changes, size_t count)
{
    site_index_fold(self);
    ARRAY_EXTEND(self->stack_routes, self->stacks.count);
    for (size_t i = 0; i < count; i++) {
        if (origins[i].kind == ORIGIN_PROGRESS || !cost_any(&changes[i]))
            continue;
        route *way = route_of(self, origins[i].stack);
        weigh(&way->standing, origins[i].kind, &changes[i]);
        place *where = &self->places.items[way->key.place];
        where->standing = where->standing ?: (uint32_t)self->standing.count + 1;
        ARRAY_EXTEND(self->standing, where->standing);
        cost_add(&self->standing.items[where->standing - 1].costs[origins[i].kind], &changes[i]);
    }
}

void site_index_list(site_index *self, site_list *out)
{
    for (size_t i = 0; i < self->routes.count; i++)
        self->routes.items[i].load = self->routes.items[i].standing;
    out->count = 0;
    FOR_EACH (place, where, self->places) {
        where->id = 0;
        for (size_t kind = 0; where->standing != 0 && kind < ORIGIN_KINDS; kind++) {
            const cost *spent = &self->standing.items[where->standing - 1].costs[kind];
            if (cost_any(spent))
                site_of(self, where, out)->costs[kind] = *spent;
        }
    }
    finish_list(self, out);
}

void site_index_describe(const site_index *self, const cost *costs, size_t origin_count,
                         metric which, site_list *sites)
{
    origin_kind kind = metric_describe(which)->kind;
    SCOPED uint64_t *by_route = memory_allocate(self->routes.count, sizeof *by_route);
    SCOPED uint64_t *most = memory_allocate(sites->count, sizeof *most);
    for (size_t id = 1; id < origin_count; id++) {
        const origin *source = &self->catalog->origins.items[id];
        if (source->kind == kind)
            by_route[self->stack_routes.items[source->stack]] += metric_value(which, &costs[id]);
    }
    for (size_t i = 1; i < self->routes.count; i++) {
        const route_key *way = &self->routes.items[i].key;
        uint32_t id = self->places.items[way->place].id;
        if (id != 0 && by_route[i] > most[id - 1]) {
            most[id - 1] = by_route[i];
            sites->items[id - 1].caller = way->caller;
            sites->items[id - 1].via = way->via;
        }
    }
}

uint32_t site_index_find(const site_index *self, uint32_t stack)
{
    if (stack >= self->stacks.count)
        return 0;
    return self->places.items[self->frames.items[self->stacks.items[stack].site].place].id;
}

uint32_t site_index_location(const site_index *self, uint32_t site_id)
{
    const place *where = ARRAY_FIND(self->places, item->id == site_id);
    return where != NULL ? self->frames.items[where->frame].location : 0;
}

frame_verdict site_index_frame(site_index *self, uint32_t location_id, uint32_t depth)
{
    const judged_frame *judged = frame_at(self, first_frame_of(self, location_id) + depth);
    return (frame_verdict){judged->name, judged->role >= ROLE_INSTALLED,
                           judged->named && judged->role >= ROLE_INTERPRETER};
}

bool site_index_has_library(site_index *self, size_t library)
{
    for (uint32_t id = 1; id < self->catalog->locations.count; id++)
        first_frame_of(self, id);
    return frame_judge_met_library(self->judge, library);
}
