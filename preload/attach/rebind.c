#include "preload/attach/rebind.h"

#include "preload/bind/next.h"
#include "preload/elf/slots.h"

/* The functions that exit are left out, since after an attach the shim's exit handlers cannot be
 * made to run last. */
/* clang-format off */
#define REBOUND_FUNCTIONS(X)                                                                       \
    X(memcpy) X(memmove) X(mempcpy) X(__memcpy_chk) X(__memmove_chk) X(__mempcpy_chk)              \
    X(mmap) X(munmap) X(mremap) X(shmat) X(shmdt) X(dlmopen) X(dlclose) X(pthread_setname_np)      \
    X(execve) X(execvpe) X(fexecve) X(execveat) X(execv) X(execvp) X(execl) X(execle) X(execlp)    \
    X(fork) X(_Fork) X(vfork) X(posix_spawn) X(posix_spawnp) X(system) X(popen) X(pclose)          \
    X(wait) X(waitpid) X(wait3) X(wait4) X(waitid) X(pidfd_spawn) X(pidfd_spawnp)                \
    X(prctl) X(syscall) X(clone) X(pthread_create) X(thrd_create)
/* clang-format on */

enum { MAX_PERMANENT_MODULES = 1024 };

typedef struct {
    const char *name;
    void *const *original; /* libc's function */
    void *(*resolver)(void);
    void *hook;
} binding;

static bool is_applied;
static slot_module permanent[MAX_PERMANENT_MODULES];
static size_t permanent_count;

/* The loader calls a resolver for a symbol of libc that is an indirect function. */
#define DECLARE(name)                                                                              \
    static void *resolve_##name(void);                                                             \
    static binding binding_##name = {#name, (void *const *)&next.name, resolve_##name, NULL};      \
    static void *resolve_##name(void)                                                              \
    {                                                                                              \
        return is_applied ? binding_##name.hook : (void *)next.name;                               \
    }
REBOUND_FUNCTIONS(DECLARE)

/* Other names of the same functions. */
static binding binding_mmap64 = {"mmap64", (void *const *)&next.mmap, NULL, NULL};
static binding binding___mempcpy = {"__mempcpy", (void *const *)&next.mempcpy, resolve_mempcpy,
                                    NULL};

/* The slot of an earlier heapprof.h stays bound for good: the header tests the slot, and then reads
 * it again. */
static void *const no_table = NULL;
static binding binding_table = {"heapprof_api", &no_table, NULL, NULL};

#define ADDRESS(name) &binding_##name,
static binding *const bindings[] = {REBOUND_FUNCTIONS(ADDRESS) ADDRESS(mmap64) ADDRESS(__mempcpy)
                                        ADDRESS(table) NULL};

/* A slot changes only if it holds what is expected. One that another library has taken stays its
 * own, and one that is yet to be bound finds the hook through libc's symbol. */
static void rebind_slot(const slot_module *module, void **slot, const char *name)
{
    for (binding *const *each = bindings; *each != NULL; each++) {
        const binding *one = *each;
        if (*slot == (is_applied ? *one->original : one->hook) && chars_equal(name, one->name) &&
            one->hook != NULL && (*one->original != NULL || (one == &binding_table && is_applied)))
            slots_write(module, slot, is_applied ? one->hook : *one->original);
    }
}

static void rebind_table(const slot_module *module, ElfW(Sxword) table, ElfW(Sxword) size,
                         size_t skipped)
{
    loaded_object object = module->object;
    const ElfW(Rela) *entries = lookup_dynamic_table(object, table);
    const ElfW(Sym) *symbols = lookup_dynamic_table(object, DT_SYMTAB);
    const char *names = lookup_dynamic_table(object, DT_STRTAB);
    size_t count = entries != NULL ? lookup_dynamic_value(object, size) / sizeof *entries : 0;
    for (size_t i = skipped; i < count; i++) {
        uint32_t type = ELF64_R_TYPE(entries[i].r_info);
        if (type == ARCH_RELOCATION_CALL || type == ARCH_RELOCATION_DATA)
            rebind_slot(module, (void **)(object.bias + entries[i].r_offset),
                        names + symbols[ELF64_R_SYM(entries[i].r_info)].st_name);
    }
}

static void rebind_module(const slot_module *module)
{
    rebind_table(module, DT_JMPREL, DT_PLTRELSZ, 0);
    rebind_table(module, DT_RELA, DT_RELASZ, lookup_dynamic_value(module->object, DT_RELACOUNT));
}

/* What comes before the loader in its list came with the program, and is never unloaded. */
static int visit_module(struct dl_phdr_info *found, UNUSED size_t size, void *past_loader)
{
    slot_module module = slots_of(found->dlpi_addr, found->dlpi_phdr, found->dlpi_phnum);
    *(bool *)past_loader |= found->dlpi_addr == _r_debug.r_ldbase;
    if (module.object.dynamic == NULL || module.object.dynamic == _DYNAMIC)
        return 0;
    rebind_module(&module);
    slots_give_table(&module);
    if (!*(bool *)past_loader && permanent_count < MAX_PERMANENT_MODULES)
        permanent[permanent_count++] = module;
    return 0;
}

static void redirect_libc(void)
{
    for (binding *const *each = bindings; *each != NULL; each++)
        if (*(*each)->original != NULL)
            lookup_redirect((*each)->name, is_applied ? (*each)->hook : *(*each)->original,
                            (*each)->resolver);
}

void rebind_apply(void)
{
    for (binding *const *each = bindings; *each != NULL; each++)
        (*each)->hook = lookup_find_own((*each)->name);
    is_applied = true;
    permanent_count = 0;
    redirect_libc();
    dl_iterate_phdr(visit_module, &(bool){false});
}

void rebind_undo(void)
{
    if (!is_applied)
        return;
    is_applied = false;
    redirect_libc();
    for (size_t i = 0; i < permanent_count; i++)
        rebind_module(&permanent[i]);
}
