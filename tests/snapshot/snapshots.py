"""What the tests of snapshots and of core files share."""
import contextlib
import resource
import signal
from pathlib import Path

import pytest

from conftest import LAUNCHER, Run, compile_program, execute
from running import started


def take(folder, option, subject, name="p.sqlite", launcher=(LAUNCHER,), **options):
    done = execute(*launcher, option, subject, "-o", folder / name, **options)
    return Run(folder / name, done.stdout, done.stderr, done.returncode)


def snapshot(folder, pid, **options):
    return take(folder, "--snapshot", pid, **options)


def inspection(run):
    [found] = run.json()["inspections"]
    return found


def was_copied(run):
    return not any("stood still" in note for note in inspection(run)["notes"])


@contextlib.contextmanager
def unprepared(*flags, prefix=(), program=None, **options):
    """Gives unprepared.c once its heap is filled. It must end well, and have seen no child."""
    with started(*prefix, program or compile_program("unprepared.c", *flags), **options) as running:
        running.ask(".")
        yield running
        running.ask(".")
        running.finish()


def kernel_core(folder, letters="", program=None, most_bytes=resource.RLIM_INFINITY, kinds="33"):
    """Has unprepared.c abort, and returns its core. `kinds` is its coredump_filter."""
    pattern = Path("/proc/sys/kernel/core_pattern").read_text()
    if pattern[0] in "|/@" or resource.getrlimit(resource.RLIMIT_CORE)[1] != resource.RLIM_INFINITY:
        pytest.skip("this system writes no whole core to a process's own folder")
    cores = folder / "cores"
    cores.mkdir()
    with started(program or compile_program("unprepared.c"), cwd=cores) as running:
        resource.prlimit(running.pid, resource.RLIMIT_CORE, (most_bytes, resource.RLIM_INFINITY))
        Path(f"/proc/{running.pid}/coredump_filter").write_text(f"0x{kinds}")
        running.ask("." + letters)
        running.stdin.write(b"a")
        assert running.wait(120) == -signal.SIGABRT
    [core] = cores.iterdir()
    return core
