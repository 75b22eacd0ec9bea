"""The benchmark's rows on many processes and many threads: a parallel build, and a server."""
import dataclasses
import os
import subprocess
import sys
from typing import Callable

from bench_runner import Runner, Timing, Workload, own_workload

Row = Callable[..., None]
CONNECTIONS = 8
BLOCKS_A_REQUEST = 30  # ten fields, each with a name and a value


def slowdowns(timing: Timing, plain: Timing) -> list[str]:
    return [f"{timing.wall_s / plain.wall_s:.2f}x", f"{timing.cpu_s / max(plain.cpu_s, 1e-6):.2f}x"]


def build(run: Runner, size: Callable[[int], int], heading: Row, show: Row) -> None:
    units, jobs = size(80), len(os.sched_getaffinity(0))
    # The flags of the make that runs the benchmark must not reach this one.
    make, larger = (Workload("", ["make", "-sB", f"-j{jobs}", "-f", "build.mk", f"UNITS={count}"],
                             {"MAKEFLAGS": ""}) for count in (units, 5 * units))
    ways: dict[str, Callable[[], Timing]] = {
        "plain": lambda: run.plain(make),
        "heaptrack": lambda: run.plain(make, TRACE="1"),
        "sampled": lambda: run.heapprof(make, HEAPPROF_SAMPLE="512KiB"),
        "heapprof": lambda: run.heapprof(make),
    }
    timings = dict(zip(ways, run.fastest(*ways.values())))
    run.report()
    compilers = run.analyze("--sql", "SELECT count(*) FROM processes WHERE command LIKE '%cc1 %'")
    if int(compilers.stdout.split()[-1]) != units or len(list(run.folder.glob("trace-*"))) != units:
        sys.exit(f"bench: a profiler did not see each of {units} compilers")
    heading(f"A build of {units} C files at -O0, {jobs} at a time", "wall s", "wall", "CPU")
    for name, timing in timings.items():
        show(name, f"{timing.wall_s:.3f}", *slowdowns(timing, timings["plain"]))
    heading("The recorder's memory for that build", "MiB")
    for count, timing in (units, timings["heapprof"]), (5 * units, run.heapprof(larger)):
        show(f"{count} files", f"{timing.recorder_bytes / (1 << 20):.0f}")


def server(run: Runner, size: Callable[[int], int], heading: Row, show: Row) -> None:
    requests = size(20000) * CONNECTIONS
    serving = own_workload("", "server", "serve", "port", CONNECTIONS)
    run.prepare(serving)
    os.mkfifo(run.folder / "port")

    def under_load(way: Callable[[], Timing]) -> Callable[[], Timing]:
        """The load is never profiled, but its CPU time counts. Its output replaces the server's."""
        def timed() -> Timing:
            with subprocess.Popen(["./server", "load", "port", str(CONNECTIONS), str(requests)],
                                  cwd=run.folder, stdout=subprocess.PIPE, text=True) as load:
                try:
                    return dataclasses.replace(way(), stdout=load.communicate()[0])
                finally:
                    load.kill()
        return timed

    ways: dict[str, Callable[[], Timing]] = {
        "plain": lambda: run.plain(serving),
        "heaptrack": lambda: run.heaptrack(serving),
        "sampled": lambda: run.heapprof(serving, HEAPPROF_SAMPLE="512KiB"),
        "heapprof": lambda: run.heapprof(serving),
    }
    timings = dict(zip(ways, run.fastest(*map(under_load, ways.values()))))
    if run.report(timings["heaptrack"])["totals"]["allocations"] < requests * BLOCKS_A_REQUEST:
        sys.exit(f"bench: the server's profile lacks some of {requests} requests")
    heading(f"A server on loopback: {requests:,} requests over {CONNECTIONS} connections",
            "requests/s", "median us", "p99 us", "wall", "CPU")
    for name, timing in timings.items():
        show(name, *(f"{float(figure):,.0f}" for figure in timing.stdout.split()),
             *slowdowns(timing, timings["plain"]))
