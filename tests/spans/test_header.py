"""heapprof.h compiles anywhere, needs nothing to link, and finds the library when it is there."""
import re

import pytest

from conftest import (LIBRARY, ROOT, TOOLS, Run, compile_program, execute, missing, need,
                      record, source_of)

SOURCE = "every_call.c"
DID_NOTHING = 7  # its exit status
STRICT = ["-pedantic", "-Wall", "-Wextra", "-Wshadow", "-Wconversion", "-Wundef", "-Werror"]
LANGUAGES = {
    "gcc-c99": ["gcc", "-xc", "-std=c99", "-Wdeclaration-after-statement"],
    "clang-c99": ["clang", "-xc", "-std=c99", "-Wdeclaration-after-statement"],
    "gcc-c++11": ["g++", "-xc++", "-std=c++11"],
    "clang-c++11": ["clang++", "-xc++", "-std=c++11"],
}


def compile_as(language, source, *flags):
    compiler, *options = LANGUAGES[language]
    return execute(need(compiler), *options, "-I", ROOT / "include", source, *flags)


@pytest.mark.parametrize("switch", ["-O0", "-O2", "-DHEAPPROF_DISABLE", "-masm=intel"])
@pytest.mark.parametrize("language", LANGUAGES)
def test_it_compiles_freestanding_and_needs_no_symbol(language, switch, tmp_path):
    own_headers = execute(need(LANGUAGES[language][0]), "-print-file-name=include").stdout.strip()
    compile_as(language, source_of(SOURCE), *STRICT, switch, "-ffreestanding", "-fno-exceptions",
               "-fno-stack-protector", "-nostdinc", "-isystem", own_headers, "-c",
               "-o", tmp_path / "calls.o")
    required = re.findall(r" U (\w+)", execute("nm", tmp_path / "calls.o").stdout)
    assert set(required) <= {"_GLOBAL_OFFSET_TABLE_"}


@pytest.mark.parametrize("switch", ["-O2", "-DHEAPPROF_DISABLE"])
@pytest.mark.parametrize("language", ["gcc-c++11", "clang-c++11"])
def test_the_cxx_header_compiles_without_warnings(language, switch):
    done = compile_as(language, source_of("only_new.cpp"), *STRICT, switch,
                      "-Wold-style-cast", "-fsyntax-only")
    assert done.stderr == ""


@pytest.mark.parametrize("kind", ["pie", "no-pie", "lto", "trimmed", "shared", "static"])
@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_it_links_alone_and_finds_a_preloaded_library(compiler, linker, kind, tmp_path):
    need(f"ld.{linker}")
    if (compiler, linker, kind) == ("gcc", "lld", "lto"):
        kind = "no-pie"  # lld cannot read gcc's intermediate code
    flags = {"pie": ["-fPIE", "-pie"], "no-pie": ["-fno-pie", "-no-pie"], "static": ["-static"],
             "lto": ["-flto", "-fno-pie", "-no-pie"], "shared": ["-DCALLER"],
             "trimmed": ["-ffunction-sections", "-fdata-sections", "-fno-plt", "-s",
                         "-Wl,--gc-sections,-z,now"]}[kind]
    if kind in ("lto", "trimmed"):  # a second file that has the header
        (tmp_path / "other.c").write_text("#include <heapprof.h>\nvoid f() { heapprof_flush(); }")
        flags.append(tmp_path / "other.c")
    if kind == "shared":
        flags.append(compile_program(SOURCE, f"-fuse-ld={linker}", "-DLIBRARY", "-shared", "-fPIC",
                                     "-Wl,--no-undefined", compiler=compiler))
    program = compile_program(SOURCE, f"-fuse-ld={linker}", *flags, compiler=compiler)
    assert execute(program, status=DID_NOTHING).stderr == ""
    record(tmp_path, program, status=DID_NOTHING if kind == "static" else 0)


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
def test_it_finds_a_library_that_is_linked(linker, tmp_path):
    need(f"ld.{linker}")
    program = compile_program(SOURCE, f"-fuse-ld={linker}", "-fno-pie", "-no-pie",
                              "-Wl,--no-as-needed", LIBRARY, f"-Wl,-rpath,{LIBRARY.parent}")
    execute(program, cwd=tmp_path)


@pytest.mark.parametrize("linker, is_lost", [("bfd", False), ("mold", True)])
def test_the_earlier_headers_way_to_the_library_works_or_is_told(linker, is_lost, tmp_path):
    need(f"ld.{linker}")
    run = record(tmp_path, compile_program("earlier_header.c", f"-fuse-ld={linker}"))
    assert list(run.spans()) == ([] if is_lost else ["work"])
    assert any("mold linked it" in line for line in run.json()["warnings"]) == is_lost


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_disabled_calls_leave_no_trace(level, tmp_path):
    program = compile_program(SOURCE, "-DHEAPPROF_DISABLE", level, "-g0")
    assert not re.search(rb"heapprof|'s name", program.read_bytes())
    assert record(tmp_path, program, status=DID_NOTHING).spans() == {}


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_span_costs_a_few_instructions_with_no_library(compiler, tmp_path):
    def instructions(rounds):
        program = compile_program(ROOT / "scripts" / "workloads" / "spans.c", "-g0",
                                  compiler=compiler)
        done = execute(need("valgrind"), "--tool=callgrind", program, "span", rounds, cwd=tmp_path)
        return int(re.search(r"Collected : (\d+)", done.stderr)[1])

    # Six of them are the loop, the call, the return and the stack frame around the span.
    assert round((instructions(2000000) - instructions(1000000)) / 1000000) <= 6 + 4


def in_own_network(*command):
    """Tracy's client listens and broadcasts, so it gets a network with nothing but loopback."""
    prefix = [need("unshare"), "--net", "--map-root-user", "sh", "-ec",
              f'{need("ip")} link set lo up; exec "$@"', "sh"]
    if execute(*prefix, "true", status=None).returncode != 0:
        missing("the right to make a network namespace")
    return [*prefix, *command]


@pytest.mark.parametrize("language", LANGUAGES)
def test_with_tracy_each_scope_is_also_a_zone(language, tmp_path):
    if not (TOOLS / "lib" / "libTracyClient.so").exists():
        missing("Tracy's client, which scripts/test-tools installs,")
    wrapped = [f"-Wl,--wrap=___tracy_emit_zone_{call}"
               for call in ("begin_callstack", "name", "end")]
    compile_as(language, source_of("tracy_scopes.c"), "-O2", "-Wall", "-Wextra", "-Werror",
               "-DHEAPPROF_TRACY", "-DTRACY_ENABLE", "-isystem", TOOLS / "include" / "tracy",
               "-L", TOOLS / "lib", f"-Wl,-rpath,{TOOLS / 'lib'}", "-lTracyClient", *wrapped,
               "-o", tmp_path / "app")
    run = Run(tmp_path / "profile.sqlite")
    done = execute(*in_own_network(
        "env", "TRACY_NO_SYS_TRACE=1", "TRACY_ONLY_LOCALHOST=1", "TRACY_ONLY_IPV4=1",
        "TRACY_NO_INVARIANT_CHECK=1", f"LD_PRELOAD={LIBRARY}", f"HEAPPROF_OUT={run.profile}",
        tmp_path / "app"))
    assert done.stdout.splitlines() == [
        "begin frame in main", "begin unnamed in step", "name draw", "end", "end"]
    draw = run.spans()["frame/draw"]
    assert (draw["allocations"], draw["allocated_bytes"], draw["copied_bytes"]) == (2, 200, 0)
