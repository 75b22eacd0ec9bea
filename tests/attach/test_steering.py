"""heapprof --control PROFILE COMMAND, on a preloaded program that is idle meanwhile."""
import concurrent.futures
import contextlib

import pytest

from conftest import LIBRARY, SCRATCH, Run, compile_program, execute, unshare
from running import as_nobody, control, figures, public_build, started


@contextlib.contextmanager
def preloaded(folder, prefix=(), **variables):
    run = Run(folder / "p.sqlite")
    with started(*prefix, "env", f"LD_PRELOAD={LIBRARY}", compile_program("requests.c"),
                 env={"HEAPPROF_OUT": run.profile, **variables}) as program:
        program.ask(".")
        yield program, run
        program.finish()


def test_only_what_happens_between_start_and_stop_counts(tmp_path):
    with preloaded(tmp_path, HEAPPROF_START=0) as (program, run):
        program.ask("ac")
        for first in ("ac", "ca"):
            control(run, "start")
            program.ask(first)
            control(run, "stop")
            program.ask(first)
    assert figures(run, "serve", "allocations") == (2000,)
    assert figures(run, "copy", "copies") == (20,)
    assert all("was stopped for" in warning for warning in run.json()["warnings"])


def test_a_realloc_right_after_a_stop_still_frees_its_block(tmp_path):
    with preloaded(tmp_path) as (program, run):
        program.ask("a")
        control(run, "stop")
        program.ask("r")
    assert figures(run, "serve", "allocations", "live_bytes") == (1000, 0)
    assert figures(run, "grow", "allocations") == (0,)


def test_children_follow_a_start(tmp_path):
    with preloaded(tmp_path, HEAPPROF_START=0) as (program, run):
        program.ask("ke")
        control(run, "start")
        program.ask("ke")
    assert figures(run, "serve", "allocations") == (2000,)


def test_a_flush_and_a_mark_are_in_the_file_on_return(tmp_path):
    with preloaded(tmp_path) as (program, run):
        program.ask("a")
        control(run, "flush")
        assert figures(run, "serve", "allocations") == (1000,)
        control(run, "mark", "warmed up")
        assert run.sql("SELECT name FROM marks") == [("warmed up",)]
        program.ask("a")
    assert run.json("--at", "warmed up")["totals"]["live_bytes"] == 300_000


def test_commands_sent_at_once_take_turns(tmp_path):
    names = [str(number) for number in range(6)]
    with preloaded(tmp_path) as (_, run), concurrent.futures.ThreadPoolExecutor(6) as senders:
        list(senders.map(lambda name: control(run, "mark", name), names))
    assert sorted(name for name, in run.sql("SELECT name FROM marks")) == names


def test_detach_finishes_the_file_and_the_program_runs_on(tmp_path):
    with preloaded(tmp_path) as (program, run):
        program.ask("a")
        control(run, "detach")
        assert run.json()["state"] == "complete"
        program.ask("afke")
        assert "no run is writing" in control(run, "flush", status=2).stderr
    assert figures(run, "serve", "allocations", "live_bytes") == (1000, 300_000)


def test_a_run_in_another_ipc_namespace_is_reached(tmp_path):
    with preloaded(tmp_path, unshare("--ipc")) as (_, run):
        control(run, "mark", "here")
    assert run.sql("SELECT name FROM marks") == [("here",)]


@pytest.mark.parametrize("mode", [0o600, 0o666])
def test_another_user_cannot_steer(mode):
    folder = SCRATCH / f"steered-{mode}"
    folder.mkdir(0o755)
    launcher = [*as_nobody(), public_build() / "heapprof"]
    with preloaded(folder) as (program, run):
        run.profile.chmod(mode)
        done = execute(*launcher, "--control", run.profile, "stop", status=2)
        assert "only its owner and root" in done.stderr
        program.ask("a")
    assert figures(run, "serve", "allocations") == (1000,)


@pytest.mark.parametrize("words, complaint", [
    ([], "needs a command"), (["strat"], 'did you mean "start"'), (["mark"], "needs a NAME"),
    (["mark", "a", "b"], "takes one NAME"), (["mark", "x" * 256], "at most 255 bytes"),
    (["stop", "now"], "takes nothing"), (["stop"], "No such file")])
def test_a_bad_command_is_explained(tmp_path, words, complaint):
    assert complaint in control(Run(tmp_path / "p.sqlite"), *words, status=2).stderr
