"""A snapshot never harms the program, whatever befalls heapprof meanwhile."""
import contextlib
import os
import random
import signal
import subprocess
import time
from pathlib import Path

import pytest

from conftest import LAUNCHER, compile_program, environment, execute, wait_until
from running import as_nobody, awkward, public_build, started
from snapshots import inspection, snapshot, unprepared, was_copied


def status_of(pid, key):
    return Path(f"/proc/{pid}/status").read_text().split(f"{key}:")[1].split()[0]


def children_of(pid):
    return [int(child) for thread in Path(f"/proc/{pid}/task").iterdir()
            for child in (thread / "children").read_text().split()]


@contextlib.contextmanager
def under_way(program, folder):
    with subprocess.Popen([LAUNCHER, "-q", "--snapshot", str(program.pid)], cwd=folder, text=True,
                          env=environment(), stderr=subprocess.PIPE,
                          start_new_session=True) as launcher:
        yield launcher


@pytest.mark.parametrize("flags", [[], ["-static", "-s"]])
def test_the_copy_is_never_seen_and_leaves_nothing_behind(tmp_path, flags):
    with unprepared(*flags) as program:
        run = snapshot(tmp_path, program.pid)
        assert was_copied(run) and inspection(run)["pause_ns"] > 0
        assert (children_of(program.pid), status_of(program.pid, "TracerPid")) == ([], "0")


@pytest.mark.parametrize("wait", ["epoll", "signal"])
def test_no_wait_fails_as_the_tracer_leaves(tmp_path, wait):
    with started(compile_program("ordeal.c", "-ldl"), wait) as program:
        program.ask(".")
        for _ in range(20):
            snapshot(tmp_path, program.pid)
        program.finish()


def test_threads_busy_with_everything_notice_nothing(tmp_path):
    with started(compile_program("ordeal.c", "-ldl")) as program:
        program.ask(".")
        for _ in range(4):
            snapshot(tmp_path, program.pid)
        program.finish()


@pytest.mark.parametrize("state", ["computing", "suspended", "polling", "sleeping"])
def test_a_lone_thread_goes_on_as_it_was(tmp_path, state):
    with awkward(state) as program:
        assert was_copied(snapshot(tmp_path, program.pid))
        assert program.poll() is None
        program.send_signal(signal.SIGUSR1)
        assert program.wait(120) == 0


@pytest.mark.parametrize("state", ["writing", "gathering"])
def test_a_write_that_waits_is_not_cut_short(tmp_path, state):
    with awkward(state) as program:
        snapshot(tmp_path, program.pid)
        assert (len(program.stdout.readall()) + 1, program.wait(120)) == (1 << 20, 0)


def test_a_process_whose_first_thread_has_ended(tmp_path):
    with awkward("headless") as program:
        wait_until(lambda: status_of(program.pid, "State") == "Z")
        assert inspection(snapshot(tmp_path, program.pid))["resident"]["total_bytes"] > 0
        program.finish()


def test_a_filter_that_kills_for_clone_gets_no_copy(tmp_path):
    with unprepared() as program:
        program.ask("f")
        assert not was_copied(snapshot(tmp_path, program.pid))


def test_nor_does_a_user_who_may_have_no_more_processes(tmp_path):
    with unprepared(prefix=as_nobody()) as program:
        execute(*as_nobody(), "prlimit", "--pid", program.pid, "--nproc=1")
        assert not was_copied(snapshot(tmp_path, program.pid))


def test_a_stopped_process_stays_stopped(tmp_path):
    with unprepared() as program:
        program.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, program.pid, os.WSTOPPED)
        snapshot(tmp_path, program.pid)
        wait_until(lambda: status_of(program.pid, "State") == "T")
        program.send_signal(signal.SIGCONT)


def test_the_launcher_and_the_recorder_may_be_killed_at_any_moment(tmp_path):
    chance = random.Random(1)
    with unprepared() as program:
        for _ in range(8):
            with under_way(program, tmp_path) as launcher:
                while launcher.poll() is None and status_of(program.pid, "TracerPid") == "0":
                    continue
                time.sleep(chance.uniform(0, 0.01))
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(launcher.pid, signal.SIGKILL)
            # The tracer is in a session of its own, and clears up.
            wait_until(lambda: not tracers_in(tmp_path))
            assert children_of(program.pid) == []
            program.ask(".")


def tracers_in(folder):
    """The processes of heapprof's that this test has started, which work in its folder."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if (process / "cwd").readlink() == folder:
                found.append(int(process.name))
    return found


def test_the_copy_runs_none_of_the_program_if_the_tracer_is_killed(tmp_path):
    """A copy that ran on would take a letter of the input, or abort."""
    with started(compile_program("unprepared.c"), cwd="/") as program:
        program.ask("gggggggg")
        with under_way(program, tmp_path) as launcher:
            while launcher.poll() is None and not (copies := children_of(program.pid)):
                continue
            with contextlib.suppress(OSError, IndexError):
                if (tracer := int(status_of(copies[0], "TracerPid"))) != 0:
                    os.kill(tracer, signal.SIGKILL)
        for copy in children_of(program.pid):
            wait_until(lambda: status_of(copy, "State") == "Z")
            assert Path(f"/proc/{copy}/stat").read_text().split()[-1] in ("0", "9")
        program.finish()


def test_a_process_that_is_held_goes_on_when_heapprof_is_stopped(tmp_path):
    with unprepared() as program:
        program.ask("fgggggggg")
        with under_way(program, tmp_path) as launcher:
            while launcher.poll() is None and status_of(program.pid, "TracerPid") == "0":
                continue
            with contextlib.suppress(ProcessLookupError):
                os.killpg(launcher.pid, signal.SIGSTOP)
                program.ask(".")
                os.killpg(launcher.pid, signal.SIGCONT)
            said = launcher.communicate(timeout=120)[1]
        assert launcher.returncode == 0 or "heapprof was stopped" in said


def test_another_users_process_is_refused_and_no_file_is_left(tmp_path):
    tmp_path.chmod(0o777)
    with unprepared() as program:
        run = snapshot(Path("."), program.pid, launcher=[*as_nobody(), public_build() / "heapprof"],
                       cwd=tmp_path, status=2)
    assert f"process {program.pid}: permission denied: it belongs to user 0" in run.stderr
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("words, reason", [
    (["--snapshot", 2**31 - 1], "there is no such process"),
    (["--snapshot", 2**31 - 1, "true"], "no program"),
    (["--snapshot", 2**31 - 1, "--sample", "1KiB"], "no --sample"),
    (["--snapshot", 2**31 - 1, "--budget", "peak <= 1"], "--budget")])
def test_what_makes_no_sense_is_refused(tmp_path, words, reason):
    assert reason in execute(LAUNCHER, *words, cwd=tmp_path, status=2).stderr
