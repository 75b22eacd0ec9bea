"""The benchmark's rows on inspections, beside a preloaded LeakSanitizer."""
from typing import Callable

from bench_runner import Runner, own_workload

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
