"""The HTML report in a browser, against the JSON report and the test program's arithmetic."""
import os
import re
import shutil

import pytest

from chromium import start_browser
from conftest import ROOT, analyze, compile_program, execute, line_of, need, record

MIB = 1 << 20
BUFFER, ROWS = (f"phases.c:{line_of('phases.c', label)}" for label in ("buffer", "rows"))


@pytest.fixture(scope="module")
def browser():
    with start_browser() as started:
        yield started


@pytest.fixture(scope="module")
def batch(tmp_path_factory):
    """Holds a buffer of 2 MiB, then rows of 4 MiB, and then those with a buffer of 3 MiB."""
    return record_phases(tmp_path_factory.mktemp("batch"), "batch", "4")


def record_phases(folder, *arguments, **options):
    program = compile_program("phases.c", "-fno-builtin", "-fno-optimize-sibling-calls")
    return record(folder, program, *arguments, **options)


def write_page(run, *options, status=0):
    page = run.profile.with_suffix(".html")
    analyze(run.profile, "-o", page, *options, status=status)
    return page


def size(size_bytes):
    if size_bytes < 1024:
        return f"{size_bytes} B"
    unit, name = (MIB, "MiB") if size_bytes >= 1023.95 * 1024 else (1024, "KiB")
    return f"{(size_bytes * 10 + unit // 2) // unit / 10:.1f} {name}"


def totals(browser):
    return dict(browser.each(".total", "[0, 1].map((at) => node.children[at].textContent)"))


def by_place(rows, column):
    return {re.search(r"phases\.c:\d+", row["Site"])[0]: row[column]
            for row in rows if "phases.c" in row["Site"]}


def point_of_mark(browser, place):
    line = browser.boxes("#timeline g > .mark")[place]
    return line["x"], line["y"] + line["height"] / 2


def visit_every_tab(browser):
    """Returns the text of each tab."""
    texts = {}
    for title in browser.texts("[role=tab]"):
        browser.open_tab(title)
        texts[title] = browser.text("[role=tabpanel]:not([hidden])")
        assert texts[title] and not re.search(r"NaN|undefined|Infinity|\[object", texts[title])
    return texts


def assert_fits_the_window(browser):
    assert browser.each("html", "[node.scrollWidth, node.scrollHeight]") == [[1300, 750]]
    assert browser.each("#top-sites .scroll", "node.scrollHeight - node.clientHeight") == [0]
    [chart], [card] = browser.boxes("#timeline"), browser.boxes("#overview > .card")
    assert chart["height"] > 100 and chart["bottom"] <= card["bottom"]


def test_the_first_screen_has_the_totals_the_verdicts_and_the_top_sites(browser, batch):
    report = batch.json()
    browser.open(write_page(batch, "--budget", "peak <= 6 MiB", "--budget", "load: peak <= 4 MiB",
                            status=1))
    assert browser.text("#command") == report["processes"][0]["command"]
    assert totals(browser) == {
        "Peak heap": "7.0 MiB", "Peak RSS": size(report["totals"]["peak_rss_bytes"]),
        "Allocated": "9.0 MiB", "Live at end": size(report["totals"]["live_bytes"]),
        "Copied": "4.0 MiB", "Budgets": "1 failed"}
    assert "peak <= 6 MiB was 7.0 MiB" in browser.text("#verdicts .broken")
    assert "load: peak <= 4 MiB" in browser.text("#verdicts .held")
    assert [(row["#"], row["Bytes"]) for row in browser.table("#top-sites")] == [
        (str(site["id"]), size(site["peak_bytes"])) for site in report["sites"]
        if site["peak_bytes"]]
    assert set(browser.texts("#timeline text")) >= {
        "Peak 7.0 MiB", "read", "loaded", "sorting", "load", "sort"}
    assert len(browser.boxes("#timeline .rss")) == 1
    assert_fits_the_window(browser)


def test_a_span_s_lane_covers_the_time_that_it_was_open(browser, batch):
    browser.open(write_page(batch))
    lanes = dict(browser.each(".lane", "[node.textContent, "
                              "node.firstChild.getBoundingClientRect().toJSON()]"))
    covered = {name: [lanes[name]["left"] < point_of_mark(browser, place)[0] < lanes[name]["right"]
                      for place in range(3)] for name in ("load", "sort")}
    assert covered == {"load": [False, True, False], "sort": [False, False, True]}


