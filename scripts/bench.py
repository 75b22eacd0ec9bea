"""Measures heapprof beside heaptrack. Run it on an otherwise idle machine.

Each time is the fastest of the runs, and ends when the profile is finished on disk. CPU time is
that of every process, the recorder among them. "lead" is the time that heaptrack adds divided by
the time that heapprof adds. HEAPPROF_* variables pass through. Under `taskset -c 0` it gives the
cost with no core to spare.

rows:
  real      slowdown, lead and file size on python, sqlite, perl, lua, jq and cc1plus
  others    the same on the slowest kinds: deep recursion with many stacks (recursion, rewriting),
            two threads of C++ containers (logs, words), and parsers (xml, json). The second of
            each kind is kept out of tuning, so that it stands for programs that nobody has seen.
  micro     the same on churn, churn-2, churn-8 and churn-64 (threads), and start-up
  sampled   slowdown with HEAPPROF_SAMPLE=512KiB; then over jemalloc, beside its own profiler
  build     a parallel build of 80 files, and the recorder's memory for five times as many
  server    a threaded server under load on loopback
  report    the default report, against heaptrack_print
  replay    events a second, through a filter and through --what-if
  process   the cost of each further process of a tree
  span      a span's begin and end, in plain malloc/free pairs; and starting a thread
  footprint memory for each live block and each thread, and CPU time when idle
  allocators  a linked-in allocator, which is patched, against its shared library
  rings     the recorder alone, from rings that were filled beforehand
  inspect   an inspection, beside a preloaded LeakSanitizer, and the pause that it costs
  fields    what fields, types and waste add to an inspection, to its pause and to a limit on leaks
  attach    how long attaching pauses a program, and its speed after the detach
  snapshot  the pause, the time and the memory of --snapshot, beside gcore
only when named:
  scaling   ten times the events, live blocks, threads, stacks and spans
  analysis  ten times the blocks, stacks, spans, mappings, budgets and tags, for each analysis
  push      one --push, at ten times the events and the stacks
  billion   a billion events under a 64 MiB bound

A workload's name alone gives its row of `real`, `others` or `micro`. Beside `sampled`, `report` or
`replay`, it narrows those rows to that workload too.
"""
import argparse
import dataclasses
import math
import os
import sys
import tempfile
from pathlib import Path
from statistics import median
from typing import Callable

import bench_allocators
import bench_analysis
import bench_attach
import bench_inspect
import bench_push
import bench_services
import bench_snapshot
from bench_runner import Runner, Timing, Workload, listed_workloads, own_workload

MIB = 1 << 20
JEMALLOC = "libjemalloc.so.2"


def show(name: str, *cells: str) -> None:
    print(f"{name:<12}" + "".join(f"{cell:>12}" for cell in cells), flush=True)


def heading(title: str, *columns: str) -> None:
    print(f"\n{title}")
    show("", *columns)


def geometric_mean(values: list[float]) -> float:
    return math.exp(sum(map(math.log, values)) / len(values))


@dataclasses.dataclass
class Overhead:
    plain: Timing
    peer: Timing
    ours: Timing
    events: int
    file_bytes: int


def show_overhead(name: str, rows: list[Overhead]) -> None:
    """Of several rows, slowdowns are geometric means, and the other figures come from sums."""
    cells = [f"{sum(row.plain.wall_s for row in rows):.3f}"]
    for clock in ("wall_s", "cpu_s"):
        plain, peer, ours = ([max(getattr(getattr(row, side), clock), 1e-6) for row in rows]
                             for side in ("plain", "peer", "ours"))
        cells += [f"{geometric_mean(times) / geometric_mean(plain):.2f}x" for times in (peer, ours)]
        cells.append(f"{(sum(peer) - sum(plain)) / max(sum(ours) - sum(plain), 1e-3):.1f}")
    events = max(sum(row.events for row in rows), 1)
    show(name, *cells, f"{sum(row.file_bytes for row in rows) / events:.2f}")


