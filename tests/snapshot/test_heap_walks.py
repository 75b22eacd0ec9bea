"""The walks of glibc's and jemalloc's heaps, against what random_heap.c counts itself.

RANDOM_HEAPS=FIRST:COUNT chooses other seeds.
"""
import contextlib
import os

import pytest

from conftest import LIBRARY, Run, compile_program
from running import attached, control, started
from snapshots import inspection, snapshot

FIRST, COUNT = map(int, os.environ.get("RANDOM_HEAPS", "1:3").split(":"))
BUILDS = {"glibc": ("glibc", []),
          "shared-jemalloc": ("jemalloc", ["-Wl,--no-as-needed", "-ljemalloc"]),
          "linked-jemalloc": ("jemalloc", ["-s", "-l:libjemalloc_pic.a", "-lm"])}


@contextlib.contextmanager
def random_heap(seed, flags=(), env=None):
    """Gives the program, and the usable bytes and the number of its blocks."""
    with started(compile_program("random_heap.c", *flags), seed, env=env) as program:
        used_bytes, used_blocks = map(int, program.stdout.readline().split())
        program.ask(".")
        yield program, used_bytes, used_blocks


def assert_adds_up(found, name, used_bytes, used_blocks):
    allocator = found["allocator"]
    assert allocator["name"] == name
    # jemalloc loads the C++ library, which takes 71 KiB for exceptions.
    assert -0.01 * used_bytes <= allocator["used_bytes"] - used_bytes <= 0.01 * used_bytes + 81920
    assert allocator["used_blocks"] == pytest.approx(used_blocks, rel=0.01)
    assert found["leaked_bytes"] == 0


@pytest.mark.parametrize("seed", range(FIRST, FIRST + COUNT))
@pytest.mark.parametrize("build", BUILDS)
def test_a_snapshot_finds_the_blocks_of_a_random_heap(tmp_path, build, seed):
    name, flags = BUILDS[build]
    with random_heap(seed, flags) as (program, *truth):
        assert_adds_up(inspection(snapshot(tmp_path, program.pid)), name, *truth)


@pytest.mark.parametrize("build", ["glibc", "shared-jemalloc"])
def test_an_attached_run_explains_the_older_heap(tmp_path, build):
    name, flags = BUILDS[build]
    with random_heap(FIRST, flags) as (program, *truth):
        with attached(program.pid, tmp_path, "--inspect") as run:
            pass
    assert_adds_up(inspection(run), name, *truth)
    assert inspection(run)["holders"][0]["root"] == "table"


@pytest.mark.parametrize("build", ["glibc", "shared-jemalloc"])
def test_a_sampled_run_has_the_holders_of_all_its_blocks(tmp_path, build):
    name, flags = BUILDS[build]
    run = Run(tmp_path / "p.sqlite")
    env = {"LD_PRELOAD": LIBRARY, "HEAPPROF_OUT": run.profile, "HEAPPROF_SAMPLE": "64KiB",
           "HEAPPROF_INSPECT": "1"}
    with random_heap(FIRST, flags, env) as (_, used_bytes, used_blocks):
        control(run, "inspect")
        found = inspection(run)
    assert_adds_up(found, name, used_bytes, used_blocks)
    holder = found["holders"][0]
    assert (holder["root"], holder["held_blocks"]) == ("table", pytest.approx(used_blocks, 0.01))
    assert "replace" in str(holder["sites"])


def test_a_damaged_heap_is_named_and_gives_no_leak(tmp_path):
    with random_heap(FIRST) as (program, *_):
        program.ask("d")
        found = inspection(snapshot(tmp_path, program.pid))
    assert any("damaged near 0x" in note for note in found["notes"])
    assert not found["leaked_bytes"]


def test_a_heap_that_lacks_a_mapped_block_does_not_add_up(tmp_path):
    with random_heap(FIRST) as (program, *_):
        program.ask("u")
        found = inspection(snapshot(tmp_path, program.pid))
    assert found["unmeasured"] == "its heap does not add up"
    assert found["allocator"]["used_bytes"] is found["leaked_bytes"] is None


def test_memory_outside_the_heap_is_named(tmp_path):
    with random_heap(FIRST) as (program, *_):
        program.ask("sm")
        advice = "\n".join(inspection(snapshot(tmp_path, program.pid))["allocator"]["advice"])
    assert "32.0 MiB is in the static variable large_array" in advice
    assert "32.0 MiB is outside RSS" in advice
