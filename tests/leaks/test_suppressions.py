"""Suppressions as projects ship them. Each expected figure is checked against the tool whose syntax
or interface it uses."""
import re
import shutil

import pytest

from conftest import LAUNCHER, Run, compile_program, execute, line_of, memcheck, need, record

# The sizes in every_way.cpp.
(MALLOC, CALLOC, REALLOC_NULL, REALLOC, STRDUP, POSIX_MEMALIGN, NEW, NEW_ARRAY, NEW_NOTHROW,
 POINTER_CALLOC, POINTER_ALIGNED, CONSTRUCTOR, METHOD, STATIC, INLINED, HEAD, TAIL, THREAD,
 CALLBACK) = (1 << bit for bit in range(19))
ALL = (1 << 19) - 1
ALL_NEW = NEW + NEW_ARRAY + NEW_NOTHROW
ALL_SHOP = CONSTRUCTOR + METHOD + STATIC + INLINED

PATTERNS = [
    ("realloc", REALLOC_NULL + REALLOC), ("calloc", CALLOC + POINTER_CALLOC),
    ("aligned_alloc", POINTER_ALIGNED), ("posix_memalign", POSIX_MEMALIGN),
    ("operator new", ALL_NEW), ("operator new[]", NEW_ARRAY + NEW_NOTHROW),
    ("malloc$", MALLOC + STRDUP + ALL_SHOP + HEAD + TAIL + THREAD + CALLBACK),
    ("libstdc++.so", 0), ("shop::Basket", CONSTRUCTOR + METHOD), ("lose_tail", TAIL)]

ENTRIES = [
    ("fun:malloc fun:by_c_functions", MALLOC + REALLOC_NULL),
    ("fun:*alloc ... fun:by_c_functions", MALLOC + CALLOC + REALLOC_NULL + REALLOC + STRDUP),
    ("fun:calloc", CALLOC + POINTER_CALLOC), ("fun:by_c_functions", 0),
    ("fun:malloc fun:strdup", STRDUP), ("fun:malloc obj:*/libc.so* fun:by_?_*", STRDUP),
    ("fun:memalign fun:posix_memalign fun:by_c_functions fun:main", POSIX_MEMALIGN),
    ("fun:memalign fun:by_pointer", POINTER_ALIGNED),
    ("fun:_Znwm", NEW), ("fun:_Znam fun:by_new", NEW_ARRAY), ("fun:_Zna*", NEW_ARRAY + NEW_NOTHROW),
    ("fun:malloc ... fun:by_new", 0), ("obj:* fun:by_new ...", ALL_NEW),
    ("... obj:*/libstdc++.so*", 0), ("... fun:_ZN4shop6BasketIiEC1Ev", CONSTRUCTOR),
    ("... fun:_ZNK4shop6BasketIiE4fillEPKc", METHOD), ("... fun:_ZN4shopL6hiddenEi", STATIC),
    ("... fun:_ZNK4shop6Basket*4fill*", METHOD), ("... fun:*Basket*", CONSTRUCTOR + METHOD),
    ("... fun:_ZN4shop*C1*", CONSTRUCTOR), ("fun:malloc fun:inlined fun:main", INLINED),
    (f"fun:malloc src:every_way.cpp:{line_of('every_way.cpp', 'inlined')}", INLINED),
    ("fun:malloc fun:in_thread fun:start_thread fun:clone", THREAD),
    ("match-leak-kinds:reachable,possible ... fun:main", 0),
    ("match-leak-kinds:definite fun:malloc fun:lose_tail", 0),
    ("match-leak-kinds:indirect ... fun:lose_head", TAIL),
    ("match-leak-kinds:all ... fun:lose_head", HEAD + TAIL)]


def entry(lines, name="known"):
    return "\n   ".join(["{", name, "Memcheck:Leak", *lines.split()]) + "\n}\n"


def every_way(*flags):
    return compile_program("every_way.cpp", "-O0", *flags)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return record(tmp_path_factory.mktemp("every_way"), every_way(), env={"HEAPPROF_INSPECT": 1})


def inspected_with(run, folder, text):
    (folder / "known").write_text(text)
    return run.json("--suppress", folder / "known")["inspections"][-1]


def accepted(run, folder, text):
    found = inspected_with(run, folder, text)
    assert found["suppressed_bytes"] + found["leaked_bytes"] == ALL
    return found["suppressed_bytes"]


@pytest.mark.parametrize("pattern, size", PATTERNS)
def test_a_pattern_accepts_what_leak_sanitizer_does(pattern, size, run, tmp_path):
    assert accepted(run, tmp_path, f"leak:{pattern}\n") == size
    said = execute(every_way("-fsanitize=leak"), status=23,
                   env={"LSAN_OPTIONS": f"suppressions={tmp_path}/known"}).stderr
    assert int(re.search(r"SUMMARY: \w+: (\d+) byte", said)[1]) == ALL - size


@pytest.mark.parametrize("pattern, size", [("libc.so", STRDUP), ("libc", STRDUP), ("_start", 0)])
def test_a_pattern_for_libc_accepts_only_what_libc_allocates(pattern, size, run, tmp_path):
    assert accepted(run, tmp_path, f"leak:{pattern}\n") == size


@pytest.mark.parametrize("lines, size", ENTRIES)
def test_an_entry_accepts_what_valgrind_does(lines, size, run, tmp_path):
    assert accepted(run, tmp_path, entry(lines)) == size
    said = memcheck("--leak-check=full", "--suppressions=known", every_way(), cwd=tmp_path).stderr
    figure = re.search(r"suppressed: ([\d,]+) bytes", said)[1]
    assert int(figure.replace(",", "")) == size


