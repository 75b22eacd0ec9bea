#include "preload/patch/patch.h"

#include "preload/patch/arch/arch.h"

enum { FIRST_GAP_BYTES = 64 * 1024, CODE = PROT_READ | PROT_EXEC };

_Static_assert(sizeof(patch_site[PATCH_BATCH_SITES]) <= sizeof((wire_ring *)NULL)->text,
               "a batch fits a reply");

static bool fail(line *failure, const char *text, long negative_errno)
{
    line_add(failure, text);
    if (negative_errno != 0)
        line_add_errno(failure, negative_errno);
    return false;
}

static size_t area_bytes(const patch_set *self)
{
    return self->count * sizeof *self->sites;
}

/* Looks below the module, since the break grows into what is above a program. The kernel takes
 * each address as a hint, and where that is in use it chooses one among the libraries. */
static patch_site *map_near(address_range module, size_t size_bytes)
{
    uintptr_t end = module.start + module.size;
    for (uintptr_t gap = FIRST_GAP_BYTES; gap < ARCH_PATCH_REACH_BYTES; gap *= 2) {
        uintptr_t hint = module.start > gap + size_bytes ? module.start - gap - size_bytes : 0;
        long area = SYSCALL(mmap, hint & -FIRST_GAP_BYTES, size_bytes, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (area < 0)
            break;
        uintptr_t start = (uintptr_t)area;
        if ((start < module.start ? end - start : start - module.start) < ARCH_PATCH_REACH_BYTES)
            return (patch_site *)start;
        system_unmap((void *)start, size_bytes);
    }
    return NULL;
}

static bool ask(lane *out, address_range module, patch_request request, line *failure)
{
    message content = {REQUEST_PATCH, .arguments = {module.start}, .text = (const char *)&request,
                       .length = sizeof request};
    if (!lane_request(out, &content))
        return fail(failure, "the recorder has ended", 0);
    return out->ring->success || fail(failure, out->ring->text, 0);
}

static bool fetch_sites(patch_set *self, lane *out, address_range module, uint32_t flags,
                        line *failure)
{
    for (uint32_t first = 0; first < self->count; first += PATCH_BATCH_SITES) {
        if (!ask(out, module, (patch_request){(uintptr_t)self->sites, first, flags}, failure))
            return false;
        if (out->ring->figures[PATCH_REPLY_SITES] != self->count)
            return fail(failure, "its file has changed", 0);
        uint32_t left = self->count - first;
        bytes_copy(self->sites + first, out->ring->text,
                   (left < PATCH_BATCH_SITES ? left : PATCH_BATCH_SITES) * sizeof *self->sites);
    }
    return patch_fits(self) || fail(failure, "its code in memory is not that of its file", 0);
}

bool patch_fetch(patch_set *self, lane *out, address_range module, uint32_t flags, line *failure)
{
    *self = (patch_set){0};
    if (!ask(out, module, (patch_request){.flags = flags}, failure))
        return false;
    self->count = (uint32_t)out->ring->figures[PATCH_REPLY_SITES];
    if (self->count == 0)
        return true;
    self->sites = map_near(module, area_bytes(self));
    if (self->sites != NULL ? fetch_sites(self, out, module, flags, failure)
                            : fail(failure, "no memory is free near it", 0))
        return true;
    patch_discard(self);
    return false;
}

bool patch_seal(const patch_set *self, line *failure)
{
    long result = SYSCALL(mprotect, self->sites, area_bytes(self), CODE);
    return result == 0 || fail(failure, "the process may not make code", result);
}

static bool holds(uintptr_t address, const uint8_t *bytes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (((const volatile uint8_t *)address)[i] != bytes[i])
            return false;
    return true;
}

static bool is_patched(const patch_site *site)
{
    return holds(site->address, site->jump, site->jump_bytes);
}

bool patch_fits(const patch_set *self)
{
    for (const patch_site *site = self->sites; site < self->sites + self->count; site++) {
        uintptr_t last_word = (site->address + site->displaced_bytes - 1) & -sizeof(uintptr_t);
        if (!system_can_read(site->address & -sizeof(uintptr_t)) || !system_can_read(last_word) ||
            !(is_patched(site) || holds(site->address, site->displaced, site->displaced_bytes)))
            return false;
    }
    return true;
}

/* Protects the pages that the jumps are in, and no others. Returns the last failure, or 0. */
static long protect(const patch_set *self, int protection)
{
    uintptr_t page_bytes = getauxval(AT_PAGESZ), done = 0;
    long failure = 0;
    for (const patch_site *site = self->sites; site < self->sites + self->count; site++) {
        uintptr_t end = site->address + site->jump_bytes, start = site->address & -page_bytes;
        if (end <= done)
            continue;
        int added = site->needs_landing_pads ? arch_landing_pad_protection() : 0;
        long result = SYSCALL(mprotect, start, end - start, protection | added);
        failure = result != 0 ? result : failure;
        done = (end + page_bytes - 1) & -page_bytes;
    }
    return failure;
}

bool patch_apply(const patch_set *self, line *failure)
{
    /* The pages stay executable throughout, since they hold other functions too. */
    long result = protect(self, CODE | PROT_WRITE);
    for (const patch_site *site = self->sites; result == 0 && site < self->sites + self->count;
         site++)
        arch_store_code(site->address, site->jump, site->jump_bytes);
    protect(self, CODE);
    return result == 0 || fail(failure, "the process may not change its code", result);
}

void patch_undo(const patch_set *self)
{
    bool writable = protect(self, CODE | PROT_WRITE) == 0;
    /* A jump that one store cannot remove stays, and its hook only forwards. */
    for (const patch_site *site = self->sites; writable && site < self->sites + self->count; site++)
        if (is_patched(site) && arch_store_is_whole(site->address, site->jump_bytes))
            arch_store_code(site->address, site->displaced, site->jump_bytes);
    protect(self, CODE);
}

void patch_discard(patch_set *self)
{
    if (self->sites != NULL)
        system_unmap(self->sites, area_bytes(self));
    *self = (patch_set){0};
}

const patch_site *patch_find(const patch_set *self, uintptr_t address)
{
    for (const patch_site *site = self->sites; site < self->sites + self->count; site++)
        if (address >= site->function && address < site->address + site->jump_bytes)
            return site;
    return NULL;
}
