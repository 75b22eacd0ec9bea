"""What the page answers to a click, a drag, a search and a comparison, against the command line.

Each test runs in Chromium and in Firefox.
"""
import collections
import random
import re

import pytest

from chromium import start_browser
from conftest import analyze, compile_program, record
from firefox import start_firefox
from test_html import MIB, point_of_mark, size, visit_every_tab, write_page

SEEDS = [1, 2]


@pytest.fixture(scope="module", params=[start_browser, start_firefox], ids=["chromium", "firefox"])
def browser(request):
    with request.param() as started:
        yield started


def record_many_sites(folder, *arguments, **options):
    program = compile_program("many_sites.c", "-O0")
    return record(folder, program, *arguments, name="-".join(arguments) + ".sqlite", **options)


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("random")
    return {seed: record_many_sites(folder, "random", str(seed)) for seed in SEEDS}


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    return record_many_sites(tmp_path_factory.mktemp("service"), "service")


def signed(change, spell=size):
    return "0" if change == 0 else "+−"[change < 0] + spell(abs(change))


def function_of(row, heading="Site"):
    return row[heading].split("\u2002")[0]


def heap_at(run, time, *options):
    """The live bytes of each function, as --at gives them."""
    sites = run.json("--at", time, "--top", "0", *options)["sites"]
    return collections.Counter({site["function"]: site["live_bytes"] for site in sites})


def any_point(browser, dice):
    [axis] = browser.boxes("#timeline .axis")[:1]
    return round(axis["x"] + axis["width"] * dice.uniform(0.05, 0.99)), round(axis["y"] - 20)


def drag(browser, start, end):
    browser.call("mouse.move", *start)
    browser.call("mouse.down")
    browser.call("mouse.move", *end, {"steps": 2})
    browser.call("mouse.up")


def assert_the_click_agrees(browser, run, *options):
    time = browser.text("#top-sites h2").removeprefix("Heap at ")
    if time == "the peak":
        heap = collections.Counter({site["function"]: site["peak_bytes"]
                                    for site in run.json("--top", "0", *options)["sites"]})
    else:
        heap = heap_at(run, time, *options)
    assert browser.text("#top-sites .sum") == size(heap.total())
    rows = [row for row in browser.table("#top-sites") if row["#"]] if heap.total() else []
    assert [row["Bytes"] for row in rows] == [size(heap[function_of(row)]) for row in rows]
    assert [row["Bytes"] for row in rows[:1]] == [size(held) for _, held in (+heap).most_common(1)]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_click_equals_at(browser, runs, seed):
    dice = random.Random(seed)
    browser.open(write_page(runs[seed]))
    for _ in range(6):
        browser.call("mouse.click", *any_point(browser, dice))
        assert_the_click_agrees(browser, runs[seed])


def test_a_click_equals_at_for_several_files_and_after_from(browser, runs):
    run, dice = runs[1], random.Random(0)
    shorter, longer = sorted(runs.values(), key=lambda one: one.json()["duration_ns"])
    # By events, not by the clock: a run that stalls may allocate nothing in its second half.
    middle = run.text("--sql", "select min(time_ns) from events where block = 3000")
    half = re.findall(r"\d+", middle)[-1] + "ns"
    for run, options in [(longer, [shorter.profile]), (run, ["--from", half])]:
        browser.open(write_page(run, *options))
        for _ in range(3):
            browser.call("mouse.click", *any_point(browser, dice))
            assert_the_click_agrees(browser, run, *options)
        for key in ("Home", "End"):  # a heap of few blocks, and one after the shorter run's end
            browser.press(key)
            assert_the_click_agrees(browser, run, *options)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_drag_equals_one_at_less_another(browser, runs, seed):
    dice = random.Random(seed)
    browser.open(write_page(runs[seed], "--top", "0"))
    for _ in range(3):
        start = end = any_point(browser, dice)
        while abs(start[0] - end[0]) < 300:
            end = any_point(browser, dice)
        drag(browser, start, end)
        times = re.fullmatch("Net change from (.+) to (.+)", browser.text("#top-sites h2")).groups()
        before, after = (heap_at(runs[seed], time) for time in times)
        assert browser.text("#top-sites .sum") == signed(after.total() - before.total())
        rows = browser.table("#top-sites") if +before != +after else []
        assert {function_of(row): (row["Before"], row["After"], row["Change"])
                for row in rows if row["#"]} == {
            name: (size(before[name]), size(after[name]), signed(after[name] - before[name]))
            for name in {*before, *after} if before[name] != after[name]}


def test_a_drag_finds_a_slow_leak_among_large_sites_and_scratch_memory(browser, service):
    browser.open(write_page(service))
    drag(browser, point_of_mark(browser, 0), point_of_mark(browser, 1))
    leak, rest = browser.table("#top-sites")
    assert (function_of(leak), leak["Change"]) == ("remember_request", "+448.0 KiB")
    assert rest["Change"] == "0" and browser.text("#top-sites .sum") == "+448.0 KiB"
    assert "--from and --to give only" in browser.text("#top-sites .footnote")


