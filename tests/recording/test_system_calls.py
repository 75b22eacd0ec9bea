"""The table of system calls in docs/limits.md, held to the code.

A new call goes into that table, and nothing here needs to change. If the second column of its row
is a setting such as `HEAPPROF_MMAP=1`, the call is allowed only in a run with that setting, and
such a run is tried. Any other row is compared with the sources alone.
"""
import re

import pytest

from conftest import (LAUNCHER, LIBRARY, ROOT, SANITIZED, Run, analyze, compile_program, execute,
                      inclusive, need, source_of)
from filters import call_numbers, filtered

ALWAYS, LAUNCHED, INSPECTED = "Always", "Under the launcher", "HEAPPROF_INSPECT=1"
DENIED_TO_SERVICES = "mincore setrlimit setpriority sched_setaffinity chown fchown fchownat".split()


def documented():
    """The calls of the table, by when they are made."""
    section = (ROOT / "docs/limits.md").read_text().split("## System calls")[1].split("\n## ")[0]
    calls = {}
    for when, names in re.findall(r"^\|[^|]+\| ([^|]+) \| (`.+) \|$", section, re.MULTILINE):
        calls.setdefault(when.strip("`"), set()).update(re.findall(r"`(\w+)`", names))
    return calls


def program():
    return [compile_program("services.c"), "everything",
            compile_program("services.c", "-DPLUGIN", "-shared", "-fPIC")]


def profiler(when):
    """The start of a command that records to p.sqlite."""
    if when == LAUNCHED:
        return [LAUNCHER, "-o", "p.sqlite"]
    setting = [] if when == ALWAYS else [when]
    return ["env", f"LD_PRELOAD={LIBRARY}", "HEAPPROF_OUT=p.sqlite", *setting]


def traced(folder, *command):
    execute(need("strace"), "-f", "-qq", "-o", "calls.txt", *command, cwd=folder)
    return set(re.findall(r"^\d+ +(\w+)\(", (folder / "calls.txt").read_text(), re.MULTILINE))


def assert_recorded(folder):
    run = Run(folder / "p.sqlite")
    assert run.json()["state"] == "complete"
    assert any("site_plugin" in stack for stack in run.folded("allocations"))


def assert_large_block_recorded(folder, when):
    run = Run(folder / "p.sqlite")
    assert inclusive(run, "allocated", "main") == 100000
    if when == INSPECTED:
        analyze(run.profile, "--budget", "leaked <= 0")


def test_every_call_that_the_sources_name_is_listed():
    named = {name for folder in ("preload", "common", "recorder")
             for source in (ROOT / folder).rglob("*.[ch]")
             for name in re.findall(r"(?:SYSCALL\(|syscall\(SYS_)(\w+)", source.read_text())}
    assert named & set(call_numbers()) - set().union(*documented().values()) == set()


if not SANITIZED:  # a sanitizer makes calls of its own, and cannot be traced
    @pytest.mark.parametrize("when", [when for when in documented()
                                      if when in (ALWAYS, LAUNCHED) or re.match(r"\w+=\S+$", when)])
    def test_a_filter_made_from_the_list_lets_the_run_through(tmp_path, when):
        allowed = documented()[ALWAYS] | documented()[when] | traced(tmp_path, "env", *program())
        allowed.add("pause")  # the program's own, though its last thread may not get that far
        assert traced(tmp_path, *profiler(when), *program()) - allowed == set()
        execute(*filtered("only", allowed, "kill"), *profiler(when), *program(), cwd=tmp_path)
        assert_recorded(tmp_path)

    @pytest.mark.parametrize("when", [ALWAYS, INSPECTED])
    def test_so_it_does_when_an_allocator_is_patched(tmp_path, when):
        patched = compile_program("large_block.c", source_of("plain_malloc.c"))
        allowed = documented()[ALWAYS] | documented()[when] | traced(tmp_path, "env", patched)
        execute(*filtered("only", allowed - set(DENIED_TO_SERVICES), "kill"), *profiler(when),
                patched, cwd=tmp_path)
        assert_large_block_recorded(tmp_path, when)


@pytest.mark.parametrize("when", [ALWAYS, LAUNCHED, INSPECTED])
def test_the_usual_filters_of_a_service_let_the_run_through(tmp_path, when):
    service = [*filtered("except", DENIED_TO_SERVICES, "kill"), *profiler(when)]
    execute(*service, *program(), cwd=tmp_path)
    assert_recorded(tmp_path)
    execute(*service, compile_program("large_block.c"), cwd=tmp_path)
    assert_large_block_recorded(tmp_path, when)


@pytest.mark.parametrize("name", ["shmget", "shmat", "shmctl", "madvise", "prctl", "tgkill",
                                  "close_range", "pidfd_open", "getrandom", "setsid",
                                  "epoll_create1", "set_robust_list", "pwrite64"])
def test_a_call_that_is_refused_with_an_error_does_the_program_no_harm(tmp_path, name):
    execute(*filtered("except", [name], "refuse"), *profiler(ALWAYS), *program(), cwd=tmp_path,
            timeout=60)
