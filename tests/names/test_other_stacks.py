"""Stacks through code with no .eh_frame, through Go, and through the code of a JIT."""
import os
import re
import shutil
from pathlib import Path

import pytest

from conftest import TOOLS, compile_program, execute, inclusive, need, record

BARE = ("-shared", "-fPIC", "-fno-asynchronous-unwind-tables", "-fomit-frame-pointer")
PYTHON = TOOLS / "python" / "bin" / "python3"


def record_bare_library(folder, *flags, apart=False):
    shutil.copy(compile_program("glyphs.c", *BARE, *flags), folder / "libglyphs.so")
    if apart:
        execute("objcopy", "--only-keep-debug", "libglyphs.so", "libglyphs.so.debug", cwd=folder)
        execute("strip", "libglyphs.so", cwd=folder)
    (folder / "app.c").write_text("int render(void); int main(void) { return 2 * render(); }")
    execute("gcc", "-O1", "-g", "app.c", "./libglyphs.so", "-o", "app", cwd=folder)
    return record(folder, "./app")


@pytest.mark.parametrize("flags, apart", [
    ((), False), (("-gz",), False), (("-Wl,--compress-debug-sections=zstd",), False),
    (("-O0", "-fno-omit-frame-pointer"), False), (("-Wl,--build-id",), True)])
def test_rules_in_debug_frame_reach_the_callers(flags, apart, tmp_path):
    run = record_bare_library(tmp_path, *flags, apart=apart)
    [(stack, size)] = run.folded("allocated").items()
    assert (stack[-3:], size) == (("main", "render", "cache_glyphs"), 50000)
    assert run.json()["warnings"] == []


def test_a_stack_that_ends_early_is_counted(tmp_path):
    [warning] = record_bare_library(tmp_path, "-g0").json()["warnings"]
    assert "1 of 1 allocations" in warning and "cache_glyphs in libglyphs.so" in warning


def test_a_stack_goes_on_from_c_into_go(tmp_path):
    (tmp_path / "main.go").write_text("""package main
        import "C"
        import "strings"
        type client struct{}
        //go:noinline
        func (*client) send(text string) { C.CString(text) }
        func main() { for i := 0; i < 40; i++ { new(client).send(strings.Repeat("q", 5000)) } }""")
    execute(need("/usr/bin/go"), "build", "-o", "app", "main.go", cwd=tmp_path, timeout=600,
            env={"CGO_ENABLED": 1, "CC": "gcc", "GOPROXY": "off", "GOTOOLCHAIN": "local"})
    run = record(tmp_path, "./app")
    site = run.json()["sites"][0]
    assert (site["function"], site["line"], site["live_bytes"]) == (
        "main.(*client).send", 6, 40 * 5001)
    assert inclusive(run, "live", "main.main") == 40 * 5001 and run.json()["warnings"] == []


def record_script(folder, *command, env=None):
    """The profile must hold the names, so the maps are removed."""
    run = record(folder, *command, env=env)
    for (path,) in run.sql("SELECT path FROM modules WHERE path GLOB '/tmp/perf-*.map'"):
        Path(path).unlink(missing_ok=True)
    return run


def allocated_by(run, file):
    return {site["function"]: site["allocated_bytes"] for site in run.json()["sites"]
            if os.path.basename(site["file"]) == file}


