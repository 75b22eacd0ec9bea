"""--each-program and --exclude-process, on a suite of a large and a small test program."""
import json
import shutil
import xml.etree.ElementTree as xml

import pytest

from conftest import (LAUNCHER, ROOT, BUILD, Run, analyze, compile_program, execute, line_of, need,
                      record)

SOURCE = "suite_member.c"
PEAK_LINE, LEAK_LINE = (f"{SOURCE}:{line_of(SOURCE, label)}" for label in ("peak", "leak"))
IN_TURN = "./test_large; ./test_small; true"
EACH = ("--each-program", "--exclude-process", "sh")


def install(folder, name, peak, leak=0):
    shutil.copy(compile_program(SOURCE, f"-DPEAK={peak}", f"-DLEAK={leak}"), folder / name)


def suite(folder, name, peak=1000, leak=0, script=IN_TURN, options=()):
    install(folder, "test_large", 9000000)
    install(folder, "test_small", peak, leak)
    run = Run(folder / f"{name}.sqlite")
    execute(LAUNCHER, "-q", "--inspect", *options, "-o", run.profile, "sh", "-c", script,
            cwd=folder)
    return run


def gate(new, old, limits, *options, status):
    return analyze(new.profile, "--diff", old.profile, "--max-increase", limits, *options,
                   status=status).stdout


@pytest.fixture
def old(tmp_path):
    return suite(tmp_path, "old")


def test_a_small_programs_peak_is_not_hidden_by_a_large_ones(old, tmp_path):
    new = suite(tmp_path, "new", peak=3000)
    assert "--each-program" in gate(new, old, "peak<=5%", status=0)
    text = gate(new, old, "peak<=5%", *EACH, status=1)
    assert "Behind [test_small] peak<=5%" in text and text.count(PEAK_LINE) == 2
    assert "Sum of peaks" in text and "Peak heap" not in text
    assert "several programs" not in text and "[test_large]" not in text
    assert "[test_large]" in gate(new, old, "peak<=5%", *EACH, "--top", "0", status=1)
    report = json.loads(gate(new, old, "peak<=5%", *EACH, "--format", "json", status=1))
    assert [(row["program"], row["before"], row["after"], row["held"])
            for row in report["limits"]] == [
        ("test_large", 9005000, 9005000, True), ("test_small", 6000, 8000, False)]
    assert [(row["name"], row["after"]["peak_bytes"]) for row in report["programs"]] == [
        ("test_small", 8000)]
    cases = xml.fromstring(gate(new, old, "work: peak<=5%", *EACH, "--format", "junit", status=1))
    assert [case.get("name") for case in cases.iter("testcase") if case.find("failure") is not None
            ] == ["[test_small] work: peak<=5%"]


def test_a_peak_does_not_depend_on_how_many_invocations_run_at_once(old, tmp_path):
    new = suite(tmp_path, "new", script="./test_large & ./test_large & ./test_small & wait")
    gate(new, old, "peak<=0", *EACH, status=0)


def test_an_invocation_is_compared_with_itself(tmp_path):
    def run(name, peak, small="small"):
        (tmp_path / name).mkdir()
        install(tmp_path / name, "test_large", peak)
        return suite(tmp_path, name, script=f"./test_large big; {name}/test_large {small}; true")

    old, new = run("old", 1000), run("new", 3000)
    text = gate(new, old, "peak<=5%", *EACH, status=1)
    assert "Behind [test_large small] peak<=5%" in text
    assert f"2.0 KiB more at the peak  main  {PEAK_LINE}" in text
    gate(new, old, "peak<=1999", *EACH, status=1)
    gate(new, old, "peak<=2000, peak<=34%", *EACH, status=0)
    gate(run("same", 1000), old, "peak<=0", *EACH, status=0)
    gate(run("other", 3000, small="another"), old, "peak<=0", *EACH, status=0)


