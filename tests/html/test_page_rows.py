"""For seeded random runs, diffs and inspections, every row on the page equals the JSON's.

The lists_of functions say how each list of the page follows from the JSON report. A list or a
column that they do not know fails the test.
"""
import os
import re
import time

import pytest

from chromium import start_browser
from conftest import compile_program, record
from test_html import size, write_page
from test_inspection_page import INSPECTED, data_of, record_varied

EVERYTHING = {**INSPECTED, "HEAPPROF_MMAP": "1"}
METRICS = {
    "Peak": "peak_bytes", "Allocated": "allocated_bytes", "Allocations": "allocations",
    "Temporary": "temporary_allocations", "Live": "live_bytes", "Copied": "copied_bytes",
    "Copies": "copies", "Mapped": "mappings.allocated_bytes", "Mapped-peak": "mappings.peak_bytes",
    "Pooled": "pools.allocated_bytes", "Pooled-peak": "pools.peak_bytes", "Count": "counts.total",
    "Leaked": "leaked_bytes", "Pinned": "pinned_bytes", "Untouched": "untouched_bytes"}
UNITS = {"": 1, "%": 0.01, "B": 1, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30, "TiB": 2**40, "ns": 1,
         "us": 1e3, "ms": 1e6, "s": 1e9}


@pytest.fixture(scope="module")
def browser():
    with start_browser() as started:
        yield started


def at(row, key):
    for name in key.split("."):
        row = row.get(name, 0) if row else 0
    return row


def agrees(cell, expected):
    """A figure agrees to half of its last digit, and a blank is 0. Text agrees where it starts."""
    if isinstance(expected, str):
        return " ".join(cell.split()).startswith(" ".join(expected.split()))
    if cell == "unknown":
        return expected is None
    if cell in ("", "same"):
        return not expected
    sign, digits, unit = re.fullmatch(r"~?([-+<>]?)([\d,.]+) ?(%|\w*)(?:/s)?", cell).groups()
    number = float(digits.replace(",", "")) * UNITS[unit] * (-1 if sign == "-" else 1)
    if sign in ("<", ">"):
        return expected < number if sign == "<" else expected > number
    # A rate or a mean is first rounded to whole bytes.
    slack = 0.5 if cell.endswith("B/s") or (unit.endswith("B") and expected % 1) else 0
    digit = UNITS[unit] / 10 ** len(digits.partition(".")[2])
    return abs(number - expected) <= digit * 0.500001 + slack


def place(site):
    return f"{site['function']} {os.path.basename(site['file'])}:{site['line']}".split(" :0")[0]


def path(key):
    return lambda row: re.sub(r"\\(.)|/", lambda found: found[1] or " › ", row[key] or "")


def ratio(part, whole):
    return lambda row: at(row, part) / at(row, whole) if at(row, whole) else 0


def change(key):
    return lambda row: at(row["after"], key) - at(row["before"], key)


def ranked(rows, score):
    return sorted((row for row in rows if score(row) > 0), key=score, reverse=True)


