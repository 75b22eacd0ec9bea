"""The report answers each of its questions, on programs whose answers are known."""
import concurrent.futures
import re
import signal
import socket
import subprocess
import time
from xml.etree import ElementTree

import pytest

from conftest import (LIBRARY, Run, analyze, compile_program, environment, execute, line_of, need,
                      record, record_until_flushed, source_of)

KB, MB = 1000, 1_000_000
BY_CALLER = ("--wrapper", "leak")  # the helper that every scenario allocates through


def scenario(folder, name, **options):
    return record(folder, compile_program("report_scenarios.c"), name, **options)


@pytest.fixture(scope="module")
def phases(tmp_path_factory):
    return scenario(tmp_path_factory.mktemp("phases"), "phases")


def by_function(run, key, *options):
    return {site["function"]: site[key] for site in run.json(*BY_CALLER, *options)["sites"]
            if site["function"].startswith("site_") and site[key] > 0}


def section(text, heading):
    return re.search(rf"^{heading}\b.*?\n(.*?)\n\n", text, re.MULTILINE | re.DOTALL)[1]


@pytest.mark.parametrize("source", ["containers.cpp", "collections.rs"])
def test_the_default_report_blames_the_users_own_lines_on_one_screen(source, tmp_path):
    run = record(tmp_path, compile_program(source))
    text = run.text()
    assert len(text.splitlines()) <= 70 and max(map(len, text.splitlines())) <= 100
    report = run.json()
    rows = re.findall(rf"^ *(\d+) .* {source}:\d+", section(text, "AT THE PEAK"), re.MULTILINE)
    held = sum(report["sites"][int(row) - 1]["peak_bytes"] for row in rows)
    assert held >= 0.99 * report["totals"]["peak_bytes"]


@pytest.mark.parametrize("options, peak, allocated", [
    (["--span", "second"], 9 * MB, 9 * MB),
    (["--span", "first", "--span", "second"], 10 * MB, 19 * MB),
    (["--exclude-span", "first"], 10 * MB, 10 * MB),
    (["--function", "site_first"], 10 * MB, 10 * MB),
    (["--function", "phases", "--exclude-function", "site_*t"], 10 * MB, 10 * MB),
    (["--from", "between"], 9 * MB, 9 * MB),
    (["--to", "between"], 11 * MB, 11 * MB),
    (["--from", "high", "--to", "between"], 0, 0),
    (["--from", "0", "--to", "1h"], 11 * MB, 20 * MB)])
def test_filters_change_the_totals_and_the_peak(phases, options, peak, allocated):
    report = phases.json(*options)
    totals = report["totals"]
    assert (totals["peak_bytes"], totals["allocated_bytes"]) == (peak, allocated)
    assert sum(site["peak_bytes"] for site in report["sites"]) == peak
    assert sum(phases.folded("allocated", *options).values()) == allocated


def test_a_span_filter_leaves_out_the_other_spans(phases):
    assert list(phases.spans("--span", "second")) == ["second"]


def test_a_free_follows_its_block_whatever_thread_frees_it(tmp_path):
    run = scenario(tmp_path, "family")
    [worker] = [thread for thread in run.json()["threads"] if thread["name"] == "worker"]
    for name in "worker", worker["id"], f"tid:{worker['tid']}":
        totals = run.json("--thread", name)["totals"]
        assert (totals["allocated_bytes"], totals["live_bytes"]) == (300 * KB, 0)


def test_a_process_is_chosen_by_id_or_pid_and_its_heap_ends_with_it(tmp_path):
    run = scenario(tmp_path, "family")
    child = run.json()["processes"][1]
    for name in child["id"], f"pid:{child['pid']}":
        assert by_function(run, "peak_bytes", "--process", name) == {"site_child": 2 * MB}
    assert by_function(run, "live_bytes") == {"site_base": MB, "site_child": 2 * MB}
    assert by_function(run, "live_bytes", "--at", "alone") == {"site_base": MB}


def test_at_gives_the_heap_at_a_mark_or_a_time(phases):
    assert by_function(phases, "live_bytes", "--at", "high") == {"site_base": MB,
                                                                 "site_first": 10 * MB}
    between_ns = phases.json()["marks"][1]["time_ns"]
    for instant in "between", f"{between_ns + 10_000_000}ns":
        assert by_function(phases, "live_bytes", "--at", instant) == {"site_base": MB}
        assert phases.text("--at", instant, "--format", "folded").endswith(f" {MB}\n")
    assert "site_first" not in section(phases.text(*BY_CALLER, "--at", "between"), "LIVE AT")


