"""Faults on the profiler's side never reach the program."""
import os
import shutil
import signal
import stat
import subprocess
from pathlib import Path

import pytest

from conftest import (LIBRARY, Run, compile_program, environment, execute, inclusive, need, record,
                      record_until_flushed, recorder_of, stall_recorder, unshare, wait_until)


def faults():
    return compile_program("faults.c")


def segments():
    """The rows of the system's table of shared memory, by id."""
    header, *rows = [row.split() for row in Path("/proc/sysvipc/shm").read_text().splitlines()]
    return {row[1]: dict(zip(header, row)) for row in rows}


def segments_of(pid):
    rows = Path(f"/proc/{pid}/maps").read_text().splitlines()
    return {row.split()[4] for row in rows if "/SYSV" in row}


def assert_unharmed(run, cause):
    assert (run.returncode, run.stdout) == (42, "done\n")
    [line] = run.stderr.splitlines()
    assert line.startswith("heapprof: ") and cause in line


def assert_truncated(run):
    report = run.json()
    assert report["state"] == "truncated" and report["warnings"]
    assert inclusive(run, "allocations", "site_before") == 1000


def test_a_killed_recorder_leaves_a_truncated_profile_and_no_shared_memory(tmp_path):
    with record_until_flushed(tmp_path, faults(), "pause") as run:
        recorder = recorder_of(run.profile)
        shared = segments_of(recorder)
        os.kill(recorder, signal.SIGKILL)
    assert_unharmed(run, "the recorder has died")
    assert_truncated(run)
    assert len(shared) == 2 and not shared & set(segments())


def test_a_healthy_run_is_private_and_leaves_nothing_behind(tmp_path):
    with record_until_flushed(tmp_path, faults(), "pause") as run:
        recorder = recorder_of(run.profile)
        shared = segments_of(recorder)
        assert {int(segments()[key]["perms"], 8) & 0o777 for key in shared} == {0o600}
        assert {stat.S_IMODE(file.stat().st_mode) for file in tmp_path.iterdir()} == {0o600}
        assert run.json()["state"] == "running"
    assert (run.returncode, run.stderr) == (42, "")
    assert list(tmp_path.iterdir()) == [run.profile]
    wait_until(lambda: not shared & set(segments()))


def test_the_line_never_goes_into_a_file_that_took_the_place_of_stderr(tmp_path):
    with record_until_flushed(tmp_path, faults(), "new_stderr pause") as run:
        os.kill(recorder_of(run.profile), signal.SIGKILL)
    assert (run.returncode, run.stderr, (tmp_path / "own.log").read_text()) == (42, "", "")


def test_the_line_raises_no_sigpipe():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([faults()], stdout=subprocess.PIPE, stderr=writer, timeout=120,
                          env=environment({"LD_PRELOAD": LIBRARY, "HEAPPROF_COPIES": "maybe"}))
    os.close(writer)
    assert (done.returncode, done.stdout) == (42, b"done\n")


@pytest.mark.parametrize("recorder, cause", [(None, "No such file"), ("false", "no answer")])
def test_a_missing_or_broken_recorder(tmp_path, recorder, cause):
    library = shutil.copy(LIBRARY, tmp_path)
    if recorder:
        shutil.copy(need(recorder), tmp_path / "heapprof-recorder")
    run = record(tmp_path, faults(), env={"LD_PRELOAD": library}, status=None)
    assert_unharmed(run, cause)
    assert not run.profile.exists()


def test_a_full_disk(tmp_path):
    script = ('mount -t tmpfs -o size=1m none disk && LD_PRELOAD=$0 HEAPPROF_OUT=disk/p.sqlite "$1"'
              '; status=$?; cp disk/* .; exit $status')
    (tmp_path / "disk").mkdir()
    done = execute(*unshare("--mount"), "sh", "-c", script, LIBRARY, faults(), cwd=tmp_path,
                   status=None)
    assert_unharmed(done, "full")
    assert_truncated(Run(tmp_path / "p.sqlite"))


def test_a_hard_limit_on_file_size(tmp_path):
    done = execute(need("prlimit"), "--fsize=700000", "env", f"LD_PRELOAD={LIBRARY}",
                   "HEAPPROF_OUT=p.sqlite", faults(), cwd=tmp_path, status=None)
    assert_unharmed(done, "p.sqlite")
    assert_truncated(Run(tmp_path / "p.sqlite"))


@pytest.mark.parametrize("name, value, cause", [
    ("HEAPPROF_OUT", "no/such/folder/p.sqlite", "No such file or directory"),
    ("HEAPPROF_OUT", ".", "Is a directory"),
    ("HEAPPROF_OUT", "/dev/null", "not a regular file"),
    ("HEAPPROF_OUT", "p.%z", '"%z"'),
    ("HEAPPROF_OUT", "p.%q{HEAPPROF_UNSET}", "HEAPPROF_UNSET is not set"),
    ("HEAPPROF_SAMPLE", "often", "HEAPPROF_SAMPLE"),
    ("HEAPPROF_SEED", "1.5", "HEAPPROF_SEED"),
    ("HEAPPROF_MAX_SIZE", "-1", "HEAPPROF_MAX_SIZE"),
    ("HEAPPROF_START", "2\n\x1b[31m", "HEAPPROF_START"),
])
def test_a_bad_setting_is_named_once_for_the_whole_tree(tmp_path, name, value, cause):
    run = record(tmp_path, "sh", "-c", 'env true; "$0"', faults(), env={name: value}, status=None)
    assert_unharmed(run, cause)
    assert "\x1b" not in run.stderr and not list(tmp_path.iterdir())


def test_no_shared_memory_at_the_start(tmp_path):
    done = execute(faults(), "no_memory", "env", f"LD_PRELOAD={LIBRARY}", faults(), cwd=tmp_path,
                   status=None)
    assert_unharmed(done, "shared memory: No space left on device")


def test_no_shared_memory_for_a_later_thread(tmp_path):
    run = record(tmp_path, faults(), "no_memory", status=None)
    assert_unharmed(run, "shared memory")
    assert_truncated(run)


def test_a_program_that_scribbles_on_its_ring(tmp_path):
    run = record(tmp_path, faults(), "scribble", status=None)
    assert_unharmed(run, "overwrote")
    assert_truncated(run)


def test_a_stopped_recorder_makes_the_program_wait_and_loses_nothing(tmp_path):
    with record_until_flushed(tmp_path, faults(), "pause") as run:
        stall_recorder(run)
    assert (run.returncode, run.stderr, run.json()["state"]) == (42, "", "complete")
    assert inclusive(run, "allocations", "site_after") == 2000000


def test_a_child_that_ends_wakes_no_thread_from_its_call(tmp_path):
    assert record(tmp_path, compile_program("ignored_children.c")).stderr == ""
