"""Taking an inspection: what it finds, and that the program does not notice."""
import platform
import re

import pytest
from conftest import (LAUNCHER, ROOT, Run, compile_program, execute, need, record,
                      record_until_flushed)

INSPECT = {"HEAPPROF_INSPECT": "1"}
ALLOCATORS = {"glibc": (), "jemalloc": ("-ljemalloc",), "tcmalloc": ("-ltcmalloc_minimal",),
              "mimalloc": ("-lmimalloc",), "linked jemalloc": ("-l:libjemalloc_pic.a", "-lm")}


def situation(folder, name, *prefix, status=0, **env):
    return record(folder, *prefix, compile_program("situations.c"), name, env={**INSPECT, **env},
                  status=status)


def leaked(run):
    return [found.get("leaked_bytes") for found in run.json()["inspections"]]


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_every_kind_of_root_keeps_its_block(tmp_path, allocator):
    run = record(tmp_path, compile_program("roots.c", *ALLOCATORS[allocator]), env=INSPECT)
    in_fiber, at_exit = run.json()["inspections"]
    assert (in_fiber["name"], in_fiber["leaked_bytes"]) == ("fiber", 7)
    assert (at_exit["leaked_bytes"], at_exit["leaked_blocks"]) == (1000 + 2 * 100 + 30 + 7, 5)
    assert sum(row["direct_bytes"] for row in at_exit["leaks"]) == 1000 + 100 + 7
    assert at_exit["suppressed_bytes"] == 64 + 16 + 5
    holders = {row["root"]: (row["kind"], row["held_bytes"]) for row in at_exit["holders"]}
    assert holders["interior"] == ("global", 50000)
    assert holders["per_thread"] == ("thread-local", 2001)
    assert holders["anonymous mappings"] == ("mapping", 2 * 2005)
    assert holders["mapping of [heap]"] == ("mapping", 2009 + 2010)
    assert holders["data of epoll and timers"] == ("mapping", 2007 + 2008)


def test_no_system_call_or_signal_is_disturbed(tmp_path):
    found = leaked(record(tmp_path, compile_program("undisturbed.c"), env=INSPECT))
    assert len(found) > 10 and set(found) == {0}


def test_a_signal_that_comes_during_the_pause_interrupts_a_blocked_call(tmp_path):
    assert situation(tmp_path, "signalled").stdout == "read: EINTR, epoll_wait: EINTR\n"


def test_an_idle_program_is_inspected_from_outside(tmp_path):
    with record_until_flushed(tmp_path, compile_program("undisturbed.c"), "wait",
                              env=INSPECT) as run:
        for name in ("one", "two", "three"):
            execute(LAUNCHER, "--control", run.profile, "inspect", name)
        assert [(found["name"], found["leaked_bytes"]) for found in run.json()["inspections"]] == [
            ("one", 0), ("two", 0), ("three", 0)]
    assert run.returncode == 0, run.stderr


def test_a_run_that_does_not_inspect_refuses_the_command(tmp_path):
    with record_until_flushed(tmp_path, compile_program("undisturbed.c"), "wait") as run:
        refused = execute(LAUNCHER, "--control", run.profile, "inspect", status=None)
    assert refused.returncode != 0 and "--inspect" in refused.stderr


@pytest.mark.parametrize("name", ["plain", "blocked", "untraceable"])
def test_only_the_lost_block_is_a_leak(tmp_path, name):
    run = situation(tmp_path, name)
    assert leaked(run) == [77, 77]
    assert run.json()["inspections"][-1]["suppressed_bytes"] == 555
    assert "could not be stopped" not in run.text("--show", "leaks")


@pytest.mark.parametrize("name, lost_bytes", [("guarded stacks", 2 * 7 + 77),
                                              ("unlisted guard", 77)])
