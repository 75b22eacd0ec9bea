"""Processes can be told apart, by title, rank, file and time of day."""
import datetime
import subprocess

import pytest

from conftest import LAUNCHER, Run, analyze, compile_program, environment, execute, record


def serve(folder, rank):
    return record(folder, compile_program("titled.c"), name=f"rank{rank}.sqlite",
                  env={"OMPI_COMM_WORLD_RANK": rank})


def test_a_title_a_rank_and_a_file_are_shown_and_can_be_chosen(tmp_path):
    first, second = serve(tmp_path, 0), serve(tmp_path, 1)
    assert [(row["program"], row["title"], row["rank"], row["file"])
            for row in first.json(second.profile)["processes"]] == [
        ("titled", title, rank, str(run.profile)) for rank, run in enumerate([first, second])
        for title in (None, "server: ann idle")]
    assert "rank 1: server: ann idle" in second.text("--show", "processes")
    assert "  rank0.sqlite: rank 0: titled" in first.text(second.profile, "--show", "processes")
    assert first.json("--process", "ann idle")["totals"]["allocated_bytes"] == 700
    assert first.json(second.profile, "--process", "rank:1")["totals"]["allocated_bytes"] == 4750


@pytest.mark.parametrize("zone, hours, form", [
    ("UTC", 0, "%H:%M:%S.%f"), ("EAST-9", 9, "%Y-%m-%d %H:%M:%S.%f"),
    ("EAST-9", 0, "%Y-%m-%dT%H:%M:%S.%fZ"), ("UTC", -5, "%Y-%m-%dT%H:%M:%S.%f-05:00")])
def test_a_time_of_day_names_an_instant(zone, hours, form, tmp_path):
    run = serve(tmp_path, 0)
    [[start_ns]] = run.sql("SELECT started_unix_ns FROM run")
    [[mark_ns]] = run.sql("SELECT time_ns FROM marks WHERE name = 'between'")
    moment = datetime.datetime(1970, 1, 1) + datetime.timedelta(
        hours=hours, microseconds=(start_ns + mark_ns) // 1000 + 1000)
    for option, allocated in ("--from", "3.9 KiB in 1 call"), ("--to", "750 B in 2 calls"):
        assert allocated in analyze(run.profile, option, moment.strftime(form),
                                    env={"TZ": zone}).stdout


@pytest.mark.parametrize("text", ["25:00", "14:03:99", "14:03 x", "2027-01-02", "14:03:nan"])
def test_a_bad_time_of_day_is_an_error(text, tmp_path):
    assert "neither a time" in analyze(serve(tmp_path, 0).profile, "--at", text, status=2).stderr


def test_a_time_before_the_run_can_only_begin_a_period(tmp_path):
    run, early = serve(tmp_path, 0), "2001-01-01 09:00"
    for option in "--at", "--to":
        assert "before the start of the run" in analyze(run.profile, option, early, status=2).stderr
    assert run.json("--from", early)["totals"]["allocated_bytes"] == 4750


def test_an_attached_process_has_the_name_that_ps_gives_it(tmp_path):
    run = Run(tmp_path / "attached.sqlite")
    with subprocess.Popen([compile_program("titled.c"), "wait"], env=environment(),
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        assert server.stdout.readline() == b"ready\n"
        execute(LAUNCHER, "-q", "-p", server.pid, "--duration", "1ms", "-o", run.profile)
    assert [row["command"] for row in run.json()["processes"]] == ["server: main loop"]