def test_a_click_on_the_timeline_shows_the_heap_at_that_moment(browser, batch):
    browser.open(write_page(batch))
    for place, mark in enumerate(["read", "loaded", "sorting"]):
        then = batch.json("--at", mark)
        browser.call("mouse.click", *point_of_mark(browser, place))
        assert browser.text("#top-sites h2").startswith("Heap at ")
        assert browser.text("#top-sites .sum") == size(then["totals"]["live_bytes"])
        assert by_place(browser.table("#top-sites"), "Bytes") == {
            f"phases.c:{site['line']}": size(site["live_bytes"])
            for site in then["sites"] if site["live_bytes"]}
    browser.press("Escape")
    assert browser.text("#top-sites h2") == "Top sites: at the peak"


@pytest.mark.parametrize("marks", [(0, 1), (1, 0)])
def test_a_drag_either_way_shows_what_grew(browser, batch, marks):
    browser.open(write_page(batch))
    browser.call("mouse.move", *point_of_mark(browser, marks[0]))
    browser.call("mouse.down")
    browser.call("mouse.move", *point_of_mark(browser, marks[1]), {"steps": 3})
    browser.call("mouse.up")
    assert browser.text("#top-sites .sum") == "+2.0 MiB"
    assert list(by_place(browser.table("#top-sites"), "Change").items()) == [
        (ROWS, "+4.0 MiB"), (BUFFER, "−2.0 MiB")]


def test_choosing_a_site_shows_its_source_and_its_stacks(browser, batch):
    browser.open(write_page(batch, "--metric", "allocated"))
    browser.call("click", "#top-sites tr:has-text('load_rows')")
    assert "line: rows" in browser.text(".source .here")
    browser.call("click", "#top-sites tr:has-text('make_buffer')")
    assert "line: buffer" in browser.text(".source .here")
    stacks = browser.each(".stack", "[node.firstChild.firstChild.data, ...[...node"
                          ".querySelectorAll('.code')].slice(0, 2).map((one) => one.textContent)]")
    assert stacks == [["3.0 MiB", "make_buffer", "sort_rows"], ["2.0 MiB", "make_buffer", "batch"]]


def flame_widths(browser):
    """The share of the graph's width that each named box has, by name and depth."""
    return {(name, depth): pytest.approx(width, abs=0.002) for name, depth, width in browser.each(
        "#flame div:has(span)", "[node.textContent, Math.round(node.offsetTop / 19), "
        "node.offsetWidth / node.parentNode.offsetWidth]")}


def test_the_flame_graph_has_the_folded_stacks_of_each_metric_both_ways_up(browser, batch):
    browser.open(write_page(batch))
    browser.open_tab("Flame graph")
    metrics = browser.each("#flame-graph [aria-label=Metric] option", "node.value")
    assert set(metrics) >= {"peak", "allocated", "allocations", "live", "copied", "copies"}
    for direction in (1, -1):
        for metric in metrics:
            browser.call("selectOption", "#flame-graph [aria-label=Metric]", metric)
            stacks = batch.folded(metric)
            paths = {stack[::direction][:depth] for stack in stacks
                     for depth in range(len(stack) + 1)}
            shares = {path: sum(value for stack, value in stacks.items()
                                if stack[::direction][:len(path)] == path) / stacks.total()
                      for path in paths}
            drawn = flame_widths(browser)
            for path, share in shares.items():
                twins = [other for other in paths if len(other) == len(path)
                         and other[-1:] == path[-1:]]
                if share > 0.05 and len(twins) == 1:
                    assert drawn[path[-1] if path else "all", len(path)] == share
        browser.call("click", "text=Inverted")


def test_the_flame_graph_zooms_and_searches(browser, batch):
    browser.open(write_page(batch, "--metric", "allocated"))
    browser.press("/")
    browser.call("keyboard.type", "BUFF")
    assert browser.texts("#flame .match") == ["make_buffer"] * 2
    assert browser.text("#flame-found") == "5.0 MiB in 1 function, 56%"

    browser.call("click", "#flame div:has-text('sort_rows')")
    widths = {name: width for (name, _), width in flame_widths(browser).items()}
    assert widths["sort_rows"] == widths["make_buffer"] == 1 and "load_rows" not in widths
    assert "3.0 MiB, 33% of all" in browser.text("#flame-status")
    browser.press("Escape")
    assert "load_rows" in browser.texts("#flame div") and browser.texts("#flame .match") == []


