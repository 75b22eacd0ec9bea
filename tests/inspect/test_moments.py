"""When inspections are taken, and the allocations that failed."""
import signal

import pytest
from conftest import (LAUNCHER, LIBRARY, SANITIZED, Run, compile_program, execute, finished,
                      line_of, record, record_until_flushed, wait_until)
from running import started

INSPECT = {"HEAPPROF_INSPECT": "1"}
JOB_BYTES, HUGE, MIB = 10000, 1 << 50, 1 << 20
NO_ROOM = "over the limit on memory"


def program(*flags):
    return compile_program("moments.c", *flags)


def of_cause(run, cause):
    return [found for found in run.json()["inspections"] if found["cause"] == cause]


def backlog_bytes(found):
    """A stale word may share some of the list, so this can be less than all of it."""
    return max(row["held_bytes"] for row in found["holders"] if "backlog" in row["root"])


@pytest.mark.parametrize("way, number", [
    ("fault", signal.SIGSEGV), ("abort", signal.SIGABRT), ("handler", signal.SIGSEGV),
    ("suspend", signal.SIGRTMIN), ("kill", signal.SIGTERM), ("reset", signal.SIGTERM)])
def test_a_process_is_inspected_and_dies_of_its_own_signal(tmp_path, way, number):
    run = Run(tmp_path / "p.sqlite")
    done = execute(LAUNCHER, "-q", "--inspect", "-o", run.profile, program(), way, status=-number)
    [found] = run.json()["inspections"]
    assert (done.stdout, found["cause"], found["leaked_bytes"]) == ("", "signal", 0)
    assert found["live_bytes"] >= 50 * JOB_BYTES
    assert run.json()["totals"]["leaked_bytes"] == 0


def test_the_program_sees_no_handler(tmp_path):
    assert record(tmp_path, program(), "look", env=INSPECT).stdout == execute(
        program(), "look").stdout


def test_the_last_signal_has_the_details_and_registers_of_the_fault(tmp_path):
    assert len(of_cause(record(tmp_path, program(), "deliveries", env=INSPECT), "signal")) == 1


def failures(run, *options):
    return [(row["line"], row["calls"], row["largest_bytes"])
            for row in run.json(*options)["failed_allocations"]]


@pytest.mark.parametrize("flags, env", [
    ((), {}), ((), INSPECT), ((), {"HEAPPROF_SAMPLE": "512KiB"}), (("-ljemalloc",), {}),
    (("-l:libjemalloc_pic.a", "-lm"), {})])
def test_each_failed_call_is_named_with_its_size(tmp_path, flags, env):
    run = record(tmp_path, program(*flags), "fail", env=env)
    expected = [("calloc", 1, 2**64 - 1), ("aligned", 1, 4 * HUGE), ("realloc", 1, 2 * HUGE),
                ("malloc", 3, HUGE + 2)]
    expected = [(line_of("moments.c", label), *rest) for label, *rest in expected]
    assert failures(run) == expected
    assert len(of_cause(run, "failure")) == (env == INSPECT)


def test_failures_have_stacks_and_follow_filters_and_sums(tmp_path):
    run = record(tmp_path, program(), "fail")
    frames = run.json()["failed_allocations"][0]["frames"]
    assert [frame["function"] for frame in frames[:2]] == ["fail", "main"]
    assert "4.0 PiB      1  fail  moments.c:" in run.text()
    assert run.text("--show", "failures").count("STACK") == 4
    assert failures(run, "--function", "fill") == []
    assert run.json("--thread", "1")["failed_allocations"] is None
    other = record(tmp_path, program(), "fail", name="other.sqlite")
    assert [calls for _, calls, _ in failures(run, other.profile)] == [2, 2, 2, 6]


@pytest.mark.parametrize("flags", [(), ("-ljemalloc",), ("-ltcmalloc_minimal",),
                                   ("-l:libjemalloc_pic.a",)])
def test_a_failed_operator_new_is_named(tmp_path, flags):
    assert failures(record(tmp_path, compile_program("bad_alloc.cpp", *flags))) == [
        (line_of("bad_alloc.cpp", "nothrow"), 1, 2 * HUGE),
        (line_of("bad_alloc.cpp", "throws"), 1, HUGE)]


