"""Inspections, snapshots, attaches and detaches at random moments change nothing for a program.

SOAK_MOMENTS is how many there are at least, and SOAK_SEED chooses the programs, the moments' kinds
and the pauses between them. A moment counts only if heapprof says that it was carried out.
"""
import collections
import contextlib
import math
import os
import random
import select
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

from conftest import (LAUNCHER, LIBRARY, Run, compile_program, environment, execute, finished, need,
                      source_of)
from running import started
from test_cases import CASES, build_case

MOMENTS = int(os.environ.get("SOAK_MOMENTS", 100))
SEED = os.environ.get("SOAK_SEED", "1")
MOMENTS_PER_PROCESS = 60
MOST_MISSES = 20  # in a row, on a program that keeps running


class Visitor:
    """Does one random thing after another to a process."""

    def __init__(self, chance, folder):
        self.chance, self.folder = chance, Path(tempfile.mkdtemp(dir=folder))
        self.done, self.history = collections.Counter(), collections.deque(maxlen=5)
        self.attacher, self.refusal = None, ""
        self.profile = self.folder / "first.sqlite" if chance.random() < 0.6 else None
        self.snapshot_share = chance.choice([0.05, 0.5])

    def variables(self):
        """For the program, which starts out profiled or not."""
        return self.profile and {"LD_PRELOAD": LIBRARY, "HEAPPROF_OUT": self.profile,
                                 "HEAPPROF_INSPECT": "1"}

    def control(self, command):
        done = execute(LAUNCHER, "--control", self.profile, command, status=None)
        assert done.returncode in (0, 2), done.stderr
        self.refusal = done.stderr
        return done.returncode == 0

    def attach(self, pid):
        profile = self.folder / f"{self.done['attach']}.sqlite"
        self.attacher = subprocess.Popen(
            [LAUNCHER, "-q", "--inspect", "-p", str(pid), "-o", profile], env=environment(),
            stderr=subprocess.PIPE, text=True)
        assert select.select([self.attacher.stderr], [], [], 120)[0], "the attach hangs"
        self.refusal = self.attacher.stderr.readline()
        if "attached to" not in self.refusal:
            self.end_attacher()
            return False
        self.profile = profile
        return True

    def snapshot(self, pid):
        done = execute(LAUNCHER, "-q", "--snapshot", pid, "-o", self.folder / "snapshot.sqlite",
                       status=None)
        assert done.returncode in (0, 2) and "was killed" not in done.stderr, done.stderr
        self.refusal = done.stderr
        return done.returncode == 0

    def end_attacher(self):
        attacher, self.attacher = self.attacher, None
        if attacher:
            with attacher:
                attacher.send_signal(signal.SIGINT)
                try:
                    attacher.communicate(timeout=120)
                finally:
                    attacher.kill()

    def detach(self):
        is_done = self.control("detach")
        if is_done or self.attacher:
            self.end_attacher()
            self.profile = None
        return is_done

    def visit(self, pid):
        time.sleep(self.chance.expovariate(1 / 0.004))
        kind = ("snapshot" if self.chance.random() < self.snapshot_share
                else "attach" if not self.profile
                else "detach" if self.chance.random() < 0.12 else "inspect")
        is_done = (self.attach(pid) if kind == "attach"
                   else self.snapshot(pid) if kind == "snapshot"
                   else self.detach() if kind == "detach" else self.control("inspect"))
        self.done[kind] += is_done
        self.history.append(kind if is_done else self.refusal)
        return is_done


@contextlib.contextmanager
def visiting(chance, folder, total):
    visitor = Visitor(chance, folder)
    try:
        yield visitor
    finally:
        visitor.end_attacher()
        total.update(visitor.done)


def report(capsys, name, total):
    if "SOAK_MOMENTS" in os.environ:
        with capsys.disabled():
            print(f" {name}: {sum(total.values())} moments, {dict(total)}")


