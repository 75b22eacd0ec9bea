"""What becomes of an inspection: names, suppressions, the gate, and each format.

losing.c loses a chain of 40, 200 and 1,000 bytes in the span "careless", and a cycle of 32 and 64.
"""
import json
import re
import sqlite3

import pytest

from conftest import LAUNCHER, analyze, compile_program, execute, line_of, record

CHAIN, CYCLE, ENTRY = 40 + 200 + 1000, 32 + 64, 16 + 5000
INSPECT = {"HEAPPROF_INSPECT": "1"}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return record(tmp_path_factory.mktemp("losing"), compile_program("losing.c"), env=INSPECT)


def launch(folder, *options, mode="", **others):
    return execute(LAUNCHER, "-q", "-o", folder / "run.sqlite", *options,
                   compile_program("losing.c"), mode, cwd=folder, **others)


def test_leaks_are_listed_by_site_with_what_each_head_keeps_alive(run):
    found = run.json()
    last = found["inspections"][-1]
    assert found["totals"]["leaked_bytes"] == last["leaked_bytes"] == CHAIN + CYCLE
    assert [row["bytes"] for row in last["leaks"]] == [1000, 200, 64, 40, 32]
    head = last["leaks"][3]
    assert (head["line"], head["direct_bytes"], head["keeps_alive_bytes"]) == (
        line_of("losing.c", "head"), 40, 1200)
    assert last["leaking_spans"] == [{"path": "careless", "bytes": CHAIN, "blocks": 3}]


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_holders_have_their_variable_member_and_type(compiler, tmp_path):
    program = compile_program("losing.c", compiler=compiler)
    cache, scratch = record(tmp_path, program, env=INSPECT).json()["inspections"][-1]["holders"][:2]
    assert (cache["root"], cache["line"], cache["held_bytes"], cache["grown_bytes"]) == (
        "cache", line_of("losing.c", "cache"), 40 * ENTRY, 30 * ENTRY)
    assert cache["path"] == [".entries[] > 40 x entry from fill_cache",
                             "->body > 40 x char[] from make_body"]
    assert (scratch["root"], scratch["kind"], scratch["line"], scratch["grown_bytes"]) == (
        "scratch", "thread-local", line_of("losing.c", "scratch"), 0)


def test_a_class_is_named_by_its_vtable(tmp_path):
    found = record(tmp_path, compile_program("gallery.cpp"), env=INSPECT).json()
    holder = found["inspections"][-1]["holders"][0]
    assert (holder["root"], holder["line"]) == ("art::annex", line_of("gallery.cpp", "annex"))
    assert holder["path"][1].startswith("->pictures > vector of 64 Picture")
    assert "64 x art::Portrait" in holder["path"][-1]


@pytest.mark.parametrize("pattern, suppressed", [
    ("lose_chain", CHAIN), ("^make_tail$", 1000), ("^tail", 0), ("make_partner", CYCLE),
    ("make_mid*e", 1200), ("losing.c", CHAIN + CYCLE), ("/losing$", CHAIN + CYCLE)])
def test_a_suppression_covers_what_its_blocks_keep_alive(pattern, suppressed, run, tmp_path):
    (tmp_path / "known").write_text(f"# known\nleak:{pattern}\n")
    last = run.json("--suppress", tmp_path / "known")["inspections"][-1]
    assert (last["suppressed_bytes"], last["leaked_bytes"]) == (
        suppressed, CHAIN + CYCLE - suppressed)


def test_the_launcher_is_a_whole_gate(tmp_path):
    said = launch(tmp_path, "--budget", "leaked <= 0", status=1).stderr
    assert "1,336 B" in said and "lose_chain" in said and "careless" in said
    assert launch(tmp_path, "--budget", f"leaked <= {CHAIN + CYCLE}").stderr == ""


def test_suppressions_reach_the_run_by_option_and_by_lsan_options(tmp_path):
    (tmp_path / "known").write_text("leak:lose_\n", encoding="utf-8-sig")
    launch(tmp_path, "--budget", "leaked <= 0", "--suppress", "known")
    launch(tmp_path, "--budget", "leaked <= 0", env={"LSAN_OPTIONS": "a=1:suppressions='known'"})
    launch(tmp_path, "--inspect", mode="check", status=3)
    launch(tmp_path, "--inspect", "--suppress", "known", mode="check")


@pytest.mark.parametrize("text, cause", [("leak:a\nrace:b\n", "known:2: \"race:b\""),
                                         ("{\n", "Memcheck:Leak"),
                                         ("#" * (2 << 20), "at most 1 MiB")],
                         ids=["kind", "valgrind", "size"])
