"""Stopping threads, for an inspection or at exit, harms no program, with ptrace or without."""
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from conftest import (IS_AARCH64, LAUNCHER, LIBRARY, WITHOUT_LEAK_CHECK, compile_program,
                      environment, execute, record, record_until_flushed, recorder_of, unshare,
                      wait_until)

INSPECT = {"HEAPPROF_INSPECT": "1"}
WAYS = ["traced", "refuse", "kill"]  # what a seccomp filter does about ptrace, if there is one


def fragile(name):
    return [compile_program("fragile.c", "-Wl,-z,now"), name]


def profiled(way, folder, *settings):
    """The start of a command whose recorder, too, is under the filter."""
    under = [compile_program("filtered.c"), "except", "117" if IS_AARCH64 else "101", way,
             "env", f"ASAN_OPTIONS={WITHOUT_LEAK_CHECK}"]
    return [*(["env"] if way == "traced" else under), f"LD_PRELOAD={LIBRARY}",
            f"HEAPPROF_OUT={folder}/profile.sqlite", *settings]


def running(way, folder, name, *settings):
    return record_until_flushed(folder, *profiled(way, folder, *settings), *fragile(name),
                                env={"LD_PRELOAD": None})


def inspect(run, status=0):
    return execute(LAUNCHER, "--control", run.profile, "inspect", status=status)


def leaked(run):
    return [found["leaked_bytes"] for found in run.json()["inspections"]]


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("inspects", "01")
def test_nothing_runs_on_a_fiber_or_an_alternate_stack(tmp_path, way, inspects):
    run = record(tmp_path, *profiled(way, tmp_path, f"HEAPPROF_INSPECT={inspects}"),
                 *fragile("stacks"), env={"LD_PRELOAD": None})
    assert run.json()["state"] == "complete"


def test_threads_do_not_run_on_while_the_exit_waits(tmp_path):
    """The inspection at exit calls a function of the program's, which takes three seconds."""
    with running("traced", tmp_path, "speaks late", "HEAPPROF_INSPECT=1") as run:
        pass
    assert (run.returncode, run.stdout) == (0, "")


@pytest.mark.parametrize("way", WAYS)
def test_a_thread_that_crashes_while_the_exit_waits_changes_no_status(tmp_path, way):
    with running(way, tmp_path, "crashes late") as run:
        recorder = recorder_of(run.profile)
        os.kill(recorder, signal.SIGSTOP)
        waking = subprocess.Popen(["sh", "-c", f"sleep 1; kill -CONT {recorder}"])
    waking.wait()
    assert run.returncode == 0, run.stderr


def test_a_block_that_only_a_register_holds_is_no_leak(tmp_path):
    with running("traced", tmp_path, "register", "HEAPPROF_INSPECT=1") as run:
        inspect(run)
    assert leaked(run) == [0, 0, 0]


@pytest.mark.parametrize("way", WAYS[1:])
def test_without_those_registers_the_leaks_are_unknown(tmp_path, way):
    with running(way, tmp_path, "register", "HEAPPROF_INSPECT=1") as run:
        pass
    assert run.returncode == 0 and set(leaked(run)) <= {None, 0}


@pytest.mark.parametrize("way", WAYS)
def test_a_process_that_allocates_is_inspected_with_no_right_to_trace(tmp_path, way):
    with running(way, tmp_path, "busy", "HEAPPROF_INSPECT=1") as run:
        inspect(run)
    assert run.returncode == 0 and leaked(run)[0] == 77


def test_an_idle_process_that_may_not_be_traced_is_left_alone(tmp_path):
    with running("kill", tmp_path, "register", "HEAPPROF_INSPECT=1") as run:
        assert "may not be traced" in inspect(run, status=2).stderr
    assert run.returncode == 0


def test_a_timeout_runs_out_however_often_the_process_is_inspected(tmp_path):
    with running("traced", tmp_path, "waiting", "HEAPPROF_INSPECT=1") as run:
        wait_until(lambda: inspect(run, status=None).returncode != 0)
    assert (run.returncode, run.stdout) == (0, "timed out\n")


def test_no_transfer_is_cut_short(tmp_path):
    command = [compile_program("transfers.c")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0,
                          env=environment({**INSPECT, "LD_PRELOAD": LIBRARY,
                                           "HEAPPROF_OUT": tmp_path / "p.sqlite"})) as program:
        program.stdin.write(b".")
        program.stdout.read(1)
        for _ in range(15):
            execute(LAUNCHER, "--control", tmp_path / "p.sqlite", "inspect")
    assert program.returncode == 0


def test_a_program_may_exec_at_any_moment(tmp_path):
    profile = tmp_path / "profile.sqlite"
    with subprocess.Popen([LAUNCHER, "-q", "--inspect", "-o", profile, *fragile("exec")],
                          cwd=tmp_path, env=environment()) as launcher:
        try:
            for _ in range(40):
                execute(LAUNCHER, "--control", profile, "inspect", status=None)
                time.sleep(0.003)
        finally:
            (tmp_path / "stop").touch()
        assert launcher.wait(120) == 0


def test_the_copy_keeps_no_file_locked(tmp_path):
    assert leaked(record(tmp_path, *fragile("lock"), env=INSPECT)) == [0] * 6


def test_a_program_may_serve_its_own_page_faults(tmp_path):
    if execute(*fragile("userfaultfd"), status=None).returncode == 3:
        pytest.skip("fork events of userfaultfd take CAP_SYS_PTRACE")
    assert leaked(record(tmp_path, *fragile("userfaultfd"), env=INSPECT)) == [0, 0]


def test_no_copy_is_left_to_an_init_that_does_not_collect_it(tmp_path):
    command = [*profiled("traced", tmp_path, "HEAPPROF_INSPECT=1"), *fragile("stacks")]
    names = execute(*unshare("--pid", "--fork", "--mount-proc"), *fragile("init"), *command,
                    cwd=tmp_path).stdout
    assert "sh\n" in names and "heapprof-copy" not in names


def test_a_subreaper_adopts_no_copy(tmp_path):
    assert leaked(record(tmp_path, *fragile("subreaper"), env=INSPECT)) == [0] * 4


def test_a_tracer_with_nothing_to_do_leaves(tmp_path):
    with running("traced", tmp_path, "register", "HEAPPROF_INSPECT=1") as run:
        recorder = recorder_of(run.profile)
        for _ in range(2):
            inspect(run)
            wait_until(lambda: not Path(f"/proc/{recorder}/task/{recorder}/children").read_text())
