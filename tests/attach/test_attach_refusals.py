"""When heapprof cannot attach, it says why, and has touched nothing."""
import os
import signal
from pathlib import Path

import pytest

from conftest import LAUNCHER, execute, need, wait_until
from running import as_nobody, attached, awkward, figures, public_build, serving, started


def refusal(pid, folder, launcher=(LAUNCHER,)):
    maps = Path(f"/proc/{pid}/maps")
    before = maps.read_text()
    done = execute(*launcher, "-p", pid, "-o", folder / "refused.sqlite", status=2)
    assert maps.read_text() == before and not list(folder.glob("refused*"))
    assert "attached" not in done.stderr and done.stderr.count("\n") == 1
    return done.stderr


def status_of(pid):
    return Path(f"/proc/{pid}/status").read_text()


def test_a_stopped_program_stays_stopped(tmp_path):
    with serving() as program:
        program.send_signal(signal.SIGSTOP)
        wait_until(lambda: "(stopped)" in status_of(program.pid))
        assert f"kill -CONT {program.pid}" in refusal(program.pid, tmp_path)
        assert "(stopped)" in status_of(program.pid)
        program.send_signal(signal.SIGCONT)


def test_a_static_program(tmp_path):
    with serving("-static") as program:
        assert "linked statically" in refusal(program.pid, tmp_path)


def test_a_program_with_a_tracer(tmp_path):
    with serving(prefix=[need("strace"), "-D", "-o", os.devnull]) as program:
        assert "traced by strace" in refusal(program.pid, tmp_path)


def test_a_program_of_another_user(tmp_path):
    launcher = [*as_nobody(), public_build() / "heapprof"]
    with serving() as program:
        assert "belongs to user 0" in refusal(program.pid, tmp_path, launcher)


def test_a_program_that_forbids_tracing(tmp_path):
    with awkward("undumpable", as_nobody()) as program:
        launcher = [*as_nobody(), public_build() / "heapprof"]
        assert "attach as root" in refusal(program.pid, tmp_path, launcher)
        program.finish()


def test_a_seccomp_filter_that_would_kill(tmp_path):
    with awkward("strict-filter") as program:
        assert "seccomp filter" in refusal(program.pid, tmp_path)
        program.finish()


def test_a_seccomp_filter_that_allows_enough_is_no_obstacle_to_root(tmp_path):
    if os.geteuid() != 0 or "Seccomp:\t0" not in status_of("self"):
        pytest.skip("only root with no filter can read a filter")
    with awkward("mild-filter") as program:
        with attached(program.pid, tmp_path) as run:
            program.ask("xy")
        program.finish()
    assert figures(run, "echo", "allocations") == (2,)


def test_a_program_that_stays_in_a_signal_handler(tmp_path):
    with awkward("in-handler") as program:
        assert "no safe point came" in refusal(program.pid, tmp_path)
        program.ask("x")
        program.finish()


def test_a_program_that_stays_in_a_transfer_which_a_stop_would_cut_short(tmp_path):
    with awkward("gathering") as program:
        wait_until(lambda: "(sleeping)" in status_of(program.pid))
        assert "waits in writev" in refusal(program.pid, tmp_path)
        assert (1 + len(program.stdout.readall()), program.wait(120)) == (1 << 20, 0)


def test_a_program_that_is_being_profiled(tmp_path):
    with serving() as program, attached(program.pid, tmp_path) as run:
        assert "being profiled already" in refusal(program.pid, tmp_path)
        program.ask("a")
    assert figures(run, "serve", "allocations") == (1000,)


def test_a_profile_that_cannot_be_written(tmp_path):
    with serving() as program:
        assert "cannot write" in refusal(program.pid, tmp_path / "absent")


def test_a_process_that_has_ended(tmp_path):
    with started("true") as program:
        wait_until(lambda: "(zombie)" in status_of(program.pid))
        assert "it has ended" in refusal(program.pid, tmp_path)


@pytest.mark.parametrize("words, complaint", [
    (["-p", "2147483647"], "no such process"), (["-p", "redis"], "not the number of one process"),
    (["-p", "0"], "not the number"), (["-p"], "needs a value: --pid PID"),
    (["-p", "2147483647", "true"], "takes no program"),
    (["-p", "2147483647", "--duration", "soon"], "not a time"),
    (["--duration", "1s", "true"], "needs --pid PID")])
def test_a_bad_command_line_is_explained(words, complaint):
    assert complaint in execute(LAUNCHER, *words, status=2).stderr
