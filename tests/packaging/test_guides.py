"""Each guide is followed as a reader would: its files are saved, and its commands typed in one
shell. They must print the lines that the guide shows, though the figures may differ."""
import os
import re
import resource
import signal
import subprocess
from pathlib import Path

import pytest

from conftest import BUILD, ROOT, Run, environment, missing, need, wait_until

GUIDES = ROOT / "docs" / "guides"
SAMPLES = "/usr/src/googletest/googletest/samples"
MB = 1_000_000

# A figure stands alone, with its unit. The digits of a name, as in sample2.cc:41, are none.
FIGURE = re.compile(r"(?<![^\s(])(?:[-+<>]?\d[\d.,]*(?:%| [KMG]?i?B| [mµn]?s)?|same)(?![^\s,)])")


def pattern_of(line):
    """Matches a line of output. Only 0 B and a status must be exact, and "..." is any text."""
    def any_figure(found):
        return found[0] if found[0] == "0 B" or line.startswith("status") else "\0"
    words = FIGURE.sub(any_figure, " ".join(line.split()))
    return re.escape(words).replace(r"\.\.\.", ".*").replace("\0", FIGURE.pattern)


def find_lines(shown, printed):
    """The printed line for each one that is shown, in order, or None if one is missing."""
    lines = (" ".join(line.split()) for line in printed.splitlines())
    found = [next((line for line in lines if re.fullmatch(pattern_of(wanted), line, re.I)), None)
             for wanted in shown]
    return None if None in found else found


class Reader:
    def __init__(self, shell, screen):
        self.shell, self.screen = shell, screen
        self.row_numbers = {}  # as printed, by the number that the guide shows

    def type(self, command, shown):
        command = re.sub(r"(?<=--site )\d+", lambda number: self.row_numbers[number[0]], command)
        start = self.screen.stat().st_size

        def printed():
            return self.screen.read_bytes()[start:].decode(errors="replace")

        self.shell.stdin.write(f'{{ {command}\n}} </dev/null; echo "ended with $?."\n'.encode())
        status = wait_until(lambda: re.search(r"ended with (\d+)\.", printed()))[1]
        if re.search(r" &( |$)", command):
            wait_until(lambda: find_lines(shown, printed()) is not None)
        lines = find_lines(shown, printed())
        assert lines is not None, f"{command} printed:\n{printed()}"
        assert (status != "0") == any("error:" in line for line in shown), printed()
        self.row_numbers |= {wanted.split()[0]: line.split()[0]
                             for wanted, line in zip(shown, lines)}


def follow(name, folder, *tools, leaving_out=None):
    """Returns a function that gives the JSON of a profile which the guide has made."""
    path = os.pathsep.join([str(BUILD), os.environ["PATH"],
                            *(os.path.dirname(need(tool)) for tool in tools)])
    text = (GUIDES / name).read_text()
    for file, content in re.findall(r"as `(\S+)`:\n\n```\w+\n(.*?)```", text, re.DOTALL):
        (folder / file).write_text(content)
    session = "".join(re.findall(r"```console\n(.*?)```", text, re.DOTALL))
    with open(folder / "screen", "wb") as screen, subprocess.Popen(
            [need("bash")], cwd=folder, env=environment({"PATH": path, "LC_ALL": "C"}), bufsize=0,
            stdin=subprocess.PIPE, stdout=screen, stderr=screen, start_new_session=True) as shell:
        try:
            reader = Reader(shell, folder / "screen")
            for step in re.split(r"(?m)^\$ ", session)[1:]:
                command, *shown = filter(None, step.splitlines())
                if leaving_out is None or leaving_out not in command:
                    reader.type(command, shown)
        finally:
            os.killpg(shell.pid, signal.SIGKILL)
    return lambda profile, *options: Run(folder / profile).json(*options)


@pytest.fixture
def may_trace():
    yama = Path("/proc/sys/kernel/yama/ptrace_scope")
    if yama.exists() and int(yama.read_text()) > (2 if os.geteuid() == 0 else 0):
        missing("the right to trace another process")


def test_every_guide_is_followed_here_and_linked_from_the_readme():
    for guide in GUIDES.iterdir():
        assert f'follow("{guide.name}"' in Path(__file__).read_text()
        assert f"(docs/guides/{guide.name})" in (ROOT / "README.md").read_text()


def test_the_scripts_of_redis_are_what_grows(tmp_path, may_trace):
    report = follow("keeps-growing.md", tmp_path, "redis-server", "redis-cli")
    before, after, fixed = (report(f"{name}.sqlite")["inspections"][0]["allocator"]["used_bytes"]
                            for name in ("before", "after", "fixed"))
    [found] = report("after.sqlite", "--diff", tmp_path / "before.sqlite")["inspections"]
    grown = sum(field["grown_bytes"] for field in found["fields"]
                if field["expression"].startswith("lctx"))
    assert grown > 0.9 * (after - before) > 20000 * 100
    assert fixed - before < (after - before) / 10


def test_jq_dies_of_keeping_every_line(tmp_path):
    has_core = (Path("/proc/sys/kernel/core_pattern").read_text() == "core\n"
                and Path("/proc/sys/kernel/core_uses_pid").read_text() == "0\n"
                and resource.getrlimit(resource.RLIMIT_CORE)[1] == resource.RLIM_INFINITY)
    report = follow("killed.md", tmp_path, "jq", leaving_out=None if has_core else "--core")
    killed = report("jq.sqlite")
    assert killed["failed_allocations"][0]["largest_bytes"] < 1000
    assert killed["sites"][0]["peak_bytes"] > 100 * MB / 3
    assert report("fixed.sqlite")["totals"]["peak_bytes"] < 2 * MB
    if has_core:
        assert report("core.sqlite")["inspections"][0]["fields"][0]["held_bytes"] > 80 * MB


def test_trimming_gives_back_what_was_promised(tmp_path, may_trace):
    report = follow("rss.md", tmp_path, "python3")
    [before], [after] = (report(f"{name}.sqlite")["inspections"] for name in ("before", "after"))
    dropped_bytes = pytest.approx(50000 * 2050, rel=0.1)
    assert before["allocator"]["releasable_bytes"] == dropped_bytes
    assert before["resident"]["total_bytes"] - after["resident"]["total_bytes"] == dropped_bytes


def test_streaming_cuts_the_peak_of_xmllint(tmp_path):
    report = follow("peak.md", tmp_path, "xmllint")
    tree = report("tree.sqlite")
    assert tree["sites"][0]["peak_blocks"] == pytest.approx(2 * 200000, rel=0.001)
    assert report("stream.sqlite")["totals"]["peak_bytes"] < tree["totals"]["peak_bytes"] / 100


def test_the_sample_leaks_one_empty_object(tmp_path):
    report = follow("leak.md", tmp_path, "g++", SAMPLES)
    assert [report(name)["totals"]["leaked_bytes"]
            for name in ("leak.sqlite", "fixed.sqlite")] == [1, 0]


def test_the_gate_fails_a_leak_and_passes_its_fix(tmp_path):
    report = follow("ci.md", tmp_path, "g++", "cmake", SAMPLES)
    assert report("new.sqlite", "--process", "sample2")["totals"]["leaked_bytes"] == 0