def test_the_entries_that_valgrind_generates_accept_every_leak(run, tmp_path):
    said = memcheck("-q", "--leak-check=full", "--gen-suppressions=all", every_way()).stderr
    entries = "".join(re.findall(r"^{\n.*?^}\n", said, re.MULTILINE | re.DOTALL))
    assert accepted(run, tmp_path, entries) == ALL


@pytest.mark.parametrize("path", ["/usr/lib/valgrind/python3.supp",
                                  "/usr/libexec/valgrind/default.supp"])
def test_a_shipped_file_is_read_and_accepts_none_of_our_leaks(path, run):
    assert run.json("--suppress", need(path))["totals"]["leaked_bytes"] == ALL


@pytest.mark.parametrize("text, cause", [
    ("{\n name\n Memcheck:Leak\n fun:malloc\n", 'known:4: the entry "name" needs a "}"'),
    ("{\n name\n Memcheck:Cond\n fun:f\n{\n", 'known:5: the entry "name" needs a "}"'),
    ("{\n Memcheck:Leak\n fun:malloc\n}\n", "known:3: after \"{\" come a line with a name"),
    (entry("fun:malloc parse"), 'known:5: "parse" is no frame'),
    (entry("..."), "needs a frame"), (entry("match-leak-kinds:lost fun:f"), "no kind of leak")])
def test_a_bad_entry_gets_its_line_and_cause(text, cause, tmp_path):
    (tmp_path / "known").write_text(text)
    assert cause in execute(LAUNCHER, "--suppress", "known", "true", cwd=tmp_path, status=2).stderr


def test_the_report_says_what_each_pattern_accepted(tmp_path):
    (tmp_path / "stored").write_text("leak:lose_head\nleak:unused\n")
    run = Run(tmp_path / "run.sqlite")
    execute(LAUNCHER, "-o", run.profile, "--inspect", "--suppress", "stored", every_way(),
            cwd=tmp_path)
    found = inspected_with(run, tmp_path, entry("fun:_Zn*", name="all of <new>"))
    assert found["suppressions"] == [
        {"pattern": "leak:lose_head", "bytes": HEAD + TAIL, "blocks": 2},
        {"pattern": "all of <new>", "bytes": ALL_NEW, "blocks": 3}]
    assert re.search(r"leak:lose_head +96.0 KiB +2\n", run.text())


def both_ways(folder, default_file, *steps, env=None):
    """Runs sanitizer_hooks.c from `folder`, under LeakSanitizer and a budget, which must agree.

    Returns whether there were leaks, and the program's output.
    """
    (folder / "bin").mkdir(exist_ok=True)
    for name, flags in ("sanitized", ["-fsanitize=leak"]), ("app", []):
        shutil.copy(compile_program("sanitizer_hooks.c", "-O0", f'-DDEFAULT_FILE="{default_file}"',
                                    *flags), folder / "bin" / name)
    theirs = execute("bin/sanitized", *steps, cwd=folder, env=env, status=None)
    ours = execute(LAUNCHER, "-q", "-o", "run.sqlite", "--budget", "leaked <= 0", "bin/app", *steps,
                   cwd=folder, env=env, status={0: 0, 23: 1}[theirs.returncode])
    assert ours.stdout == theirs.stdout and "UNMEASURED" not in ours.stderr
    return ours.returncode == 1, ours.stdout


@pytest.mark.parametrize("files, options, leaks", [
    ({"own": "known"}, None, False), ({"bin/own": "known"}, None, False),
    ({"own": "nothing", "bin/own": "known"}, None, True),
    ({"own": "known", "given": "nothing"}, "suppressions=given", True),
    ({"own": "nothing", "bin/given": "known"}, "suppressions=given", False)])
def test_the_options_file_is_found_as_leak_sanitizer_finds_it(files, options, leaks, tmp_path):
    (tmp_path / "bin").mkdir()
    for name, pattern in files.items():
        (tmp_path / name).write_text(f"leak:lose_{pattern}\n")
    assert both_ways(tmp_path, "own", "known", env={"LSAN_OPTIONS": options}) == (leaks, "")


def test_a_child_has_options_of_its_own(tmp_path):
    (tmp_path / "tests").mkdir()
    (tmp_path / "tests" / "known").write_text("leak:lose_known\n")
    program = compile_program("sanitizer_hooks.c", "-O0", '-DDEFAULT_FILE=""')
    run = record(tmp_path, need("env"), "-C", "tests", "LSAN_OPTIONS=suppressions=known", program,
                 "known", "other", env={"HEAPPROF_INSPECT": 1})
    last = run.json()["inspections"][-1]
    assert (last["suppressed_bytes"], last["leaked_bytes"]) == (100, 20)


@pytest.mark.parametrize("steps, turned_off, leaks, answers", [
    ("check drop", None, False, ""), ("other check", None, True, ""),
    ("check other check", None, False, ""), ("ask drop", None, True, "0"),
    ("ask known ask other ask", None, True, "001"), ("check other ask", None, False, "1"),
    ("other ask", "1", False, "0")])
def test_a_program_steers_the_check_as_under_leak_sanitizer(steps, turned_off, leaks, answers,
                                                            tmp_path):
    (tmp_path / "own").write_text("leak:lose_known\n")
    assert both_ways(tmp_path, "own", *steps.split(), env={"TURNED_OFF": turned_off}) == (
        leaks, answers)


def test_without_inspect_the_checks_do_nothing(tmp_path):
    run = record(tmp_path, compile_program("sanitizer_hooks.c", "-O0", '-DDEFAULT_FILE=""'),
                 "other", "ask", "check")
    assert run.stdout == "0" and not run.json().get("inspections")
