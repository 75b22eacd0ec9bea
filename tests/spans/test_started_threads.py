"""A span covers the threads that it starts, until it ends."""
import pytest

from conftest import analyze, compile_program, line_of, record

SOURCE = "started_threads.c"


def test_a_budget_counts_started_threads_and_says_so(tmp_path):
    run = record(tmp_path, compile_program(SOURCE), status=1)
    assert run.spans("--function", "use")["render"]["allocated_bytes"] == 50 + (1 << 20) + 3000
    outside = analyze(run.profile, "--budget", "render: peak <= 64 KiB", status=1).stdout
    for text in (run.stderr, outside):
        assert "threads that it started made 2 of its 3 allocations, and 1.0 MiB of" in text
        assert f"{SOURCE}:{line_of(SOURCE, 'use')}" in text
    assert not any("run_in_span" in stack for stack in run.folded("allocated"))


def test_the_span_table_adds_up_to_the_run(tmp_path):
    run = record(tmp_path, compile_program(SOURCE), status=1)
    report = run.json()
    for key in ("allocations", "allocated_bytes"):
        assert report["outside_spans"][key] + report["spans"][0][key] == report["totals"][key]
    text = run.text("--show", "spans", "--function", "use")
    [row] = [line.split() for line in text.splitlines() if "(outside any span)" in line]
    assert row[3:6] == ["2", "1.0", "MiB"]


@pytest.mark.parametrize("way, first, suite", [("inherit", 301, 54301), ("opt-out", 0, 4000)])
def test_a_shared_pool_charges_each_task_to_its_own_span(way, first, suite, tmp_path):
    run = record(tmp_path, compile_program(SOURCE), way)
    spans = run.spans("--function", "use")
    assert [spans[path]["allocated_bytes"] for path in ("suite/first", "second", "suite")] == [
        first, 20, suite]
    assert run.json()["warnings"] == []
    run.text("--budget", "suite: peak <= 64 KiB")
