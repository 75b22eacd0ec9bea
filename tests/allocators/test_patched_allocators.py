"""Allocators that the shim's exports do not reach are patched, or else left whole and named."""
import functools
import re
import shutil

import pytest
from conftest import (IS_AARCH64, LAUNCHER, LIBRARY, Run, analyze, compile_program, execute,
                      inclusive, line_of, missing, need, record, source_of)

COSTS = "everyday_costs.cpp"
FIGURES = ("allocations", "allocated_bytes", "live_bytes", "temporary_allocations", "copied_bytes")


def library(name):
    path = execute("gcc", f"-print-file-name={name}").stdout.strip()
    return path if path != name else missing(name)


def own_lines(run, warnings=0):
    """What each line of everyday_costs.cpp cost, but for those where libraries differ."""
    report = run.json("--top", "100", "--metric", "allocations")
    assert len(report["warnings"]) == warnings
    left_out = {line_of(COSTS, "throws"), line_of(COSTS, "thread")}
    return {(site["function"], site["line"]): [site[figure] for figure in FIGURES]
            for site in report["sites"]
            if (site["file"] or "").endswith(COSTS) and site["line"] not in left_out}


@functools.lru_cache(maxsize=None)
def costs_object():
    return compile_program(COSTS, "-c", "-std=c++17", "-fno-builtin")


def link_costs(folder, *flags):
    execute("g++", "-pthread", costs_object(), *flags, "-o", folder / "costs")
    return folder / "costs"


def plain_malloc():
    return compile_program("plain_malloc.c", "-c", "-fno-builtin", "-fPIC")


@pytest.fixture(scope="module")
def over_glibc(tmp_path_factory):
    folder = tmp_path_factory.mktemp("glibc")
    lines = own_lines(record(folder, link_costs(folder)))
    assert lines["use_operators", line_of(COSTS, "array")] == [10, 10 * 1000, 0, 10, 0]
    return lines


@pytest.mark.parametrize("flags", [
    lambda: [library("libjemalloc_pic.a"), "-lm"],
    lambda: ["-no-pie", library("libjemalloc.a"), "-lm"],
    lambda: [library("libtcmalloc_minimal.a")],
    lambda: [plain_malloc()],
], ids=["jemalloc", "jemalloc_no_pie", "tcmalloc", "own_malloc"])
def test_a_program_costs_the_same_over_each_linked_allocator(tmp_path, over_glibc, flags):
    assert own_lines(record(tmp_path, link_costs(tmp_path, *flags()))) == over_glibc


def test_a_program_with_no_symbols_is_followed_by_its_exports_and_the_report_says_so(tmp_path,
                                                                                     over_glibc):
    program = link_costs(tmp_path, library("libjemalloc_pic.a"), "-lm")
    execute("objcopy", "--strip-all", "--keep-section=.debug_*", program)
    run = record(tmp_path, program)
    assert own_lines(run, warnings=1) == over_glibc
    assert "no symbols" in analyze(run.profile, "--budget", "peak <= 1 GiB", status=1).stdout


@pytest.mark.parametrize("name", ["libjemalloc.so.2", "libtcmalloc_minimal.so.4",
                                  "libmimalloc.so"])
def test_and_over_one_that_is_preloaded_before_the_shim(tmp_path, over_glibc, name):
    # Debian's mimalloc is built as C, so its operator new aborts where it should throw.
    lines = own_lines(record(tmp_path, link_costs(tmp_path), "no failure",
                             env={"LD_PRELOAD": f"{library(name)}:{LIBRARY}"}))
    assert lines == {key: cost for key, cost in over_glibc.items() if key[0] != "survive_failure"}


@pytest.mark.parametrize("order", ["{proxy}:{shim}", "{shim}:{proxy}"])
def test_and_over_tbbs_proxy(tmp_path, over_glibc, order):
    preload = order.format(proxy=library("libtbbmalloc_proxy.so"), shim=LIBRARY)
    run = record(tmp_path, link_costs(tmp_path), env={"LD_PRELOAD": preload})
    assert own_lines(run) == over_glibc


