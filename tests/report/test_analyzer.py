"""heapprof-analyze as a command: its formats, options, errors and exit statuses."""
import contextlib
import json
import os
import pty
import random
import re
import shutil
import signal
import sqlite3
import subprocess

import pytest

from conftest import (ANALYZER, ROOT, analyze, compile_program, environment, execute, need, record,
                      wait_until)

MB = 1_000_000
DAMAGED_PROFILES = 270
HOSTILE = b"</script>\"';#\\\n\x1b[2J\xff\xe2\x80\xae."


def scenario(folder, name, **options):
    return record(folder, compile_program("report_scenarios.c"), name, **options)


@pytest.fixture(scope="module")
def phases(tmp_path_factory):
    return scenario(tmp_path_factory.mktemp("phases"), "phases")


def refusal(*arguments, **options):
    done = analyze(*arguments, status=2, **options)
    assert done.stdout == "" and re.fullmatch(r"heapprof-analyze: .+\n", done.stderr)
    return done.stderr


def on_a_terminal(*arguments, env=None):
    screen, terminal = pty.openpty()
    with subprocess.Popen([ANALYZER, *arguments], stdout=terminal, env=environment(env)):
        os.close(terminal)
        shown = b""
        try:
            while part := os.read(screen, 65536):
                shown += part
        except OSError:  # how a terminal says that its program has closed it
            pass
    os.close(screen)
    return shown.decode()


def test_json_has_the_promised_keys(tmp_path):
    report = scenario(tmp_path, "annotated").json()
    assert (report["format_version"], report["state"]) == (1, "complete")
    assert (report["sampled"], report["events_from_ns"]) == (False, 0)
    assert report["warnings"] == report["growing"] == []
    assert report["processes"][0]["parent"] is None
    span = report["spans"][0]
    for found, keys in [
            (report["totals"], "allocations frees allocated_bytes temporary_allocations peak_bytes "
                               "live_bytes live_blocks copies copied_bytes peak_rss_bytes"),
            (report["processes"][0], "id pid command peak_bytes"),
            (report["sites"][0], "id function file line allocations allocated_bytes peak_bytes "
                                 "live_bytes copied_bytes"),
            (span, "path calls allocations allocated_bytes self_allocated_bytes peak_bytes "
                   "retained_bytes copied_bytes worst"),
            (span["duration_ns"], "total min mean p50 p95 p99 max")]:
        assert set(keys.split()) <= set(found)


def test_the_manual_has_every_key_of_the_json(phases, tmp_path):
    def keys(value):
        if isinstance(value, dict):
            return set(value).union(*map(keys, value.values()))
        return set().union(*map(keys, value)) if isinstance(value, list) else set()

    run = scenario(tmp_path, "annotated", env={"HEAPPROF_MMAP": 1})
    found = keys([run.json("--what-if", "--site", 1, "--budget", "peak <= 1 GB"),
                  run.json("--diff", phases.profile, "--max-increase", "peak<=0"),
                  scenario(tmp_path, "waste").json()])
    manual = (ROOT / "docs" / "analyzer.md").read_text()
    assert {key for key in found if f"`{key}`" not in manual} == set()


@pytest.mark.parametrize("metric, wanted", [
    ("peak", {"site_base": MB, "site_first": 10 * MB}),
    ("allocated", {"site_base": MB, "site_first": 10 * MB, "site_second": 9 * MB}),
    ("allocations", {"site_base": 1, "site_first": 1, "site_second": 1}),
    ("temporary", {"site_first": 1, "site_second": 1}),
    ("live", {"site_base": MB}),
    ("mapped", {})])
def test_folded_has_a_line_for_each_stack_with_a_figure(phases, metric, wanted):
    lines = phases.text("--format", "folded", "--metric", metric).splitlines()
    assert sorted(line.split(";main;run_scenario;phases;")[1] for line in lines) == sorted(
        f"{function};leak {figure}" for function, figure in wanted.items())


def test_folded_merges_stacks_that_differ_only_in_lines(tmp_path):
    lines = record(tmp_path, compile_program("containers.cpp")).text(
        "--format", "folded", "--metric", "allocations").splitlines()
    assert len({line.rsplit(" ", 1)[0] for line in lines}) == len(lines)


