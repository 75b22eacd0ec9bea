#include "recorder/patch/planner.h"

/* No compiler aligns functions to less than this, if it pads between them at all. */
enum { PADDING_ALIGNMENT = 8 };

typedef struct {
    const entry_list *entries;
    const machine_code *code;
    planned_sites *sites;
    const entry_point *current;
    const planned_site *entered; /* whose jump some branch leads into */
} planning;

static bool has_target(const instruction *found)
{
    return found->flow == FLOW_BRANCH || found->flow == FLOW_JUMP || found->flow == FLOW_CALL;
}

static walk_choice leaves_module(UNUSED void *context, UNUSED uint64_t address,
                                 const instruction *found)
{
    return found->flow == FLOW_POINTER_CALL || found->flow == FLOW_IMPORT_JUMP ? WALK_END : WALK_ON;
}

static bool same_arguments(patch_shape left, patch_shape right)
{
    return left.block == right.block && left.size == right.size && left.count == right.count;
}

/* Whether all calls of the current function end in another entry point, and are counted there. */
static bool only_forwards(const planning *self, uint64_t start)
{
    const entry_point *point = self->current, *other;
    instruction first;
    if (point->is_indirect) /* as tcmalloc's sized delete may be, which picks among its own */
        return point->meaning.shape.action == PATCH_DELETES;
    return code_walk_decode(self->code, start, &first) && first.flow == FLOW_JUMP &&
           (other = entry_points_at(self->entries, first.target)) != NULL && other != point &&
           same_arguments(point->meaning.shape, other->meaning.shape);
}

/* Whether a function that ends at `end` has padding after it, at least up to `needed`. */
static bool is_padded(const planning *self, uint64_t end, uint64_t needed)
{
    instruction next;
    for (; end < needed || end % PADDING_ALIGNMENT != 0; end += next.length)
        if (entry_points_at(self->entries, end) != NULL ||
            !code_walk_decode(self->code, end, &next) || !next.is_padding)
            return false;
    return true;
}

/* Takes the instructions that the jump will replace. Returns why it cannot, or NULL. */
static const char *displace(const planning *self, planned_site *site)
{
    uint64_t end = site->address, needed = site->address + instructions_jump_bytes;
    for (instruction next; end < needed;) {
        if (!code_walk_decode(self->code, end, &next) || !next.is_movable)
            return "starts with an instruction that cannot be moved";
        if (end != site->address && entry_points_at(self->entries, end) != NULL)
            return "is shorter than a jump";
        end += next.length;
        if (end < needed && !instruction_goes_on(&next)) {
            if (!is_padded(self, end, needed))
                return "is shorter than a jump";
            end = needed;
        }
    }
    size_t available = 0;
    const uint8_t *bytes = code_walk_bytes(self->code, site->address, &available);
    site->displaced_bytes = (uint8_t)(end - site->address);
    if (bytes == NULL || available < site->displaced_bytes)
        return "is shorter than a jump";
    memcpy(site->displaced, bytes, site->displaced_bytes);
    return NULL;
}

static const char *add_site(planning *self)
{
    const entry_point *point = self->current;
    planned_site site = {point->address, point->address, .shape = point->meaning.shape};
    instruction first;
    if (code_walk_decode(self->code, site.address, &first) && first.is_landing_pad) {
        size_t available;
        memcpy(&site.landing_pad, code_walk_bytes(self->code, site.address, &available),
               sizeof site.landing_pad);
        site.address += first.length;
    }
    if (only_forwards(self, site.address))
        return NULL;
    if (point->is_indirect)
        return "is chosen when the program starts";
    /* The linker often keeps mi_heap_destroy, which nobody calls, and drops what lists a heap. */
    site.helper = site.shape.action == PATCH_DESTROYS_HEAP
                      ? entry_points_other(self->entries, ROLE_HEAP_VISITOR)
                      : entry_points_usable_size(self->entries, point);
    if (site.shape.action == PATCH_DESTROYS_HEAP && site.helper == 0)
        return NULL;
    const char *reason = displace(self, &site);
    if (reason != NULL)
        return site.shape.action == PATCH_IS_INTERNAL ? NULL : reason;
    /* GCC lets a caller rely on the registers and the alignment that a callee really needs, unless
     * that may call code which the compiler cannot see. */
    site.keeps_registers = !code_walk(self->code, site.address, true, leaves_module, NULL);
    site.needs_landing_pads = self->code->items[0].needs_landing_pads;
    *ARRAY_PUSH(*self->sites) = site;
    return NULL;
}

/* A jump to the very start of a site is a tail call, unless it comes from the same function. */
static walk_choice enters_a_jump(void *context, uint64_t address, const instruction *found)
{
    planning *self = context;
    for (size_t i = 0; has_target(found) && i < self->sites->count; i++) {
        const planned_site *site = &self->sites->items[i];
        uint64_t offset = found->target - site->address;
        if (offset >= instructions_jump_bytes)
            continue;
        bool loops = found->flow != FLOW_CALL && site->function == self->current->address &&
                     address - site->function < self->current->size_bytes;
        if (offset > 0 || loops) {
            self->entered = site;
            return WALK_END;
        }
    }
    return WALK_ON;
}

/* The walk finds the parts of a function that were split off, and the sweep those that only a table
 * of jumps leads to. */
static bool branches_into_a_jump(planning *self)
{
    uint64_t start = self->current->address, end = start + self->current->size_bytes;
    instruction next;
    for (uint64_t at = start; at < end && code_walk_decode(self->code, at, &next);
         at += next.length)
        if (enters_a_jump(self, at, &next) == WALK_END)
            return true;
    return code_walk(self->code, start, false, enters_a_jump, self);
}

bool planner_plan(planned_sites *out, const entry_list *entries, const machine_code *code,
                  error *failure)
{
    *out = (planned_sites){0};
    if (entries->points.count > PATCH_MAX_SITES)
        return error_set(failure, "it has more than %d entry points", PATCH_MAX_SITES);
    if (!instructions_start(failure))
        return false;
    planning self = {entries, code, .sites = out};
    const entry_point *end = entries->points.items + entries->points.count;
    for (self.current = entries->points.items; self.current < end; self.current++) {
        const char *reason = add_site(&self);
        if (reason != NULL)
            return error_set(failure, "%s %s", self.current->name, reason);
    }
    for (self.current = entries->points.items; self.current < end; self.current++)
        if (branches_into_a_jump(&self))
            return error_set(failure, "a branch leads into the first bytes of %s",
                             entry_points_at(entries, self.entered->function)->name);
    return true;
}

bool planner_place(const planned_site *self, uint64_t bias, uint64_t place, patch_site *out)
{
    *out = (patch_site){.self = place,
                        .function = bias + self->function,
                        .address = bias + self->address,
                        .helper = self->helper != 0 ? bias + self->helper : 0,
                        .shape = self->shape,
                        .keeps_registers = self->keeps_registers,
                        .needs_landing_pads = self->needs_landing_pads,
                        .displaced_bytes = self->displaced_bytes};
    memcpy(out->displaced, self->displaced, self->displaced_bytes);
    return instructions_write_site(out, self->landing_pad);
}