def test_tbbs_containers_count_although_no_module_imports_their_allocator(tmp_path):
    program = compile_program("tbb_rows.cpp", library("libtbb.so"))
    run = record(tmp_path, program, env={"HEAPPROF_INSPECT": "1"})
    assert inclusive(run, "peak", "main") >= 8 << 20
    analyze(run.profile, "--budget", "peak <= 9 MiB", "--budget", "leaked <= 5000")
    analyze(run.profile, "--budget", "leaked <= 4999", status=1)


@pytest.mark.parametrize("name", ["libtcmalloc_minimal.a", "libtcmalloc_minimal.so"])
def test_what_tcmalloc_drops_at_its_start_is_no_leak(tmp_path, name):
    (tmp_path / "tidy.cpp").write_text("int main() { int *volatile one = new int; delete one; }\n")
    program = compile_program(tmp_path / "tidy.cpp", library(name))
    run = record(tmp_path, program, env={"HEAPPROF_INSPECT": "1"})
    analyze(run.profile, "--budget", "leaked <= 0")


@pytest.mark.parametrize("flags", [[], ["-DLEAVES_MODULE"]], ids=["saving_hook", "plain_hook"])
@pytest.mark.parametrize("is_shared", [False, True])
def test_new_with_a_hint_or_a_returned_size_counts_and_keeps_its_result(tmp_path, flags, is_shared):
    allocator = compile_program("hinted_new.cpp", "-DALLOCATOR", "-fno-builtin", "-fPIC", *flags,
                                "-shared" if is_shared else "-c")
    run = record(tmp_path, compile_program("hinted_new.cpp", allocator))
    assert run.json()["warnings"] == []
    assert inclusive(run, "allocated", "site_work") == 100 + 200 + 300 + 500
    assert inclusive(run, "live", "site_work") == 100 + 200 + 300


def test_a_sampled_run_follows_a_linked_allocator(tmp_path):
    program = link_costs(tmp_path, library("libjemalloc_pic.a"), "-lm")
    run = record(tmp_path, program, env={"HEAPPROF_SAMPLE": "4096"})
    # Blocks so far above the interval are all picked.
    assert inclusive(run, "live", "use_operators") == 10 << 20


@pytest.mark.parametrize("flags", [["libjemalloc_pic.a"], ["libtcmalloc_minimal.a"]])
def test_the_allocators_own_mappings_are_not_the_programs(tmp_path, flags):
    program = link_costs(tmp_path, *map(library, flags), "-lm")
    assert not record(tmp_path, program, env={"HEAPPROF_MMAP": "1"}).folded("mapped")


INTERFACES = {"JEMALLOC": ("libjemalloc.so.2", 5, 100 + 5000 + 16384 + 16000 + 1000),
              "MIMALLOC": ("libmimalloc.so", 9, 100 + 5000 + 6 + 30 + 600 + 70 + 80 + 50 + 1000),
              "MIMALLOC_STRINGS": ("libmimalloc.so", 5, 5 + 5 + 12 + 4 + 1000),
              "TBB": ("libtbbmalloc.so", 6, 100 + 5000 + 50 + 600 + 64 + 1000),
              "TCMALLOC": ("libtcmalloc_minimal.so.4", 5, 100 + 5000 + 50 + 64 + 1000),
              "LIBC": ("libc.so.6", 3, 100 + 5000 + 1000)}


def assert_interface_costs(run, name, times=1):
    assert run.json()["warnings"] == []
    _, allocations, allocated = INTERFACES[name]
    assert [inclusive(run, metric, "site_interface") for metric in ("allocations", "allocated",
                                                                    "live")] == [
        times * allocations, times * allocated, times * 1000]


def interface_user(name, *flags):
    return compile_program("own_interfaces.c", f"-D{name}", "-fno-builtin", *flags)