def test_a_stack_thousands_deep_is_whole_in_folded_and_short_in_text(tmp_path):
    run = scenario(tmp_path, "deep")
    [(stack, figure)] = run.folded("live").items()
    assert (stack.count("site_descend"), figure) == (5001, 77)
    assert "site_descend  (5000 times)" in run.text("--site", 1)


def test_the_rows_and_the_rest_sum_to_the_peak(phases):
    text = phases.text("--wrapper", "leak", "--top", 1)
    assert re.search(r"^Peak heap +10\.5 MiB at .*, in span \"first\"", text, re.MULTILINE)
    assert re.search(r"\n  1 +9\.5 MiB +91% +1  site_first  report_scenarios.c:\d+ < phases +leak"
                     r"\n +976\.6 KiB +9% +1 other site\n", text)
    assert len(phases.json("--wrapper", "leak", "--top", 2)["sites"]) == 2


def test_a_program_that_allocates_nothing_has_a_report_in_each_format(tmp_path):
    run = scenario(tmp_path, "nothing")
    assert "AT THE PEAK\n  nothing\n" in run.text()
    assert run.json("--what-if")["sites"] == []
    assert run.text("--format", "folded") == ""


def test_colour_is_for_a_terminal_alone(phases):
    assert "\x1b" not in phases.text()
    assert "\x1b[1m" in on_a_terminal(phases.profile, env={"TERM": "xterm", "NO_COLOR": None})
    assert "\x1b" not in on_a_terminal(phases.profile, env={"TERM": "xterm", "NO_COLOR": 1})


def test_every_estimate_of_a_sampled_run_is_labelled(tmp_path):
    run = record(tmp_path, compile_program(ROOT / "examples" / "demo.c"),
                 env={"HEAPPROF_SAMPLE": "64KiB"})
    assert run.json()["sampled"] is True
    for options in (), ("--what-if",), ("--show", "spans"):
        lines = [line for line in run.text(*options).splitlines()
                 if not re.match(r"Sampled|Profiler|Note", line) and "/s " not in line]
        assert not re.search(r"(?<![~\d.,])(?<!RSS )\d[\d.,]* [KM]?i?B", "\n".join(lines))


def test_the_ending_of_the_output_chooses_its_format(phases, tmp_path):
    for name, chosen in ("a.json", "json"), ("a.folded", "folded"), ("a.txt", "text"):
        assert phases.text("-o", tmp_path / name) == ""
        assert (tmp_path / name).read_text() == phases.text("--format", chosen)
    assert "--format" in refusal(phases.profile, "-o", tmp_path / "a.jsno")
    assert len(list(tmp_path.iterdir())) == 3


def test_a_profile_is_never_overwritten(phases, tmp_path):
    copy = shutil.copy(phases.profile, tmp_path / "copy")
    (tmp_path / "link").symlink_to(copy)
    for arguments in ([copy, "-o", copy], [copy, "-o", tmp_path / "link", "--format", "sqlite"],
                      [phases.profile, "--diff", copy, "-o", copy], [phases.profile, "-o", copy],
                      [copy, "--sql", "select 1", "-o", copy]):
        assert "left as it is" in refusal(*arguments)
    assert copy.read_bytes() == phases.profile.read_bytes()


def test_a_failed_write_is_an_error_and_spares_the_earlier_report(phases, tmp_path):
    assert "No space left" in refusal(phases.profile, "-o", "/dev/full")
    assert "No such file" in refusal(phases.profile, "-o", tmp_path / "missing" / "a.json")
    done = execute("sh", "-c", '"$0" "$1" >/dev/full', ANALYZER, phases.profile, status=2)
    assert "standard output: cannot write" in done.stderr

    earlier = tmp_path / "a.json"
    earlier.write_text("earlier")
    done = execute("sh", "-c", 'ulimit -f 1; "$0" "$1" -o "$2"', ANALYZER, phases.profile, earlier,
                   status=2)
    assert "File too large" in done.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT,
                                    signal.SIGXCPU, signal.SIGUSR1, signal.SIGRTMIN])
def test_an_interrupted_report_leaves_no_file(number, phases, tmp_path):
    endless = "with recursive n(i) as (select 1 union all select i + 1 from n) select max(i) from n"
    with subprocess.Popen([need("prlimit"), "--core=0", ANALYZER, phases.profile, "--sql", endless,
                           "-o", tmp_path / "a.txt"], env=environment()) as child:
        try:
            wait_until(lambda: list(tmp_path.iterdir()))
        finally:
            child.send_signal(number)
    assert child.returncode == -number and list(tmp_path.iterdir()) == []


