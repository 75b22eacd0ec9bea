"""The shim harms no program that has a seccomp filter, locks its memory, or makes bare threads."""
import os
import re
import subprocess
from pathlib import Path

import pytest

from conftest import (LAUNCHER, LIBRARY, ROOT, SANITIZED, analyze, compile_program, execute,
                      finished, need, record)
from filters import call_numbers, filtered
from running import attached, started

MIB = 1 << 20


def confined(how, call="reboot"):
    return [compile_program("confined.c"), how, call_numbers()[call]]


def assert_one_line(text, call):
    assert re.fullmatch(rf"heapprof: [^\n]*seccomp filter[^\n]* {call}\b[^\n]*\n", text), text


def test_every_call_of_the_shim_is_in_its_list():
    listed = set(re.findall(r"(?:X|RECORD)\((\w+)\)", (ROOT / "common/wire/filter.c").read_text()))
    named = {name for folder in ("preload", "common/wire") for path in (ROOT / folder).rglob("*.c")
             for name in re.findall(r"SYSCALL\((\w+)", path.read_text())}
    # The program's own, and one that the shim keeps from under a filter.
    assert named - listed <= {"exit_group", "mlockall", "mlock2", "mincore"}


@pytest.mark.parametrize("call", ["shmget", "shmat", "madvise", "gettid", "prctl", "setsid"])
def test_a_filter_that_was_there_before_is_tried_out(tmp_path, call):
    killing = filtered("except", [call], "kill")
    profilers = [["env", f"LD_PRELOAD={LIBRARY}"], [LAUNCHER]]
    if SANITIZED and call == "madvise":  # the sanitizer's own runtime in the launcher needs it
        profilers.pop()
    for profiler in profilers:
        done = execute(*killing, *profiler, "env", "echo", "done", cwd=tmp_path,
                       env={"HEAPPROF_OUT": "p.sqlite"})
        assert done.stdout == "done\n" and list(tmp_path.iterdir()) == []
        assert_one_line(done.stderr, call)


def test_so_is_one_that_would_kill_for_an_inspection(tmp_path):
    done = execute(*filtered("except", ["restart_syscall"], "kill"), "env", f"LD_PRELOAD={LIBRARY}",
                   "HEAPPROF_INSPECT=1", "true", cwd=tmp_path)
    assert_one_line(done.stderr, "restart_syscall")


@pytest.mark.parametrize("how, call, rest", [
    ("prctl", "shmget", []), ("seccomp", "futex", []), ("seccomp", "madvise", ["/bin/true"]),
    ("strict", "futex", [])])
def test_the_recording_ends_before_the_program_adds_such_a_filter(tmp_path, how, call, rest):
    if how == "strict" and "Seccomp:\t0" not in Path("/proc/self/status").read_text():
        pytest.skip("a process with a filter has no strict mode")
    run = record(tmp_path, *confined(how, call), *rest)
    assert_one_line(run.stderr, call)
    assert finished(run)["totals"]["allocations"] >= 100000
    analyze(run.profile, "--budget", "allocations <= 1000000", status=1)


@pytest.mark.parametrize("how, allocations", [("prctl", 300000), ("seccomp", 300000),
                                              ("probe", 100000)])
def test_a_harmless_filter_ends_nothing(tmp_path, how, allocations):
    run = record(tmp_path, *confined(how))
    report = finished(run)
    assert (run.stderr, report["state"]) == ("", "complete")
    assert report["totals"]["allocations"] == allocations


def test_an_attach_ends_before_such_a_filter_too(tmp_path):
    with started(*confined("later", "shmget")) as program:
        program.stdout.read(1)
        with attached(program.pid, tmp_path) as run:
            program.finish()
    assert run.json()["state"] == "truncated"


def test_the_recording_ends_before_a_thread_shares_its_ring(tmp_path):
    run = record(tmp_path, *confined("clone"))
    assert "no thread-local storage" in run.stderr and finished(run)["state"] == "truncated"


def attach_beside(folder, shared, target, launcher=()):
    """Starts a program and attaches to it, both from one shell. Returns the stderr of both."""
    script = f'''mkfifo in out; "$@" <in >out & exec 3>in 4<out; head -c 1 <&4
        {subprocess.list2cmdline(map(str, launcher))} "$0" -q --duration 1ms -p $! 3>&-
        exec 3>&-; wait $!'''
    return execute(*shared, "sh", "-c", script, LAUNCHER, *target, cwd=folder).stderr


def idle():
    return [compile_program("awkward.c"), "idle"]


def test_filters_that_were_inherited_together_are_known(tmp_path):
    assert "attached" in attach_beside(tmp_path, filtered("except", ["reboot"], "kill"), idle())


def test_and_they_are_tried_out_before_an_attach(tmp_path):
    said = attach_beside(tmp_path, filtered("except", ["memfd_create"], "kill"), idle())
    assert_one_line(said, "memfd_create")


def test_as_many_filters_are_not_the_same_filters(tmp_path):
    said = attach_beside(tmp_path, [], [*filtered("except", ["shmat"], "kill"), *idle()],
                         filtered("except", ["reboot"], "kill"))
    assert "it has a seccomp filter" in said


@pytest.mark.parametrize("call", ["shmat", "restart_syscall"])
@pytest.mark.parametrize("launcher_has_filter", [False, True])
def test_a_filter_of_one_thread_counts(tmp_path, call, launcher_has_filter):
    launcher = filtered("except", ["reboot"], "kill") if launcher_has_filter else []
    assert "seccomp filter" in attach_beside(tmp_path, [], confined("thread", call), launcher)


def test_a_filter_is_found_behind_many_groups(tmp_path):
    if os.geteuid() != 0:
        pytest.skip("only root can join groups")
    groups = ",".join(str(1_500_000_000 + number) for number in range(2000))
    target = [need("setpriv"), "--groups", groups, *filtered("except", ["shmat"], "kill"), *idle()]
    assert "seccomp filter" in attach_beside(tmp_path, [], target)


@pytest.mark.parametrize("size_bytes, output", [(MIB, "1111\n"), (9 * MIB, "refused\n")])
def test_the_shim_does_not_count_against_the_limit_of_mlockall(tmp_path, size_bytes, output):
    without_privilege = [need("setpriv"), "--bounding-set=-ipc_lock"] if os.geteuid() == 0 else []
    limited = [need("prlimit"), f"--memlock={8 * MIB}", *without_privilege]
    if execute(*limited, "true", status=None).returncode != 0:
        pytest.skip("less than 8 MiB may be locked")
    command = [compile_program("confined.c"), "lock", size_bytes]
    assert execute(*limited, *command).stdout == output
    preloaded = ["env", f"LD_PRELOAD={LIBRARY}"]
    assert execute(*limited, *preloaded, *command, cwd=tmp_path).stdout == output