def search(browser, text):
    browser.call("fill", "#flame-search", text)
    return browser.text("#flame-found")


def groups(run, key, *options):
    return run.json("--by", key, "--metric", "allocations", "--top", "0", *options)["groups"]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_search_equals_by_function_and_always_lights_a_box(browser, runs, seed):
    dice, functions = random.Random(seed), groups(runs[seed], "function")
    browser.open(write_page(runs[seed], "--metric", "allocations"))
    browser.open_tab("Flame graph")
    for _ in ("upright", "inverted"):
        for one in [*dice.sample(functions, 3), functions[-1]]:
            assert search(browser, f'"{one["name"]}"').startswith(
                f"{one['total']:,} in 1 function, ")
            [row] = browser.table("#flame-totals")
            assert (row["Self"], row["Total"]) == (f"{one['self'] or '–'}", f"{one['total']:,}")
            assert any(box["width"] >= 3 for box in browser.boxes("#flame :is(.match, .holds)"))
        browser.call("click", "#flame-graph [aria-pressed]")

    part = f"part_1{dice.randrange(10)}"
    truth = sum(calls for stack, calls in runs[seed].folded("allocations").items()
                if any(part in name for name in stack))
    bounds = search(browser, part).split(" in 10 functions")[0].replace(",", "").split(" to ")
    assert int(bounds[0]) <= truth <= int(bounds[-1])
    assert search(browser, "no such name") == "no match"

    browser.call("selectOption", "#flame-totals select", "module")
    assert [(row["Name"], row["Total"]) for row in browser.table("#flame-totals")] == [
        (one["name"], f"{one['total']:,}") for one in groups(runs[seed], "module")]


def test_the_svg_s_search_equals_by_function(browser, runs, tmp_path):
    functions = [one for one in groups(runs[1], "function") if "part_" in one["name"]]
    analyze(runs[1].profile, "--metric", "allocations", "-o", tmp_path / "flame.svg")
    browser.open(tmp_path / "flame.svg")
    for one in (functions[0], functions[50], functions[-1]):
        browser.call("evaluate", f"void (window.prompt = () => '{one['name']}')")
        browser.press("/")
        share = re.fullmatch(r"Search: ([\d.]+)% matched", browser.texts(".action")[0])[1]
        assert float(share) == pytest.approx(100 * one["total"] / 6000, abs=0.051)
        assert browser.boxes(".match, .holds")


def test_each_figure_of_a_comparison_has_the_largest_changes_of_diff(browser, runs):
    options = ["--diff", runs[1].profile]
    sites = runs[2].json(*options, "--top", "0")["sites"]
    browser.open(write_page(runs[2], *options))
    visit_every_tab(browser)
    browser.open_tab("Comparison")
    rows = browser.card("Changed sites")
    for heading, key, spell in [("Peak", "peak_bytes", size), ("Live", "live_bytes", size),
                                ("Allocated", "allocated_bytes", size),
                                ("Calls", "allocations", str)]:
        changes = {site["function"]: site["after"][key] - site["before"][key] for site in sites}
        shown = [changes[function_of(row, "Function")] for row in rows]
        assert [row[heading] for row in rows] == [
            signed(change, spell).replace("−", "-") if change else "" for change in shown]
        assert sorted(map(abs, shown))[-200:] == sorted(map(abs, changes.values()))[-200:]


def test_a_comparison_has_mappings_pools_counts_calls_and_the_cause_of_a_rise(browser, tmp_path):
    base, run = (record_many_sites(tmp_path, "extras", times, env={"HEAPPROF_MMAP": "1"})
                 for times in ("1", "4"))
    browser.open(write_page(run, "--diff", base.profile, "--max-increase", "allocated<=1MiB",
                            "--max-increase", "GET /api/users: allocations<=0", status=1))
    assert 'in span "GET /api/users"' in browser.text("#totals")
    browser.open_tab("Comparison")
    assert [(function_of(row, "Function"), row["Mapped"]) for row in browser.card("Changed sites")
            if row["Mapped"]] == [("map_cache", signed(60 * MIB))]
    assert [(row["Name"], row["Pooled"], row["Count"])
            for row in browser.card("Changed pools and counts")] == [("arena", "+3.0 KiB", ""),
                                                                     ("misses", "", "+300")]
    [row] = browser.card("Changed spans")
    assert (row["Path"], row["Calls"]) == ("GET /api/users", "+3")

    browser.open_tab("Budgets")
    whole, whole_cause, span, span_cause = browser.card("Limits on the increase")
    assert [whole[key] for key in ("Before", "After", "Change", "")] == [
        "9.0 MiB", "12.0 MiB", "+3.0 MiB", "+33.3%"]
    assert re.fullmatch(r"3.0 MiB more allocated  answer  many_sites.c:\d+ < extras",
                        whole_cause["Behind it"])
    assert (span["Before"], span["After"], span["Change"]) == ("1", "4", "+3")
    assert span_cause["Behind it"].startswith("3 more allocations  answer")
