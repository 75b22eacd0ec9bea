"""The benchmark's rows on inspections, beside a preloaded LeakSanitizer."""
import dataclasses
from typing import Callable

from bench_runner import Runner, Timing, Workload, own_workload

Row = Callable[..., None]
GIB = 1 << 30


def expect_the_leak(run: Runner) -> None:
    if run.report()["totals"].get("leaked_bytes") != 1000:
        raise SystemExit("bench: the inspection did not find exactly the lost block")


def inspection(run: Runner, size: Callable[[int], int], heading: Row, show: Row) -> None:
    heading("A run with one list of so many live blocks, inspected at its exit",
            "plain s", "LSan s", "ours s", "wall", "CPU", "more B each")
    for blocks in map(size, (500000, 5000000, 10000000)):
        work = own_workload("list", "linked", blocks, 32)
        plain, peer, recorded, ours = run.fastest(
            lambda: run.plain(work),
            lambda: run.plain(work, LD_PRELOAD="liblsan.so.0", LSAN_OPTIONS="exitcode=0"),
            lambda: run.heapprof(work), lambda: run.heapprof(work, HEAPPROF_INSPECT="1"))
        expect_the_leak(run)
        show(f"{blocks:,}", f"{plain.wall_s:.3f}", f"{peer.wall_s:.3f}",
             f"{ours.wall_s:.3f}", f"{ours.wall_s / peer.wall_s:.2f}x",
             f"{ours.cpu_s / max(peer.cpu_s, 1e-6):.2f}x",
             f"{(ours.recorder_bytes - recorded.recorder_bytes) / blocks:.0f}")

    heading("What one inspection and --inspect-at peak add to a run that grows to so many blocks",
            "one s", "peak s", "wall", "CPU")
    for blocks in map(size, (500000, 5000000)):
        work = own_workload("list", "linked", blocks, 32)
        recorded, one, peak = run.fastest(
            lambda: run.heapprof(work), lambda: run.heapprof(work, HEAPPROF_INSPECT="1"),
            lambda: run.heapprof(work, HEAPPROF_INSPECT_AT="peak"))
        # The last run has the inspection at the exit too.
        one_s, peak_s = max(one.wall_s - recorded.wall_s, 1e-6), peak.wall_s - one.wall_s
        show(f"{blocks:,}", f"{one_s:.3f}", f"{peak_s:.3f}", f"{peak_s / one_s:.2f}x",
             f"{(peak.cpu_s - one.cpu_s) / max(one.cpu_s - recorded.cpu_s, 1e-6):.2f}x")

    heading("The pause of a program that inspects itself, by the size of its blocks",
            "GiB", "ms", "ms a GiB")
    for block_bytes in (200, 65536):
        blocks = max(size(GIB) // block_bytes, 1)
        work = own_workload("pause", "linked", blocks, block_bytes, "inspect")
        pause_ms = min(float(run.heapprof(work, HEAPPROF_INSPECT="1").stdout)
                       for _ in range(run.runs))
        expect_the_leak(run)
        heap_gib = blocks * block_bytes / GIB
        show(f"{block_bytes:,} B", f"{heap_gib:.2f}", f"{pause_ms:.1f}",
             f"{pause_ms / heap_gib:.0f}")


def fields(run: Runner, size: Callable[[int], int], heading: Row, show: Row) -> None:
    """An inspection without fields, types and waste is the one that HEAPPROF_TYPES=0 gives."""
    blocks = size(2000000)
    full = {"HEAPPROF_INSPECT": "1"}
    bare = {**full, "HEAPPROF_TYPES": "0"}
    containers = Workload("containers", ["./owning", blocks],
                          prepare="g++ -O2 -g -I. owning.cpp -o owning")

    def only_leaks(work: Workload) -> Timing:
        run.profile.unlink(missing_ok=True)
        return run.plain(work, str(run.build / "heapprof"), "-q", "-o", str(run.profile),
                         "--budget", "leaked <= 1000")

    heading(f"What an inspection adds to a run with {blocks:,} live blocks: without fields, types"
            " and waste, with them, and under a limit on leaked",
            "without s", "with s", "wall", "CPU", "leaked s")
    for work in (own_workload("list", "linked", blocks, 32), containers):
        recorded, without, whole, gate = run.fastest(
            lambda: run.heapprof(work), lambda: run.heapprof(work, **bare),
            lambda: run.heapprof(work, **full), lambda: only_leaks(work))
        expect_the_leak(run)
        without_s = max(without.wall_s - recorded.wall_s, 1e-6)
        whole_s = whole.wall_s - recorded.wall_s
        show(work.name, f"{without_s:.3f}", f"{whole_s:.3f}", f"{whole_s / without_s:.2f}x",
             f"{(whole.cpu_s - recorded.cpu_s) / max(without.cpu_s - recorded.cpu_s, 1e-6):.2f}x",
             f"{gate.wall_s - recorded.wall_s:.3f}")

    heading("The pause of that inspection", "without ms", "with ms")
    pausing = dataclasses.replace(containers, command=[*containers.command, "inspect"])
    rounds = [[float(run.heapprof(pausing, **env).stdout) for env in (bare, full)]
              for _ in range(run.runs)]
    show("pause", *(f"{min(pauses_ms):.1f}" for pauses_ms in zip(*rounds)))