def test_guard_pages_inside_a_mapping_hide_no_leak_and_are_not_read(tmp_path, name, lost_bytes):
    if tuple(map(int, re.findall(r"\d+", platform.release())[:2])) < (6, 15):
        pytest.skip("the page map has guard pages from Linux 6.15")
    assert leaked(situation(tmp_path, name)) == [lost_bytes, lost_bytes]


@pytest.mark.parametrize("command, expected", [(["situations.c", "plain"], [77, 77]),
                                               (["roots.c"], [None, None])])
def test_it_works_under_strace(tmp_path, command, expected):
    """The second has a sleeping thread, which holds a block in a register that nobody can read."""
    profile = tmp_path / "profile.sqlite"
    execute(need("strace"), "-f", "-o", "/dev/null", LAUNCHER, "-q", "--inspect", "-o", profile,
            compile_program(command[0]), *command[1:])
    assert leaked(Run(profile)) == expected
    assert all(found["holders"] for found in Run(profile).json()["inspections"] if None in expected)


@pytest.mark.parametrize("name", ["fork", "stopped"])
def test_what_an_unrecorded_block_holds_is_no_leak(tmp_path, name):
    run = situation(tmp_path, name)
    assert run.json()["totals"]["leaked_bytes"] == 77
    assert ("may hide leaks" in run.text("--show", "leaks")) == (name == "stopped")


@pytest.mark.parametrize("name, env, words", [("killed", {}, "the process was"),
                                              ("plain", {"HEAPPROF_SAMPLE": "64"}, "is sampled")])
def test_what_cannot_be_known_is_said(tmp_path, name, env, words):
    run = situation(tmp_path, name, status=None, **env)
    assert not run.json()["totals"].get("leaked_bytes")
    assert words in run.text("--show", "leaks")


def test_freeing_the_top_pinning_site_lowers_rss_by_what_was_said(tmp_path):
    pinned, released, _ = situation(tmp_path, "pins").json()["inspections"]
    top, idle = pinned["pins"][0], pinned["untouched"][0]
    drop = pinned["resident"]["total_bytes"] - released["resident"]["total_bytes"]
    assert top["function"] == "remember"
    assert top["pinned_bytes"] == pytest.approx(drop, rel=0.05) and drop > 25 << 20
    assert idle["function"] == "reserve" and idle["bytes"] >= 28 << 20
    parts = dict(pinned["resident"])
    assert parts.pop("total_bytes") == sum(parts.values())


def test_large_regions_are_listed_rightly_with_holes_and_without(tmp_path):
    found = situation(tmp_path, "large").json()["inspections"][0]
    assert found["leaked_bytes"] == 0
    assert found["untouched"][0]["bytes"] == pytest.approx(2 << 20, abs=4 << 16)
    assert found["resident"]["live_bytes"] == pytest.approx(38 << 20, abs=4 << 16)


def test_a_span_is_judged_on_its_own_leaks(tmp_path):
    run = situation(tmp_path, "spans")
    assert run.stdout == "1 0\n"
    assert "leaked: 33 B, but the limit is 32 B" in run.stderr and "situations.c" in run.stderr


def test_a_limit_on_leaks_is_unmeasured_without_inspections(tmp_path):
    run = situation(tmp_path, "spans", HEAPPROF_INSPECT="0")
    assert run.stdout == "0 0\n" and "--inspect" in run.stderr


def test_rust_can_inspect(tmp_path):
    crate, program = tmp_path / "libheapprof.rlib", tmp_path / "inspects"
    source = tmp_path / "inspects.rs"
    source.write_text('fn main() { heapprof::inspect("from rust") }')
    execute(need("rustc"), "--edition=2021", "--crate-type=lib", "--crate-name=heapprof",
            ROOT / "bindings/rust/src/lib.rs", "-o", crate)
    execute(need("rustc"), "--edition=2021", "--extern", f"heapprof={crate}", source, "-o", program)
    assert record(tmp_path, program, env=INSPECT).sql(
        "select name, leaked_bytes from inspections") == [("from rust", 0), ("exit", 0)]
