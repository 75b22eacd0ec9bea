"""The benchmark runs from the project alone. It checks its own totals; no time is asserted."""
import sys

from conftest import BUILD, ROOT, execute, need

BENCH = [sys.executable, ROOT / "scripts" / "bench.py", "--build", BUILD, "--small", "--runs", 1]


def test_each_group_gives_its_rows():
    need("heaptrack")
    done = execute(*BENCH, "lua", "churn-8", "sampled", "report", "replay", "process", "span",
                   "footprint", "scaling", "billion", timeout=600)
    names = [line[:12].strip() for line in done.stdout.splitlines()]
    assert (names.count("lua"), names.count("churn-8"), names.count("python")) == (5, 5, 0)
    assert {"CPU", "recording", "no span", "thread", "stacks", "billion"} <= set(names)


def test_the_slowest_kinds_of_program_give_their_rows():
    need("heaptrack")
    names = [line[:12].strip() for line in execute(*BENCH, "others").stdout.splitlines()]
    assert names[-7:] == ["recursion", "logs", "xml", "rewriting", "words", "json", "others"]


def test_the_recorder_alone_reads_each_number_of_rings():
    names = [line[:12].strip() for line in execute(*BENCH, "rings").stdout.splitlines()]
    assert names[-4:] == ["1 ring", "2 rings", "16 rings", "64 rings"]


def test_a_build_and_a_server_are_measured_in_each_way():
    need("heaptrack")
    names = [line[:12].strip() for line in execute(*BENCH, "build", "server").stdout.splitlines()]
    assert [names.count(way) for way in ("plain", "heaptrack", "sampled", "heapprof")] == [2] * 4


def test_each_analysis_gives_its_rows():
    need("time")
    names = [line[:12].strip() for line in execute(*BENCH, "analysis").stdout.splitlines()]
    assert (names.count("html"), names.count("pprof"), names.count("broken")) == (4, 3, 1)
    assert "--by tag" in names


def test_inspections_give_their_rows():
    names = [line[:12].strip() for line in execute(*BENCH, "inspect", "fields").stdout.splitlines()]
    assert {"5,000", "200 B", "containers", "pause"} <= set(names)


def test_attaching_gives_its_rows():
    assert "attach-1 " in execute(*BENCH, "attach").stdout


def test_an_unknown_row_is_refused():
    assert "no row named chrun" in execute(*BENCH, "chrun", status=2).stderr