def test_a_rise_names_the_caller_that_rose_and_a_fixed_leak_does_not_hide_it(tmp_path):
    def run(name, *sizes):
        return record(tmp_path, compile_program("two_callers.c", "-O0"), *sizes,
                      name=f"{name}.sqlite", env={"HEAPPROF_INSPECT": "1"})

    old = run("old", 900, 0)
    rise = f"40 B more leaked  obtain  two_callers.c:{line_of('two_callers.c', 'obtain')} < second"
    assert rise in gate(run("more", 900, 40), old, "leaked<=0", status=1)
    text = gate(run("swapped", 0, 40), old, "leaked<=0", "--each-program", status=0)
    assert "a fixed leak hides a new one" in text and rise in text
    assert "hides" not in gate(run("fixed", 500, 0), old, "leaked<=0", status=0)


def test_a_gate_warns_of_programs_that_did_not_run(old, tmp_path):
    text = gate(suite(tmp_path, "new", script="./test_large; true"), old, "peak<=5%", *EACH,
                status=0)
    assert text.index("1 of the base's programs did not run") < text.index("LIMITS")
    assert "did not run" not in gate(old, old, "peak<=5%", *EACH, status=0)


def test_cargos_hash_is_no_part_of_a_programs_name(tmp_path):
    for name, peak in ("0123456789abcdef", 1000), ("fedcba9876543210", 3000):
        install(tmp_path, f"parser-{name}", peak)
    old = suite(tmp_path, "old", script="./test_large; ./parser-0*; true")
    new = suite(tmp_path, "new", script="./test_large; ./parser-f*; true")
    assert "Behind [parser] peak" in gate(new, old, "peak<=5%", *EACH, status=1)


def test_a_new_program_has_no_percentage_but_may_not_leak(tmp_path):
    old, new = suite(tmp_path, "old", script="./test_large; true"), suite(tmp_path, "new", leak=40)
    assert " new " in gate(new, old, "peak<=5%", *EACH, status=0)
    assert " gone " in gate(old, new, "peak<=5%", *EACH, status=0)
    assert LEAK_LINE in gate(new, old, "leaked<=0", *EACH, status=1)


def test_a_diff_has_a_column_for_leaks_and_the_line_that_changed(old, tmp_path):
    text = suite(tmp_path, "new", leak=40).text("--diff", old.profile, "--exclude-process", "sh")
    heading, row = text[text.index("CHANGES"):].splitlines()[:2]
    assert "leaked" in heading and row.count("+40 B") == 3 and row.endswith(LEAK_LINE)


def test_copies_that_one_side_did_not_follow_are_null_in_a_diffs_spans(old, tmp_path):
    new = suite(tmp_path, "new", peak=3000, options=["--no-copies"])
    [span] = new.json("--diff", old.profile)["spans"]
    assert (span["before"]["copies"], span["after"]["copies"]) == (0, None)
    assert span["after"]["worst"]["copied_bytes"] is None


def test_written_budgets_name_their_programs(old, tmp_path):
    budgets = tmp_path / "budgets.txt"
    old.text("--write-budgets", *EACH, "-o", budgets)
    assert "broken" not in old.text("--budgets", budgets)
    new = suite(tmp_path, "new", peak=3000)
    report = json.loads(analyze(new.profile, "--budgets", budgets, "--format", "json",
                                status=1).stdout)
    assert {(row["program"], row["span"], row["limit"]) for row in report["budgets"]
            if row["status"] != "held"} == {
        ("test_small", span, limit) for span in (None, "work") for limit in ("allocated", "peak")}


@pytest.mark.parametrize("heading", ["program test_small:", 'Program\t"test_small" : # a test'])
def test_a_heading_names_the_program_of_the_budgets_after_it(heading, old):
    old.text("--budget", f"{heading}\npeak <= 6000")
    analyze(old.profile, "--budget", f"{heading}\npeak <= 5999", status=1)


def test_a_span_may_still_be_called_program(old):
    done = analyze(old.profile, "--budget", "program work: peak <= 1", status=1)
    assert "the span never ran" in done.stdout


def test_a_budget_on_a_program_that_never_ran_is_unmeasured(old):
    done = analyze(old.profile, "--budget", "program test_smal:\npeak <= 1 GiB", status=1)
    assert "the program never ran" in done.stdout


def test_only_the_killed_programs_leaks_are_unmeasured(tmp_path):
    run = suite(tmp_path, "run", script="./test_small; bash -c 'kill -9 $$'; true")
    report = json.loads(analyze(run.profile, "--budget", "leaked <= 0", *EACH, "--format", "json",
                                status=1).stdout)
    assert {row["program"]: row["status"] for row in report["budgets"]} == {
        "test_small": "held", "bash": "unmeasured"}
    assert run.sql("SELECT leaked_bytes FROM inspections WHERE unmeasured IS NOT NULL") == [(None,)]


