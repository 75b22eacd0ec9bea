"""The `analysis` rows of bench.py: how the cost of each analysis grows with its input."""
import dataclasses
import sys
from typing import Callable

from bench_runner import Runner, own_workload

MIB = 1 << 20
Options = tuple[str, ...]

ANALYSES: dict[str, Options] = {
    "text": (),
    "html": ("--format", "html"),
    "json": ("--format", "json"),
    "--site": ("--site", "1", "--metric", "allocated"),
    "--what-if": ("--what-if",),
    "--from": ("--from", "1ns"),
    "--thread": ("--thread", "1"),
    "--diff": ("--diff", "profile.sqlite"),
    **{name: ("--format", name)
       for name in ("folded", "svg", "pprof", "dhat", "massif", "speedscope", "chrome")},
}
BUDGETS: dict[str, Options] = {
    "write": ("--write-budgets",),
    "held": ("--budgets", "held.txt"),
    "broken": ("--budgets", "broken.txt"),
    "misspelt": ("--budgets", "misspelt.txt"),
}
MAPPINGS: dict[str, Options] = {
    "text": (),
    "html": ANALYSES["html"],
    "--site": ("--site", "1", "--metric", "mapped"),
    "--from": ANALYSES["--from"],
    "dhat": ("--format", "dhat", "--metric", "mapped"),
}
TAGS: dict[str, Options] = {
    "text": (),
    "--by tag": ("--by", "tag:id", "--metric", "allocated"),
    "--tag": ("--tag", "id=1"),
}

# The shape of workloads/scale.c, the smaller count, and what is asked of its profile.
INPUTS = [("blocks", 1000000, ANALYSES), ("stacks", 30000, ANALYSES), ("spans", 200000, ANALYSES),
          ("mappings", 10000, MAPPINGS), ("budgets", 1500, BUDGETS), ("tags", 100000, TAGS)]


@dataclasses.dataclass
class Cost:
    cpu_s: float
    memory_bytes: int


def measure(run: Runner, options: Options) -> Cost:
    """GNU time gives the memory, since a child of Python starts with Python's own peak."""
    command = ["time", "-o", "memory", "-f", "%M", str(run.build / "heapprof-analyze"),
               str(run.profile), *map(str, options)]
    # Status 1 is a broken budget, which is one of the cases.
    timings = [run.time(["sh", "-c", '"$@" >/dev/null; [ $? -le 1 ]', "sh", *command])
               for _ in range(run.runs)]
    return Cost(min(timing.cpu_s for timing in timings),
                1024 * int((run.folder / "memory").read_text().split()[-1]))


def write_budget_files(run: Runner, count: int) -> None:
    held = run.analyze("--write-budgets").stdout
    if held.count("parse: ") != count // 2:
        sys.exit(f"bench: --write-budgets gave no budget for each of {count} spans")
    (run.folder / "held.txt").write_text(held)
    (run.folder / "broken.txt").write_text(held.replace("allocations <= 2", "allocations <= 0"))
    (run.folder / "misspelt.txt").write_text(held.replace("parse: ", "prase: "))


def costs(run: Runner, shape: str, count: int, analyses: dict[str, Options]) -> dict[str, Cost]:
    run.heapprof(own_workload("", "scale", shape, count),
                 HEAPPROF_MMAP=str(int(shape == "mappings")))
    run.report()
    if shape == "budgets":
        write_budget_files(run, count)
    return {name: measure(run, options) for name, options in analyses.items()}


def analysis(run: Runner, size: Callable[[int], int], heading: Callable[..., None],
             show: Callable[..., None]) -> None:
    for shape, full_count, analyses in INPUTS:
        count = size(full_count)
        few, many = (costs(run, shape, count * times, analyses) for times in (1, 10))
        heading(f"Analysis of {10 * count:,} {shape}, and its cost against that of a tenth as many",
                "CPU s", "MiB", "10x: CPU", "memory", "CPU / text")
        for name, cost in many.items():
            show(name, f"{cost.cpu_s:.3f}", f"{cost.memory_bytes / MIB:.1f}",
                 f"{cost.cpu_s / max(few[name].cpu_s, 1e-6):.1f}x",
                 f"{cost.memory_bytes / few[name].memory_bytes:.1f}x",
                 f"{cost.cpu_s / max(many['text'].cpu_s, 1e-6):.1f}x" if "text" in many else "")
