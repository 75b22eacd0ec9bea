"""The page's tab on leaks, holders and resident memory, and where it must agree with the text."""
import json
import re

import pytest

from chromium import start_browser
from conftest import compile_program, finished, record
from test_html import write_page

INSPECTED = {"HEAPPROF_INSPECT": "1"}


@pytest.fixture(scope="module")
def browser():
    with start_browser() as started:
        yield started


def record_varied(folder, *arguments, name="profile.sqlite", **options):
    run = record(folder, compile_program("varied.c", "-O0", "-fno-builtin"), *arguments, name=name,
                 **options)
    finished(run)
    return run


def data_of(page):
    return json.loads(re.search(r'<script id="data"[^>]*>(.*)</script>', page.read_text())[1])


@pytest.fixture(scope="module")
def holders(tmp_path_factory):
    return record_varied(tmp_path_factory.mktemp("holders"), "holders", env=INSPECTED)


def test_the_tab_has_leaks_a_tree_to_open_and_resident_memory(browser, tmp_path):
    browser.open(write_page(record(tmp_path, compile_program("losing.c"), env=INSPECTED)))
    browser.open_tab("Leaks and holders")
    head = browser.card("Leaked")[0]
    assert head["Bytes"] == "40 B" and head["Keeps alive"].startswith("1.2 KiB")
    opened = browser.card("Held by")
    assert "cache" in opened[0]["Field"]
    browser.call("click", "[aria-label='Held by'] .fold")
    assert len(browser.card("Held by")) < len(opened)
    assert len(browser.card("Resident memory")) >= 3
    browser.call("click", "[aria-label=Leaked] tbody tr")
    assert "line: head" in browser.text(".with-site .source .here")
    browser.call("click", "[aria-label=Inspections] tbody tr:nth-child(2)")
    browser.call("reload")
    assert "Nothing leaked." in browser.texts(".parts .notice")


def test_a_leak_has_the_same_bytes_in_the_page_s_data_as_in_json(holders):
    def nodes(report):
        [last] = [one for one in report["inspections"] if one["name"] == "exit"]
        return [leak for leak in last["leaks"] if leak["function"] == "push"]

    [leak] = nodes(data_of(write_page(holders)))
    assert [leak] == nodes(holders.json())
    assert (leak["bytes"], leak["keeps_alive_bytes"]) == (10 * 64, 10 * 1000)


def test_the_only_holder_that_grew_is_listed_though_it_is_small(browser, holders):
    browser.open(write_page(holders))
    browser.open_tab("Leaks and holders")
    assert "small_but_growing" not in str(browser.card("Held by"))
    assert "the top 50 of 6" in browser.text("[aria-label='Held by'] .bar")
    assert all(row["Grew by"].endswith("B") for row in browser.card("Held by"))
    [row] = browser.card("Grew")
    assert "small_but_growing" in row["Field"] and (row["By"], row["Since"]) == ("+800 B", "start")


def test_the_child_that_leaks_most_comes_first_and_the_rest_are_counted(browser, tmp_path):
    browser.open(write_page(record_varied(tmp_path, "children", env=INSPECTED)))
    browser.open_tab("Leaks and holders")
    assert [row["Leaked"] for row in browser.card("Inspections")] == ["488.3 KiB"] + ["8 B"] * 19
    assert "the top 20 of 31" in browser.text("[aria-label=Inspections] .bar")
    assert browser.card("Leaked")[0]["Bytes"] == "488.3 KiB"


@pytest.mark.parametrize("other", ["not inspected", "killed", "killed-child"])
def test_leaks_that_one_run_did_not_measure_are_not_compared(browser, holders, tmp_path, other):
    run = (record_varied(tmp_path, "holders") if other == "not inspected"
           else record_varied(tmp_path, other, env=INSPECTED, status=None))
    for before, after, sides in [(holders, run, ["10.4 KiB", "not measured"]),
                                 (run, holders, ["not measured", "10.4 KiB"])]:
        browser.open(write_page(after, "--diff", before.profile))
        browser.open_tab("Comparison")
        [leaked] = [row for row in browser.card("Totals") if row["Figure"] == "Leaked"]
        assert [leaked["Before"], leaked["After"], leaked["Change"]] == [*sides, ""]
        assert {row["Leaked"] for row in browser.card("Changed sites")} == {"", "not measured"}
        assert not any(re.match(r"Leaked.*[+−]", text) for text in browser.texts(".total"))
        browser.open_tab("Flame graph")
        assert "leaked" not in browser.each("#flame-graph option", "node.value")


def test_a_killed_run_makes_no_claim_about_its_pages(browser, tmp_path):
    browser.open(write_page(record_varied(tmp_path, "killed", env=INSPECTED, status=-9)))
    browser.open_tab("Leaks and holders")
    assert browser.card("Inspections")[0]["Leaked"] == "unknown"
    first, *others = browser.texts("#leaks-and-holders .notice")
    assert first.startswith("Leaks of process 1 (varied killed, killed by SIGKILL) are unknown: ")
    assert others == ["Pinned pages were not measured.", "Untouched pages were not measured."]


def test_mappings_that_one_run_did_not_follow_are_not_compared(tmp_path):
    base = record_varied(tmp_path, "random", "1", name="base.sqlite", env={"HEAPPROF_MMAP": "1"})
    text = record_varied(tmp_path, "random", "1").text("--diff", base.profile)
    assert re.search(r"^  Mapped +[\d.]+ \w+ +not measured$", text, re.MULTILINE)