class Bench:
    def __init__(self, runner: Runner, names: set[str], small: bool) -> None:
        self.runner, self.names, self.small = runner, names, small
        self.real, self.others = (listed_workloads(group, small) for group in ("real", "others"))
        self.micro = [own_workload("churn" if threads == 1 else f"churn-{threads}", "churn",
                                   threads, self.size(5000000)) for threads in (1, 2, 8, 64)]
        self.micro.append(Workload("start-up", ["ls", "-l"]))

    def size(self, full: int) -> int:
        return max(full // 1000, 2) if self.small else full

    def named(self, workloads: list[Workload]) -> list[Workload]:
        return [workload for workload in workloads if workload.name in self.names]

    def chosen(self, default: list[Workload]) -> list[Workload]:
        return self.named(self.real + self.others + self.micro) or default

    def measure_overhead(self, workload: Workload) -> Overhead:
        run = self.runner
        plain, peer, ours = run.fastest(lambda: run.plain(workload),
                                        lambda: run.heaptrack(workload),
                                        lambda: run.heapprof(workload))
        totals = run.report(peer)["totals"]
        row = Overhead(plain, peer, ours,
                       totals["allocations"] + totals["frees"] + totals["copies"],
                       run.profile.stat().st_size)
        show_overhead(workload.name, [row])
        return row

    def overhead(self) -> None:
        groups = {"real": self.real, "others": self.others, "micro": self.micro}
        chosen = {name: workloads if name in self.names else self.named(workloads)
                  for name, workloads in groups.items()}
        if not any(chosen.values()):
            return
        heading(f"{'Recording every event':<27}{'wall time':-^33}   {'CPU time':-^33}", "plain s",
                *["heaptrack", "heapprof", "lead"] * 2, "bytes/event")
        for name, workloads in chosen.items():
            rows = [self.measure_overhead(workload) for workload in workloads]
            if name in self.names and name != "micro":
                show_overhead(name, rows)

    def sampled(self) -> None:
        """The effect is smaller than a shared machine's drift, which a pair of runs shares."""
        run = self.runner
        heading("Slowdown with HEAPPROF_SAMPLE=512KiB: the fastest runs, and the median of pairs",
                "fastest", "wall", "CPU")
        slowdowns = []
        for workload in self.chosen(self.real):
            pairs = [(run.plain(workload), run.heapprof(workload, HEAPPROF_SAMPLE="512KiB"))
                     for _ in range(3 * run.runs)]
            run.report()
            slowdowns.append((
                min(ours.wall_s for _, ours in pairs) / min(plain.wall_s for plain, _ in pairs),
                median(ours.wall_s / plain.wall_s for plain, ours in pairs),
                median(ours.cpu_s / max(plain.cpu_s, 1e-6) for plain, ours in pairs)))
            show(workload.name, *(f"{value:.3f}x" for value in slowdowns[-1]))
        show("mean", *(f"{geometric_mean(list(values)):.3f}x" for values in zip(*slowdowns)))
        self.sampled_over_jemalloc()

    def jemalloc_profiler(self, workload: Workload) -> Timing:
        """Like heapprof, it samples every 2^19 bytes and leaves a profile at exit."""
        timing = self.runner.plain(
            workload, LD_PRELOAD=JEMALLOC,
            MALLOC_CONF="prof:true,lg_prof_sample:19,prof_final:true,prof_prefix:jemalloc")
        dumps = list(self.runner.folder.glob("jemalloc.*.heap"))
        if not dumps or not dumps[0].read_bytes().startswith(b"heap_v2/524288"):
            sys.exit(f"bench: {JEMALLOC} left no profile; it needs --enable-prof\n{timing.stderr}")
        for dump in dumps:
            dump.unlink()
        return timing

    def sampled_over_jemalloc(self) -> None:
        run = self.runner
        heading("The same over jemalloc, beside its own profiler: medians of wall and CPU time",
                "jemalloc", "heapprof", "its CPU", "our CPU")
        slowdowns = []
        for workload in self.chosen(self.real):
            rounds = [(run.plain(workload, LD_PRELOAD=JEMALLOC), self.jemalloc_profiler(workload),
                       run.heapprof(workload, JEMALLOC, HEAPPROF_SAMPLE="512KiB"))
                      for _ in range(3 * run.runs)]
            run.report()
            slowdowns.append([
                median(getattr(one[side], clock) / max(getattr(one[0], clock), 1e-6)
                       for one in rounds) for clock in ("wall_s", "cpu_s") for side in (1, 2)])
            show(workload.name, *(f"{value:.3f}x" for value in slowdowns[-1]))
        show("mean", *(f"{geometric_mean(list(values)):.3f}x" for values in zip(*slowdowns)))

    def build(self) -> None:
        bench_services.build(self.runner, self.size, heading, show)

    def server(self) -> None:
        bench_services.server(self.runner, self.size, heading, show)

    def report(self) -> None:
        run = self.runner
        heading("The default report, against heaptrack_print", "heaptrack s", "heapprof s", "ratio")
        for workload in self.chosen(self.real):
            run.heaptrack(workload)
            run.heapprof(workload)
            peer, ours = run.fastest(run.heaptrack_print, run.analyze)
            show(workload.name, f"{peer.wall_s:.3f}", f"{ours.wall_s:.3f}",
                 f"{peer.wall_s / ours.wall_s:.1f}")

    def replay(self) -> None:
        run = self.runner
        heading("Replay: millions of allocations and frees a second, over the whole command",
                "millions", "filter", "what-if")
        for workload in self.chosen(self.real + self.micro[:1]):
            run.heapprof(workload)
            totals = run.report()["totals"]
            millions = (totals["allocations"] + totals["frees"]) / 1e6
            timings = run.fastest(lambda: run.analyze("--from", "1ns"),
                                  lambda: run.analyze("--what-if"))
            show(workload.name, f"{millions:.1f}",
                 *(f"{millions / timing.wall_s:.1f}" for timing in timings))

    def process(self) -> None:
        run, count = self.runner, self.size(500)
        many, none = (own_workload("", "scale", "processes", n) for n in (count, 0))
        plain_none, plain, ours_none, ours = run.fastest(
            lambda: run.plain(none), lambda: run.plain(many),
            lambda: run.heapprof(none), lambda: run.heapprof(many))
        run.report()
        heading(f"Each further process, of {count} runs of /bin/true", "plain ms", "added ms")
        for label, clock in (("wall", "wall_s"), ("CPU", "cpu_s")):
            plain_ms, ours_ms = ((getattr(more, clock) - getattr(fewer, clock)) * 1000 / count
                                 for more, fewer in ((plain, plain_none), (ours, ours_none)))
            show(label, f"{plain_ms:.3f}", f"{ours_ms - plain_ms:.3f}")

    def span(self) -> None:
        run = self.runner
        pairs, spans = (own_workload("", "spans", kind, self.size(10000000))
                        for kind in ("malloc", "span"))
        ways: dict[str, Callable[[], Timing]] = {
            "malloc/free": lambda: run.plain(pairs),
            "no library": lambda: run.plain(spans),
            "stopped": lambda: run.heapprof(spans, HEAPPROF_START="0"),
            "recording": lambda: run.heapprof(spans),
        }
        times_ns = [float(timing.stdout) for timing in run.fastest(*ways.values())]
        run.report()
        heading("A span's begin and end, against a plain malloc and free", "ns", "pairs")
        for name, time_ns in zip(ways, times_ns):
            show(name, f"{time_ns:.1f}", f"{time_ns / times_ns[0]:.2f}")
        count = self.size(20000)
        outside, inside = (own_workload("", "scale", shape, count)
                           for shape in ("starts", "starts-in-span"))
        timings = run.fastest(lambda: run.plain(outside), lambda: run.heapprof(outside),
                              lambda: run.heapprof(inside))
        heading("Starting a thread, and joining it", "wall us", "CPU us")
        for name, timing in zip(("unprofiled", "no span", "in a span"), timings):
            show(name, *(f"{1e6 * time_s / count:.1f}" for time_s in (timing.wall_s, timing.cpu_s)))

    def footprint(self) -> None:
        run = self.runner

        def scale(shape: str, count: int) -> Workload:
            return own_workload("", "scale", shape, count)

        heading("The profiler's own memory, and its CPU time while the program is idle", "each")
        blocks = self.size(5000000)
        few, many = (run.heapprof(scale("blocks", n)).recorder_bytes for n in (blocks, 2 * blocks))
        show("live block", f"{(many - few) / blocks:.1f} B")
        threads = self.size(1000)
        plain, ours = run.plain(scale("threads", threads)), run.heapprof(scale("threads", threads))
        added_bytes = 1024 * (int(ours.stdout) - int(plain.stdout))
        show("thread", f"{added_bytes / threads / 1024:.0f} KiB")
        idle_s = 0.1 if self.small else 10
        short, long = (run.heapprof(Workload("", ["sleep", str(s)])) for s in (idle_s, 2 * idle_s))
        show("idle second", f"{(long.cpu_s - short.cpu_s) / idle_s * 1000:.2f} ms")

    def rings(self) -> None:
        run = self.runner
        heading("The recorder alone: its threads' CPU time for an event, and the main one's rate",
                "main ns", "writer ns", "M events/s")
        for count in (1, 2, 16, 64):
            outputs = [run.time([run.build / "bench_rings", count, self.size(20000000)]).stdout
                       for _ in range(run.runs)]
            main_ns, writer_ns = min(tuple(map(float, output.split())) for output in outputs)
            show(f"{count} ring{'s' * (count > 1)}", f"{main_ns:.1f}", f"{writer_ns:.1f}",
                 f"{1000 / main_ns:.0f}")

    def scaling(self) -> None:
        run = self.runner
        heading("Ten times as many: time, and the recorder's memory",
                "count", "wall s", "MiB", "10x: plain", "wall", "CPU", "memory")
        counts = {"events": 5000000, "blocks": 1000000, "threads": 100, "stacks": 100000,
                  "spans": 2000000}
        for shape, count in counts.items():
            few, many = (own_workload("", "scale", shape, self.size(count) * n) for n in (1, 10))
            plain_one, plain_ten, one, ten = run.fastest(
                lambda: run.plain(few), lambda: run.plain(many),
                lambda: run.heapprof(few), lambda: run.heapprof(many))
            run.report()
            show(shape, f"{self.size(count):,}", f"{one.wall_s:.3f}",
                 f"{one.recorder_bytes / MIB:.1f}", f"{plain_ten.wall_s / plain_one.wall_s:.1f}x",
                 f"{ten.wall_s / one.wall_s:.1f}x",
                 f"{ten.cpu_s / one.cpu_s:.1f}x", f"{ten.recorder_bytes / one.recorder_bytes:.1f}x")

    def analysis(self) -> None:
        bench_analysis.analysis(self.runner, self.size, heading, show)

    def inspect(self) -> None:
        bench_inspect.inspection(self.runner, self.size, heading, show)

    def fields(self) -> None:
        bench_inspect.fields(self.runner, self.size, heading, show)

    def allocators(self) -> None:
        bench_allocators.allocators(self.runner, self.size, heading, show)

    def push(self) -> None:
        bench_push.push(self.runner, self.size, heading, show)

    def attach(self) -> None:
        bench_attach.attach(self.runner, self.size, heading, show)

    def snapshot(self) -> None:
        bench_snapshot.snapshot(self.runner, self.size, heading, show)

    def billion(self) -> None:
        run, blocks = self.runner, self.size(500000000)
        timing = run.heapprof(own_workload("", "scale", "events", blocks),
                              HEAPPROF_MAX_SIZE="64MiB")
        totals, file_bytes = run.report()["totals"], run.profile.stat().st_size
        expected = {"allocations": blocks, "frees": blocks, "allocated_bytes": 16 * blocks,
                    "peak_bytes": 16 * 256, "live_bytes": 0}
        if any(totals[key] != figure for key, figure in expected.items()) or file_bytes > 64 * MIB:
            sys.exit(f"bench: a file of {file_bytes} bytes holds {totals}, not {expected}")
        heading(f"{2 * blocks:,} events under a 64 MiB bound, with exact totals",
                "wall s", "CPU s", "file MiB", "memory MiB", "report s")
        show("billion", f"{timing.wall_s:.1f}", f"{timing.cpu_s:.1f}", f"{file_bytes / MIB:.1f}",
             f"{timing.recorder_bytes / MIB:.1f}", f"{run.analyze().wall_s:.3f}")


GROUPS = [Bench.sampled, Bench.build, Bench.server, Bench.report, Bench.replay, Bench.process,
          Bench.span, Bench.footprint, Bench.rings, Bench.allocators, Bench.inspect, Bench.fields,
          Bench.scaling, Bench.analysis, Bench.push, Bench.attach, Bench.snapshot, Bench.billion]
DEFAULT_ROWS = ["real", "others", "micro", "sampled", "build", "server", "report", "replay",
                "process", "span", "footprint", "rings", "allocators", "attach", "inspect",
                "fields", "snapshot"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("rows", nargs="*", default=DEFAULT_ROWS, help="rows or workloads to run")
    parser.add_argument("--build", type=Path, default=Path("build"), help="the build folder")
    parser.add_argument("--runs", type=int, default=3, help="runs of each measurement (3)")
    parser.add_argument("--small", action="store_true", help="tiny inputs, to test the benchmark")
    options = parser.parse_intermixed_args()
    if not (options.build / "libheapprof.so").exists():
        parser.error(f"no libheapprof.so in {options.build}: run make first")
    if options.runs < 1:
        parser.error("--runs must be at least 1")

    with tempfile.TemporaryDirectory(prefix="heapprof-bench-") as folder:
        bench = Bench(Runner(options.build, Path(folder), options.runs), set(options.rows),
                      options.small)
        known = {*DEFAULT_ROWS, *(group.__name__ for group in GROUPS),
                 *(workload.name for workload in bench.real + bench.others + bench.micro)}
        if unknown := bench.names - known:
            parser.error(f"no row named {', '.join(sorted(unknown))}; --help lists them")
        cores = len(os.sched_getaffinity(0))
        print(f"{cores} cores, load {os.getloadavg()[0]:.1f}, best of {options.runs}")
        bench.overhead()
        for group in GROUPS:
            if group.__name__ in bench.names:
                group(bench)


if __name__ == "__main__":
    main()