def test_the_tabs_agree_with_the_json(browser, batch):
    report = batch.json()
    browser.open(write_page(batch))
    assert list(visit_every_tab(browser)) == [
        "Overview", "Flame graph", "Sites", "Spans", "Copies", "Processes"]
    assert [(row["#"], row["Allocated"]) for row in browser.table("#sites")] == [
        (str(site["id"]), size(site["allocated_bytes"]) if site["allocations"] else "")
        for site in report["sites"]]
    assert [(row["Span"], row["Calls"], row["Peak"]) for row in browser.table("#spans")] == [
        (span["path"].split("/")[-1], str(span["calls"]), size(span["peak_bytes"]))
        for span in report["spans"]] + [("(outside any span)", "", "")]
    assert browser.card("Worst calls")[0]["Tags"] == "file=rows.csv"
    copy = browser.table("#copies")[0]
    assert "copy_row" in copy["Site"] and (copy["Calls"], copy["Bytes"]) == ("64", "4.0 MiB")
    assert [(row["Pid"], row["Own peak"]) for row in browser.table("#processes")] == [
        (str(process["pid"]), size(process["peak_bytes"])) for process in report["processes"]]


def test_a_diff_has_a_comparison_and_a_differential_flame_graph(browser, batch, tmp_path):
    base = record_phases(tmp_path, "batch", "2")
    browser.open(write_page(batch, "--diff", base.profile, "--max-increase", "peak<=5%",
                            "--max-increase", "load: peak<=0", status=1))
    assert totals(browser)["Peak heap"] == "7.0 MiB+40.0%"
    assert browser.texts("#verdicts .broken b") == ["increase peak<=5%", "load: increase peak<=0"]
    assert "Budgets" in visit_every_tab(browser)
    [row] = [row for row in browser.card("Changed sites") if row["Peak"]]
    assert "load_rows" in row["Function"] and row["Peak"] == "+2.0 MiB"
    assert "2.0 MiB to 4.0 MiB" in browser.each("[aria-label='Changed sites'] .worse", "node.title")
    colours = dict(browser.each("#flame div", "[node.textContent, node.className]"))
    assert colours["load_rows"].startswith("more") and colours["sort_rows"] == "plain"


def test_tables_sort_by_value_and_back(browser, batch):
    browser.open(write_page(batch))
    browser.open_tab("Spans")
    orders = []
    for _ in range(3):
        browser.call("click", "[aria-label=Spans] th:has-text('Peak')")
        orders.append([row["Span"] for row in browser.table("#spans")[:-1]])
    assert orders == [["load", "sort", "load › row"], ["load › row", "sort", "load"],
                      ["load", "row", "sort"]]


def test_the_keyboard_reaches_the_timeline_the_sites_the_tabs_and_the_flame_graph(browser, batch):
    browser.open(write_page(batch))
    browser.press("1", "Tab", "ArrowRight")
    assert browser.text("#top-sites h2").startswith("Heap at ")
    assert browser.text("#top-sites .sum") == "7.0 MiB"
    browser.press("Shift+Home")
    assert browser.text("#top-sites h2").startswith("Net change")
    browser.press("Escape")
    browser.call("focus", "#top-sites [aria-current=true]")
    browser.press("ArrowDown")
    assert browser.text("#overview .detail h2") == "make_buffer"

    browser.press("1", "ArrowRight")
    browser.call("focus", "#flame")
    [depth] = {stack.index("load_rows") + 1 for stack in batch.folded("peak")
               if "load_rows" in stack}
    browser.press(*["ArrowDown"] * depth, "ArrowRight", "Enter")
    assert flame_widths(browser)["sort_rows", depth] == 1


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_the_theme_follows_the_system_and_can_be_switched(browser, batch, theme):
    def is_dark():
        [colour] = browser.each("body", "getComputedStyle(node).backgroundColor")
        return int(re.search(r"\d+", colour)[0]) < 128

    browser.open(write_page(batch), theme)
    assert is_dark() == (theme == "dark")
    browser.press("t")
    assert is_dark() != (theme == "dark")


