"""A core file that is not as it should be gets a clear message."""
import os
import random
import shutil
import struct

import pytest

from conftest import ANALYZER, LAUNCHER, SANITIZED, compile_program, execute, need
from snapshots import inspection, kernel_core, take, unprepared


def test_the_title_tells_how_it_died_and_no_call_was_measured(tmp_path):
    run = take(tmp_path, "--core", kernel_core(tmp_path))
    assert "4 threads, killed by SIGABRT" in run.stderr and "Peak" not in run.stderr
    report = run.json()
    assert (report["warnings"], inspection(run)["cause"]) == ([], "core")
    assert [report["totals"][key] for key in ("peak_bytes", "frees")] == [None, None]
    for budget in "peak <= 1GiB", "leaked <= 1GiB":
        assert "records no calls" in execute(ANALYZER, run.profile, "--budget", budget,
                                             status=1).stdout


def test_a_soft_limit_that_is_left_in_the_shell_does_not_bind_the_analysis(tmp_path):
    most_kib = "unlimited" if SANITIZED else 40000  # a sanitizer reserves terabytes
    limited = ("sh", "-c", f'ulimit -Sv {most_kib} && exec "$@"', "sh", LAUNCHER)
    run = take(tmp_path, "--core", kernel_core(tmp_path), launcher=limited)
    assert inspection(run)["holders"][0]["root"] == "cache"


@pytest.mark.parametrize("options, said", [
    ({"most_bytes": 1 << 20}, "the core is cut short at"),
    ({"kinds": "32"}, "set bit 0 of /proc/PID/coredump_filter"),
    ({"letters": "d"}, "MADV_DONTDUMP")])
def test_leaks_are_unknown_if_memory_is_missing(tmp_path, options, said):
    run = take(tmp_path, "--core", kernel_core(tmp_path, **options))
    assert said in " ".join(run.stderr.split())
    assert inspection(run)["leaked_bytes"] is run.json()["totals"]["leaked_bytes"] is None


def test_a_signal_stack_that_was_never_used_is_not_missing_memory(tmp_path):
    assert inspection(take(tmp_path, "--core", kernel_core(tmp_path, "lg")))["leaked_bytes"] > 0


def test_a_program_that_has_changed_is_named(tmp_path):
    program = shutil.copy(compile_program("unprepared.c"), tmp_path / "app")
    core = kernel_core(tmp_path, program=program)
    (tmp_path / "old").mkdir()
    program.rename(tmp_path / "old/app")
    shutil.copy(compile_program("unprepared.c", "-O0"), program)
    [warning] = take(tmp_path, "--core", core).json()["warnings"]
    assert warning.startswith(f"{program} has changed")
    found = take(tmp_path, "--core", core, env={"HEAPPROF_DEBUG_DIRS": str(tmp_path / "old")})
    assert found.json()["warnings"] == []


def test_gcore_writes_its_notes_last_so_a_short_one_is_refused(tmp_path):
    with unprepared(env={"MALLOC_ARENA_MAX": "1"}) as program:
        execute(need("gcore"), "-o", tmp_path / "core", program.pid)
    core = tmp_path / f"core.{program.pid}"
    assert f"core of pid {program.pid}, 4 threads\n" in take(tmp_path, "--core", core).stderr
    os.truncate(core, 1 << 20)
    assert "cut short" in take(tmp_path, "--core", core, name="short", status=2).stderr
    assert not (tmp_path / "short").exists()


def test_what_is_no_core_is_refused(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    program = compile_program("unprepared.c")
    for path in tmp_path, tmp_path / "pipe", program, __file__:
        assert "is not a core file" in take(tmp_path, "--core", path, status=2).stderr
    assert "No such file" in take(tmp_path, "--core", tmp_path / "none", status=2).stderr


def test_the_analyzer_points_to_the_launcher(tmp_path):
    core = kernel_core(tmp_path, most_bytes=1 << 16)
    assert "heapprof --core" in execute(ANALYZER, core, status=2).stderr


def test_random_damage_never_ends_the_recorder(tmp_path):
    """Words of the core trade places, so that its pointers are wrong but lead somewhere."""
    core, chance = kernel_core(tmp_path), random.Random(1)
    with open(core, "r+b") as file:
        data = file.read()
        pages = [at for at in range(0, len(data), 4096) if data[at:at + 4096].count(0) < 4000]
        words = [at for page in pages[:40] + pages[-60:] for at in range(page, page + 4096, 8)
                 if at + 8 <= len(data) and struct.unpack_from("Q", data, at)[0] != 0]
        for _ in range(int(os.environ.get("CORE_ROUNDS", 6))):
            places = chance.sample(words, 200)
            for at in places:
                other = chance.choice(words)
                os.pwrite(file.fileno(), data[other:other + 8], at)
            run = take(tmp_path, "--core", core, status=None)
            assert run.returncode in (0, 2) and "recorder was killed" not in run.stderr
            for at in places:
                os.pwrite(file.fileno(), data[at:at + 8], at)
