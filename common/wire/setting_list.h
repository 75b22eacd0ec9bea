/* The settings of a run. Each row gives a field of wire_control, the variable that the recorder
 * reads it from, and the launcher's option that sets the variable:
 *
 *     SETTING(type, field, variable, default, then an option_spec of common/options/options.h)
 *
 * A setting that the profile keeps has a second row, which gives a field of run_facts:
 *
 *     STORED(type, field, the function that combines two files' values, its new column)
 *
 * The column is as `ADDED(BOOL, "name", facts.field),`. Released ones have fixed places in
 * common/store/schema.c. Define SETTING or STORED before including this file. */
/* clang-format off */
#ifdef SETTING
SETTING(bool, copies, "HEAPPROF_COPIES", "1", "--no-copies", NULL, option_switch,
        "leave memcpy and memmove out", .implied = "0")
SETTING(bool, children, "HEAPPROF_CHILDREN", "1", "--no-children", NULL, option_switch,
        "record the first process only", .implied = "0")
SETTING(bool, started, "HEAPPROF_START", "1", "--stopped", NULL, option_switch,
        "count nothing until heapprof_start() or --control start", .implied = "0")
SETTING(uint64_t, sample_bytes, "HEAPPROF_SAMPLE", "0", "--sample", "SIZE", option_size,
        "sample once in SIZE bytes, as in 512KiB",
        .most = (uint64_t)1 << 40, .wanted = "a size up to 1 TiB, above which nothing is sampled")
SETTING(bool, mappings, "HEAPPROF_MMAP", "0", "--mmap", NULL, option_switch,
        "follow the program's anonymous mappings too")
SETTING(bool, inspect, "HEAPPROF_INSPECT", "0", "--inspect", NULL, option_switch,
        "find leaks, holders and what is resident, at exit")
SETTING(wire_moments, moments, "HEAPPROF_INSPECT_AT", "", "--inspect-at", "WHEN", option_moments,
        "inspect also at: peak, rss=SIZE, rss=N% or every=TIME", .is_list = true)
SETTING(uint64_t, max_size_bytes, "HEAPPROF_MAX_SIZE", "1GiB", "--max-size", "SIZE", option_size,
        "bound the file; 1GiB by default",
        .least = 1, .most = UINT64_MAX, .wanted = "a size that leaves room for a profile")
#ifndef ONLY_SETTINGS_WITH_OPTIONS
/* The launcher turns this off when nothing but a limit on leaks asks for inspections. */
SETTING(bool, types, "HEAPPROF_TYPES", "1", .read = option_switch)
SETTING(bool, verify, "HEAPPROF_VERIFY", "0", .read = option_switch)
SETTING(uint64_t, sample_seed, "HEAPPROF_SEED", "0", .read = option_number,
        .most = UINT64_MAX, .wanted = "a whole number")
#endif
#undef SETTING
#endif

#ifdef STORED
STORED(uint64_t, sample_bytes, number_max, ) /* the mean interval; 0 when every event counts */
STORED(bool, copies, number_min, )
STORED(bool, mappings, number_min, )
#undef STORED
#endif
