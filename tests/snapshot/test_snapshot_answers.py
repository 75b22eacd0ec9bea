"""What a snapshot and a core tell of unprepared.c, whose figures follow from its source."""
import os
import re
import shutil
import tempfile
from pathlib import Path

import pytest

from conftest import compile_program, execute, need, unshare, wait_until
from snapshots import inspection, kernel_core, snapshot, take, unprepared, was_copied
from test_heap_walks import assert_adds_up, random_heap

GROWTH_BYTES, TABLES_BYTES, LOST_BYTES = 2000 * 1000, 3 * 100008, 100 * 3000
USED_BYTES = 3 * GROWTH_BYTES + TABLES_BYTES + LOST_BYTES


def assert_whole_answer(run, has_names=True):
    found = inspection(run)
    assert (found["allocator"]["name"], run.json()["warnings"]) == ("glibc", [])
    assert found["allocator"]["used_bytes"] == pytest.approx(USED_BYTES, rel=0.01)
    assert found["holders"][0]["held_bytes"] == pytest.approx(3 * GROWTH_BYTES, rel=0.01)
    assert found["holders"][0]["root"] == "cache" or not has_names
    assert 0.9 * LOST_BYTES <= found["leaked_bytes"] <= LOST_BYTES  # stale words may hide a few
    assert b"S" * 16 not in run.profile.read_bytes()


@pytest.mark.parametrize("flags", [[], ["-no-pie"], ["-static", "-s"], ["-static-pie"]],
                         ids=["plain", "fixed", "stripped", "static"])
def test_a_snapshot_and_a_core_give_the_same(tmp_path, flags):
    program = compile_program("unprepared.c", *flags)
    with unprepared(program=program) as running:
        running.ask("l")
        run = snapshot(tmp_path, running.pid)
    assert_whole_answer(run, "-s" not in flags)
    assert run.text().count("install its debug symbols") == ("-s" in flags)
    core = kernel_core(tmp_path, "l", program)
    assert_whole_answer(take(tmp_path, "--core", core), "-s" not in flags)


def test_so_does_a_core_of_gcore(tmp_path):
    with unprepared(env={"MALLOC_ARENA_MAX": "2"}) as program:
        program.ask("l")
        execute(need("gcore"), "-o", tmp_path / "core", program.pid)
    assert_whole_answer(take(tmp_path, "--core", tmp_path / f"core.{program.pid}"))


def test_a_pool_that_resembles_a_thread_makes_no_stack_of_the_heap(tmp_path):
    with unprepared() as program:
        program.ask("lr")
        run = snapshot(tmp_path, program.pid)
    assert_whole_answer(run)
    assert inspection(run)["resident"]["stack_bytes"] < GROWTH_BYTES / 2


def test_blocks_between_the_segments_of_a_module_are_found(tmp_path):
    flags = ["-static-pie", "-Wl,-z,max-page-size=0x200000"]
    with random_heap(2, flags, {"MALLOC_MMAP_THRESHOLD_": 8192}) as (program, *truth):
        maps = Path(f"/proc/{program.pid}/maps").read_text()
        assert re.search(r"random_heap\n(.* 00:00 0 *\n)+.*random_heap\n", maps)
        assert_adds_up(inspection(snapshot(tmp_path, program.pid)), "glibc", *truth)


def test_a_core_without_its_headers_still_has_names(tmp_path):
    run = take(tmp_path, "--core", kernel_core(tmp_path, kinds="3"))
    assert "no build ids" in run.stderr and inspection(run)["holders"][0]["root"] == "cache"


def test_a_program_that_is_deleted_keeps_its_names(tmp_path):
    with unprepared(program=shutil.copy(compile_program("unprepared.c"), tmp_path)) as program:
        os.unlink(tmp_path / "unprepared")
        program.ask("l")
        assert_whole_answer(snapshot(tmp_path, program.pid))


def test_the_first_process_of_a_container_with_files_of_its_own(tmp_path):
    (tmp_path / "inside").mkdir()
    script = f'mount -t tmpfs none {tmp_path}/inside; cp "$0" {tmp_path}/inside/app; ' \
             f"exec {tmp_path}/inside/app"
    prefix = [*unshare("--pid", "--fork", "--mount-proc", "--ipc"), "sh", "-ec", script]
    with unprepared(prefix=prefix) as program:
        program.ask("l")
        pid = wait_until(Path(f"/proc/{program.pid}/task/{program.pid}/children").read_text)
        run = snapshot(tmp_path, pid.strip())
    assert_whole_answer(run)
    assert was_copied(run)


