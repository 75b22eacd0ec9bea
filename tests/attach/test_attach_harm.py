"""Attaching never harms the program. ATTACHES=1000 makes the ordeal a long one."""
import contextlib
import os
import random
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest

from conftest import (IS_AARCH64, LAUNCHER, Run, compile_program, environment, execute, need,
                      wait_until)
from running import attached, awkward, figures, started

ATTACHES = int(os.environ.get("ATTACHES", 8))


def visit(program, folder):
    done = execute(LAUNCHER, "-q", "-p", program.pid, "--duration", "5ms", "-o",
                   folder / "p.sqlite", status=None)
    assert program.poll() is None, program.stderr.read()
    assert (done.returncode, done.stderr.count("\n")) == (0, 1), done.stderr


def is_borrowed(program):
    """Such a thread blocks nearly all signals."""
    return "SigBlk:\tf" in Path(f"/proc/{program.pid}/status").read_text()


def test_threads_busy_with_everything_notice_nothing(tmp_path):
    """A first attach differs from the later ones, so there is a new program now and then."""
    for attaches in [1] * (ATTACHES // 8) + [ATTACHES]:
        with started(compile_program("ordeal.c", "-ldl")) as program:
            program.ask(".")
            for _ in range(attaches):
                visit(program, tmp_path)
            program.finish()
    assert Run(tmp_path / "p.sqlite").json()["state"] == "complete"


@pytest.mark.parametrize("state", ["allocating", "computing"])
def test_a_lone_thread_that_never_rests_is_borrowed(tmp_path, state):
    with awkward(state) as program:
        for _ in range(3):
            visit(program, tmp_path)
        program.send_signal(signal.SIGUSR1)
        program.finish()


def test_a_write_that_waits_is_not_cut_short(tmp_path):
    with awkward("writing") as program:
        size_bytes = 1
        for _ in range(3):
            visit(program, tmp_path)
            size_bytes += len(program.stdout.read(60_000))
        size_bytes += len(program.stdout.readall())
        assert (program.wait(120), size_bytes) == (0, 1 << 20)


def test_no_transfer_that_is_under_way_is_cut_short(tmp_path):
    with started(compile_program("transfers.c")) as program:
        program.ask(".")
        for _ in range(ATTACHES):
            execute(LAUNCHER, "-q", "-p", program.pid, "--duration", "5ms", "-o",
                    tmp_path / "p.sqlite", status=None)
        program.finish()


@pytest.mark.parametrize("state", ["suspended", "polling", "sleeping"])
def test_a_signal_that_comes_to_a_borrowed_thread_ends_its_wait(tmp_path, state):
    with awkward(state) as program:
        with subprocess.Popen([LAUNCHER, "-q", "-p", str(program.pid), "--duration", "1ms"],
                              cwd=tmp_path, env=environment(),
                              stderr=subprocess.DEVNULL) as profiler:
            while profiler.poll() is None and not is_borrowed(program):
                continue
            program.send_signal(signal.SIGUSR1)
        assert program.wait(60) == 0


def test_a_sleep_keeps_its_deadline(tmp_path):
    """The kernel goes on with such a sleep in restart_syscall."""
    with awkward("sleeping") as program:
        call = Path(f"/proc/{program.pid}/syscall")
        wait_until(lambda: call.read_text().startswith("115 " if IS_AARCH64 else "230 "))
        visit(program, tmp_path)
        wait_until(lambda: call.read_text().startswith("128 " if IS_AARCH64 else "219 "))


def test_a_parent_is_traced_for_the_shortest_time(tmp_path):
    """While it is traced, the SIGCHLD that it ignores could wake another thread."""
    log = tmp_path / "calls"
    with awkward("parent") as program:
        threads = Path(f"/proc/{program.pid}/task")
        aimed_at = {int(thread.name) for thread in threads.iterdir()
                    if (thread / "children").read_text()} | {program.pid}
        execute(need("strace"), "-f", "-o", log, "-e", "trace=ptrace,openat", LAUNCHER, "-q", "-p",
                program.pid, "--duration", "1ms", "-o", tmp_path / "p.sqlite",
                env={"ASAN_OPTIONS": "detect_leaks=0"})
        program.finish()
    lines = log.read_text().splitlines()
    tracer = next(line.split()[0] for line in lines if "PTRACE_SEIZE" in line)
    calls = re.findall(rf"^{tracer} +(?:openat\(|ptrace\(PTRACE_(\w+), (\d+))", "\n".join(lines),
                       re.MULTILINE)
    calls = [(name, tid != "" and int(tid) in aimed_at) for name, tid in calls]
    first = [name for name, _ in calls].index("SEIZE")
    assert calls[first:first + 6] == [(name, is_aimed_at) for name in ("SEIZE", "INTERRUPT")
                                      for is_aimed_at in (False, True, True)]
    assert [is_aimed_at for name, is_aimed_at in calls if name == "DETACH"][:2] == [True, True]


def test_no_plan_is_made_while_the_program_stands_still(tmp_path):
    """The first plan loads the disassembler."""
    log = tmp_path / "calls"
    with awkward("idle") as program:
        execute(need("strace"), "-f", "-o", log, "-e", "trace=ptrace,openat", LAUNCHER, "-q", "-p",
                program.pid, "--duration", "1ms", "-o", tmp_path / "p.sqlite",
                env={"ASAN_OPTIONS": "detect_leaks=0"})
    assert "libZydis" not in log.read_text().split("PTRACE_SEIZE", 1)[1]


def test_attaching_again_takes_no_more_mappings(tmp_path):
    with awkward("idle") as program:
        sizes = []
        for _ in range(4):
            with attached(program.pid, tmp_path) as run:
                program.ask("xyz")
            assert figures(run, "echo", "allocations") == (3,)
            lines = Path(f"/proc/{program.pid}/status").read_text().splitlines()
            sizes += [line for line in lines if line.startswith("VmSize")]
    assert sizes[1] == sizes[3]


def test_the_launcher_may_be_killed_at_any_moment(tmp_path):
    chance = random.Random(1)
    with started(compile_program("ordeal.c", "-ldl")) as program:
        program.ask(".")
        for number in range(ATTACHES):
            with subprocess.Popen([LAUNCHER, "-p", str(program.pid), "-o", tmp_path / f"{number}"],
                                  env=environment(), stderr=subprocess.PIPE) as profiler:
                time.sleep(chance.uniform(0, 0.1))
                profiler.kill()
                profiler.communicate(timeout=120)
        program.finish()


def test_a_borrowed_thread_restores_itself_if_the_tracer_is_killed(tmp_path):
    """The thread's signals are blocked only while it is borrowed."""
    with awkward("computing") as program:
        for _ in range(3):
            with subprocess.Popen([LAUNCHER, "-q", "-p", str(program.pid), "--duration", "1ms"],
                                  cwd=tmp_path, env=environment(),
                                  stderr=subprocess.DEVNULL) as profiler:
                while profiler.poll() is None:
                    status = Path(f"/proc/{program.pid}/status").read_text()
                    pid = int(status.split("TracerPid:")[1].split()[0])
                    if pid != 0 and "SigBlk:\t0000000000000000" not in status:
                        with contextlib.suppress(ProcessLookupError):
                            os.kill(pid, signal.SIGKILL)
                        break
        program.send_signal(signal.SIGUSR1)
        program.finish()


def test_a_process_near_its_limit_on_address_space_is_refused(tmp_path):
    with started("sh", "-c", "ulimit -Sv 100000 && exec cat") as program:
        program.ask(".")
        done = execute(LAUNCHER, "-p", program.pid, "--duration", "5ms", "-o",
                       tmp_path / "p.sqlite", status=2)
        assert "ulimit -v" in done.stderr
        program.finish()
