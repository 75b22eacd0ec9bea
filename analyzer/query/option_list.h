/* The options of heapprof-analyze, in the order of --help. Each row gives a field of
 * report_options, and the option that fills it:
 *
 *     OPTION(type, field, then an option_spec of common/options/options.h)
 *     FILTER(field of filter_options, then an option_spec)
 *
 * Define both before including this file. The modes are in analyzer/cli/formats.h, and the readers
 * whose names start with read_ in analyzer/cli/analyze_options.c. */
/* clang-format off */
OPTION(size_t, top, "--top", "N", read_count,
       "rows in each list, 0 for all (text: 10, or what fits a screen)", "Output",
       .most = UINT32_MAX, .wanted = "a whole number, 0 or more")
OPTION(metric, metric, "--metric", "M", read_metric, "what to rank by (default: peak)",
       .refuses = MODES_WITHOUT_REPORT)
OPTION(const struct output_format *, format, "--format", "F", read_format,
       "the format (default: by the ending of FILE, or text)", .refuses = MODES_WITHOUT_REPORT)
OPTION(const char *, output_path, "--output", "FILE", option_text, "write to FILE",
       .letter = 'o', .once = true, .refuses = MODES_WITHOUT_REPORT)
OPTION(name_list, sections, "--show", "SECTION", read_section,
       "only this section of the text report, in more detail",
       .mode = MODE_SHOW, .refuses = MODES_WITHOUT_REPORT | MODE_DIFF | MODE_BY)

OPTION(uint32_t, site, "--site", "N", read_count,
       "one site whole: its stacks, sizes, lifetimes and source lines", "Questions",
       .least = 1, .most = UINT32_MAX, .wanted = "a whole number, 1 or more",
       .mode = MODE_SITE, .refuses = MODES_WITHOUT_ANSWERS | MODE_DIFF | MODE_WRITE_BUDGETS)
OPTION(breakdown_key, by, "--by", "KEY", read_breakdown,
       "totals by function, module, type or tag:KEY",
       .mode = MODE_BY, .refuses = MODES_WITHOUT_ANSWERS | MODE_WRITE_BUDGETS)
OPTION(const char *, at, "--at", "T", option_text, "the heap at a time (1.5s, 14:03:22) or mark",
       .once = true, .refuses = MODES_WITHOUT_REPLAY | MODE_TO)
OPTION(bool, what_if, "--what-if", NULL, option_switch,
       "for each site, the peak if it had allocated nothing", .mode = MODE_WHAT_IF,
       .refuses = MODES_WITHOUT_ANSWERS | MODE_DIFF | MODE_BY | MODE_WRITE_BUDGETS)
OPTION(const char *, diff_base, "--diff", "BASE", option_text, "compare with an earlier profile",
       .once = true, .mode = MODE_DIFF, .refuses = MODES_WITHOUT_ANSWERS | MODE_WRITE_BUDGETS)
OPTION(const char *, inspection, "--inspection", "NAME", option_text,
       "leaks, holders and RSS at this inspection (default: the last)",
       .once = true, .refuses = MODE_DATABASE)
OPTION(name_list, suppression_paths, "--suppress", "FILE", read_name,
       "accept the leaks in a file for LeakSanitizer or valgrind", .refuses = MODE_DATABASE)
OPTION(bool, watch, "--watch", NULL, option_switch, "follow a running profile, live",
       .mode = MODE_WATCH, .does = "follows one whole profile and writes no report",
       .refuses = MODE_PUSH)
OPTION(const char *, sql, "--sql", "QUERY", option_text,
       "run read-only SQL, with `events` as a table", .once = true,
       .mode = MODE_DATABASE, .does = "takes one profile as it is", .refuses = MODES_WITHOUT_REPORT)

FILTER(spans, "--span", "S", read_name, "only inside this span, by name or path",
       "Filters (they combine, and change every figure)")
