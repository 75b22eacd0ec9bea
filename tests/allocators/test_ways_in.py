"""An allocator counts as seen only if each way into it is patched or unused. Then its figures are
exact. Otherwise every budget is unmeasured, and an ordinary program never is."""
import json

import pytest
from conftest import analyze, compile_program, execute, inclusive, need, record, source_of

EXPORTED = "-Wl,--no-as-needed"  # the C++ library then makes the program export its operators
ARENAS = ["-DFALLS_BACK", "-DSTORAGE=", "-DSTORAGE=thread_local"]


def doubt(run):
    """Why a generous budget is unmeasured, or None if it holds."""
    done = analyze(run.profile, "--format", "json", "--budget", "peak <= 1 GiB", status=None)
    [verdict] = json.loads(done.stdout)["budgets"]
    assert verdict["status"] == ("unmeasured" if done.returncode else "held")
    return verdict["reason"] if done.returncode else None


def assert_counted(run):
    assert doubt(run) is None
    assert [inclusive(run, metric, "site_work") for metric in ("allocations", "live")] == [
        1000, 500 * 24]


@pytest.mark.parametrize("flags", [["-O0", EXPORTED], ["-DTHROWS", "-g0"], ["-Wl,--as-needed"],
                                   ["-DTHROWS", "-static-libstdc++", "-fno-plt"]])
def test_an_operator_new_that_only_wraps_malloc_is_measured_even_if_inlined(tmp_path, flags):
    assert_counted(record(tmp_path, compile_program("replaced_new.cpp", "-DWRAPS", *flags)))


@pytest.mark.parametrize("arena", ARENAS)
@pytest.mark.parametrize("debug", ["-g", "-g0"])
def test_an_arena_on_malloc_counts_each_block_once_also_after_a_throw(tmp_path, arena, debug):
    run = record(tmp_path, compile_program("replaced_new.cpp", arena, "-DTHROWS", "-O0", debug))
    assert run.stdout == "refused\n"
    assert_counted(run)


@pytest.mark.parametrize("arena", ARENAS)
@pytest.mark.parametrize("flags, reason", [(["-g"], "is inlined into site_work"),
                                           (["-flto"], "is inlined into site_work"),
                                           (["-g0"], "may be inlined"), (["-s"], "may be inlined")])
def test_an_inlined_arena_is_unmeasured(tmp_path, arena, flags, reason):
    program = compile_program("replaced_new.cpp", arena, "-DTHROWS", "-O3", *flags)
    assert reason in doubt(record(tmp_path, program))


def test_an_arena_that_is_not_exported_is_unmeasured_until_it_is(tmp_path):
    flags = ["-DFALLS_BACK", "-O0", "-Wl,--as-needed"]
    assert "-rdynamic" in doubt(record(tmp_path, compile_program("replaced_new.cpp", *flags)))
    assert_counted(record(tmp_path, compile_program("replaced_new.cpp", *flags, "-rdynamic")))


def test_a_free_that_passes_the_shim_by_is_unmeasured_once_its_address_returns(tmp_path):
    (tmp_path / "unseen_free.c").write_text(
        "#include <stdlib.h>\nvoid __libc_free(void *) __attribute__((weak));\n"
        "int main(void) { for (int i = 0; i < 2; i++) __libc_free(malloc(10)); }\n")
    run = record(tmp_path, compile_program(tmp_path / "unseen_free.c"))
    assert "freed by calls that are not followed" in doubt(run)


def with_fast_path(way, suffix=""):
    return compile_program("inlined_fast_path.c", f'-DSLOW_PATH="_mi_malloc_generic{suffix}"',
                           f"-DWAY={way}", "-Wl,--export-dynamic-symbol=mi_malloc")


@pytest.mark.parametrize("way, suffix", [
    ("inlined", ""), ("inlined", ".constprop.0.isra.0"), ("inlined", ".part.0"),
    ("inlined", ".lto_priv.0"), ("clone", ""), ("private_function", "")])
def test_a_way_past_mimallocs_entry_points_is_unmeasured(tmp_path, way, suffix):
    assert "inlined into its callers" in doubt(record(tmp_path, with_fast_path(way, suffix)))


def test_so_is_a_call_of_a_slow_path_that_has_another_name(tmp_path):
    program = compile_program("inlined_fast_path.c", '-DSLOW_PATH="renamed"', "-DWAY=inlined",
                              "-Wl,--export-dynamic-symbol=mi_malloc")
    assert "inlined into its callers" in doubt(record(tmp_path, program))


def test_such_ways_do_no_harm_while_nothing_calls_them(tmp_path):
    run = record(tmp_path, with_fast_path("mi_malloc", ".constprop.0"))
    assert doubt(run) is None
    assert inclusive(run, "allocated", "site_work") == 1000 * 32


@pytest.mark.parametrize("choice, allocations", [("pymalloc", 0), ("mimalloc", 1000)])
@pytest.mark.parametrize("is_stripped", [False, True])
def test_pythons_mimalloc_matters_only_when_chosen(tmp_path, choice, allocations, is_stripped):
    program = compile_program("like_python.c", "-rdynamic", *["-s"] * is_stripped)
    run = record(tmp_path, program, env={"PYTHONMALLOC": choice})
    if is_stripped and allocations:
        assert "mimalloc linked in" in doubt(run)
    else:
        assert doubt(run) is None
        assert inclusive(run, "allocations", "site_work") == allocations
        assert inclusive(run, "live", "site_work") == allocations // 2 * 32


def test_a_stripped_python_that_is_free_threaded_is_unmeasured(tmp_path):
    program = compile_program("like_python.c", "-rdynamic", "-s", "-DFREE_THREADED")
    assert "mimalloc linked in" in doubt(record(tmp_path, program))


@pytest.mark.parametrize("flags, is_seen", [([], True), (["-Copt-level=0"], True),
                                            (["--cfg=arena"], False)])
def test_a_rust_global_allocator_is_judged_without_the_crate(tmp_path, flags, is_seen):
    source = source_of("global_allocator.rs")
    execute(need("rustc"), "--edition=2021", "-Cpanic=abort", *(flags or ["-O"]), source, "-o",
            tmp_path / "global")
    reason = doubt(record(tmp_path, tmp_path / "global"))
    assert reason is None if is_seen else "heapprof::Profiled" in reason


def test_a_linked_allocator_that_is_known_but_not_followed_is_unmeasured(tmp_path):
    allocator = compile_program("plain_malloc.c", "-c", "-fno-builtin", *(
        f"-D{name}=rp{name}" for name in ("malloc", "calloc", "realloc", "free", "memalign",
                                          "aligned_alloc", "posix_memalign")))
    program = compile_program("hidden_blocks.c", "-DALLOCATE=rpmalloc", allocator)
    assert "(rp" in doubt(record(tmp_path, program))


def test_a_plugins_allocator_that_had_no_start_up_code_to_patch_it_is_unmeasured(tmp_path):
    # Its call of memcpy puts it on a stack, which is how the recorder hears of it.
    (tmp_path / "private.map").write_text("{ local: *; };\n")
    plugin = compile_program("own_interfaces.c", "-DLIBC", "-fno-builtin", "-shared", "-fPIC",
                             source_of("plain_malloc.c"), "-nostartfiles",
                             f"-Wl,--version-script={tmp_path}/private.map")
    run = record(tmp_path, compile_program("own_interfaces.c"), plugin, 1)
    assert "was not patched" in doubt(run)