def test_filters_and_sums_change_the_timeline_too(browser, batch):
    browser.open(write_page(batch, "--span", "sort"))
    assert "Only: --span sort" in browser.text("#notices")
    assert "Peak 3.0 MiB" in browser.texts("#timeline text")
    browser.open(write_page(batch, batch.profile))
    assert "Highest 14.0 MiB" in browser.texts("#timeline text")


HOSTILE = b"</script><img src=x onerror=alert(1)><!--\"'&amp;]]>;#\n\x1b[31m\xff"
HOSTILE_SHOWN = "</script><img src=x onerror=alert(1)><!--\"'&amp;]]>;#\\n\\x1b[31m\ufffd"
HOSTILE_IN_A_CELL = HOSTILE_SHOWN.replace("\ufffd", "\\xff")  # as the text report has it


def record_hostile_names(folder):
    """Has HOSTILE as a span, tag, count, mark and argument, and the like of it as a symbol."""
    symbol = b"evil\"'&amp;]]>;#\n\x1b[31m\xff</script>"
    execute(need("objcopy"), "--redefine-sym", b"renamed_by_the_test=" + symbol,
            compile_program("phases.c", "-g0"), folder / "renamed")
    return record(folder, folder / "renamed", "named", HOSTILE)


def test_names_that_look_like_markup_stay_text(browser, tmp_path):
    page = write_page(record_hostile_names(tmp_path))
    assert "\x1b" not in page.read_text(encoding="utf-8")
    browser.open(page)
    browser.call("mouse.move", *point_of_mark(browser, 0))
    assert HOSTILE_SHOWN in browser.text("#tooltip")
    texts = visit_every_tab(browser)
    assert HOSTILE_SHOWN in texts["Overview"]
    for title, column in [("Spans", "Span"), ("Counts", "Name"), ("Marks", "Name")]:
        assert browser.card(title)[0][column] == HOSTILE_IN_A_CELL
    assert HOSTILE_IN_A_CELL in browser.card("Worst calls")[0]["Tags"]
    for title in ("Overview", "Flame graph", "Sites"):
        assert "evil\"'&amp;]]>;#\\n\\x1b[31m\ufffd" in texts[title]
    assert "</script><img src=x" in browser.text("#command")
    assert browser.each("img, script", "node.tagName") == ["SCRIPT"] * 2


def test_source_lines_that_look_like_markup_stay_text(browser, tmp_path):
    browser.open(write_page(record_phases(tmp_path, "named", "plain")))
    assert "</script><img src=x onerror=alert(1)> <!--" in browser.text(".source .here")


@pytest.mark.parametrize("scenario", ["huge_name", "million_names", "too_deep", "too_many_open"])
def test_misused_spans_make_a_bounded_page_that_warns(browser, tmp_path, scenario):
    run = record(tmp_path, compile_program("span_misuse.c"), scenario)
    page = write_page(run)
    assert page.stat().st_size < 1_000_000
    browser.open(page)
    assert browser.texts("#notices p") == [
        f"Warning: {text}" for text in run.json("--top", "1")["warnings"]]
    visit_every_tab(browser)


def test_many_notices_leave_room_for_the_timeline_and_the_sites(browser, tmp_path):
    script = "for one in ended_twice never_ended null_name huge_name too_deep; do $0 $one; done; $1"
    run = record(tmp_path, "sh", "-c", script, compile_program("span_misuse.c"),
                 compile_program("containers.cpp"))
    budgets = [f"--budget=peak <= {limit}" for limit in range(9)]
    browser.open(write_page(run, "--from", "0", *budgets, status=1))
    assert len(browser.texts("#notices .warning p")) == len(run.json()["warnings"]) > 3
    assert browser.text("#verdicts .link") == "5 more"
    assert_fits_the_window(browser)


def test_options_choose_the_time_the_rows_and_the_site(browser, batch):
    browser.open(write_page(batch, "--at", "loaded"))
    assert browser.text("#top-sites h2").startswith("Top sites: live at ")
    assert by_place(browser.table("#top-sites"), "Bytes") == {ROWS: "4.0 MiB"}
    browser.open(write_page(batch, "--top", "1", "--site", "2"))
    assert [row["Bytes"] for row in browser.table("#top-sites")] == ["4.0 MiB", "3.0 MiB"]
    assert browser.text("#overview .detail h2") == "make_buffer"
    browser.open(write_page(batch, "--top", "1"))
    assert browser.table("#top-sites")[1]["Site"] == "1 other site"

    # Without the rows the peak is the second buffer, and without the buffers it is the rows.
    browser.open(write_page(batch, "--what-if"))
    browser.open_tab("Sites")
    savings = by_place(browser.table("#sites"), "Peak falls by")
    assert (savings[ROWS], savings[BUFFER]) == ("4.0 MiB", "3.0 MiB")


