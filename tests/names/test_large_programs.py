"""Totals by function and by module, dependencies that the user names, and names that are cut."""
import collections
import re

import pytest

from conftest import analyze, compile_program, execute, line_of, record, source_of


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder, program = tmp_path_factory.mktemp("layers"), compile_program("layers.cpp", "-O1")
    return record(folder, program), record(folder, program, "deeper", name="deeper.sqlite")


def totals_of(stacks):
    """The self and total of each function, from the figure of each folded stack."""
    totals = collections.defaultdict(lambda: {"self": 0, "total": 0})
    for stack, figure in stacks.items():
        for function in set(stack) if figure else ():
            totals[function]["total"] += figure
            totals[function]["self"] += figure * (function == stack[-1])
    return totals


def groups_of(run, key, *options):
    return {group["name"]: {"self": group["self"], "total": group["total"]}
            for group in run.json("--by", key, *options)["groups"]}


@pytest.mark.parametrize("metric", ["peak", "allocations", "copied"])
@pytest.mark.parametrize("options", [(), ("--function", "odd"), ("--exclude-function", "strdup"),
                                     ("--site", "2")], ids=" ".join)
def test_totals_by_function_are_those_of_folded_output(runs, metric, options):
    assert groups_of(runs[0], "function", "--metric", metric, *options) == totals_of(
        runs[0].folded(metric, *options))


def test_a_recursion_counts_once(runs):
    groups = groups_of(runs[0], "function")
    assert groups["even"] == {"self": 0, "total": 3 * 100 + 2 * 10}
    assert groups["odd"] == {"self": 0, "total": 2 * 100 + 2 * 10}
    assert groups_of(runs[0], "module", "--function", "main") == {
        "layers": {"self": 307, "total": 327}, "libc.so.6": {"self": 20, "total": 327}}
    assert re.search(r"320 B +\S+ +even +layers", runs[0].text("--by", "function"))


def test_totals_of_a_diff_are_those_of_folded_output(runs):
    options = ("--diff", runs[0].profile)
    sides = {"before": {}, "after": {}}
    for line in runs[1].text("--format", "folded", *options).splitlines():
        stack, *figures = line.rsplit(" ", 2)
        for side, figure in zip(sides.values(), figures):
            side[tuple(stack.split(";"))] = int(figure)
    groups = runs[1].json("--by", "function", *options)["groups"]
    for side, stacks in sides.items():
        assert {one["name"]: one[side] for one in groups if one[side]["total"]} == totals_of(stacks)
    assert re.search(r"320 B +540 B +\+220 B +even", runs[1].text("--by", "function", *options))


def test_by_is_refused_where_it_would_be_ignored(runs):
    for options, cause in [(("file",), "module, type"), (("module", "--what-if"), "cannot"),
                           (("module", "--format", "folded"), "cannot show --by")]:
        assert cause in analyze(runs[0].profile, "--by", *options, status=2).stderr


@pytest.mark.parametrize("pattern", ["vendor", "vendor::", "ven*"])
def test_a_namespace_is_folded(runs, pattern):
    report = runs[0].json("--library", pattern, "--function", "main")
    site = report["sites"][0]
    assert (site["function"], site["line"], site["via"], report["warnings"]) == (
        "even", line_of("layers.cpp", "even"), "vendor::grow", [])


def test_a_library_that_matches_nothing_is_a_warning(runs):
    report = runs[0].json("--library", "vend", "--function", "main")
    assert report["sites"][0]["function"] == "vendor::grow" and '"vend"' in report["warnings"][0]


def test_a_module_or_a_path_is_folded(tmp_path):
    (tmp_path / "third_party").mkdir()
    (tmp_path / "third_party" / "layers.cpp").write_text(source_of("layers.cpp").read_text())
    (tmp_path / "app.c").write_text('void enter(int) __asm__("_Z4eveni");\n'
                                    "int main(void) { enter(0); return 0; }\n")
    execute("g++", "-g", "-shared", "-fPIC", "third_party/layers.cpp", "-o", "libdeep.so.2",
            cwd=tmp_path)
    execute("gcc", "-g", "app.c", "./libdeep.so.2", "-o", "app", cwd=tmp_path)
    run = record(tmp_path, "./app")
    for pattern in ["libdeep.so.2", "libdeep.so", "libdeep", "deep", "libd*", "third_party",
                    "./third_party/", "third_party/layers.cpp", tmp_path / "third_party"]:
        site = run.json("--library", pattern, "--function", "main")["sites"][0]
        assert (site["function"], site["via"]) == ("main", "even"), pattern


def test_callers_explain_a_heap_of_many_small_sites(tmp_path):
    lines = ["#include <stdlib.h>", "void *kept;"]
    lines += [f"void part{i}(void) {{ kept = malloc(1000); }}" for i in range(100)]
    for name, parts in ("parse", range(70)), ("check", range(70, 100)):
        lines.append(f"void {name}(void) {{ {' '.join(f'part{i}();' for i in parts)} }}")
    (tmp_path / "app.c").write_text("\n".join(lines) + "\nint main(void) { parse(); check(); }\n")
    text = record(tmp_path, compile_program(tmp_path / "app.c", "-O0")).text()
    assert re.search(r"CALLERS.*\n +68.4 KiB +70% +68.4 KiB  parse\n"
                     r" +29.3 KiB +30% +29.3 KiB  check\n\n", text), text


