"""Places where a pointer may hide, or seem to, that the random programs do not have."""
import platform
import re

import pytest
from conftest import ROOT, compile_program, execute, finished, need, record

INSPECT = {"HEAPPROF_INSPECT": "1"}
KERNEL = tuple(map(int, re.findall(r"\d+", platform.release())[:2]))
REFUSED = 3  # the status of hiding_places.c if the system does not let it set a place up


def inspections(folder, *arguments, **env):
    run = record(folder, compile_program("hiding_places.c"), *arguments, env={**INSPECT, **env},
                 status=None)
    if run.returncode == REFUSED:
        pytest.skip(f"the system does not allow {arguments[0]}")
    assert run.returncode == 0
    return finished(run)["inspections"]


@pytest.mark.parametrize("place, leaked_bytes", [
    ("parent_frees", [0, 1000 + 77]), ("grandchild", [77, 0, 0]), ("stack_left_by_fork", [77, 0]),
    ("aligned_raw_mapping", [77]), ("small_shared", [0, 77]), ("large_shared", [0, 77]),
    ("root_regions", [1000 + 77]), ("hole_left_by_fork", [1000 + 77, 0])])
@pytest.mark.parametrize("tunables", ["", "glibc.malloc.hugetlb=2"])
def test_exactly_what_is_lost_has_leaked(tmp_path, place, leaked_bytes, tunables):
    found = inspections(tmp_path, place, GLIBC_TUNABLES=tunables)
    assert [row["leaked_bytes"] for row in found] == leaked_bytes


@pytest.mark.parametrize("tunables", ["", "glibc.malloc.hugetlb=2"])
def test_free_chunks_of_any_arena_hide_no_leak(tmp_path, tunables):
    [found] = inspections(tmp_path, "two_arenas", GLIBC_TUNABLES=tunables)
    assert found["leaked_bytes"] == 2 * 2000 * 100 + 77


@pytest.mark.parametrize("place, kernel", [("reserved_space", (6, 7)),
                                           ("completed_request", (5, 16))])
def test_what_a_newer_kernel_tells_is_used(tmp_path, place, kernel):
    [found] = inspections(tmp_path, place)
    assert found["leaked_bytes"] == 77 or (KERNEL < kernel and found["unmeasured"])


def test_the_heap_from_before_a_raw_fork_is_walked(tmp_path):
    assert inspections(tmp_path, "raw_fork")[0]["leaked_bytes"] == 77


@pytest.mark.parametrize("place, words", [("unreadable", "protected memory"),
                                          ("pending_request", "io_uring")])
def test_what_cannot_be_read_makes_the_figure_unknown(tmp_path, place, words):
    found = inspections(tmp_path, place)[0]
    assert found["leaked_bytes"] is None and words in found["unmeasured"]


def test_without_a_lost_block_unread_memory_does_not_matter(tmp_path):
    assert inspections(tmp_path, "unreadable", "loses nothing")[0]["leaked_bytes"] == 0


def test_glibs_slices_hide_no_leak(tmp_path):
    program = compile_program("loses_table.c", "-l:libglib-2.0.so.0")
    run = record(tmp_path, program, env={**INSPECT, "G_SLICE": None})
    assert 100000 < run.json()["totals"]["leaked_bytes"] < 101000 and run.stderr == ""


@pytest.mark.parametrize("level", ["0", "3"])
def test_a_budget_in_rust_sees_the_last_block_that_was_lost(tmp_path, level):
    crate = tmp_path / "libheapprof.rlib"
    execute(need("rustc"), "--edition=2021", "--crate-type=lib", "--crate-name=heapprof",
            f"-Copt-level={level}", ROOT / "bindings/rust/src/lib.rs", "-o", crate)
    execute(need("rustc"), "--edition=2021", f"-Copt-level={level}", f"--extern=heapprof={crate}",
            ROOT / "tests/leaks/programs/loses_last.rs", "-o", tmp_path / "program")
    run = record(tmp_path, tmp_path / "program", env=INSPECT, status=101)
    assert run.stdout == "false\nfalse\n1000\n" and 'budget "assert' in run.stderr


@pytest.mark.parametrize("library", ["-lc", "-ljemalloc", "-lmimalloc", "-ltcmalloc_minimal",
                                     "-l:libjemalloc_pic.a"])
def test_a_pointer_in_the_spare_bytes_of_a_block_counts(tmp_path, library):
    program = compile_program("spare_bytes.c", "-Wl,--no-as-needed", library, "-lm")
    assert record(tmp_path, program, env=INSPECT).json()["totals"]["leaked_bytes"] == 77


@pytest.mark.parametrize("library", ["-ljemalloc", "-ltcmalloc_minimal"])
def test_an_old_pointer_in_the_spare_bytes_of_a_new_object_does_not_count(tmp_path, library):
    program = compile_program("spare_of_new.cpp", "-Wl,--no-as-needed", library)
    assert record(tmp_path, program, env=INSPECT).json()["totals"]["leaked_bytes"] == 77