def test_a_diff_at_an_instant_does_not_call_that_the_end(phases):
    assert "Live at end" not in phases.text("--diff", phases.profile, "--at", "0.001s")


def test_a_row_names_the_caller_behind_its_own_figure(tmp_path):
    source = tmp_path / "callers.c"
    source.write_text("""
        #include <heapprof.h>
        #include <stdlib.h>
        void *node(size_t size) { return malloc(size); }
        void load(void) { free(node(1000000)); }
        void leak(void) { node(5000); }
        void churn(void) { for (int i = 0; i < 10; i++) free(node(8)); }
        int main(void) { load(); leak(); heapprof_mark("leaked"); churn(); }
    """)
    run = record(tmp_path, compile_program(source, "-O0"))
    assert "< load" in section(run.text(), "AT THE PEAK")
    assert "< leak" in section(run.text(), "LIVE AT END")
    assert "< leak" in section(run.text("--at", "leaked"), "LIVE AT")
    for metric, caller in ("peak", "load"), ("live", "leak"), ("allocations", "churn"):
        assert run.json("--metric", metric)["sites"][0]["caller"] == caller


def test_a_list_that_is_cut_short_says_how_many_rows_are_missing(tmp_path):
    source = tmp_path / "lists.c"
    source.write_text("""
        #include <heapprof.h>
        #include <stdlib.h>
        #include <sys/wait.h>
        #include <unistd.h>
        int main(void) {
            for (char name[] = "a"; name[0] <= 'l'; name[0]++) {
                heapprof_mark(name);
                heapprof_progress(name);
                heapprof_count(name, 1);
                heapprof_pool_alloc(name, name, 1);
                if (fork() == 0)
                    exit(malloc(1) == NULL);
                wait(NULL);
            }
        }
    """)
    run = record(tmp_path, compile_program(source, "-O0"))
    counts = {"marks": 12, "progress": 12, "counts": 12, "pools": 12, "processes": 13,
              "threads": 13}
    for name, count in counts.items():
        assert f"  and {count - 10} more (--show {name} --top 0)\n" in run.text("--show", name)
        assert " more (" not in run.text("--show", name, "--top", "0")


def test_what_if_follows_the_peak_when_it_moves(phases):
    assert by_function(phases, "peak_without_bytes", "--what-if") == {
        "site_first": 10 * MB, "site_base": 10 * MB, "site_second": 11 * MB}
    assert re.search(r"1 +976\.6 KiB +9% +9\.5 MiB +9\.5 MiB  site_first",
                     phases.text(*BY_CALLER, "--what-if"))


def test_several_files_are_summed_across_builds(phases, tmp_path):
    moved = tmp_path / "report_scenarios.c"
    original = source_of("report_scenarios.c")
    moved.write_text("\n" * 7 + original.read_text())
    other = record(tmp_path, compile_program(moved, "-I", original.parent), "phases")
    assert by_function(phases, "peak_bytes", other.profile) == {"site_first": 20 * MB,
                                                                "site_base": 2 * MB}
    assert phases.spans(other.profile)["second"]["calls"] == 2
    assert phases.json(other.profile, "--span", "second")["totals"]["peak_bytes"] == 18 * MB
    assert len(phases.json(other.profile)["processes"]) == 2


def test_a_site_shows_its_source_sizes_lifetimes_and_stack(tmp_path):
    run = scenario(tmp_path, "sizes")
    site = run.json(*BY_CALLER, "--site", 1)["site"]
    assert [(size["max_bytes"], size["allocations"]) for size in site["sizes"]] == [(100, 3),
                                                                                    (5000, 1)]
    assert sum(lifetime["blocks"] for lifetime in site["lifetimes"]) == 3
    assert site["lifetimes"][-1]["from_ns"] >= 10_000_000
    text = run.text(*BY_CALLER, "--site", 1)
    line = line_of("report_scenarios.c", "sizes")
    assert re.search(rf"^> +{line} +void \*block = leak\(", text, re.MULTILINE)
    assert re.search(r"^  not freed +1  #", text, re.MULTILINE)
    assert re.search(rf"site_sizes +report_scenarios.c:{line}\n +sizes +report_scenarios.c", text)


