"""A limit holds only on evidence that every process was followed to its end, and an ordinary run
gives that evidence. TREE_SEEDS=2000 searches more trees than a test run has time for."""
import contextlib
import dataclasses
import functools
import json
import os
import random
import sqlite3

import pytest

from conftest import (LAUNCHER, LIBRARY, Run, analyze, compile_program, execute, finished, need,
                      record, record_until_flushed, unshare)

SEEDS = range(int(os.environ.get("TREE_SEEDS", 40)))
PEAK, LEAKED = "peak <= 2 MB", "leaked <= 0"

# The letters of process_tree.c. A capital hides something from the profile.
STARTS = {"f": "fork", "r": "raw fork", "e": "fork and exec", "d": "daemon", "v": "vfork",
          "s": "posix_spawn", "y": "system", "p": "popen", "g": "raw clone and execve",
          "x": "exec in place",
          "T": "a static program", "C": "no environment", "O": "its own HEAPPROF_OUT",
          "Y": "system with no environment", "G": "raw clone and execve with no environment",
          "E": "exec in place with no environment", "X": "the same, raw", "Z": "raw exec in place"}
IN_PLACE = "xEXZ"
COLLECTS = {"w": "waitpid", "i": "waitid", "n": "never", "r": "raw wait4"}
ENDS = {"e": "exit", "u": "_exit", "q": "quick_exit", "k": "SIGKILL", "R": "raw exit_group"}


@dataclasses.dataclass
class Node:
    start: str
    collect: str
    end: str
    children: list
    is_planted: bool = False

    def __str__(self):
        letters = self.start + self.collect + "-P"[self.is_planted] + self.end
        return f"[{letters}{''.join(map(str, self.children))}]"

    def walk(self):
        return [self] + [node for child in self.children for node in child.walk()]


def random_tree(chance, hides, start="s", depth=0, may_be_killed=True):
    def pick(letters):
        return chance.choice([each for each in letters
                              if each.islower() or (hides and chance.random() < 0.5)])
    collect = pick("wi" if start == "g" and not hides else COLLECTS if hides else "win")
    if start not in IN_PLACE:
        # Before Linux 6.15, only a parent that collects it learns that a process was killed.
        may_be_killed = hides or depth == 0 or (collect != "n" and start not in "dyp")
    starts = [pick(STARTS) for _ in range(chance.randint(depth == 0, 3 - depth))]
    # What a killed process did by raw system calls cannot be known: see docs/limits.md.
    may_be_killed &= start != "X" and "G" not in starts
    starts = [each for each in starts if each not in IN_PLACE] + [
        each for each in starts if each in IN_PLACE][:1]
    children = [random_tree(chance, hides, each, depth + 1, may_be_killed) for each in starts]
    return Node(start, collect, pick(ENDS if may_be_killed else "euqR"), children)


def verdicts(run, *options):
    done = analyze(run.profile, "--format", "json", *options, status=None)
    found = json.loads(done.stdout)["budgets"]
    assert done.returncode == any(each["status"] != "held" for each in found)
    return found


def verdict(run, budget, *options):
    [one] = verdicts(run, "--budget", budget, *options)
    return one


def launch(folder, *command, **options):
    """Returns once every process has ended: `cat` waits for all that have its pipe."""
    done = execute("sh", "-c", '"$@" | cat', "sh", LAUNCHER, "-q", "-o", "run.sqlite", *command,
                   cwd=folder, **options)
    run = Run(folder / "run.sqlite", done.stdout, done.stderr)
    finished(run)
    return run


def act_out(folder, tree, inspects=False):
    program = compile_program("process_tree.c")
    run = launch(folder, *["--inspect"] * inspects, program, program, static_build(), tree)
    return verdicts(run, "--budget", f"{PEAK}, {LEAKED}" if inspects else PEAK)