def test_an_interrupted_copy_of_the_database_leaves_no_file(phases, tmp_path):
    """strace sends the signal as the first page of the copy is written."""
    execute(need("strace"), "-o", os.devnull, "-e", "inject=pwrite64:signal=TERM:when=1", ANALYZER,
            phases.profile, "-o", tmp_path / "copy.db", status=-signal.SIGTERM)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("options, cause", [
    (["--tpo", "3"], "did you mean --top?"),
    (["-top"], "did you mean --top?"),
    (["--whatif"], "did you mean --what-if?"),
    (["--metric", "peek"], 'did you mean "peak"?'),
    (["--format=jsno"], 'did you mean "json"?'),
    (["--show", "span"], 'did you mean "spans"?'),
    (["--span", "frist"], 'did you mean "first"?'),
    (["--exclude-function", "site_frist"], 'did you mean "site_first"?'),
    (["--process", "report_scenario_s"], 'did you mean "report_scenarios"?'),
    (["--at", "hihg"], 'did you mean "high"?'),
    (["--thread", "99"], 'no thread matches "99"'),
    (["--at", "1h"], "after the end of the run"),
    (["--from", "between", "--to", "high"], "the period is empty"),
    (["--top"], "needs a value"),
    (["--what"], "did you mean --what-if?"),
    (["--at", "1", "--at", "2"], "given twice"),
    (["--at", "1", "--to", "2"], "cannot go with --at"),
    (["--format", "sqlite", "--no-fold"], "cannot go with --no-fold"),
    (["--top", "-1"], "whole number"),
    (["--site", "0"], "whole number"),
    (["--site", "99"], "no site 99"),
    (["--what-if=no"], "takes no value"),
    (["--max-increase", "peak<=5%"], "needs --diff"),
    (["--format", "folded", "--what-if"], "cannot show --what-if"),
    (["--format", "sqlite"], "name a file with -o"),
    (["--sql", "select 1", "--span", "first"], "cannot go with filters"),
    (["--sql", "delete from sites"], "")])
def test_bad_usage_gets_one_line_with_its_cause(phases, options, cause):
    assert cause in refusal(phases.profile, *options)


def test_a_wrapper_that_matches_nothing_gets_a_warning(phases):
    [warning] = phases.json("--wrapper", "site_frist")["warnings"]
    assert 'did you mean "site_first"?' in warning


def test_a_file_that_is_no_profile_is_named(phases, tmp_path):
    (tmp_path / "empty").write_bytes(b"")
    (tmp_path / "text").write_text("some words\n" * 100)
    (tmp_path / "half").write_bytes(phases.profile.read_bytes()[:5000])
    execute(need("sqlite3"), tmp_path / "foreign", "create table a (b)")
    for name in "missing", "empty", "text", "half", "foreign", ".":
        assert refusal(phases.profile, name, cwd=tmp_path).startswith(f"heapprof-analyze: {name}: ")
    assert "no profile given" in refusal()


def test_sql_rows_come_as_tab_separated_text_or_json(phases):
    query = ("select size, 'a' || char(9) as text, null as none, 0.5 as half, x'00ff' as blob "
             "from events where kind = 'alloc' limit 1")
    assert re.fullmatch(r"size\ttext\tnone\thalf\tblob\n1000000\ta\\\w+\t\t0.5\t00ff\n",
                        phases.text("--sql", query))
    assert phases.json("--sql", query) == [
        {"size": MB, "text": "a\t", "none": None, "half": 0.5, "blob": "00ff"}]


