"""Runs and times the benchmark's workloads: plainly, under heaptrack and under heapprof."""
import ctypes
import dataclasses
import json
import os
import re
import resource
import shutil
import subprocess
import sys
import time
from operator import attrgetter
from pathlib import Path
from typing import Any, Callable, Optional, Sequence, Union

ROOT = Path(__file__).resolve().parent.parent
WORKLOADS = ROOT / "scripts" / "workloads"
PR_SET_CHILD_SUBREAPER = 36

Command = Sequence[Union[str, int, Path]]
Variables = dict[str, str]


@dataclasses.dataclass
class Workload:
    name: str
    command: Command
    env: Variables = dataclasses.field(default_factory=dict)
    prepare: str = ":"


@dataclasses.dataclass
class Timing:
    wall_s: float  # until the program has ended, by when its profile is finished
    cpu_s: float  # of every process, the recorder among them
    recorder_bytes: int  # the highest resident memory of a process that the program did not reap
    stdout: str
    stderr: str


def listed_workloads(group: str, small: bool) -> list[Workload]:
    workloads = []
    for name, entry in json.loads((WORKLOADS / f"{group}.json").read_text()).items():
        size = entry["small_size" if small else "size"]
        prepare = entry.get("prepare", ":").format(size=size)
        workloads.append(Workload(name, [word.format(size=size) for word in entry["command"]],
                                  entry.get("env", {}), prepare))
    return workloads


def own_workload(name: str, program: str, *arguments: Union[str, int]) -> Workload:
    build = f"gcc -O2 -g -pthread -D_GNU_SOURCE -I. {program}.c -o {program}"
    return Workload(name, [f"./{program}", *arguments], prepare=build)


class Runner:
    """Works in `folder`, where the latest run of each profiler leaves its file."""

    def __init__(self, build: Path, folder: Path, runs: int) -> None:
        self.folder, self.runs = folder, runs
        self.profile = folder / "profile.sqlite"
        self.prepared: set[str] = set()
        shutil.copytree(WORKLOADS, folder, dirs_exist_ok=True)
        shutil.copy(ROOT / "include" / "heapprof.h", folder)
        # LD_PRELOAD cannot hold a space, which the project's own path may.
        self.build = folder / "build"
        self.build.symlink_to(build.resolve())
        (folder / "project").symlink_to(ROOT)
        # The recorder is no child of the program. As an orphan it comes to us, with its CPU time.
        if ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) != 0:
            sys.exit("bench: cannot adopt orphans, so the recorder's CPU time would be missed")

    def time(self, command: Command, env: Optional[Variables] = None) -> Timing:
        # The system's own programs come first: a version manager's wrapper is not the workload.
        env = {**os.environ, "PATH": os.defpath + os.pathsep + os.environ["PATH"], **(env or {})}
        out, err = self.folder / "stdout", self.folder / "stderr"
        with out.open("w") as stdout, err.open("w") as stderr:
            before = resource.getrusage(resource.RUSAGE_CHILDREN)
            start_s = time.perf_counter()
            status = subprocess.call([str(word) for word in command], cwd=self.folder, env=env,
                                     stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr)
            wall_s = time.perf_counter() - start_s
        if status != 0:
            sys.exit(f"bench: {command[0]} ended with status {status}:\n{err.read_text()}")
        if list(self.folder.glob(self.profile.name + "-*")):
            sys.exit("bench: the profile was still open when the program ended")
        recorder_bytes = reap_orphans()
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        cpu_s = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
        return Timing(wall_s, cpu_s, recorder_bytes, out.read_text(), err.read_text())

    def fastest(self, *contenders: Callable[[], Timing]) -> list[Timing]:
        """The best of each contender's runs. They take turns, so that noise falls on all alike."""
        rounds = [[contender() for contender in contenders] for _ in range(self.runs)]
        return [min(timings, key=attrgetter("wall_s")) for timings in zip(*rounds)]

    def prepare(self, workload: Workload) -> None:
        if workload.prepare not in self.prepared:
            self.time(["sh", "-c", workload.prepare])
            self.prepared.add(workload.prepare)

    def plain(self, workload: Workload, *prefix: str, **env: str) -> Timing:
        self.prepare(workload)
        return self.time([*prefix, *workload.command], {**workload.env, **env})

    def heaptrack(self, workload: Workload) -> Timing:
        return self.plain(workload, "heaptrack", "-o", "peer")

    def heapprof(self, workload: Workload, *libraries: str, **env: str) -> Timing:
        """`libraries` are preloaded after the shim."""
        self.profile.unlink(missing_ok=True)
        preload = " ".join([str(self.build / "libheapprof.so"), *libraries])
        return self.plain(workload, LD_PRELOAD=preload, HEAPPROF_OUT=str(self.profile), **env)

    def analyze(self, *options: str) -> Timing:
        return self.time([self.build / "heapprof-analyze", self.profile, *options])

    def heaptrack_print(self) -> Timing:
        return self.time(["heaptrack_print", *self.folder.glob("peer.*")])

    def report(self, peer: Optional[Timing] = None) -> Any:
        """The latest profile's JSON. A run counts only if it is whole, and agrees with `peer`."""
        report = json.loads(self.analyze("--format", "json", "--top", "1").stdout)
        if report["state"] != "complete":
            sys.exit(f"bench: the profile is {report['state']}: {report['warnings']}")
        if peer and not report["sampled"]:
            ours = report["totals"]["allocations"]
            theirs = int(re.findall(r"^\s*allocations:\s*(\d+)", peer.stderr, re.M)[0])
            if abs(ours - theirs) > theirs / 100 + 10:
                sys.exit(f"bench: {ours} allocations, where heaptrack saw {theirs}")
        return report


def reap_orphans() -> int:
    """Waits for every adopted process, and returns the highest resident bytes among them."""
    most_bytes = 0
    while True:
        try:
            most_bytes = max(most_bytes, os.wait3(0)[2].ru_maxrss * 1024)
        except ChildProcessError:
            return most_bytes