@pytest.mark.parametrize("name", ["JEMALLOC", "MIMALLOC", "MIMALLOC_STRINGS", "TBB", "TCMALLOC"])
def test_an_allocators_own_interface_counts_once(tmp_path, name):
    program = interface_user(name, library(INTERFACES[name][0]))
    assert_interface_costs(record(tmp_path, program, env={"THREE_LETTERS": "abc"}), name)


@pytest.mark.parametrize("name", ["MIMALLOC", "TBB", "TCMALLOC"])
def test_an_allocator_that_is_loaded_later_counts_from_its_first_call(tmp_path, name):
    plugin = interface_user(name, "-shared", "-fPIC", library(INTERFACES[name][0]))
    run = record(tmp_path, compile_program("own_interfaces.c"), plugin, 1)
    assert_interface_costs(run, name)


@pytest.mark.parametrize("host_flags", [[], ["-Wl,--no-as-needed", "-ljemalloc"]])
def test_a_plugin_under_deep_bind_counts(tmp_path, host_flags):
    plugin = interface_user("LIBC", "-shared", "-fPIC")
    run = record(tmp_path, compile_program("own_interfaces.c", *host_flags), plugin, 3, "deep")
    assert_interface_costs(run, "LIBC", times=3)
    assert inclusive(run, "copied", "site_interface") == 3 * 1000


def test_a_plugins_private_malloc_is_patched_each_time_that_it_is_loaded(tmp_path):
    plugin = interface_user("LIBC", "-shared", "-fPIC", source_of("plain_malloc.c"),
                            "-Wl,-Bsymbolic")
    run = record(tmp_path, compile_program("own_interfaces.c"), plugin, 300)
    assert inclusive(run, "allocations", "site_interface") == 300 * 3
    assert inclusive(run, "allocated", "site_interface") == 300 * 6100


def prefixed_program(folder, prefix):
    """A program with jemalloc linked in beside glibc's malloc, as Rust and redis have it."""
    names = ("malloc calloc realloc free posix_memalign aligned_alloc memalign valloc mallocx "
             "rallocx xallocx dallocx sdallocx malloc_usable_size").split()
    archive = shutil.copy(library("libjemalloc_pic.a"), folder)
    execute("objcopy", *(f"--redefine-sym={name}={prefix}{name}" for name in names), archive)
    execute("gcc", "-O2", "-g", "-DJEMALLOC", "-c", source_of("own_interfaces.c"), "-o",
            folder / "user.o")
    execute("objcopy", *(f"--redefine-sym={name}={prefix}{name}" for name in names),
            folder / "user.o")
    execute("gcc", "-pthread", folder / "user.o", archive, "-lm", "-o", folder / "prefixed")
    return folder / "prefixed"


@pytest.mark.parametrize("prefix", ["je_", "_rjem_"])
def test_a_prefixed_jemalloc_is_found_by_the_debug_file_and_missed_aloud_without(tmp_path, prefix):
    program = prefixed_program(tmp_path, prefix)
    debug = tmp_path / "prefixed.debug"
    execute("objcopy", "--only-keep-debug", program, debug)
    execute("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", program)
    assert_interface_costs(record(tmp_path, program), "JEMALLOC")

    debug.unlink()
    run = record(tmp_path, program, name="blind.sqlite")
    assert any("jemalloc" in warning for warning in run.json()["warnings"])
    analyze(run.profile, "--budget", "peak <= 1 GiB", status=1)