def test_an_excluded_program_may_be_in_only_one_side_of_a_diff(old, tmp_path):
    new = suite(tmp_path, "new", script="./test_small; true")
    for sides in (old, new), (new, old):
        gate(*sides, "peak<=0", *EACH, "--exclude-process", "test_large", status=0)
    assert "no process matches" in analyze(new.profile, "--exclude-process", "test_large",
                                           status=2).stderr


def test_leaving_out_every_process_is_an_error(old):
    done = analyze(old.profile, "--exclude-process", "*", "--budget", "peak <= 0", status=2)
    assert "leaves no process" in done.stderr


def test_the_launcher_takes_both_options(old, tmp_path):
    def launch(*options, status):
        return execute(LAUNCHER, "-o", "run.sqlite", *options, "sh", "-c", IN_TURN, cwd=tmp_path,
                       status=status).stderr

    launch("--budget", "allocations <= 2", *EACH, status=0)
    assert "--each-program" in launch("--budget", "allocations <= 1000000", status=0)
    assert "[test_large] peak" in launch("--budget", "peak <= 1 MB", *EACH, status=1)
    assert "need --budget" in launch("--each-program", status=2)


@pytest.mark.parametrize("allocator, flag, status", [(None, "-S", 1), ("malloc", "-S", 0),
                                                     ("malloc", "-SE", 1), (None, "-V", 0)])
def test_a_leak_budget_is_unmeasured_while_pythons_pools_are_in_use(allocator, flag, status,
                                                                    tmp_path):
    """With -E, Python ignores the variable. With -V, it ends before it makes an object."""
    done = execute(LAUNCHER, "-q", "--budget", "leaked <= 1 GB, peak <= 1 GB",
                   need("/usr/bin/python3"), flag, "-c", "pass", cwd=tmp_path, status=status,
                   env={"PYTHONMALLOC": allocator})
    assert ("1 unmeasured, 1 held" in done.stderr) == ("PYTHONMALLOC=malloc" in done.stderr)
    assert ("PYTHONMALLOC=malloc" in done.stderr) == (status == 1)


def test_a_runner_in_python_can_be_left_out_of_a_leak_budget(tmp_path):
    install(tmp_path, "test_small", 1000)
    command = need("/usr/bin/python3"), "-Sc", "import os; os.system('./test_small')"
    for options, status in ([], 1), (["--exclude-process", "python3"], 0):
        execute(LAUNCHER, "-q", "--budget", "leaked <= 0", *options, *command, cwd=tmp_path,
                env={"PYTHONMALLOC": None}, status=status)


def test_the_ci_example_keeps_a_baseline_and_comments_on_a_change(tmp_path):
    """`gh` is a stand-in, which keeps its arguments and the comment."""
    (tmp_path / "gh").write_text('#!/bin/sh\necho "$@" >posted; cat .heapprof/comment.md >>posted')
    (tmp_path / "gh").chmod(0o755)

    def job(peak=1000, leak=0, status=0, **variables):
        install(tmp_path, "test_large", 9000000)
        install(tmp_path, "test_small", peak, leak)
        execute(ROOT / "examples" / "ci" / "memory-gate", "sh", "-c", IN_TURN, cwd=tmp_path,
                status=status, env={"PATH": f"{tmp_path}:{BUILD}:/usr/bin:/bin",
                                    "GITHUB_STEP_SUMMARY": tmp_path / "summary", **variables})
        return (tmp_path / "posted").read_text() if "PULL_REQUEST" in variables else None

    job(KEEP_BASELINE="true")
    assert not (tmp_path / "posted").exists()
    assert "6 limits held" in job(PULL_REQUEST=7)
    comment = job(peak=7000, status=1, PULL_REQUEST=7)
    assert comment.startswith("pr comment 7 ") and "[test_small] peak" in comment
    assert PEAK_LINE in comment and LEAK_LINE in job(leak=40, status=1, PULL_REQUEST=7)
    job(peak=7000, status=1, KEEP_BASELINE="true")
    job(peak=7000)