def test_a_bad_suppression_file_stops_the_launcher_first(text, cause, tmp_path):
    (tmp_path / "known").write_text(text)
    assert cause in launch(tmp_path, "--suppress", "known", status=2).stderr
    assert not (tmp_path / "run.sqlite").exists()


@pytest.mark.parametrize("budget, status", [
    ("clean: leaked <= 0", 0), (f"careless: leaked <= {CHAIN}", 0),
    (f"careless: leaked <= {CHAIN - 1}", 1)])
def test_a_span_is_charged_what_was_allocated_in_it(budget, status, run):
    analyze(run.profile, "--budget", budget, status=status)


def test_leaks_that_were_not_measured_never_pass(run, tmp_path):
    gate = ["--budget", "leaked <= 1 GiB"]
    plain = record(tmp_path, compile_program("losing.c"), name="plain.sqlite")
    launch(tmp_path, "--inspect", mode="kill", status=-9)
    for arguments in [plain.profile], [tmp_path / "run.sqlite"], [run.profile, "--thread", "1"], [
            run.profile, plain.profile]:
        assert "UNMEASURED" in analyze(*arguments, *gate, status=1).stdout
    assert "leaked_bytes" not in plain.json()["totals"]
    assert "--inspect" in analyze(plain.profile, "--metric", "leaked", status=2).stderr


def test_a_diff_compares_leaks_and_rss_and_can_limit_new_leaks(run, tmp_path):
    fewer = record(tmp_path, compile_program("losing.c"), "check", env=INSPECT, status=3)
    plain = record(tmp_path, compile_program("losing.c"), name="plain.sqlite")
    shown = run.text("--diff", fewer.profile)
    assert re.search(rf"Leaked .* \+{CYCLE} B", shown) and "Peak RSS" in shown
    for base, most_bytes, status in (fewer, CYCLE, 0), (fewer, CYCLE - 1, 1), (plain, 1 << 30, 1):
        analyze(run.profile, "--diff", base.profile, "--max-increase", f"leaked<={most_bytes}",
                status=status)


def test_written_budgets_limit_leaks(run):
    assert f"leaked <= {CHAIN + CYCLE} B\n" in run.text("--write-budgets", "--headroom", "0")


def test_an_inspection_is_chosen_by_name_and_filters_apply(run):
    assert run.json("--inspection", "early")["totals"]["leaked_bytes"] == 0
    assert "early" in analyze(run.profile, "--inspection", "erly", status=2).stderr
    assert run.json("--span", "careless")["totals"]["leaked_bytes"] == CHAIN
    assert run.json(run.profile)["totals"]["leaked_bytes"] == 2 * (CHAIN + CYCLE)


def test_the_report_answers_on_one_screen(run):
    lines = run.text().splitlines()
    assert len(lines) <= 70 and max(map(len, lines)) <= 100
    headings = {line.split("  ")[0] for line in lines}
    assert {"LEAKED", "LEAKED IN SPAN", "HELD BY", "GREW", "RESIDENT"} <= headings


@pytest.mark.parametrize("view", ["--metric leaked", "--metric pinned", "--metric untouched",
                                  "--show holders --show resident --show inspections"])
def test_every_view_keeps_to_the_width(view, run):
    assert max(map(len, run.text(*view.split()).splitlines())) <= 100


def test_folded_stacks_and_sql_have_the_same_leaks(run):
    folded = run.text("--format", "folded", "--metric", "leaked").splitlines()
    assert sum(int(line.rsplit(" ", 1)[1]) for line in folded) == CHAIN + CYCLE
    query = ("SELECT sum(bytes) AS lost FROM leaks JOIN sites ON sites.id = site "
             "WHERE function = 'make_middle'")
    assert json.loads(run.text("--sql", query, "--format", "json")) == [{"lost": 200}]


@pytest.mark.parametrize("damage", [
    "UPDATE leaks SET parent = id", "UPDATE holders SET origin = 99999",
    "UPDATE holder_shares SET holder = 1", "UPDATE page_use SET inspection = 9",
    "UPDATE inspections SET process = 9"])
def test_damaged_tables_are_refused(damage, run, tmp_path):
    (tmp_path / "copy").write_bytes(run.profile.read_bytes())
    database = sqlite3.connect(tmp_path / "copy")
    database.execute(damage)
    database.commit()
    database.close()
    assert "damaged" in analyze(tmp_path / "copy", status=2).stderr