def test_hostile_text_stays_text(phases, tmp_path):
    program = tmp_path / "renamed"
    execute(need("objcopy"), "--strip-debug", "--redefine-sym", b"site_renamed=" + HOSTILE,
            compile_program("report_scenarios.c"), program)
    run = record(tmp_path, program, "hostile", HOSTILE)

    everything = [word for name in ("spans", "threads", "processes") for word in ("--show", name)]
    for options in ([], everything, ["--site", 1], ["--what-if"], ["--diff", phases.profile],
                    ["--span", HOSTILE], ["--sql", "select * from spans, processes"],
                    ["--format", "folded"], ["--format", "json"]):
        text = run.text(*options)
        assert "script" in text and text.replace("\n", "").replace("\t", "").isprintable()
    assert refusal(run.profile, "--span", HOSTILE + b"?")[:-1].isprintable()

    [(stack, figure)] = run.folded("peak").items()
    assert figure == MB and "\"':#" in stack[-1]
    report, name = run.json(), HOSTILE.decode(errors="replace")
    assert "</" not in run.text("--format", "json")
    assert name[9:-1] in report["sites"][0]["function"]  # "</script>" reads as a Rust type
    assert report["spans"][0]["worst_calls"][0]["tags"] == f"{name}={name}"
    for key in "progress", "counts", "pools", "marks":
        assert report[key][0]["name"] == name


def damage_bytes(path, dice):
    data = bytearray(path.read_bytes())
    filled = [place for place, byte in enumerate(data) if byte != 0]
    for _ in range(dice.choice([1, 2, 5, 20])):
        data[dice.choice(filled)] = dice.choice([0, 1, 127, 255, dice.randrange(256)])
    path.write_bytes(data[:dice.randrange(len(data))] if dice.random() < 0.05 else data)


def damage_values(path, dice):
    """Leaves a sound database, so that the damage reaches further."""
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.execute("pragma synchronous = off")
        columns = database.execute("""select m.name, c.name from sqlite_schema m,
            pragma_table_info(m.name) c where m.type = 'table' and not c.pk""").fetchall()
        for table, column in dice.sample(columns, dice.choice([1, 3])):
            value = dice.choice([0, 1, 2, 2 ** 31, 2 ** 63 - 1, -1, "", None])
            database.execute(f'update or ignore "{table}" set "{column}" = ?', [value])


@pytest.mark.parametrize("damage", [damage_bytes, damage_values])
def test_randomly_damaged_profiles_give_a_report_or_an_error(damage, phases, tmp_path):
    sound = scenario(tmp_path, "annotated", env={"HEAPPROF_MMAP": 1}).profile
    views = [[], ["--format", "json", "--what-if"], ["--format", "folded"], ["--site", "1"],
             ["--span", "request", "--from", "0"], ["--diff", phases.profile], [phases.profile],
             ["--show", "spans", "--show", "plot"], ["--sql", "select count(*) from events"],
             ["--format", "html"], ["--format", "svg", "--diff", phases.profile]]
    dice, statuses = random.Random(1), set()
    for number in range(DAMAGED_PROFILES):
        path = shutil.copy(sound, tmp_path / "damaged.sqlite")
        damage(path, dice)
        options = views[number % len(views)]
        done = analyze(path, *options, status=None)
        assert done.returncode in (0, 2), (number, done.stderr)
        if done.returncode == 0 and "json" in options:
            json.loads(done.stdout)
        statuses.add(done.returncode)
    assert statuses == {0, 2}


def test_the_manuals_and_the_completion_know_all_that_help_lists():
    usage = analyze("--help").stdout
    assert max(map(len, usage.splitlines())) <= 100
    assert re.fullmatch(r"heapprof-analyze \d+\.\d+\.\d+\n", analyze("--version").stdout)
    options = re.findall(r"^  (?:-\w, )?(--[a-z-]+)", usage, re.MULTILINE)
    choices = {option: re.findall(r"[a-z-]+", re.search(rf"^{lead}:(.*(\n .*)*)", usage, re.M)[1])
               for option, lead in [("--metric", "Metrics"), ("--format", "Formats"),
                                    ("--show", "Sections")]}
    for manual in "analyzer.md", "man/heapprof-analyze.1":
        words = re.findall(r"[a-z-]+", re.sub(r"\\f.|\\", "", (ROOT / "docs" / manual).read_text()))
        assert set(options).union(*choices.values()) - set(words) == set(), manual

    def complete(*words):
        script = ('source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); '
                  '_heapprof_analyze; echo "${COMPREPLY[@]}"')
        return execute(need("bash"), "-c", script, ROOT / "scripts/completion/heapprof-analyze",
                       ANALYZER, *words, cwd=ROOT).stdout.split()

    assert complete("--") == options
    assert complete("--metric", "=", "li") == ["live"]
    assert complete("--diff", "READ") == ["README.md"]
    for option, words in choices.items():
        assert complete(option, "") == words