def test_a_full_address_space_is_inspected(tmp_path):
    run = Run(tmp_path / "p.sqlite")
    done = execute(LAUNCHER, "--inspect-at", "rss=80%", "-o", run.profile, program(), "exhaust",
                   env={"HEAPPROF_CGROUP_ROOT": tmp_path}, status=-signal.SIGABRT)
    assert "FAILED" in done.stderr
    level, failure, end = run.json()["inspections"]
    assert [found["cause"] for found in (level, failure, end)] == ["rss", "failure", "signal"]
    assert level["live_bytes"] < failure["live_bytes"] == int(done.stdout) * JOB_BYTES
    assert end["unmeasured"] is None and backlog_bytes(failure) > 0


def test_a_failure_under_a_limit_that_heapprof_shares_says_so(tmp_path):
    limited = record(tmp_path, program(), "exhaust", status=-signal.SIGABRT)
    assert ["ulimit -v" in warning for warning in limited.json()["warnings"]].count(True) == 1
    assert record(tmp_path, program(), "fail", name="free.sqlite").json()["warnings"] == []


def test_a_sampled_run_is_inspected_at_a_failure_that_no_sample_picks(tmp_path):
    run = record(tmp_path, program(), "exhaust", env={**INSPECT, "HEAPPROF_SAMPLE": "1GiB"},
                 status=-signal.SIGABRT)
    failure, end = finished(run)["inspections"]
    assert (failure["cause"], end["cause"], backlog_bytes(failure) > 0) == (
        "failure", "signal", True)
    assert failures(run)[0][1:] == (1, JOB_BYTES)


def test_the_first_stack_needs_no_room_that_the_program_has_taken(tmp_path):
    run = record(tmp_path, program(), "brim", env={**INSPECT, "HEAPPROF_SAMPLE": "1GiB"})
    assert len(of_cause(run, "failure")) == len(failures(run)) == 1


def test_the_recorder_outlives_an_inspection_that_its_own_limit_has_no_room_for(tmp_path):
    """A sanitizer's shadow memory fits no hard limit, so there the recorder gets to raise it."""
    limit = f"ulimit {'-Sv 40000' if SANITIZED else '-v 150000'} && exec env \"$@\""
    run = Run(tmp_path / "p.sqlite")
    execute("sh", "-c", limit, "sh", f"LD_PRELOAD={LIBRARY}", f"HEAPPROF_OUT={run.profile}",
            "HEAPPROF_INSPECT=1", program(), "crumbs")
    assert (run.json()["state"], len(failures(run))) == ("complete", 1)
    [found] = of_cause(run, "failure")
    assert found["unmeasured"] is None if SANITIZED else "ulimit -Sv" in found["unmeasured"]


@pytest.mark.parametrize("jobs, flags", [(55, ()), (700, ()), (1234, ("-ljemalloc",))])
def test_the_last_peak_has_four_fifths_of_the_heap(tmp_path, jobs, flags):
    run = record(tmp_path, program(*flags), jobs, env={"HEAPPROF_INSPECT_AT": "peak"})
    last = of_cause(run, "peak")[-1]
    assert last["live_bytes"] >= 0.8 * (50 + jobs) * JOB_BYTES
    assert (last["leaked_bytes"], len(of_cause(run, "exit"))) == (0, 1)


def test_each_level_of_rss_is_inspected_once(tmp_path):
    run = Run(tmp_path / "p.sqlite")
    execute(LAUNCHER, "--inspect-at", "rss=16MiB,rss=1TiB", "--inspect-at", "rss=32MiB", "-o",
            run.profile, program(), 4000)
    first, second = (found["resident"]["total_bytes"] / MIB for found in of_cause(run, "rss"))
    assert 15 < first < 24 and 31 < second < 40


def test_a_timer_leaves_holders_while_the_program_idles(tmp_path):
    with record_until_flushed(tmp_path, program(), "wait",
                              env={"HEAPPROF_INSPECT_AT": "every=50ms"}) as run:
        wait_until(lambda: len(of_cause(run, "timer")) >= 2)
    assert run.returncode == 0 and backlog_bytes(of_cause(run, "timer")[-1]) > 0


def stand_in_cgroup(folder, used_mib, cached_mib=0):
    """The top group of both versions, with a limit of 1,000 MiB. Each file appears whole."""
    (folder / "memory").mkdir(exist_ok=True)
    cached = f"inactive_file {cached_mib * MIB}\n"
    for name, text in {
            "memory.stat": cached, "memory/memory.stat": "total_" + cached,
            "memory.current": used_mib * MIB, "memory/memory.usage_in_bytes": used_mib * MIB,
            "memory.max": 1000 * MIB, "memory/memory.limit_in_bytes": 1000 * MIB}.items():
        (folder / "new").write_text(f"{text}\n")
        (folder / "new").rename(folder / name)
    return {"HEAPPROF_CGROUP_ROOT": folder}