def test_python_functions_are_sites_in_each_process(tmp_path):
    (tmp_path / "app.py").write_text("""import os
def rows(): return bytearray(3_000_000)
def cells(): return bytearray(5_000_000)
def left(): return bytearray(7_000_000)
def right(): return bytearray(9_000_000)
rows(), cells()
for work in left, right:
    if os.fork() == 0:
        work()
        os._exit(0)
    os.wait()
""")
    run = record_script(tmp_path, need(str(PYTHON)), "app.py", env={"PYTHONPERFSUPPORT": 1})
    millions = {name: size // 10**6 for name, size in allocated_by(run, "app.py").items()}
    assert millions.items() >= {"rows": 3, "cells": 5, "left": 7, "right": 9}.items()
    assert all("<module>" in stack for stack in run.folded("allocated") if "left" in stack)


def test_a_python_function_has_its_callers_through_the_standard_library(tmp_path):
    (tmp_path / "app.py").write_text("""import json
def load_rows(): return json.loads('"' + "x" * 3_000_000 + '"')
def serve(): return [load_rows() for _ in range(4)]
kept = serve()
""")
    run = record_script(tmp_path, need(str(PYTHON)), "app.py", env={"PYTHONPERFSUPPORT": 1})
    assert run.json()["sites"][0]["function"] == "load_rows"
    stack = run.folded("peak").most_common(1)[0][0]
    assert [name for name in stack if name in ("<module>", "serve", "load_rows", "loads")] == [
        "<module>", "serve", "load_rows", "loads"]


def test_an_extension_is_the_site_and_pymalloc_is_named(tmp_path):
    (tmp_path / "leaky.c").write_text("""#include <Python.h>
        PyObject *label(void) {
            return PyTuple_Pack(1, PyBytes_FromStringAndSize(NULL, 4000000)); }""")
    [headers] = Path(need(str(PYTHON))).parent.parent.glob("include/python3*")
    execute("gcc", "-g", "-shared", "-fPIC", "-I", headers, "leaky.c", "-o", "leaky.so",
            cwd=tmp_path)
    command = PYTHON, "-c", "import ctypes; ctypes.PyDLL('./leaky.so').label()"
    report = record(tmp_path, *command, env={"PYTHONMALLOC": "malloc"}).json()
    assert (report["sites"][0]["function"], report["sites"][0]["line"]) == ("label", 3)
    assert report["warnings"] == []
    [warning] = record(tmp_path, *command, env={"PYTHONMALLOC": None},
                       name="default.sqlite").json()["warnings"]
    assert "PYTHONMALLOC=malloc" in warning and "can hide leaks" in warning


def test_a_function_of_node_is_a_site(tmp_path):
    (tmp_path / "app.js").write_text("\nfunction rows() { return new ArrayBuffer(9e7); }\nrows();")
    run = record_script(tmp_path, need("node"), "--perf-basic-prof",
                        "--interpreted-frames-native-stack", "app.js")
    assert allocated_by(run, "app.js")["rows"] // 10**6 == 90
    assert "--perf-basic-prof" not in run.text().partition("\n\n")[0].partition("Note:")[2]
    assert run.json()["sites"][0]["line"] == 0  # the map has only the line where `rows` begins


@pytest.mark.parametrize("runtime, script, settings", [
    (str(PYTHON), ["-c", "rows = [bytes(9000) for _ in range(9000)]"],
     "PYTHONPERFSUPPORT=1 PYTHONMALLOC=malloc"),
    ("node", ["-e", "0"], "--perf-basic-prof --interpreted-frames-native-stack"),
    ("java", ["-version"],
     "-XX:+PreserveFramePointer -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit")],
    ids=["python", "node", "java"])
def test_the_first_note_has_all_the_settings_of_a_runtime(tmp_path, runtime, script, settings):
    text = record(tmp_path, need(runtime), *script).text()
    assert settings in " ".join(re.split(r"Note: |Warning: ", text)[1].split())


def test_a_map_that_is_written_at_exit_names_what_was_committed(tmp_path):
    run = record_script(tmp_path, compile_program("late_map.c"))
    assert run.sql("SELECT function FROM sites WHERE allocated_bytes = 70000") == [
        ("app.Rows.make",)]
    assert run.json()["sites"][0]["function"] == "app.Rows.make"


def test_methods_and_constructors_of_java_are_sites(tmp_path):
    (tmp_path / "Interpreter.java").write_text("""import java.nio.ByteBuffer;
        class Interpreter {
            Interpreter(int[] sizes, String name) { ByteBuffer.allocateDirect(sizes[0]); }
            static void rows() { ByteBuffer.allocateDirect(30_000_000); }
            public static void main(String[] none) {
                rows();
                new Interpreter(new int[] {50_000_000}, ""); } }""")
    execute(need("javac"), "-J-XX:TieredStopAtLevel=1", "Interpreter.java", cwd=tmp_path)
    run = record_script(tmp_path, "java", "-XX:+PreserveFramePointer",
                        "-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit", "-Xcomp",
                        "-XX:CompileCommand=compileonly,Interpreter::*", "-XX:-Inline",
                        "Interpreter")
    sites = run.json("--top", "0")["sites"]
    assert [(site["function"], site["allocated_bytes"] // 10**6) for site in sites[:2]] == [
        ("Interpreter.<init>", 50), ("Interpreter.rows", 30)]
    assert not [site for site in sites if "resolve_" in site["function"][:8]
                or site["function"].endswith(" stub")]
