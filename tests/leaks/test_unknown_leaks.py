"""Leaks that were not measured are never shown as a number, in any format."""
import json
import re

import pytest

from conftest import analyze, compile_program, record

INSPECT = {"HEAPPROF_INSPECT": "1"}
LOST_BYTES = 40 + 200 + 1000 + 32 + 64  # by losing.c


@pytest.fixture(scope="module")
def known(tmp_path_factory):
    return record(tmp_path_factory.mktemp("known"), compile_program("losing.c"), env=INSPECT)


@pytest.fixture(scope="module")
def killed(tmp_path_factory):
    return record(tmp_path_factory.mktemp("killed"), compile_program("varied.c", "-O0"),
                  "killed-child", env=INSPECT)


@pytest.fixture(scope="module")
def uninspected(tmp_path_factory):
    return record(tmp_path_factory.mktemp("uninspected"), compile_program("losing.c"))


@pytest.mark.parametrize("side", ["before", "after"])
@pytest.mark.parametrize("cause", ["killed", "uninspected"])
def test_a_diff_has_no_figure_for_the_run_that_lacks_one(request, known, cause, side):
    unknown = request.getfixturevalue(cause)
    before, after = (unknown, known) if side == "before" else (known, unknown)
    other = "after" if side == "before" else "before"

    def report(form):
        return analyze(after.profile, "--diff", before.profile, "--max-increase", "leaked<=0",
                       "--format", form, status=1).stdout

    found = json.loads(report("json"))
    [limit] = found["limits"]
    assert (limit[side], limit[other]) == (None, LOST_BYTES)
    assert found["totals"][other]["leaked_bytes"] == LOST_BYTES
    assert {each[side]["leaked_bytes"] for each in [found["totals"], *found["sites"]]} == {None}
    for form in "text", "markdown":
        rows = re.findall(r"^\W*(?:Leaked|UNMEASURED) .*", report(form), re.MULTILINE)
        assert len(rows) == 2
        for row in rows:
            assert "not measured" in row and "1.3 KiB" in row and not re.search("%| 0 B", row)


def test_a_killed_child_leaves_the_total_unknown(killed):
    totals = killed.json()["totals"]
    assert totals["leaked_bytes"] is None and "process 2" in totals["leaks_unmeasured"]
    text = killed.text("--show", "leaks")
    assert re.search(r"^Leaked +not measured", text, re.MULTILINE) and "Nothing leaked" not in text
    assert "Nothing leaked" in killed.text("--show", "leaks", "--process", "1")


def test_copies_that_one_run_did_not_follow_are_null_in_a_diff(known, tmp_path):
    run = record(tmp_path, compile_program("losing.c"), env={"HEAPPROF_COPIES": "0"})
    totals = run.json("--diff", known.profile)["totals"]
    assert totals["after"]["copied_bytes"] is None and totals["before"]["copied_bytes"] is not None


def test_the_reason_names_the_command_and_the_signal(killed):
    label = "process 2 (varied killed-child, killed by SIGKILL)"
    assert label in killed.text()
    assert label in analyze(killed.profile, "--budget", "leaked<=0", "--format", "json",
                            status=1).stdout