FILTER(excluded_spans, "--exclude-span", "S", read_name, "nothing inside this span")
FILTER(functions, "--function", "F", read_name,
       "only stacks that hold this function; * is a wildcard")
FILTER(excluded_functions, "--exclude-function", "F", read_name,
       "no stack that holds this function")
FILTER(tags, "--tag", "KEY=VALUE", read_name, "only inside the span calls that have this tag")
FILTER(processes, "--process", "P", read_name, "only this process, by id, pid, command or rank:N")
FILTER(excluded_processes, "--exclude-process", "P", read_name, "nothing of this process")
FILTER(threads, "--thread", "T", read_name, "only this thread, by id, tid or name")
FILTER(from, "--from", "T", option_text, "only what is allocated from this time or mark on",
       .once = true)
FILTER(to, "--to", "T", option_text, "as if the run had ended at this time or mark",
       .once = true, .mode = MODE_TO, .does = "ends the period")

OPTION(name_list, wrappers, "--wrapper", "F", read_name,
       "treat F as an allocator, so that its caller is the site", "Sites", .refuses = MODE_DATABASE)
OPTION(name_list, libraries, "--library", "PATTERN", read_name,
       "fold this module, path or namespace as a dependency", .refuses = MODE_DATABASE)
OPTION(bool, no_fold, "--no-fold", NULL, option_switch,
       "fold no frames: the innermost one is the site", .refuses = MODE_DATABASE)
OPTION(name_list, debug_files, "--debug-file", "PATH", read_name,
       "name stripped code from this debug file, binary or folder",
       .refuses = MODE_DATABASE | MODE_WATCH)

OPTION(name_list, budget_texts, "--budget", "BUDGET", read_name,
       "check a budget: 'parse: peak <= 1 MiB'", "Limits (exit status 1 when one is broken)",
       .kind = "budgets", .refuses = MODES_WITHOUT_ANSWERS)
OPTION(name_list, budget_paths, "--budgets", "FILE", read_name, "check the budgets in FILE",
       .refuses = MODES_WITHOUT_ANSWERS)
OPTION(bool, write_budgets, "--write-budgets", NULL, option_switch,
       "print a budget file that this run passes",
       .mode = MODE_WRITE_BUDGETS, .refuses = MODES_WITHOUT_ANSWERS)
OPTION(uint32_t, headroom_percent, "--headroom", "PERCENT", read_percent,
       "with --write-budgets: what to add to each figure (default: 10%)",
       .most = 999, .wanted = "a whole percentage from 0 to 999", .needs = MODE_WRITE_BUDGETS)
OPTION(name_list, max_increases, "--max-increase", "LIMITS", read_name,
       "with --diff: 'peak<=5%, allocations<=0'", .needs = MODE_DIFF)
OPTION(bool, each_program, "--each-program", NULL, option_switch,
       "check and compare each program as a run of its own",
       .refuses = MODES_WITHOUT_ANSWERS | MODE_BY | MODE_WHAT_IF)

OPTION(const char *, push_url, "--push", "URL", option_text,
       "send to Pyroscope (.../ingest) or Parca (.../api/profiles/writeraw)", "Fleets",
       .once = true, .mode = MODE_PUSH, .does = "writes no report")
OPTION(uint64_t, every_ns, "--every", "T", option_duration,
       "with --push: send each interval until the run ends",
       .least = 1000000, .most = 86400000000000, .wanted = "a time from 1ms to 24h, such as 15s",
       .mode = MODE_EVERY, .does = "follows one whole profile", .needs = MODE_PUSH)
OPTION(name_list, labels, "--label", "KEY=VALUE", read_name, "with --push: label what is sent",
       .needs = MODE_PUSH)

OPTION(bool, help, "--help", NULL, option_switch, "print this help", "Other", .letter = 'h')
OPTION(bool, version, "--version", NULL, option_switch, "print the version")
#undef OPTION
#undef FILTER
