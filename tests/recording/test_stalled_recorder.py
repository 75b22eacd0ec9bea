"""A recorder that makes no progress is given up on, and one that is only slow is not.

Each situation takes seconds of waiting and little else, so all of them run side by side.
"""
import concurrent.futures
import contextlib
import functools
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from conftest import (BUILD, LAUNCHER, LIBRARY, Run, analyze, compile_program, environment, execute,
                      finished, recorder_of, wait_until)

GAVE_UP = "heapprof: the recorder has made no progress"
BEYOND_PATIENCE_SECONDS = 10


def program():
    return compile_program("needs_recorder.c")


def slow_disk():
    return compile_program("slow_disk.c", "-shared", "-fPIC")


def on_slow_disk(folder):
    """The settings with which the recorder writes through slow_disk.c."""
    wrapper = folder / "heapprof-recorder"
    wrapper.write_text('#!/bin/sh\nASAN_OPTIONS=verify_asan_link_order=0 LD_PRELOAD=$STAND_IN '
                       'exec "$RECORDER" "$@"\n')
    wrapper.chmod(0o755)
    return {"LD_PRELOAD": shutil.copy(LIBRARY, folder), "RECORDER": BUILD / wrapper.name,
            "STAND_IN": slow_disk(), "DISK": folder}


@contextlib.contextmanager
def waiting(folder, *command, env=None):
    """Gives a Run and its process, which has flushed and waits for a letter."""
    run = Run(folder / "p.sqlite")
    env = environment({"LD_PRELOAD": LIBRARY, "HEAPPROF_OUT": run.profile, **(env or {})})
    with subprocess.Popen(command, env=env, text=True, stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        try:
            assert child.stdout.readline() == "flushed\n"
            yield run, child
        finally:
            child.kill()


@contextlib.contextmanager
def stopped(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


@contextlib.contextmanager
def stuck(folder):
    os.mkfifo(folder / "stuck")
    try:
        yield
    finally:
        (folder / "stuck").rename(folder / "gate")
        os.close(os.open(folder / "gate", os.O_RDWR))


def let_finish(run, child):
    run.stdout, run.stderr = child.communicate("\n", timeout=120)
    run.returncode = child.returncode


def assert_given_up(run, output="done\n", status=0):
    assert (run.stdout, run.returncode, run.stderr.count(GAVE_UP)) == (output, status, 1)
    wait_until(lambda: recorder_of(run.profile) is None)
    report = run.json()
    assert report["state"] == "truncated" and "went on without it" in " ".join(report["warnings"])
    analyze(run.profile, "--budget", "allocations <= 1000000000", status=1)


def stopped_recorder(work, folder):
    env = {"HEAPPROF_INSPECT": int(work.startswith("inspect"))}
    with waiting(folder, program(), *work.split("+"), env=env) as (run, child):
        with stopped(recorder_of(run.profile)):
            let_finish(run, child)
    assert_given_up(run, "failed\ndone\n" if work == "budget" else "done\n")


def stuck_disk(work, folder):
    with waiting(folder, program(), work, env=on_slow_disk(folder)) as (run, child), stuck(folder):
        let_finish(run, child)
    assert_given_up(run)


def stuck_at_the_start(folder):
    run = Run(folder / "p.sqlite")
    with stuck(folder):
        done = execute(program(), env={"HEAPPROF_OUT": run.profile, **on_slow_disk(folder)})
    run.stdout, run.stderr = done.stdout, done.stderr
    assert_given_up(run, "flushed\ndone\n")


def launcher_with_a_budget(folder):
    with waiting(folder, LAUNCHER, "--budget", "allocations <= 1000", program(),
                 env={"LD_PRELOAD": None}) as (run, child), stopped(recorder_of(run.profile)):
        let_finish(run, child)
    assert "unmeasured" in run.stderr
    assert_given_up(run, status=1)


def steering(folder):
    with waiting(folder, program(), "ring") as (run, child), stopped(recorder_of(run.profile)):
        assert GAVE_UP in execute(LAUNCHER, "--control", run.profile, "flush", status=2).stderr
        let_finish(run, child)
    assert_given_up(run)


def attached(folder):
    with waiting(folder, program(), "ring", env={"LD_PRELOAD": None}) as (run, child), \
            subprocess.Popen([LAUNCHER, "-o", run.profile, "-p", str(child.pid)], text=True,
                             env=environment(), stderr=subprocess.PIPE) as launcher:
        assert "attached" in launcher.stderr.readline()
        with stopped(recorder_of(run.profile)):
            let_finish(run, child)
            assert (run.stderr, launcher.wait(120)) == ("", 2)
        run.stderr = launcher.stderr.read()
    assert_given_up(run)


def assert_whole(run):
    assert (run.stdout, run.stderr, finished(run)["state"]) == ("done\n", "", "complete")


def stopped_tracer(folder):
    with waiting(folder, program(), "inspect", "thread",
                 env={"HEAPPROF_INSPECT": 1}) as (run, child):
        recorder = recorder_of(run.profile)
        [tracer] = Path(f"/proc/{recorder}/task/{recorder}/children").read_text().split()
        os.kill(int(tracer), signal.SIGSTOP)
        let_finish(run, child)
    assert_whole(run)


def long_job(folder):
    with waiting(folder, program(), "flush", env=on_slow_disk(folder)) as (run, child):
        (folder / "busy").touch()
        print(file=child.stdin, flush=True)
        time.sleep(BEYOND_PATIENCE_SECONDS)
        held_up = child.poll() is None
        (folder / "busy").unlink()
        let_finish(run, child)
    assert held_up
    assert_whole(run)


def frozen_as_a_whole(folder):
    with waiting(folder, program(), "flush") as (run, child):
        with stopped(recorder_of(run.profile)):
            print(file=child.stdin, flush=True)
            time.sleep(0.2)
            with stopped(child.pid):
                time.sleep(BEYOND_PATIENCE_SECONDS)
            time.sleep(0.2)  # the program thaws first
        let_finish(run, child)
    assert_whole(run)


SITUATIONS = {
    **{f"stopped_{work}": functools.partial(stopped_recorder, work)
       for work in ("ring", "timer", "threads", "fork", "flush", "budget", "exit", "exit+thread",
                    "inspect", "inspect+thread", "inspected_exit", "inspected_exit+thread")},
    **{f"stuck_{work}": functools.partial(stuck_disk, work) for work in ("flush", "exit")},
    **{check.__name__: check for check in (stuck_at_the_start, launcher_with_a_budget, steering,
                                           attached, stopped_tracer, long_job, frozen_as_a_whole)}}


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    program(), slow_disk()
    with concurrent.futures.ThreadPoolExecutor(len(SITUATIONS)) as pool:
        return {name: pool.submit(check, tmp_path_factory.mktemp(name))
                for name, check in SITUATIONS.items()}


@pytest.mark.parametrize("name", SITUATIONS)
def test_the_program_waits_only_for_a_recorder_that_makes_progress(outcomes, name):
    outcomes[name].result()
