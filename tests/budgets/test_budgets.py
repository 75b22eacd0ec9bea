"""Budgets from outside the program: on the command line, in files, and as JUnit."""
import json
import re
import shlex
from xml.etree import ElementTree

import pytest

from conftest import ROOT, analyze, compile_program, line_of, record

BLOCK = f"budgeted.c:{line_of('budgeted.c', 'block')}"
AWKWARD_NAME = b'</a>&"x"/\\ #2:\n\x1b[2J\xff\xef\xbf\xbf'


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return record(tmp_path_factory.mktemp("budgets"), compile_program("budgeted.c"), "parse")


@pytest.mark.parametrize("span, limit, actual", [
    ("", "allocations", 3), ("", "allocated", 6000), ("", "peak", 3000),
    ("parse:", "allocations", 1), ("parse:", "allocated", 3000), ("/parse:", "peak", 3000)])
def test_a_limit_holds_at_the_figure_and_breaks_below_it(run, span, limit, actual):
    analyze(run.profile, "--budget", f"{span} {limit} <= {actual}")
    assert BLOCK in analyze(run.profile, "--budget", f"{span} {limit} <= {actual - 1}",
                            status=1).stdout


def test_a_failure_names_its_budget_figure_call_and_line(run, tmp_path):
    (tmp_path / "budgets.txt").write_text("\ufeffretained <= 0\r\n\r\nparse: peak ≤ 2 KiB\r\n")
    report = analyze(run.profile, "--budgets", "budgets.txt", cwd=tmp_path, status=1).stdout
    for part in ("1 broken, 1 held", "parse: peak <= 2 KiB", "budgets.txt:3", "3,000 B",
                 "worst of 3 calls", "input=large", BLOCK):
        assert part in report[report.index("BUDGETS"):]


@pytest.mark.parametrize("arguments, env, budget, reason", [
    ([], {}, "prase: peak <= 1 GiB", 'did you mean "parse"'),
    (["pause"], {}, "parse: peak <= 1 GiB", "stopped"),
    (["leave"], {}, "parse: peak <= 1 GiB", "never ended"),
    ([], {"HEAPPROF_START": 0}, "parse: peak <= 1 GiB", "stopped"),
    ([], {"HEAPPROF_START": 0}, "peak <= 1 GiB", "nothing was recorded"),
    ([], {"HEAPPROF_SAMPLE": "1KiB"}, "peak <= 1 GiB", "sampled"),
    ([], {"HEAPPROF_COPIES": 0}, "copies <= 1000", "not followed")])
def test_an_unmeasured_budget_fails_with_its_reason(arguments, env, budget, reason, tmp_path):
    spoiled = record(tmp_path, compile_program("budgeted.c"), "parse", *arguments, env=env)
    report = analyze(spoiled.profile, "--budget", budget, status=1).stdout
    assert reason in report[report.index("UNMEASURED"):]


@pytest.mark.parametrize("text, cause", [("peak <= 1 GiB\nallocations <= 1,900", ":2: "),
                                         ("# nothing\n", "holds no budget")])
def test_a_bad_file_is_bad_usage(run, text, cause, tmp_path):
    (tmp_path / "budgets.txt").write_text(text)
    done = analyze(run.profile, "--budgets", tmp_path / "budgets.txt", status=2)
    assert done.stdout == "" and "budgets.txt" in done.stderr and cause in done.stderr


def test_a_file_past_its_size_limit_is_refused(run):
    assert "at most 64 MiB" in analyze(run.profile, "--budgets", "/dev/zero", status=2).stderr
    assert "-:200001: there may be at most 200000" in analyze(
        run.profile, "--budgets", "-", input="peak <= 1\n" * 200001, status=2).stderr


def test_each_of_many_broken_budgets_blames_only_its_own_span(tmp_path):
    run = record(tmp_path, compile_program("many_tests.c"), 300)
    budgets = "".join(f"test-{number}: allocated <= 0\n" for number in range(1, 301))
    report = analyze(run.profile, "--budgets", "-", "--format", "junit", input=budgets, status=1)
    assert [int(re.search(r"(\d+) B allocated", failure.text)[1]) for failure in
            ElementTree.fromstring(report.stdout).iter("failure")] == list(range(1, 301))


def test_written_budgets_pass_and_become_junit_for_any_name(tmp_path):
    awkward = record(tmp_path, compile_program("budgeted.c"), AWKWARD_NAME)
    written = awkward.text("--write-budgets")
    assert "allocations <= 4, allocated <= 6600 B, peak <= 3300 B, retained <= 0" in written
    analyze(awkward.profile, "--budgets", "-", input=written)

    tighter = written.replace("allocated <= 3300 B", "allocated <= 1") + "gone: peak <= 1\n"
    analyze(awkward.profile, "--budgets", "-", "-o", tmp_path / "out.xml", input=tighter, status=1)
    suite = ElementTree.parse(tmp_path / "out.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures"), len(suite)) == ("13", "2", 13)
    broken, unmeasured = suite.findall("testcase/failure")
    assert (broken.get("type"), unmeasured.get("type")) == ("broken", "unmeasured")
    assert BLOCK in broken.text and r'"<\\/a>&\"x' in broken.text


def test_json_has_a_verdict_for_each_limit(run):
    done = analyze(run.profile, "--format", "json", "--budget",
                   "parse: allocations <= 1, peak <= 9", "--budget", "gone: peak <= 1", status=1)
    assert [(one["span"], one["limit"], one["most"], one["actual"], one["status"])
            for one in json.loads(done.stdout)["budgets"]] == [
        ("parse", "allocations", 1, 1, "held"), ("parse", "peak", 9, 3000, "broken"),
        ("gone", "peak", 1, None, "unmeasured")]


def test_the_manual_shows_what_its_commands_print(tmp_path):
    manual = (ROOT / "docs" / "budgets.md").read_text()
    record(tmp_path, compile_program(ROOT / "examples" / "demo.c"), name="demo.sqlite")
    (tmp_path / "budgets.txt").write_text(re.search(r"```text\n(# budgets.txt.*?)```", manual,
                                                    re.DOTALL)[1])
    commands = re.findall(r"```console\n\$ heapprof-analyze (.*?)\n(.*?)```", manual, re.DOTALL)
    assert len(commands) >= 2
    for command, shown in commands:
        printed = analyze(*shlex.split(command), cwd=tmp_path, status=int("BROKEN" in shown)).stdout
        for part in shown.split("...\n"):
            assert part in printed
