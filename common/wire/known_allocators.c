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
    {"malloc_usable_size", .role = ROLE_USABLE_SIZE},
    {0},
};

/* tcmalloc has forms that take a hint on how hot the block will be, or return its capacity. */
#define HINTS "{,12__hot_cold_t,N8tcmalloc10hot_cold_tE}"

static const function_row operators[] = {
    {"_Zn{w,a}m{,St11align_val_t}" HINTS,
     {PATCH_ALLOCATES_OR_THROWS, .size = 1},
     ROLE_THROWING_NEW},
    {"_Zn{w,a}m{,St11align_val_t}RKSt9nothrow_t" HINTS, {PATCH_ALLOCATES_OR_THROWS, .size = 1}},
    {"{__size_returning,tcmalloc_size_returning_operator}_new{,_aligned}{,_hot_cold}",
     {PATCH_ALLOCATES_PAIR, .size = 1},
     ROLE_THROWING_NEW},
    {"tcmalloc_size_returning_operator_new{,_aligned}{,_hot_cold}_nothrow",
     {PATCH_ALLOCATES_PAIR, .size = 1}},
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
    {"wcsdup", {PATCH_ALLOCATES_WIDE_STRING}},
    {"realpath", {PATCH_ALLOCATES_STRING, .block = 2}},
    {"dupenv_s", {PATCH_ALLOCATES_STRING_THROUGH, .block = 1}},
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
    {"{str,strn,mbs}dup", {PATCH_ALLOCATES_STRING}, ROLE_STAND_IN},
    {"wcsdup", {PATCH_ALLOCATES_WIDE_STRING}, ROLE_STAND_IN},
    {"realpath", {PATCH_ALLOCATES_STRING, .block = 2}, ROLE_STAND_IN},
    {"_aligned_malloc", {PATCH_ALLOCATES, .size = 2}, ROLE_STAND_IN},
    {"reallocarr", {PATCH_REALLOCATES_THROUGH, .block = 1, .count = 2, .size = 3}, ROLE_STAND_IN},
    {"vfree", {PATCH_FREES, .block = 1}, ROLE_STAND_IN},
    {0},
};

/* CPython inlines mimalloc into these, and then calls them through pointers. */
static const function_row cpython[] = {
    {"Malloc", {PATCH_ALLOCATES, .size = 2}},
    {"Calloc", {PATCH_ALLOCATES, .count = 2, .size = 3}},
    {"Realloc", {PATCH_REALLOCATES, .block = 2, .size = 3}},
    {"Free", {PATCH_FREES, .block = 2}},
    {0},
};

static const function_row tcmalloc[] = {
    {"malloc_size", .role = ROLE_USABLE_SIZE},
    {"malloc_skip_new_handler", {PATCH_ALLOCATES, .size = 1}},
    {"new{,array}{,_aligned}{,_nothrow}", {PATCH_ALLOCATES_OR_THROWS, .size = 1}},
    {"delete{,array}{,_sized}{,_aligned}{,_nothrow}", {PATCH_FREES, .block = 1}},
    {0},
};

static const function_row tcmalloc_others[] = {
    {"TCMallocInternalMalloc", {PATCH_ALLOCATES, .size = 1}, ROLE_PROOF},
    {"alloc_at_least", {PATCH_ALLOCATES_PAIR, .size = 1}, ROLE_STAND_IN},
    {"aligned_alloc_at_least", {PATCH_ALLOCATES_PAIR, .size = 2}, ROLE_STAND_IN},
    /* At start-up it allocates a placeholder for MallocExtension::instance(), and drops it. */
    {"_ZN15MallocExtension{8RegisterEPS_,8instanceEv}", {PATCH_IS_INTERNAL}},
    {"_ZN8tcmalloc{24allocate_full_malloc,27allocate_full_cpp_throw,29allocate_full_cpp_nothrow}_"
     "oomEm",
     .role = ROLE_SLOW_PATH},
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

/* rpmalloc, snmalloc, the Boehm collector, and whatever is a Rust program's global allocator. */
static const function_row unfollowed[] = {
    {"{rp,sn_}{malloc,calloc,aligned_alloc,memalign}", .role = ROLE_UNFOLLOWED},
    {"{sn_rust_alloc,rpmalloc_heap_alloc}", .role = ROLE_UNFOLLOWED},
    {"GC_{,debug_}malloc{,_atomic}{,_uncollectable}", .role = ROLE_UNFOLLOWED},
    {"__r{g,ust}_alloc{,_zeroed}", .role = ROLE_RUST_GLOBAL},
    {"__rdl_alloc", .role = ROLE_RUST_DEFAULT},
    {0},
};

#define MIMALLOC_FORMS "{,_aligned,_aligned_at,_small}"

const known_allocator known_allocators[] = {
    [ALLOCATOR_LIBC] = {"malloc",
                        {{"{,__libc_}", libc, ""}},
                        .private_prefixes = {"malloc_", "mallinfo"}},
    [ALLOCATOR_OPERATORS] = {"operator new",
                             {{"{,__alloc_token_0_,__alloc_token_1_}", operators, ""}}},
    {"jemalloc",
     {{"{je_,_rjem_}", libc, ""}, {"{,je_,_rjem_}", jemalloc, ""}},
     .exports = {"mallocx", "je_malloc", "_rjem_malloc"},
     .private_prefixes = {"je_", "_rjem_", "mallctl", "background_thread_entry",
                          "_ZL13fallback_impl", "_Z13fallback_impl", "_Z15fallbackNewImpl"},
     .libraries = {"libjemalloc"},
     .import = "madvise",
     .signature = {"<je", ">: "}},
    {"mimalloc",
     {{"", mimalloc_others, ""},
      {"mi_", libc, MIMALLOC_FORMS},
      {"mi_", mimalloc, MIMALLOC_FORMS},
      {"mi_{,t}heap_", libc, MIMALLOC_FORMS, .added_arguments = 1},
      {"mi_{,t}heap_", mimalloc, MIMALLOC_FORMS, .added_arguments = 1},
      {"_Py{Mem,Object}_Mi", cpython, ""}},
     .exports = {"mi_malloc"},
     .private_prefixes = {"mi_", "_mi_"},
     .libraries = {"libmimalloc", "libmimalloc-secure", "libmimalloc-debug"},
     .import = "madvise",
     .signature = {"mi", ": warning: "}},
    {"tcmalloc",
     {{"tc_", libc, ""},
      {"tc_", tcmalloc, ""},
      {"", tcmalloc_others, ""},
      {"__alloc_token_{0,1}_", libc, ""}},
     .exports = {"tc_malloc", "_Znwm12__hot_cold_t", "__size_returning_new",
                 "tcmalloc_size_returning_operator_new"},
     .private_prefixes = {"tc_", "_ZN8tcmalloc", "TCMalloc", "MallocExtension_"},
     .libraries = {"libtcmalloc", "libtcmalloc_minimal", "libtcmalloc_and_profiler"},
     .import = "madvise",
     .signature = {"/tc", ".cc"}},
    {"TBB's allocator",
     {{"scalable_", libc, ""}, {"", tbb, ""}},
     .exports = {"scalable_malloc"},
     .private_prefixes = {"scalable_", "_ZN3rml"},
     .libraries = {"libtbbmalloc", "libtbbmalloc_proxy"},
     .import = "mremap",
     .signature = {"TBB", ": "}},
    {"an allocator", {{"", unfollowed, ""}}},
    {0},
};