def test_the_cases_notice_nothing(tmp_path, capsys):
    chance, total, programs = random.Random(f"{SEED} cases"), collections.Counter(), {}
    dawdle = compile_program("dawdle.c", "-c")
    while sum(total.values()) < 0.35 * MOMENTS:
        for name in chance.sample(sorted(CASES), len(CASES)):
            if sum(total.values()) >= 0.35 * MOMENTS:
                break
            case, folder = CASES[name], tmp_path / name
            if name not in programs:
                folder.mkdir()
                programs[name] = build_case(
                    name, folder, f"-finstrument-functions -Wl,-z,now -x none {dawdle}")
            with visiting(chance, tmp_path, total) as visitor, \
                    started(programs[name], env=visitor.variables(), cwd=folder) as program:
                deadline = time.monotonic() + 120
                while program.poll() is None and time.monotonic() < deadline:
                    visitor.visit(program.pid)
                output, said = program.communicate(timeout=60)
                assert (program.returncode, output.decode()) == (
                    case.get("exit", 0), case["stdout"]), f"{name}: {said} after {visitor.history}"
    report(capsys, "cases", total)


def go_program(folder):
    execute(need("/usr/bin/go"), "build", "-o", folder / "busy", source_of("busy.go"), timeout=600,
            env={"CGO_ENABLED": 1, "CC": "gcc", "GOPROXY": "off", "GOTOOLCHAIN": "local"})
    return [folder / "busy"]


def java_program(folder):
    execute(need("javac"), "-J-XX:TieredStopAtLevel=1", "-d", folder, source_of("Busy.java"))
    return [need("java"), "-Xmx64m", "-XX:-UsePerfData", "-cp", folder, "Busy"]


# Each has its share of the moments. It prints a line once it is at work, and ends when its input
# does.
PROGRAMS = {
    "ordeal": (0.15, lambda _: [compile_program("ordeal.c", "-ldl")]),
    "transfers": (0.1, lambda _: [compile_program("transfers.c")]),
    "python": (0.1, lambda _: [sys.executable, source_of("busy.py")]),
    "go": (0.1, go_program),
    "java": (0.1, java_program),
    "node": (0.1, lambda _: [need("node"), source_of("busy.js")]),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_busy_program_notices_nothing(tmp_path, capsys, name):
    chance, total = random.Random(f"{SEED} {name}"), collections.Counter()
    share, make = PROGRAMS[name]
    command, wanted = make(tmp_path), math.ceil(share * MOMENTS)
    expected = execute(*command, input="\n", cwd=tmp_path).stdout
    while (left := wanted - sum(total.values())) > 0:
        with visiting(chance, tmp_path, total) as visitor, \
                started(*command, env=visitor.variables(), cwd=tmp_path) as program:
            program.stdin.write(b"\n")
            first_line = program.stdout.readline()
            for _ in range(min(left, MOMENTS_PER_PROCESS)):
                assert any(program.poll() is not None or visitor.visit(program.pid)
                           for _ in range(MOST_MISSES)), visitor.refusal
            output, said = program.communicate(timeout=120)
            assert not said, f"{said.decode()} after {visitor.history}"
            assert (program.returncode, (first_line + output).decode()) == (0, expected)
    report(capsys, name, total)


def run_to_end(command, folder, env, delay, ending):
    """The status and output of a busy program, which a signal ends unless `ending` is None."""
    with started(*command, env=env, cwd=folder) as program:
        program.stdin.write(b"\n")
        first_line = program.stdout.readline()
        time.sleep(delay)
        if ending:
            program.send_signal(ending)
            return program.wait(120), first_line
        output, said = program.communicate(timeout=120)
        return program.returncode, first_line + output, said


@pytest.mark.parametrize("name", ["transfers", "python", "go", "java", "node"])
def test_a_busy_program_notices_no_peak_level_timer_failure_or_end(tmp_path, capsys, name):
    chance, total = random.Random(f"{SEED} {name} moments"), collections.Counter()
    command, greedy = PROGRAMS[name][1](tmp_path), compile_program("greedy.c", "-shared", "-fPIC")
    endings = [None, signal.SIGVTALRM if name == "java" else signal.SIGTERM]
    expected = [run_to_end(command, tmp_path, None, 0, ending) for ending in endings]
    for turn in range(2 * math.ceil(MOMENTS / 200)):
        run = Run(tmp_path / f"{turn}.sqlite")
        env = {"LD_PRELOAD": f"{LIBRARY} {greedy}", "HEAPPROF_OUT": run.profile,
               "HEAPPROF_INSPECT_AT": f"peak,rss={chance.randint(1, 30)}MiB,every=20ms",
               "GREEDY_MICROSECONDS": chance.randrange(50000)}
        assert run_to_end(command, tmp_path, env, chance.uniform(0, 0.2),
                          endings[turn % 2]) == expected[turn % 2]
        total.update(found["cause"] for found in finished(run)["inspections"])
    assert total["signal"] > 0
    report(capsys, name, total)
