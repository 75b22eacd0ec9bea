#include "common/wire/known_allocators.h"

/* Rows and groups leave out the fields that are zero. */
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

static const function_row libc[] = {
    {"malloc", {PATCH_ALLOCATES, .size = 1}, ROLE_PROOF},
    {"{valloc,pvalloc}", {PATCH_ALLOCATES, .size = 1}},
    {"calloc", {PATCH_ALLOCATES, .count = 1, .size = 2}},
    {"{memalign,aligned_alloc}", {PATCH_ALLOCATES, .size = 2}},
    {"posix_memalign", {PATCH_ALLOCATES_THROUGH, .block = 1, .size = 3}},
    {"{free,cfree,free_sized,free_aligned_sized}", {PATCH_FREES, .block = 1}},
    {"realloc", {PATCH_REALLOCATES, .block = 1, .size = 2}},
    {"reallocf", {PATCH_REALLOCATES_OR_FREES, .block = 1, .size = 2}},
    {"reallocarray", {PATCH_REALLOCATES, .block = 1, .count = 2, .size = 3}},
    {0},
};

static const function_row operators[] = {
    {"_Zn{w,a}m{,St11align_val_t}{,RKSt9nothrow_t}", {PATCH_ALLOCATES_OR_THROWS, .size = 1}},
    {"_Zd{l,a}Pv{,m}{,St11align_val_t}{,RKSt9nothrow_t}", {PATCH_DELETES, .block = 1}},
    {0},
};

/* The names that end in "_with_usize" are those of redis's copy. */
static const function_row jemalloc[] = {
    {"mallocx", {PATCH_ALLOCATES, .size = 1}, ROLE_PROOF},
    {"malloc_with_usize", {PATCH_ALLOCATES, .size = 1}},
    {"calloc_with_usize", {PATCH_ALLOCATES, .count = 1, .size = 2}},
    {"{dallocx,sdallocx,free_with_usize}", {PATCH_FREES, .block = 1}},
    {"{rallocx,realloc_with_usize}", {PATCH_REALLOCATES, .block = 1, .size = 2}},
    {"xallocx", {PATCH_RESIZES, .block = 1, .size = 2}},
    /* Its constructor and its threads map memory outside any other entry point. */
    {"{,je_}pages_map", {PATCH_IS_INTERNAL}},
    {"{,je_}malloc_default", .role = ROLE_SLOW_PATH},
    {0},
};

static const function_row mimalloc[] = {
    {"zalloc", {PATCH_ALLOCATES, .size = 1}, ROLE_PROOF},
    {"{umalloc,uzalloc}", {PATCH_ALLOCATES, .size = 1}},
    {"{mallocn,ucalloc}", {PATCH_ALLOCATES, .count = 1, .size = 2}},
    {"{new,new_nothrow,new_aligned_nothrow,alloc_new}", {PATCH_ALLOCATES_OR_THROWS, .size = 1}},
    {"{,alloc_}new_n", {PATCH_ALLOCATES_OR_THROWS, .count = 1, .size = 2}},
    {"{str,strn,mbs}dup", {PATCH_ALLOCATES_STRING}},
    {"{free_size,ufree}", {PATCH_FREES, .block = 1}},
    {"{rezalloc,urealloc}", {PATCH_REALLOCATES, .block = 1, .size = 2}},
    {"{reallocn,recalloc}", {PATCH_REALLOCATES, .block = 1, .count = 2, .size = 3}},
    {"aligned_{,offset_}recalloc", {PATCH_REALLOCATES, .block = 1, .count = 2, .size = 3}},
    {"new_realloc", {PATCH_REALLOCATES_OR_THROWS, .block = 1, .size = 2}},
    {"new_reallocn", {PATCH_REALLOCATES_OR_THROWS, .block = 1, .count = 2, .size = 3}},
    {"reallocarr", {PATCH_REALLOCATES_THROUGH, .block = 1, .count = 2, .size = 3}},
    {"{,_}expand", {PATCH_EXPANDS, .block = 1, .size = 2}},
    {0},
};