def test_the_summary_is_one_screen_with_no_word_of_calls(tmp_path):
    with unprepared() as program:
        program.ask("l")
        run = snapshot(tmp_path, program.pid)
    for text in run.stderr, run.text():
        lines = text.splitlines()
        assert f"snapshot of pid {program.pid}, 4 threads, paused for" in lines[0]
        assert len(lines) <= 24 and max(map(len, lines[:-1])) <= 100, text
        assert all(word in text for word in ("In use", "Free", "RESIDENT", "cache", "Next:"))
        assert not any(word in text for word in ("Peak", "calls", "attach", "--site", "unknown"))
    assert "In use" in run.text("--format", "html")


def test_a_diff_of_two_snapshots_names_what_grew(tmp_path):
    with unprepared() as program:
        before = snapshot(tmp_path, program.pid, name="before.sqlite")
        program.ask("gg")
        after = snapshot(tmp_path, program.pid)
    [found] = after.json("--diff", before.profile)["inspections"]
    assert found["fields"][0]["expression"] == "cache"
    assert found["fields"][0]["grown_bytes"] == pytest.approx(2 * GROWTH_BYTES, rel=0.01)
    text = after.text("--diff", before.profile)
    assert re.search(r"In use .* \+3\.8 MiB", text)
    assert re.search(r"\+3\.8 MiB +before.sqlite +cache", text)
    assert "Grew" in after.text("--diff", before.profile, "--format", "html")


@pytest.mark.parametrize("letters, grown_lists", [("a", "a"), ("b", "b"), ("c", "c"), ("m", "")])
def test_shared_structures_each_have_their_own_growth(tmp_path, letters, grown_lists):
    with unprepared(program=compile_program("shared_lists.c", "-g0")) as program:
        before = snapshot(tmp_path, program.pid, name="before.sqlite")
        program.ask(letters)
        after = snapshot(tmp_path, program.pid)
    [found] = after.json("--diff", before.profile)["inspections"]
    grown = {field["expression"][0]: field["grown_bytes"] for field in found["fields"]
             if abs(field["grown_bytes"]) > GROWTH_BYTES / 100}
    assert grown == {name: pytest.approx(GROWTH_BYTES, rel=0.01) for name in grown_lists}


def test_a_threads_nameless_data_takes_nothing_from_a_variable(tmp_path):
    with unprepared(program=compile_program("shared_lists.c", "-g0")) as program:
        program.ask("k")
        fields = inspection(snapshot(tmp_path, program.pid))["fields"]
    assert {field["expression"][0]: field["held_bytes"] for field in fields[:3]} == {
        name: pytest.approx(GROWTH_BYTES, rel=0.01) for name in "abc"}


def test_the_blocks_of_another_allocator_are_unknown_and_so_are_its_leaks(tmp_path):
    with unprepared(env={"LD_PRELOAD": "libmimalloc.so.2"}) as program:
        program.ask("l")
        found = inspection(snapshot(tmp_path, program.pid))
    assert found["allocator"]["used_bytes"] is found["leaked_bytes"] is None
    assert found["resident"]["unknown_bytes"] >= 3 * GROWTH_BYTES


def test_large_shared_memory_keeps_its_blocks(tmp_path):
    with unprepared() as program:
        program.ask("s")
        run = snapshot(tmp_path, program.pid)
    assert was_copied(run) and inspection(run)["leaked_bytes"] == 0


def test_a_program_in_dev_shm_is_no_device(tmp_path):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        if os.statvfs(folder).f_flag & os.ST_NOEXEC:
            pytest.skip("/dev/shm cannot hold programs here")
        with unprepared(program=shutil.copy(compile_program("unprepared.c"), folder)) as program:
            program.ask("l")
            assert_whole_answer(snapshot(tmp_path, program.pid))


def test_lost_cycles_on_jemalloc_are_counted_as_a_lower_bound(tmp_path):
    program = compile_program("vector_cycles.cpp", "-Wl,--no-as-needed", "-ljemalloc")
    with unprepared(program=program) as running:
        run = snapshot(tmp_path, running.pid)
    cycles = int(re.search(r"at least (\d+) cycles", run.text())[1])
    assert 0 < inspection(run)["leaked_blocks"] // 3 <= cycles <= 600  # stale words may hide some


def test_rows_name_no_stack_and_the_next_command_is_new(tmp_path):
    with unprepared() as program:
        program.ask("l")
        run = snapshot(tmp_path, program.pid)
    text = run.text("--show", "leaks", "--show", "resident")
    assert "LEAKED" in text and "no stack" not in text
    assert text.endswith("--show holders --show types\n")
    assert "Next:" not in run.text(*"--show holders --show types --show resident".split())