def test_a_share_of_the_limit_counts_no_cached_files(tmp_path):
    env = {**stand_in_cgroup(tmp_path, 990, cached_mib=500), "HEAPPROF_INSPECT_AT": "rss=90%"}
    assert of_cause(record(tmp_path, program(), 1, env=env, name="early.sqlite"), "rss") == []
    with record_until_flushed(tmp_path, program(), "wait", env=env) as run:
        stand_in_cgroup(tmp_path, 990, cached_mib=80)
        [found] = wait_until(lambda: of_cause(run, "rss"))
    assert backlog_bytes(found) > 0


def test_no_inspection_is_taken_without_room_for_it(tmp_path):
    env = {**stand_in_cgroup(tmp_path, 995), "HEAPPROF_INSPECT_AT": "peak"}
    found = record(tmp_path, program(), 55, env=env).json()["inspections"]
    assert [(each["cause"], NO_ROOM in each["unmeasured"]) for each in found] == [
        ("peak", True), ("exit", True)]


@pytest.mark.parametrize("cause, used_mib, has_types", [
    ("blocks", 100, True), ("blocks", 930, False), ("debug data", 100, True),
    ("debug data", 930, False), ("packed debug data", 930, False), ("nothing", 930, True)])
def test_types_give_way_to_leaks_near_the_limit(tmp_path, cause, used_mib, has_types):
    """70 MiB have room for the leaks of 200,000 blocks, but not for their types."""
    chain = compile_program("chain.c")
    if "debug" in cause:
        (tmp_path / "filler").write_bytes(bytes(20 * MIB))
        execute("objcopy", f"--add-section=.debug_macinfo={tmp_path}/filler", chain,
                chain := tmp_path / "chain")
    if "packed" in cause:
        execute("objcopy", "--compress-debug-sections", chain)
    run = record(tmp_path, chain, 200000 if cause == "blocks" else 100,
                 env={**stand_in_cgroup(tmp_path, used_mib), **INSPECT})
    [found] = run.json()["inspections"]
    assert (found["leaked_bytes"], found["holders"][0]["root"]) == (10 * 24, "chain")
    assert any(row["name"] == "entry" for row in found.get("types") or []) == has_types
    assert any(NO_ROOM in note for note in found["notes"]) != has_types


def test_a_child_that_only_starts_a_program_is_checked_for_its_leaks_alone(tmp_path):
    run = record(tmp_path, compile_program("chain.c"), 100, "/bin/true", env=INSPECT)
    [found] = of_cause(run, "exec")
    assert (found["leaked_bytes"], found["holders"]) == (10 * 24, [])
    assert set(found["resident"].values()) == {None}


def test_a_killed_process_is_explained_by_its_last_inspection_that_had_room(tmp_path):
    run = Run(tmp_path / "p.sqlite")
    env = {**stand_in_cgroup(tmp_path, 100), "HEAPPROF_INSPECT_AT": "every=20ms",
           "LD_PRELOAD": LIBRARY, "HEAPPROF_OUT": run.profile}
    with started(program(), "wait", env=env) as waiting:
        waiting.stdout.readline()
        wait_until(lambda: any(found["live_bytes"] >= 50 * JOB_BYTES
                               for found in of_cause(run, "timer")))
        stand_in_cgroup(tmp_path, 995)
        wait_until(lambda: of_cause(run, "timer")[-1]["unmeasured"])
    assert finished(run)["totals"]["leaked_bytes"] is None
    assert "backlog" in run.text("--show", "holders")


def test_without_room_for_a_copy_the_process_waits(tmp_path):
    """A copy would be given up so near the limit, so a result shows that there was none."""
    env = {**stand_in_cgroup(tmp_path, 960), "HEAPPROF_INSPECT_AT": "rss=32MiB"}
    [found] = of_cause(record(tmp_path, program(), 4000, env=env), "rss")
    assert found["unmeasured"] is None


@pytest.mark.parametrize("when", ["never", "peak,", "rss=0", "rss=100%", "rss=%", "rss=-5%",
                                  "every=0s", "every=1s,every=2s", ",".join(["rss=1"] * 17)])
def test_a_bad_moment_is_refused(when):
    done = execute(LAUNCHER, "--inspect-at", when, "true", status=2)
    assert "--inspect-at: cannot use" in done.stderr