@pytest.mark.parametrize("entry", [
    "",
    "hint 34",
    "hint 25; hint 29",  # signs the return address, and checks it
    "hint 27; hint 31",
    "hint 34; hint 25; hint 29",
    "cbnz x0, 0f; brk 0",
    "tbz x0, 63, 0f; brk 0",
    "cbz x0, nothing",
    "b.al 0f; brk 0",
    "adr x16, 0f; ret x16",
    "b 0f; .p2align 4",
] if IS_AARCH64 else [
    "",
    "endbr64",
    "test %rdi, %rdi; jnz 0f; ud2",
    "test %rdi, %rdi; {disp32} jnz 0f; ud2",
    "cmpq $0, next_block(%rip); je nothing",
    "jmp 0f; .p2align 4",
    "push %rdi; call nothing; pop %rdi",
])
def test_moved_instructions_do_what_they_did_and_callers_keep_their_registers(tmp_path, entry):
    run = record(tmp_path, compile_program("odd_entries.c", f'-DENTRY="{entry}"'),
                 env={"HEAPPROF_VERIFY": "1"})
    assert run.json()["warnings"] == []
    assert inclusive(run, "allocated", "site_call") == 10 * 100
    assert inclusive(run, "live", "site_call") == 6 * 100


@pytest.mark.parametrize("definition, reason", [
    ('-DENTRY="1: nop; cbz x0, 1b"', "first bytes of malloc"),
    ('-DENTRY="ldr x16, 0f"', "malloc starts with an instruction that cannot be moved"),
] if IS_AARCH64 else [
    ('-DENTRY="xor %eax, %eax; 1: inc %eax; cmp $3, %eax; jne 1b"', "first bytes of malloc"),
    ('-DENTRY="1: test %rdi, %rdi; nop; nop; jz 1b"', "first bytes of malloc"),
    ('-DENTRY="jrcxz 0f"', "malloc starts with an instruction that cannot be moved"),
    ('-DFREE="ret"', "free is shorter than a jump"),
])
def test_an_allocator_that_cannot_be_patched_is_left_whole_and_fails_budgets(tmp_path, definition,
                                                                             reason):
    run = record(tmp_path, compile_program("odd_entries.c", definition))
    assert any(reason in warning for warning in run.json()["warnings"])
    assert inclusive(run, "allocations", "site_call") == 0
    analyze(run.profile, "--budget", "peak <= 1 GiB", status=1)


def test_a_malloc_that_was_inlined_into_its_caller_fails_budgets(tmp_path):
    run = record(tmp_path, compile_program("inlined_malloc.c"))
    assert any("inlined into main" in warning for warning in run.json()["warnings"])
    analyze(run.profile, "--budget", "peak <= 1 GiB", status=1)


def test_so_does_jemallocs_fast_path_when_link_time_optimization_has_inlined_it(tmp_path):
    (tmp_path / "inlined.c").write_text(
        "void *je_malloc_default(long size);\n"
        "void *inlined(void) { return je_malloc_default(8); }\n")
    program = link_costs(tmp_path, compile_program(tmp_path / "inlined.c", "-c"),
                         library("libjemalloc_pic.a"), "-lm")
    run = record(tmp_path, program)
    assert any("inlined into its callers" in warning for warning in run.json()["warnings"])
    analyze(run.profile, "--budget", "peak <= 1 GiB", status=1)


def test_a_program_built_for_gprof_passes_the_run_on(tmp_path):
    (tmp_path / "gprof.c").write_text(
        '#include <stdlib.h>\nint main(void) { return getenv("HEAPPROF_RUN") == NULL; }\n')
    record(tmp_path, compile_program(tmp_path / "gprof.c", "-pg"))
    assert (tmp_path / "gmon.out").exists()


def test_rustc_is_profiled_with_its_own_functions_on_top(tmp_path):
    rustc = execute(need("rustc"), "--print", "sysroot").stdout.strip() + "/bin/rustc"
    (tmp_path / "empty.rs").write_text("")
    run = Run(tmp_path / "rustc.sqlite")
    execute(LAUNCHER, "-q", "-o", run.profile, rustc, "--emit=metadata", "--crate-type=lib",
            "empty.rs", cwd=tmp_path)
    report = run.json("--top", "5", "--metric", "allocations")
    assert report["totals"]["allocations"] > 1000
    assert not any("alloc" in warning for warning in report["warnings"])
    assert all(re.search("librustc_driver|libLLVM", site["module"]) for site in report["sites"])
    assert any(site["function"].startswith("rustc_") for site in report["sites"])
