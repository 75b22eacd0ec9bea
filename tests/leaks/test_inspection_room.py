"""Inspections give way to the size bound, and what is dropped is never taken for measured."""
import pytest

from conftest import analyze, compile_program, record

DROPPED = "dropped to keep the file under --max-size"


def inspect_often(folder, times, stacks, max_size):
    run = record(folder, compile_program("inspected_often.c", "-O0"), times, stacks,
                 env={"HEAPPROF_INSPECT": 1, "HEAPPROF_MAX_SIZE": max_size})
    report = run.json()
    assert (report["state"], report["totals"]["allocations"]) == ("complete", stacks + 1)
    assert run.sql("SELECT events_from_ns FROM run") == [(0,)]
    # The other two are "start" and the one at the exit.
    assert run.sql("SELECT sum(max(stands_for, 1)) FROM inspections") == [(times + 2,)]
    return run


def verdict(run, *options):
    done = analyze(run.profile, "--budget", "leaked <= 0", *options, status=None)
    [status] = [word for word in ("BROKEN", "UNMEASURED", "1 held") if word in done.stdout]
    assert done.returncode == (status != "1 held")
    assert status != "UNMEASURED" or DROPPED in " ".join(done.stdout.split())
    return status


@pytest.mark.parametrize("times, stacks, max_size", [(40, 2000, "4MiB"), (300, 50, "2MiB")])
def test_repeated_inspections_give_way_and_the_last_of_each_name_stays(tmp_path, times, stacks,
                                                                       max_size):
    run = inspect_often(tmp_path, times, stacks, max_size)
    assert "some inspections were dropped" in run.text()
    assert run.json()["totals"]["leaked_bytes"] == 777
    assert verdict(run) == verdict(run, "--inspection", "hourly") == "BROKEN"
    assert verdict(run, "--inspection", "start") == "1 held"
    assert verdict(run, "--inspection", "hourly#1") == "UNMEASURED"


def test_an_inspection_too_large_for_the_bound_leaves_the_run_whole_and_its_leaks_unknown(tmp_path):
    run = inspect_often(tmp_path, 1, 16000, "2MiB")
    assert verdict(run) == verdict(run, "--inspection", "hourly") == "UNMEASURED"


def test_inspections_that_fit_all_stay(tmp_path):
    run = inspect_often(tmp_path, 40, 100, "64MiB")
    assert "dropped" not in run.text()
    assert verdict(run, "--inspection", "hourly#1") == "1 held"
