"""What the tests of snapshots and of core files share."""
import contextlib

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
