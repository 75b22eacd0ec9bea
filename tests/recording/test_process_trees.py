"""One file for a process tree."""
import os
import shutil

import pytest

from conftest import (BUILD, LAUNCHER, LIBRARY, SCRATCH, Run, compile_program, execute, finished,
                      inclusive, record, unshare)

MIB = 1 << 20


def trees():
    return compile_program("process_trees.c")


def test_the_peak_is_the_simultaneous_one(tmp_path):
    report = record(tmp_path, trees(), "simultaneous").json()
    assert report["totals"]["peak_bytes"] == 5 * MIB
    assert sum(site["peak_bytes"] for site in report["sites"]) == 5 * MIB
    assert [row["peak_bytes"] for row in report["processes"]] == [4 * MIB, 3 * MIB, 4 * MIB]
    assert report["totals"]["live_bytes"] == 7 * MIB


def test_each_image_has_its_parent_and_its_ending(tmp_path):
    run = record(tmp_path, trees(), "endings")
    assert run.sql("SELECT parent, ending, status FROM processes ORDER BY id") == [
        (None, "exit", 0), (1, "exit", 3), (1, "exit", 4), (1, "exit", 5), (1, "signal", 15),
        (1, "exit", 6), (1, "exec", 0), (7, "exit", 7)]
    report = run.json()
    assert report["processes"][-1]["command"] == "sh -c 'exit 7'" and report["warnings"] == []


def test_children_can_be_left_out(tmp_path):
    run = record(tmp_path, trees(), "endings", env={"HEAPPROF_CHILDREN": "0"})
    report = run.json()
    assert (len(report["processes"]), report["state"], report["warnings"]) == (1, "complete", [])
    assert list(tmp_path.iterdir()) == [run.profile]


def test_a_daemon_keeps_the_run_going(tmp_path):
    os.mkfifo(tmp_path / "gate")
    run = record(tmp_path, trees(), "leave_daemon", "gate")
    try:
        report = run.json()
    finally:
        (tmp_path / "gate").write_text("")
    assert (report["state"], report["totals"]["live_bytes"]) == ("running", 555)
    assert finished(run)["totals"]["live_bytes"] == 555 + 777


def test_a_child_that_is_still_starting_when_its_parent_exits_is_waited_for(tmp_path):
    for _ in range(10):
        report = finished(record(tmp_path, trees(), "spawn_and_leave", trees(), "no_children"))
        assert [row["parent"] for row in report["processes"]] == [None, 1]
        assert report["warnings"] == []


@pytest.fixture
def public_library():
    """The shim, where a user without privileges can load it."""
    if os.geteuid() != 0:
        pytest.skip("only root can change its user")
    shutil.copy(BUILD / "heapprof-recorder", SCRATCH)
    return {"LD_PRELOAD": shutil.copy(LIBRARY, SCRATCH)}


def test_a_worker_that_drops_privileges_is_followed(tmp_path, public_library):
    run = record(tmp_path, trees(), "drop_privileges", env=public_library)
    assert inclusive(run, "allocations", "site_unprivileged") == 300
    assert (run.stderr, run.json()["warnings"]) == ("", [])


def test_another_user_cannot_join_and_the_report_says_so(tmp_path, public_library):
    run = record(tmp_path, trees(), "drop_privileges", "/bin/echo", "hello", env=public_library)
    [warning] = run.json()["warnings"]
    assert '"/bin/echo" could not join' in warning
    assert (run.stdout, run.stderr) == ("hello\n", "")


def test_a_static_child_and_a_cleared_environment_are_warned_of(tmp_path):
    static = compile_program("process_trees.c", "-static")
    run = record(tmp_path, "sh", "-c", '"$0" no_children; env -i /bin/true; :', static)
    first, second = sorted(run.json()["warnings"], key=lambda text: "/bin/true" in text)
    assert str(static) in first and "static" in first
    assert "/bin/true" in second and "LD_PRELOAD" in second


@pytest.mark.parametrize("launcher", [False, True])
def test_pid_1_of_a_container_has_no_child_and_gets_a_finished_profile(tmp_path, launcher):
    start = [LAUNCHER] if launcher else ["env", f"LD_PRELOAD={LIBRARY}"]
    execute(*unshare("--pid", "--fork", "--mount-proc"), *start, trees(), "no_children",
            env={"HEAPPROF_OUT": "p.sqlite"}, cwd=tmp_path)
    assert [file.name for file in tmp_path.iterdir()] == ["p.sqlite"]
    report = Run(tmp_path / "p.sqlite").json()
    assert (report["state"], report["totals"]["allocated_bytes"]) == ("complete", 330)


def test_a_child_in_another_pid_namespace_is_followed(tmp_path):
    if os.geteuid() != 0:
        pytest.skip("in a user namespace the child would be another user")
    run = record(tmp_path, *unshare("--pid", "--fork"), trees(), "no_children")
    report = run.json()
    assert report["processes"][-1]["peak_bytes"] == 33 and report["state"] == "complete"


def test_threads_are_known_by_the_names_that_they_were_given(tmp_path):
    run = record(tmp_path, trees(), "named_threads")
    for name in "first", "the second":
        assert run.json("--thread", name)["totals"]["allocated_bytes"] == 100 + len(name)


def test_mappings_are_followed_in_part_and_apart_from_the_heap(tmp_path):
    run = record(tmp_path, trees(), "mappings", env={"HEAPPROF_MMAP": "1"})
    # Ten pages, less three in the middle; then the first two become twenty.
    assert run.sql("SELECT mappings, mapped_bytes, mapped_live_bytes, mapped_peak_bytes FROM totals"
                   ) == [(2, 30 * 4096, 25 * 4096, 25 * 4096)]
    assert run.json()["totals"]["allocated_bytes"] == 8 * MIB


def test_threads_that_take_turns_have_an_exact_peak(tmp_path):
    handovers, block_bytes = 20000, 50000
    report = record(tmp_path, compile_program("relay.c"), handovers, block_bytes).json()
    [site] = [site for site in report["sites"] if site["function"] == "site_relay"]
    assert (site["allocations"], site["live_bytes"]) == (handovers, 0)
    assert report["totals"]["peak_bytes"] // block_bytes == 1
    assert report["warnings"] == []


def test_64_threads_that_pass_and_resize_blocks_end_with_exact_totals(tmp_path):
    threads, rounds = 64, 200000  # 51.2 million events
    run = record(tmp_path, compile_program("handover_stress.c"), threads, rounds, timeout=600)
    report = run.json()
    sites = [site for site in report["sites"] if site["function"] in ("site_stress", "leak")]
    bytes_a_thread = sum(16 + i % 100 + 1000 + i % 10 * 100 for i in range(rounds))
    assert sum(site["allocations"] for site in sites) == 2 * threads * rounds
    assert sum(site["allocated_bytes"] for site in sites) == threads * bytes_a_thread
    assert sum(site["live_bytes"] for site in sites) == 0
    assert (report["state"], report["warnings"]) == ("complete", [])