static const function_row mimalloc_others[] = {
    {"mi_heap_new{,_in_arena}", {PATCH_IS_INTERNAL}},
    {"mi_heap_destroy", {PATCH_DESTROYS_HEAP}},
    {"mi_heap_visit_blocks", .role = ROLE_HEAP_VISITOR},
    {"_mi_malloc_generic", .role = ROLE_SLOW_PATH},
    {"mi_{,t}heap_free", .role = ROLE_OTHER}, /* private, and frees no block */
    {"{str,strn}dup", {PATCH_ALLOCATES_STRING}, ROLE_STAND_IN},
    {"reallocarr", {PATCH_REALLOCATES_THROUGH, .block = 1, .count = 2, .size = 3}, ROLE_STAND_IN},
    {"vfree", {PATCH_FREES, .block = 1}, ROLE_STAND_IN},
    {0},
};

static const function_row tcmalloc[] = {
    {"malloc_skip_new_handler", {PATCH_ALLOCATES, .size = 1}},
    {"new{,array}{,_aligned}{,_nothrow}", {PATCH_ALLOCATES_OR_THROWS, .size = 1}},
    {"delete{,array}{,_sized}{,_aligned}{,_nothrow}", {PATCH_FREES, .block = 1}},
    {0},
};

/* Its pools are left out: they cut up memory that their user has allocated. */
static const function_row tbb[] = {
    {"scalable_aligned_malloc", {PATCH_ALLOCATES, .size = 1}},
    {"{scalable,__TBB_malloc_safer}_{,aligned_}realloc",
     {PATCH_REALLOCATES, .block = 1, .size = 2}},
    {"{scalable_aligned,__TBB_malloc_safer}_free", {PATCH_FREES, .block = 1}},
    {0},
};

static const function_row unfollowed[] = {
    {"{rpmalloc,GC_malloc}", .role = ROLE_UNFOLLOWED},
    {0},
};

#define MIMALLOC_FORMS "{,_aligned,_aligned_at,_small}"

const known_allocator known_allocators[] = {
    [ALLOCATOR_LIBC] = {"malloc",
                        {{"{,__libc_}", libc, ""}},
                        .private_prefixes = {"malloc_", "mallinfo"}},
    [ALLOCATOR_OPERATORS] = {"operator new", {{"", operators, ""}}},
    {"jemalloc",
     {{"{je_,_rjem_}", libc, ""}, {"{,je_,_rjem_}", jemalloc, ""}},
     .exports = {"mallocx", "je_malloc", "_rjem_malloc"},
     .private_prefixes = {"je_", "_rjem_", "mallctl", "background_thread_entry",
                          "_ZL13fallback_impl", "_Z13fallback_impl", "_Z15fallbackNewImpl"},
     .libraries = {"libjemalloc"},
     .import = "madvise",
     .signature = {"<je", "malloc>: "}},
    {"mimalloc",
     {{"", mimalloc_others, ""},
      {"mi_", libc, MIMALLOC_FORMS},
      {"mi_", mimalloc, MIMALLOC_FORMS},
      {"mi_{,t}heap_", libc, MIMALLOC_FORMS, .added_arguments = 1},
      {"mi_{,t}heap_", mimalloc, MIMALLOC_FORMS, .added_arguments = 1}},
     .exports = {"mi_malloc"},
     .private_prefixes = {"mi_", "_mi_", "realpath", "_aligned_malloc"},
     .libraries = {"libmimalloc"},
     .import = "madvise",
     .signature = {"mi", "malloc: warning: "}},
    {"tcmalloc",
     {{"tc_", libc, ""}, {"tc_", tcmalloc, ""}},
     .exports = {"tc_malloc"},
     .private_prefixes = {"tc_", "_ZN8tcmalloc"},
     .libraries = {"libtcmalloc", "libtcmalloc_minimal", "libtcmalloc_and_profiler"},
     .import = "madvise",
     .signature = {"/tc", "malloc.cc"}},
    {"TBB's allocator",
     {{"scalable_", libc, ""}, {"", tbb, ""}},
     .exports = {"scalable_malloc"},
     .private_prefixes = {"scalable_", "_ZN3rml"},
     .libraries = {"libtbbmalloc", "libtbbmalloc_proxy"},
     .import = "mremap",
     .signature = {"TBB", "malloc: "}},
    {"an allocator", {{"", unfollowed, ""}}},
    {0},
};
