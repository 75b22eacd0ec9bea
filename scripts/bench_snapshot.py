"""The `snapshot` rows of bench.py: a snapshot's pause, time and memory, beside gcore."""
import subprocess
import sys
from typing import Callable

from bench_runner import Runner, own_workload

CHUNK_BYTES = 112  # what glibc takes for each block of standing.c


def standstill_s(program: "subprocess.Popen[bytes]") -> float:
    """The longest since the last call, as the program itself has measured it."""
    assert program.stdin is not None and program.stdout is not None
    program.stdin.write(b"?")
    return int(program.stdout.readline()) / 1e9


def measure(run: Runner, program: "subprocess.Popen[bytes]") -> tuple[float, float, float]:
    """gcore's time, and the pause and the time of a snapshot."""
    def timed(*command: str) -> float:
        # Not Runner.time, which would wait for the program as for an orphan.
        done = subprocess.run(["/usr/bin/time", "-f", "%e", *command], cwd=run.folder, check=True,
                              capture_output=True, text=True)
        return max(float(done.stderr.split()[-1]), 0.01)

    peer_s = timed("gcore", "-o", "core", str(program.pid))
    (run.folder / f"core.{program.pid}").unlink()
    standstill_s(program)
    ours_s = timed(str(run.build / "heapprof"), "-q", "-o", str(run.profile), "--snapshot",
                   str(program.pid))
    return peer_s, standstill_s(program), ours_s


def snapshot(run: Runner, size: Callable[[int], int], heading: Callable[..., None],
             show: Callable[..., None]) -> None:
    heading("A snapshot of so many blocks: its pause and its time, as shares of gcore's time",
            "gcore s", "pause ms", "ours s", "pause", "time", "heap MiB", "our MiB")
    run.plain(own_workload("", "standing"))
    for blocks in map(size, (500000, 5000000)):
        with subprocess.Popen(["./standing", str(blocks)], cwd=run.folder, bufsize=0,
                              stdin=subprocess.PIPE, stdout=subprocess.PIPE) as program:
            standstill_s(program)
            runs = [measure(run, program) for _ in range(run.runs)]
        peer_s, pause_s, ours_s = (min(times) for times in zip(*runs))
        report = run.report()
        if abs(report["inspections"][0]["allocator"]["used_blocks"] - blocks) > 10:
            sys.exit("bench: the snapshot did not find the blocks")
        show(f"{blocks:,}", f"{peer_s:.2f}", f"{pause_s * 1e3:.1f}", f"{ours_s:.2f}",
             f"{pause_s / peer_s:.2f}x", f"{ours_s / peer_s:.2f}x",
             f"{blocks * CHUNK_BYTES >> 20}", f"{report['profiler']['recorder_bytes'] >> 20}")