def lists_of_run(report):
    """By title: the JSON's rows in the page's order, and by heading a key or a function."""
    sites = {site["id"]: site for site in report["sites"]}
    spans, copied = report["spans"], report["totals"]["copied_bytes"]
    site = {"#": "site", "Site": lambda row: place(sites[row["site"]])}
    blocks = {"Name": "name", "Calls": "allocations", "Bytes": "allocated_bytes",
              "At peak": "peak_bytes", "Live": "live_bytes", "Span": path("span"), **site}
    counts = {"Name": "name", "Events": "events", "Total": "total", "Span": path("span"), **site}
    span = {"Span": lambda row: path("path")(row).split(" › ")[-1],
            "Calls/s": lambda row: row["calls_per_second"] if row["calls"] > 1 else 0}
    spread = ("total", "min", "p50", "p95", "p99", "max")
    return {
        "Sites": (sorted(sites.values(), key=lambda row: row["id"]),
                  {"#": "id", "Site": place, **METRICS}),
        "Bytes copied": (ranked(sites.values(), lambda row: row["copied_bytes"]), {
            "#": "id", "Bytes": "copied_bytes", "Calls": "copies", "Site": place, "Via": "via",
            "Share": lambda row: row["copied_bytes"] / copied}),
        "Waste": (report["waste"], {"Times": "calls", "Bytes": "bytes", **site,
                                    "What, and the fix": lambda row: {
                                        "regrowth": "regrown", "temporary": "freed at once",
                                        "copies": "large copies"}[row["kind"]]}),
        "Growing steadily": (report["growing"], {
            "#": "site", "Site": place, "Via": "via", "Rate": "bytes_per_second", "From": "from_ns",
            "Grew by": "grown_bytes", "Until": "to_ns", "Held now": "still_held_bytes"}),
        "Pools": (report["pools"], blocks),
        "Pools by site": (report["pool_sites"], blocks),
        "Mappings": (report["mapping_sites"], blocks),
        "Counts": (report["counts"], counts),
        "Counts by site": (report["count_sites"], counts),
        "Failed allocations": (report["failed_allocations"], {
            "Largest": "largest_bytes", "Calls": "calls", "Site": place}),
        "Marks": (report["marks"], {"Name": "name", "At": "time_ns"}),
        "Progress": (report["progress"], {
            "Name": "name", "Units": "count", "Per second": "per_second",
            "Allocs/unit": "allocations_per_unit", "Bytes/unit": "allocated_bytes_per_unit"}),
        "Spans": (spans, {
            **span, **METRICS, "Calls": "calls", "Allocs/call": ratio("allocations", "calls"),
            "Bytes/call": lambda row: int(row["allocated_bytes"] / row["calls"] + 0.5),
            "Self": ratio("self_allocated_bytes", "allocated_bytes"), "Retained": "retained_bytes",
            "Unfinished": "unfinished_calls", "Unmeasured": "unmeasured_calls"}),
        "Time of a call": (spans, {
            **span, **{name.title(): f"duration_ns.{name}" for name in spread},
            "Mean": lambda row: int(row["duration_ns"]["total"] / row["calls"] + 0.5)}),
        "Bytes a call": (spans, {
            **span, **{name.title(): f"bytes_per_call.{name}" for name in spread},
            "Mean copied": lambda row: int(row["copied_bytes"] / row["calls"] + 0.5)}),
        "Throughput": (ranked(spans, lambda row: row["work_bytes"]), {
            **span, "Span": path("path"), "Work": "work_bytes", "Rate": "work_bytes_per_second",
            "Allocated per byte": "allocated_per_work_byte"}),
        "Processes": (report["processes"], {
            **METRICS, "#": "id", "Pid": "pid", "Own peak": "peak_bytes", "Calls": "allocations",
            "Peak RSS": "peak_rss_bytes", "End": "end", "Command": "command", "Parent": "parent",
            "From": "start_ns", "Until": "end_ns",
            "Started": lambda row: time.strftime("%T", time.localtime(row["start_unix_ns"] // 1e9))
        }),
        "Threads": (report["threads"],
                    {"#": "id", "Tid": "tid", "Process": "process", "Name": "name"}),
        "Inspections": (report["inspections"], {
            "Name": "name", "Process": "process", "At": "time_ns", "Pause": "pause_ns",
            "Live": "live_bytes", "RSS": "resident.total_bytes", "Suppressed": "suppressed_bytes",
            "Leaked": "leaked_bytes", "Command": lambda row: "varied"}),
    }


def lists_of_span(span):
    return {"Worst calls": (span["worst_calls"], {
        **METRICS, "Start": "start_ns", "Time": "duration_ns", "Retained": "retained_bytes",
        "Tags": "tags"})}


def lists_of_inspection(found):
    site = {"#": "site", "Site": place}
    field = {"Field": "expression", "What": lambda row: "", "Allocated at": lambda row: "",
             "Where": lambda row: f"{os.path.basename(row['file'])}:{row['line']}".split(":0")[0]}
    parts = [{"part": key, "bytes": value} for key, value in found["resident"].items()
             if value and key != "total_bytes"]
    return {
        "Leaked": (ranked(found["leaks"], lambda row: row["direct_blocks"]), {
            **site, "Blocks": lambda row: "" if row["cycles"] else row["direct_blocks"],
            "Bytes": lambda row: row["direct_bytes"] + row["keeps_alive_bytes"] * (
                row["cycles"] > 0),
            "Keeps alive": lambda row: f"{row['cycles']:,} cycle" if row["cycles"] else size(
                row["keeps_alive_bytes"]) * (row["keeps_alive_bytes"] > 0)}),
        "Leaked in span": (found["leaking_spans"],
                           {"Path": path("path"), "Bytes": "bytes", "Blocks": "blocks"}),
        "Held by": (found["fields"], {
            **field, "Grew by": "grown_bytes", "Bytes": "held_bytes", "Kind": "kind",
            "Share": lambda row: row["held_bytes"] / found["live_bytes"]}),
        "Grew": (ranked(found["fields"], lambda row: row["grown_bytes"] or 0),
                 {**field, "By": "grown_bytes", "Since": lambda row: "half"}),
        "Types": (found["types"] or [], {"Type": "name", "Bytes": "bytes", "Blocks": "blocks"}),
        "Waste inside blocks": (found["waste"] or [], {
            **site, "Site": lambda row: not row["line"] and row["path"] or place(row),
            "Bytes": "bytes", "Type": "type", "What, and the fix": lambda row: {
                "capacity": "unused", "zero": "all zeroes"}.get(row["kind"], row["kind"])}),
        "Kept alive by": (found["paths"] or [], {
            **site, "Path": lambda row: row["path"] or "nothing", "Bytes": "bytes",
            "Blocks": "blocks"}),
        "Resident memory": (parts, {
            "Part": lambda row: row["part"].removesuffix("_bytes").replace("allocator", "kept"),
            "Bytes": "bytes",
            "Share": lambda row: row["bytes"] / found["resident"]["total_bytes"]}),
        **{title: (found["allocator"][key], {
            **columns, "Used": "used_bytes", "Blocks": "used_blocks", "Free": "free_bytes"})
           for title, key, columns in [
               ("Size classes", "size_classes",
                {"Class": "size_bytes", "Free blocks": "free_blocks"}),
               ("Arenas", "arenas", {"Arena": "arena", "Releasable": "releasable_bytes"})]},
        "Pinned": (found["pins"], {**site, "Bytes": "pinned_bytes",
                                   "Why": lambda row: f"pinned by {row['blocks']:,} block"}),
        "Never touched": (found["untouched"], {
            **site, "Bytes": "bytes", "Why": lambda row: f"never touched, in {row['blocks']:,} "}),
    }


def lists_of_diff(diff):
    labels = {"Peak heap": "peak_bytes", "Live at end": "live_bytes", "Counts": "counts.total",
              "From pools": "pools.allocated_bytes", "Peak RSS": "peak_rss_bytes",
              **{name: METRICS[name] for name in (
                  "Allocated", "Allocations", "Temporary", "Leaked", "Copied", "Mapped")}}
    totals = [{"label": label, **{side: at(diff["totals"][side], key) for side in diff["totals"]}}
              for label, key in labels.items()]
    sides = {"Before": "before", "After": "after",
             "Change": lambda row: row["after"] - row["before"],
             "": lambda row: row["after"] / row["before"] - 1 if row["before"] else 0}
    changes = {heading: change(key) for heading, key in METRICS.items()}
    return {
        "Totals": ([row for row in totals if row["before"] or row["after"]],
                   {"Figure": "label", **sides}),
        "Changed sites": (diff["sites"], {
            **changes, "Calls": change("allocations"), "Function": place,
            "State": lambda row: "new" * (not any(row["before"].values()))}),
        "Changed spans": (diff["spans"], {**changes, "Path": path("path"), "Calls": change("calls"),
                                          "Retained": change("retained_bytes")}),
        "Limits on the increase": (diff["limits"], {
            **sides, "On the increase": "limit", "Behind it": lambda row: "",
            "Status": lambda row: "held" if row["held"] else "broken"}),
    }


def list_of_named_changes(before, after):
    rows = {}
    for side, report in (("before", before), ("after", after)):
        for kind in ("pools", "counts"):
            for one in report[kind]:
                rows.setdefault(one["name"], {"name": one["name"], "before": {}, "after": {}})
                rows[one["name"]][side][kind] = one
    changed = [row for row in rows.values() if row["before"] != row["after"]]
    return {"Changed pools and counts": (changed, {
        "Name": "name", **{heading: change(key) for heading, key in METRICS.items()}})}


def match_rows(browser, title, rows, columns):
    """Returns the JSON's row for each of the page's, which may come in another order."""
    left, matched = list(rows), []
    # Steps below a holder, the causes of a broken limit and what is in no span are no such rows.
    for cells in (cells for cells in browser.card(title)
                  if cells.get("Kind") != "" and cells.get("Status") != ""
                  and "(outside any span)" not in cells.values()):
        def equals(row):
            return all(agrees(cell, columns[heading](row) if callable(columns[heading])
                              else at(row, columns[heading])) for heading, cell in cells.items())

        row = next(filter(equals, left), None)
        assert row is not None, f"{title}: {cells} is none of {left}"
        matched.append(left.pop(left.index(row)))
    assert left == [], title
    return matched


def check_lists(browser, scope, lists):
    """Returns the titles that it saw."""
    titles = browser.each(f"{scope} > .card", "node.ariaLabel")
    seen = set(titles)
    for title in titles:
        rows = match_rows(browser, title, *lists[title])
        lists_within = {"Spans": lists_of_span, "Inspections": lists_of_inspection}.get(title)
        for number, row in enumerate(rows[:4] if lists_within else [], 1):
            browser.call("click", f"[aria-label={title}] tbody tr:nth-child({number})")
            inside = check_lists(browser, f"[aria-label={title}] + .parts", lists_within(row))
            assert inside == titles_with_rows(lists_within(row))
    return seen


def titles_with_rows(lists):
    return {title for title, (rows, _) in lists.items() if rows}


def check_page(browser, lists):
    seen = set()
    for tab in sorted(set(browser.texts("[role=tab]")) - {"Overview", "Flame graph"}):
        browser.open_tab(tab)
        seen |= check_lists(browser, "[role=tabpanel]:not([hidden]) .with-site > .parts", lists)
    assert seen == titles_with_rows(lists)


def check_overview(browser, report):
    for metric in browser.each("#top-sites option", "node.value"):
        browser.call("selectOption", "#top-sites select", metric)
        key = METRICS[metric.capitalize()]
        sites = sorted((site for site in report["sites"] if at(site, key)),
                       key=lambda site: (-at(site, key), site["id"]))
        for row, site in zip(browser.table("#top-sites"), sites, strict=True):
            assert row["#"] == str(site["id"]) and agrees(list(row.values())[1], at(site, key))
            total = at(report["totals"], key) or sum(at(one, key) for one in sites)
            assert agrees(row["Share"], at(site, key) / total)


def assert_is_part_of(embedded, report, where=""):
    """The page's rows are the JSON's. It may have fewer, and in another order."""
    if isinstance(embedded, dict):
        assert embedded.keys() - {"detail"} == report.keys() - {"holders"}, where
        for key in report.keys() - {"holders"}:
            assert_is_part_of(embedded[key], report[key], f"{where}.{key}")
    elif isinstance(embedded, list) and embedded and isinstance(embedded[0], dict):
        def identity(row):
            return [value for value in row.values() if not isinstance(value, (list, dict))]

        for row in embedded:
            assert_is_part_of(row, next(one for one in report if identity(one) == identity(row)),
                              where)
    else:
        assert embedded == report, where


@pytest.mark.parametrize("seed, env", [(1, EVERYTHING), (2, EVERYTHING), (3, {}),
                                       (4, {**INSPECTED, "HEAPPROF_SAMPLE": "4KiB"})])
def test_every_row_of_a_run_equals_the_json_s(browser, tmp_path, seed, env):
    run = record_varied(tmp_path, "random", str(seed), env=env)
    report, page = run.json(), write_page(run, "--top", "0")
    assert_is_part_of({key: value for key, value in data_of(page).items() if key in report}, report)
    browser.open(page)
    check_overview(browser, report)
    check_page(browser, lists_of_run(report))


@pytest.mark.parametrize("seed", [5, 7])
def test_every_row_of_a_diff_equals_the_json_s(browser, tmp_path, seed):
    base, run = (record_varied(tmp_path, "random", str(one), name=f"{one}.sqlite", env=EVERYTHING)
                 for one in (seed, seed + 1))
    options = ["--diff", base.profile, "--max-increase", "peak<=1GiB, allocations<=1000000"]
    diff, page = run.json(*options), write_page(run, "--top", "0", *options)
    embedded = data_of(page)["diff"]
    assert embedded == {key: diff[key] for key in ("totals", "sites", "moved_functions", "spans")}
    browser.open(page)
    check_page(browser, {**lists_of_run(run.json()), **lists_of_diff(diff),
                         **list_of_named_changes(base.json(), run.json())})


GROW = """#include <stdlib.h>
static void *grow(void) {{
    void *same = malloc(50000);
    void *changed = malloc({size});
    return same > changed ? same : changed;
}}
void *{name}(void) {{ return grow(); }}
"""
PARSE = """#include <heapprof.h>
void *lexer(void), *tree(void);
int main(void) { HEAPPROF_SCOPE("parse"); return !lexer() || !tree(); }
"""


def test_a_broken_limit_blames_the_line_that_changed_as_the_text_does(browser, tmp_path):
    runs = []
    for side, tree_bytes in (("before", 1000), ("after", 30000)):
        folder = tmp_path / side
        folder.mkdir()
        (folder / "main.c").write_text(PARSE)
        (folder / "lexer.c").write_text(GROW.format(name="lexer", size=90000))
        (folder / "tree.c").write_text(GROW.format(name="tree", size=tree_bytes))
        runs.append(record(folder, compile_program(
            str(folder / "main.c"), "-O0", folder / "lexer.c", folder / "tree.c")))
    browser.open(write_page(runs[1], "--diff", runs[0].profile, "--max-increase",
                            "parse: allocated<=10%", status=1))
    browser.open_tab("Budgets")
    assert [row["Behind it"] for row in browser.card("Limits on the increase")] == [
        "", f"{size(29000)} more allocated  grow  tree.c:4 < tree"]