@functools.lru_cache(maxsize=None)
def static_build():
    """Under a name of its own, as another program has."""
    built = compile_program("process_tree.c", "-static")
    return built.rename(built.with_name("static_tree"))


@pytest.mark.parametrize("seed", SEEDS)
def test_no_limit_holds_over_a_tree_with_a_loss_somewhere(seed, tmp_path):
    chance = random.Random(seed)
    tree = random_tree(chance, hides=True)
    chance.choice(tree.walk()).is_planted = True
    statuses = [each["status"] for each in act_out(tmp_path, tree, inspects=seed % 2)]
    assert statuses and "held" not in statuses, str(tree)


@pytest.mark.parametrize("seed", SEEDS)
def test_limits_hold_over_a_tree_that_hides_and_loses_nothing(seed, tmp_path):
    tree = random_tree(random.Random(seed), hides=False)
    found = act_out(tmp_path, tree, inspects=seed % 2)
    assert {(each["status"], each["reason"]) for each in found} == {("held", None)}, str(tree)


@pytest.mark.parametrize("start, collect", [
    (start, collect) for start in STARTS for collect in (COLLECTS if start in "gG" else "w")])
def test_each_way_to_start_the_one_child_that_loses_memory(start, collect, tmp_path):
    """In a random tree, one hidden process can make up for another that goes unnoticed."""
    [one] = act_out(tmp_path, f"[sw-e[{start}{collect}Pe]]")
    is_followed = start.islower() and collect in "wi"
    assert one["status"] == "broken" if is_followed else one["status"] != "held"


@pytest.mark.parametrize("tree", ["[sw-e[TwPe[xw-e]]]", "[sw-e[fw-e[Gr-e[fwPe]][xw-e]]]"])
def test_a_program_between_two_that_are_followed_is_missed(tree, tmp_path):
    assert act_out(tmp_path, tree)[0]["status"] == "unmeasured"


@pytest.mark.parametrize("child, status", [("[sw-e][vi-e][fw-u][yw-e]", "held"),
                                           ("[CwPe]", "unmeasured"), ("[GwPe]", "unmeasured")])
def test_children_in_another_pid_namespace_are_accounted_for(child, status, tmp_path):
    program = compile_program("process_tree.c")
    run = launch(tmp_path, *unshare("--pid", "--fork"), program, program, "", f"[sw-e{child}]")
    assert verdict(run, PEAK)["status"] == status


@pytest.mark.parametrize("script", [
    "exec sh -c 'exec true'", "yes | head -1", "./no-interpreter; env ./no-interpreter",
    "no-such-command; (true &); echo $(true); wait", "timeout 60 true", "make -s -j2"])
@pytest.mark.parametrize("shell", ["sh", "bash"])
def test_an_ordinary_script_is_measured(shell, script, tmp_path):
    (tmp_path / "no-interpreter").write_text("true\n")
    (tmp_path / "no-interpreter").chmod(0o755)
    (tmp_path / "Makefile").write_text("all: a b\na:\n\ttrue\nb:\n\t-no-such-command\n\ttrue; :\n")
    assert verdict(launch(tmp_path, need(shell), "-c", script), PEAK)["reason"] is None


def test_children_from_before_the_run_are_no_part_of_it(tmp_path):
    script = f"env true; sleep 1 & exec env LD_PRELOAD={LIBRARY} HEAPPROF_OUT=run.sqlite true"
    execute("sh", "-c", script, cwd=tmp_path)
    assert verdict(Run(tmp_path / "run.sqlite"), PEAK)["status"] == "held"


def last_words(folder, *options):
    return launch(folder, *options[:-1], compile_program("last_words.c"), options[-1])


def test_a_child_on_musl_is_missed(tmp_path):
    program = compile_program("process_tree.c", compiler="musl-gcc")
    run = launch(tmp_path, "sh", "-c", f"{program} - - [swPe]; :")
    assert "could not join" in verdict(run, PEAK)["reason"]