def test_an_empty_profile_says_so(browser, tmp_path):
    browser.open(write_page(record_phases(tmp_path, "nothing")))
    assert totals(browser)["Peak heap"] == "0 B"
    texts = visit_every_tab(browser)
    assert "allocated nothing" in texts["Overview"] and "no spans" in texts["Spans"]


def test_a_sampled_profile_labels_its_estimates(browser, tmp_path):
    run = record_phases(tmp_path, "batch", "4", env={"HEAPPROF_SAMPLE": "64KiB"})
    peak = "~" + size(run.json()["totals"]["peak_bytes"])
    browser.open(write_page(run))
    assert "estimates" in browser.text("#notices")
    assert totals(browser)["Peak heap"] == peak and "~" not in totals(browser)["Peak RSS"]
    assert f"Peak {peak}" in browser.texts("#timeline text")
    visit_every_tab(browser)
    assert all(row["Bytes"].startswith("~") for row in browser.table("#top-sites"))
    assert [row["Calls"] for row in browser.table("#spans")] == ["1", "64", "1", ""]


def test_a_peak_whose_events_gave_way_is_still_on_the_timeline(browser, tmp_path):
    run = record_phases(tmp_path, "early_peak", env={"HEAPPROF_MAX_SIZE": "1MiB"})
    report = run.json()
    assert report["events_from_ns"] > report["totals"]["peak_time_ns"]
    browser.open(write_page(run))
    assert "gave way" in browser.text("#overview > .card .bar")
    [dot] = browser.boxes("#timeline .peak")
    browser.call("mouse.click", dot["x"] + dot["width"] / 2, dot["y"])
    assert by_place(browser.table("#top-sites"), "Bytes") == {BUFFER: "8.0 MiB", ROWS: "1.0 MiB"}
    browser.call("mouse.click", *point_of_mark(browser, 0))
    assert by_place(browser.table("#top-sites"), "Bytes") == {ROWS: "1.0 MiB"}


def test_a_small_program_s_page_is_small_however_long_it_runs(tmp_path):
    short, long = (write_page(record_phases(tmp_path, "rounds", count, name=f"{count}.sqlite"))
                   .stat().st_size for count in ("10000", "1000000"))
    assert long < 300_000 and long < short + 50_000  # 360 steps, of sites and their stacks
    containers = record(tmp_path, compile_program("containers.cpp"))
    assert write_page(containers).stat().st_size < 300_000


def test_a_compiler_s_page_is_bounded_and_labels_what_it_merged(browser, tmp_path):
    shutil.copy(ROOT / "scripts" / "workloads" / "templates.cpp", tmp_path)
    run = record(tmp_path, need("g++"), "-O2", "-S", "templates.cpp")
    report = run.json("--top", "10")
    page = write_page(run, "--budget", "peak <= 1 GiB")
    assert os.path.getsize(page) < 5_000_000
    browser.open(page)
    *top, rest = browser.table("#top-sites")
    assert [row["#"] for row in top] == [str(site["id"]) for site in report["sites"]]
    assert rest["Bytes"] == size(report["totals"]["peak_bytes"]
                                 - sum(site["peak_bytes"] for site in report["sites"]))
    assert_fits_the_window(browser)

    visit_every_tab(browser)
    browser.open_tab("Flame graph")
    browser.call("selectOption", "#flame-graph [aria-label=Metric]", "allocations")
    assert f"{report['totals']['allocations']:,} calls" in browser.text("#flame-status")
    assert len(browser.each("#flame div", "0")) < 10_000
    browser.call("hover", "#flame .merged")
    assert re.match(r"\[[\d,]+ small branch", browser.text("#tooltip"))
    browser.call("click", "#flame .merged")
    assert browser.texts("#flame .above")[0] == "all" and browser.texts("#flame div:not(.above)")