def test_a_site_lists_stacks_that_read_the_same_once(tmp_path):
    run = scenario(tmp_path, "twins")
    stacks = run.json("--site", 1)["site"]["stacks"]
    figures = [(one["allocations"], one["allocated_bytes"]) for one in stacks]
    assert figures == [(1, 4 * KB), (2, 3 * KB)]
    assert re.findall(r"STACK . of .", run.text("--site", 1)) == ["STACK 1 of 2", "STACK 2 of 2"]


@pytest.mark.parametrize("options, label", [
    (["--site", 1], r"live at \d"),
    (["--show", "live"], r"live at \d"),
    (["--format", "svg"], r"live at \d"),
    (["--format", "speedscope"], r"live at \d"),
    (["--budget", "retained <= 0"], "mib still live"),
])
def test_a_report_cut_short_does_not_say_live_at_end(phases, options, label):
    text = analyze(phases.profile, "--at", "high", *options, status=None).stdout.lower()
    assert re.search(label, text) and "live at end" not in text


def test_waste_is_pointed_out_with_its_figures(tmp_path):
    run = scenario(tmp_path, "waste")
    assert {(found["kind"], found["function"], found["calls"], found["bytes"])
            for found in run.json(*BY_CALLER, "--wrapper", "churn")["waste"]} == {
        ("regrowth", "site_regrow", 199, 199 * 200 // 2 * KB),
        ("temporary", "site_churn", 1000, 64 * KB),
        ("copies", "site_copy", 10, 10 * MB)}
    assert len(section(run.text(), "WASTE").splitlines()) == 3


def test_spans_progress_and_counts_have_their_figures(tmp_path):
    run = scenario(tmp_path, "annotated")
    report, request = run.json(), run.spans()["serve/request"]
    assert (request["work_bytes"], request["allocated_per_work_byte"]) == (2000, 4)
    assert request["worst_calls"][0]["tags"] == "user=greedy"
    [progress] = report["progress"]
    assert (progress["count"], progress["allocated_bytes_per_unit"]) == (4, 2 * KB)
    assert report["counts"] == [{"name": "miss", "events": 4, "total": 28}]
    assert [(stack[-1], total) for stack, total in run.folded("count").items()] == [
        ("site_count", 28)]

    text = run.text()
    assert re.fullmatch(r"  serve +1 +4 +7\.8 KiB +0% .*\n    request +4 +1 +2\.0 KiB +100% .*",
                        section(text, "SPANS"))
    assert re.match(r" +4\.9 KiB .* request  user=greedy", section(text, "WORST CALLS"))
    assert re.fullmatch(r"  miss +4 +28  site_count .* serve/request", section(text, "COUNTS"))


def test_mappings_and_pools_explain_the_rss_apart_from_the_heap(tmp_path):
    assert re.search(r"heap explains only .* of the peak RSS.*--inspect",
                     scenario(tmp_path, "annotated").text(), re.DOTALL)
    run = scenario(tmp_path, "annotated", env={"HEAPPROF_MMAP": 1})
    totals = run.json()["totals"]
    assert (totals["peak_bytes"], totals["mappings"]["peak_bytes"]) == (5 * KB, 64 << 20)
    assert (totals["pools"]["peak_bytes"], totals["pools"]["live_bytes"]) == (10 * KB, 9 * KB)
    assert [stack[-1] for stack in run.folded("mapped")] == ["site_map"]
    assert "own mappings reached 64.0 MiB" in run.text()


def test_an_answer_that_needs_old_events_says_which_period_it_covers(tmp_path):
    run = record(tmp_path, compile_program("report_scenarios.c"), "long_run",
                 env={"HEAPPROF_MAX_SIZE": "1MiB"})
    assert run.json()["events_from_ns"] > 0 and "cover only" not in run.text()
    assert "cover only" in run.text("--what-if")
    assert by_function(run, "peak_bytes", "--function", "site_base") == {"site_base": MB}
    assert "gave way" in analyze(run.profile, "--at", "0", status=2).stderr


def test_a_diff_shows_a_real_change_and_nothing_of_a_refactoring(tmp_path):
    before, after, greedy = (
        record(tmp_path, compile_program("refactored.cpp", *flags), name=f"{len(flags)}.sqlite")
        for flags in ([], ["-DREFACTORED"], ["-DREFACTORED", "-DGREEDY"]))
    report = after.json("--diff", before.profile, "--max-increase", "peak<=0, allocations<=0")
    assert report["sites"] == report["spans"] == []
    assert "No site changed.\nNo span changed.\n" in after.text("--diff", before.profile)

    report = greedy.json("--diff", after.profile)
    [site], [span] = report["sites"], report["spans"]
    assert (site["function"], span["path"]) == ("build", "index")
    for figures in site, span, report["totals"]:  # a node of the map, and its string
        assert figures["after"]["allocations"] - figures["before"]["allocations"] == 2
    analyze(greedy.profile, "--diff", before.profile, "--max-increase", "allocations<=2")
    for options in [], ["--format", "json"]:
        done = analyze(greedy.profile, "--diff", before.profile, *options,
                       "--max-increase", "index: allocations<=1", status=1)
        assert re.search(r"FAILED +index: allocations<=1 .* \+2", done.stdout + done.stderr)
    done = analyze(greedy.profile, "--diff", before.profile, "--format", "junit",
                   "--max-increase", '"index": allocations<=1, allocations<=2', status=1)
    cases = ElementTree.fromstring(done.stdout).findall("testsuite/testcase")
    assert [(case.get("name"), case[0].get("type")) for case in cases] == [
        ("index: allocations<=1", "broken"), ("index: allocations<=2", None)]
    lines = greedy.text("--diff", after.profile, "--format", "folded").splitlines()
    assert sum(int(line.split()[-1]) - int(line.split()[-2]) for line in lines) == (
        report["totals"]["after"]["peak_bytes"] - report["totals"]["before"]["peak_bytes"])


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    """The report on leaky_server in each of its modes. They mostly sleep, so they run together."""
    program = compile_program("leaky_server.c")

    def serve(mode, folder):
        if mode != "waiting":
            return record(folder, program, mode, status=None).json()
        with record_until_flushed(folder, program, mode) as run:
            return run.json()

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        return {mode: pool.submit(serve, mode, tmp_path_factory.mktemp(mode))
                for mode in ("killed", "tidy", "waiting", "sound")}


@pytest.mark.parametrize("mode", ["killed", "tidy", "waiting"])
def test_the_leak_alone_grows_behind_a_wrapper(servers, mode):
    report = servers[mode].result()
    assert report["state"] == ("running" if mode == "waiting" else "complete")
    [leak] = report["growing"]
    assert (leak["function"], leak["line"]) == ("remember_request",
                                                line_of("leaky_server.c", "leak"))
    assert 30 * KB < leak["grown_bytes"] <= 300 * 200


def test_nothing_grows_in_a_sound_server(servers):
    assert servers["sound"].result()["growing"] == []


def test_the_script_cache_of_redis_grows_first(tmp_path):
    run, address = Run(tmp_path / "redis.sqlite"), tmp_path / "socket"
    command = [need("redis-server"), "--port", "0", "--unixsocket", address.name, "--save", ""]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.DEVNULL, env=environment(
            {"LD_PRELOAD": LIBRARY, "HEAPPROF_OUT": run.profile})) as server:
        try:
            with socket.socket(socket.AF_UNIX) as client:
                deadline = time.monotonic() + 60
                while client.connect_ex(str(address)) != 0:
                    assert time.monotonic() < deadline and server.poll() is None
                    time.sleep(0.05)
                replies = client.makefile("rb")

                def send(commands):
                    client.sendall("".join(f"{command}\r\n" for command in commands).encode())
                    assert all(replies.readline()[:1] in b"+:" for _ in commands)

                for batch in range(50):
                    send([f"SET key:{batch}:{number} {'v' * 200}" for number in range(1000)])
                time.sleep(1)
                for batch in range(100):
                    send([f'EVAL "return {batch * 50 + number}" 0' for number in range(50)])
                    time.sleep(0.025)
                time.sleep(1)
        finally:
            server.send_signal(signal.SIGKILL)
    growing = run.json()["growing"]
    assert growing[0]["function"] == "luaCreateFunction"
    assert not any("setGenericCommand" in row.values() for row in growing)


def test_by_module_charges_new_to_the_module_that_asked(tmp_path):
    (tmp_path / "app.cpp").write_text("""#include <string>
        std::string *kept;
        int main() { kept = new std::string; kept->append(999999, 'x'); }""")
    execute("g++", "-g", "app.cpp", "-o", "app", cwd=tmp_path)
    run = record(tmp_path, "./app")

    def modules(*options):
        groups = run.json("--by", "module", "--function", "main", *options)["groups"]
        return {group["name"]: (group["self"], group["total"]) for group in groups}

    asked = 32 + 1000000  # the string, and its characters
    assert modules()["app"] == (asked, asked) and modules()["libstdc++.so.6"] == (0, asked)
    assert modules("--no-fold")["libstdc++.so.6"] == (asked, asked)