def test_the_tree_of_calls_adds_up_and_skips_frames_that_only_pass_on(tmp_path):
    lines = ["#include <stdlib.h>", "void *kept;"]
    lines += [f"void part{i}(void) {{ kept = malloc(1024); }}" for i in range(400)]

    def define(name, parts, *callees):
        calls = [f"part{i}" for i in parts] + list(callees)
        lines.append(f"void {name}(void) {{ {' '.join(f'{call}();' for call in calls)} }}")

    define("types", range(120))
    define("bodies", range(120, 200))
    define("parse", range(200, 260), "types", "bodies")
    define("try_parse", [], "parse")
    define("check", range(260, 360))
    define("layer0", range(360, 400), "try_parse", "check")
    for depth in range(1, 18):
        define(f"layer{depth}", [], f"layer{depth - 1}")
    (tmp_path / "app.c").write_text("\n".join(lines) + "\nint main(void) { layer17(); }\n")
    run = record(tmp_path, compile_program(tmp_path / "app.c", "-O0"))
    for text in run.text(), run.text("--by", "function"):
        assert re.findall(r"(\d+)\.0 KiB +\d+% +(\d+)\.0 KiB  ( *[a-z ]+)\n",
                          text.partition("CALLERS")[2].partition("\n\n")[0] + "\n") == [
            ("260", "60", "parse"), ("120", "120", "  types"), ("80", "80", "  bodies"),
            ("100", "100", "check"), ("40", "40", "other calls")]
        assert "layer9" not in text
    assert "layer9" in run.text("--by", "function", "--top", "0")


def test_the_tree_of_calls_keeps_the_user_s_functions_and_tells_namesakes_apart(tmp_path):
    (tmp_path / "app.c").write_text("""#include <stdlib.h>
        void *kept;
        void lib_small(void) { kept = malloc(100 << 10); }
        void lib_large(void) { kept = malloc(400 << 10); }
        void make(int kib) { kept = malloc(kib << 10); }
        void left(void) { make(300); }
        void right(void) { make(200); }
        void wrap(void) { lib_large(); }
        void load(void) { lib_small(); wrap(); left(); right(); }
        int main(void) { load(); }""")
    run = record(tmp_path, compile_program(tmp_path / "app.c", "-O0"))
    text = run.text("--library", "lib_*", "--show", "callers").partition("CALLERS")[2]
    assert re.findall(r"(\d+)\.0 KiB +\d+% .*  ([a-z_]+(?: < \w+)?)\n", text) == [
        ("1000", "load"), ("400", "wrap"), ("300", "make < left"), ("200", "make < right"),
        ("100", "lib_small")]


def test_callers_are_left_out_when_the_sites_explain_the_heap(runs):
    assert "CALLERS" not in runs[0].text()


def test_a_cut_name_keeps_what_tells_it_apart(tmp_path):
    plain, owner = "a_long_prefix_" * 8, "AClassWithAVeryLongName" * 4
    (tmp_path / "app.cpp").write_text(f"""#include <cstdlib>
        void *kept;
        void {plain}first() {{ kept = malloc(900000); }}
        int main() {{ {plain}first(); }}""")
    assert re.search(r"\.\.\.\w{56,}_first\n +app.cpp:3",
                     record(tmp_path, compile_program(tmp_path / "app.cpp", "-O0")).text())

    (tmp_path / "scoped.cpp").write_text(f"""#include <cstdlib>
        void *kept;
        void fill() {{ kept = malloc(900000); }}
        struct {owner} {{ static void run() {{ fill(); }} }};
        int main() {{ {owner}::run(); }}""")
    program = compile_program(tmp_path / "scoped.cpp", "-O0")
    assert re.search(r"fill  scoped.cpp:3 < \.\.\.\w+LongName::run",
                     record(tmp_path, program).text())

    execute("strip", program, "-o", tmp_path / plain)
    run = record(tmp_path, tmp_path / plain)
    offset = run.json()["sites"][0]["function"].removeprefix(plain)
    assert re.search(r"\.\.\.\w{56,}" + re.escape(offset), run.text())


@pytest.mark.parametrize("separator", [".", "/"])
def test_long_span_names_keep_their_distinctive_end_and_their_indent(separator, tmp_path):
    (tmp_path / "suite.c").write_text("""#include <heapprof.h>
        int main(int count, char **names) {
            while (--count > 0) heapprof_span_end(heapprof_span_begin(names[count])); }""")
    program = compile_program(tmp_path / "suite.c")
    names = [f"{'LongSuite' * 12}{separator}{test}" for test in ("IsEmpty", "IsFull")]
    before, after = record(tmp_path, program), record(tmp_path, program, *names, name="new.sqlite")
    for options in ("--show", "spans"), ("--diff", before.profile):
        rows = after.text(*options).partition("\nSPANS")[2].splitlines()[1:5]
        ends = re.findall(r"^  \.\.\.\S*(Is\w+)$", "\n".join(rows), re.MULTILINE)
        assert sorted(ends) == ["IsEmpty", "IsFull"], rows