@pytest.mark.parametrize("way", ["killed-children", "inspects"])
def test_children_that_never_join_and_the_shims_own_hide_nothing(way, tmp_path):
    assert verdict(last_words(tmp_path, "--inspect", way), LEAKED)["reason"] is None


@pytest.mark.parametrize("way", ["raw-exec", "raw-child"])
def test_a_raw_system_call_is_noticed_though_the_process_is_killed_later(way, tmp_path):
    assert "raw system call" in verdict(last_words(tmp_path, "--inspect", way), PEAK)["reason"]


def test_what_is_lost_before_an_exec_is_found(tmp_path):
    run = last_words(tmp_path, "--inspect", "exec")
    assert [each["cause"] for each in run.json()["inspections"]] == ["exec", "exit"]
    assert verdict(run, LEAKED)["actual"] == 99 * 100000


@pytest.mark.parametrize("way, cause", [("named-exit", "call"), ("failed-exec", "exec")])
def test_an_inspection_before_a_kill_is_not_the_last_word(way, cause, tmp_path):
    run = last_words(tmp_path, "--inspect", way)
    [only] = run.json()["inspections"]
    assert only["cause"] == cause
    assert "ended without an inspection" in verdict(run, LEAKED)["reason"]
    assert verdict(run, LEAKED, "--inspection", only["name"])["status"] == "held"
    edit(run, "ALTER TABLE inspections DROP COLUMN cause; PRAGMA user_version = 2")
    assert verdict(run, LEAKED)["status"] == "unmeasured"


def test_memory_that_could_not_be_read_leaves_leaks_unmeasured(tmp_path):
    run = launch(tmp_path, "--inspect", compile_program("hiding_places.c"), "unreadable")
    assert "protected memory" in verdict(run, "leaked <= 1 GiB")["reason"]


def edit(run, script):
    with contextlib.closing(sqlite3.connect(run.profile)) as database:
        database.executescript(script)


def test_every_use_of_a_budget_needs_the_evidence(tmp_path):
    run = record(tmp_path, "true")
    assert verdict(run, PEAK)["status"] == "held"
    edit(run, "UPDATE processes SET is_followed_to_end = NULL")
    reason = "not followed to its end"
    assert reason in verdict(run, PEAK)["reason"]
    assert reason in analyze(run.profile, "--write-budgets", status=2).stderr
    for options in (["--budget", PEAK], ["--diff", run.profile, "--max-increase", "peak <= 5%"]):
        assert reason in analyze(run.profile, "--format", "junit", *options, status=1).stdout


@pytest.mark.parametrize("command, reason, span_status", [("detach", "detach", "unmeasured"),
                                                          ("stop", "--control stop", "held")])
def test_a_run_that_is_cut_short_from_outside(command, reason, span_status, tmp_path):
    with record_until_flushed(tmp_path, compile_program("last_words.c"), "wait",
                              env={"HEAPPROF_INSPECT": 1}) as run:
        execute(LAUNCHER, "--control", run.profile, "inspect")
        execute(LAUNCHER, "--control", run.profile, command)
    assert all(reason in verdict(run, limit)["reason"] for limit in (PEAK, LEAKED))
    assert verdict(run, f"work: {PEAK}")["status"] == span_status
    if command == "detach":
        assert verdict(run, PEAK, "--to", "end")["status"] == "held"
        assert verdict(run, LEAKED, "--inspection", "request")["status"] == "held"


def test_a_stop_by_the_program_is_told_by_the_report_and_by_each_verdict(tmp_path):
    run = last_words(tmp_path, "--budget", PEAK, "stop")
    assert "for which recording was stopped" in run.stderr
    assert any("recording was stopped for" in line for line in run.json()["warnings"])
    assert verdict(run, PEAK)["stopped_ns"] > 10 ** 9  # of its 2 s
    assert "stopped_ns" not in verdict(run, f"work: {PEAK}")
