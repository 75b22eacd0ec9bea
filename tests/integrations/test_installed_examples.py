"""The examples for each build tool, outside the checkout, against a prefix that has been moved."""
import functools
import os
import re
import shutil

import pytest

from conftest import (BUILD, ROOT, SANITIZED, SCRATCH, Run, analyze, compile_program, execute,
                      line_of, missing, need, record)

if SANITIZED:
    pytest.skip("their builds would only be repeated", allow_module_level=True)

PREFIX = SCRATCH / "moved prefix"
LAUNCHER = PREFIX / "bin" / "heapprof"
TARGET = BUILD / "cargo"
ON_PATH = {"PATH": f"{PREFIX / 'bin'}:{os.environ['PATH']}"}
IN_PKG_CONFIG = {"PKG_CONFIG_PATH": PREFIX / "lib" / "pkgconfig"}


@functools.lru_cache(maxsize=None)
def example(name):
    if not PREFIX.exists():
        execute("scripts/install", BUILD, "0.1.0", env={"PREFIX": SCRATCH / "prefix"}, cwd=ROOT)
        (SCRATCH / "prefix").rename(PREFIX)
    folder = shutil.copytree(ROOT / "examples" / name, SCRATCH / "examples" / name,
                             ignore=shutil.ignore_patterns("target", "Cargo.lock", "build"))
    for manifest in folder.glob("Cargo.toml"):
        manifest.write_text(manifest.read_text().replace("../../bindings",
                                                         f"{PREFIX}/share/heapprof"))
    return folder


def cargo(name, *arguments, env=None, status=0):
    need("/usr/share/cargo/registry")
    command = [need("cargo"), "--config", ROOT / "scripts" / "debian-crates.toml", "--offline"]
    # Only cargo knows all the crates that an example needs, and in which versions.
    resolved = execute(*command, "generate-lockfile", cwd=example(name), status=None)
    if lacking := re.search(r"(?:no matching package|failed to select a version)[^`]*`([\w-]+)",
                            resolved.stderr):
        missing(f"the crate {lacking[1]}")
    return execute(*command, *arguments, cwd=example(name), status=status, timeout=1200,
                   env={"CARGO_TARGET_DIR": TARGET, "RUST_BACKTRACE": 0, **(env or {})})


@pytest.mark.parametrize("found, options", [
    (ON_PATH, []), (IN_PKG_CONFIG, []),
    ({**ON_PATH, "CARGO_PROFILE_RELEASE_LTO": "fat"}, ["--release"])])
def test_plain_cargo_test_checks_budgets_and_leaves_no_file(found, options):
    assert "1 passed" in cargo("cargo", "test", *options, env=found).stdout
    assert not list(example("cargo").rglob("*.sqlite*"))


def test_a_rust_failure_has_its_figures_and_line_in_the_captured_output():
    done = cargo("cargo", "test", "--", "--ignored", env=ON_PATH, status=101)
    # A vector doubles from 4 items to 128.
    assert "allocations: 6, but the limit is 1" in done.stdout and "budget" not in done.stderr
    assert f"lib.rs:{line_of(example('cargo') / 'src' / 'lib.rs', 'grows')}" in done.stdout


@pytest.mark.parametrize("keeps_file", [False, True])
def test_a_leak_breaks_a_budget_under_plain_cargo_test(keeps_file, tmp_path):
    folder = example("cargo") / "tests"
    folder.mkdir()
    (folder / "leaks.rs").write_text("""#[test] fn loses() {
        heapprof::assert_budget("loses", "leaked <= 0", || std::mem::forget(vec![1u8; 700])); }""")
    try:
        done = cargo("cargo", "test", "--test", "leaks", status=101, env={
            **ON_PATH, "HEAPPROF_OUT": tmp_path / "run.sqlite" if keeps_file else None})
    finally:
        shutil.rmtree(folder)
    assert "leaked: 700 B" in done.stdout and "leaks.rs:2" in done.stdout


def test_cargo_test_keeps_a_profile_when_asked(tmp_path):
    run = Run(tmp_path / "tests.sqlite")
    cargo("cargo", "test", "--lib", env={**ON_PATH, "HEAPPROF_OUT": run.profile})
    assert run.spans()["squares"]["allocated_bytes"] == 100 * 8


@pytest.mark.skipif(shutil.which("heapprof"), reason="heapprof is installed here")
def test_without_heapprof_the_crate_builds_and_a_budget_says_how_to_get_it():
    assert "Install heapprof" in cargo("cargo", "test", status=101).stdout


def test_only_a_test_program_with_a_budget_is_started_again():
    folder = example("cargo")
    (folder / "tests").mkdir()
    check = "let _span = heapprof::span(\"only\"); assert!(!heapprof::active());"
    (folder / "tests" / "spans.rs").write_text(f"#[test] fn alone() {{ {check} }}")
    (folder / "examples").mkdir()
    (folder / "examples" / "app.rs").write_text(
        'fn main() { assert!(heapprof::span("app").measure().is_none()); }')
    try:
        assert "1 passed" in cargo("cargo", "test", "--test", "spans", env=ON_PATH).stdout
        cargo("cargo", "run", "--example", "app", env=ON_PATH)
    finally:
        shutil.rmtree(folder / "tests")
        shutil.rmtree(folder / "examples")


@pytest.mark.parametrize("flags", [["-Copt-level=0"], ["-Cdebuginfo=0"]])
def test_a_span_held_across_an_await_is_warned_of(flags, tmp_path):
    crate = tmp_path / "libheapprof.rlib"
    execute(need("rustc"), "--edition=2021", "--crate-type=rlib", "--crate-name=heapprof", *flags,
            ROOT / "bindings" / "rust" / "src" / "lib.rs", "-o", crate)
    program = compile_program("suspended.rs", f"--extern=heapprof={crate}", *flags)
    for way, stolen in [("held", 5000), ("measured", 5000), ("wrapped", 0), ("returned", 0),
                        ("between", 0)]:
        run = record(tmp_path, program, way, name=f"{way}.sqlite")
        assert run.spans()["first"]["allocated_bytes"] == 10 + stolen
        assert ["across an .await" in each for each in run.json()["warnings"]] == [True][:stolen]


def test_tracing_spans_follow_tokio_tasks_without_the_subscribers_memory(tmp_path):
    cargo("tracing", "build")
    program, run = TARGET / "debug" / "service", Run(tmp_path / "service.sqlite")
    assert execute(LAUNCHER, "-o", run.profile, program).stdout.count("read a request") == 20
    assert execute(program).stdout.count("served") == 20
    # tokio allocates its list of tasks that have yielded inside whichever task yields.
    spans = run.spans("--exclude-function", "tokio::task::yield_now*")
    replies = 20 * 5000 + sum(range(20))
    assert {path: (span["calls"], span["allocations"], span["allocated_bytes"])
            for path, span in spans.items()} == {
        "request": (20, 40, 20 * 1000 + replies), "request/read": (20, 20, 20 * 1000),
        "request/reply": (20, 20, replies)}
    assert spans["request"]["worst_calls"][0]["tags"] == "number=19"
    assert run.json()["warnings"] == []


def test_each_route_of_a_tokio_service_has_its_exact_bytes(tmp_path):
    cargo("tokio", "build")
    run = Run(tmp_path / "routes.sqlite")
    execute(LAUNCHER, "-o", run.profile, TARGET / "debug" / "routes")
    report = run.json("--by", "tag:route", "--metric", "allocated", "--function", "render")
    assert {row["name"]: row["self"] for row in report["groups"]} == {
        "/export": 20 * 1000100, "/search": 20 * 20100, "/health": 20 * 100}
    assert report["warnings"] == []


def test_tracing_spans_hide_nothing_from_a_budget_and_wait_for_carried_work(tmp_path):
    folder, run = example("tokio"), Run(tmp_path / "tests.sqlite")
    (folder / "tests").mkdir()
    shutil.copy(ROOT / "tests/integrations/programs/traced_budgets.rs", folder / "tests")
    with open(folder / "Cargo.toml", "a") as manifest:
        manifest.write(f'heapprof = {{ path = "{PREFIX}/share/heapprof/rust" }}\n')
    assert "4 passed" in cargo("tokio", "test", "--test", "traced_budgets",
                               env={**ON_PATH, "HEAPPROF_OUT": run.profile}).stdout
    assert run.spans()["late"]["allocated_bytes"] == 2000


def test_each_criterion_benchmark_has_its_profile_and_flame_graph():
    cargo("criterion", "bench", "--profile", "dev", "--bench", "sorting", "--", "--profile-time",
          "1", env={**ON_PATH, "CRITERION_HOME": SCRATCH / "criterion"})
    plain, batched = (SCRATCH / "criterion" / name / "profile"
                      for name in ("make input", "lowest (10)"))
    assert "make_input" in (plain / "heap.svg").read_text()
    graph = (batched / "heap.svg").read_text()
    assert "lowest_ten" in graph and "make_input" not in graph
    run = Run(batched / "heap.sqlite")
    span, total = run.spans()["iteration"], run.json()["totals"]["allocated_bytes"]
    assert span["allocated_bytes"] == span["calls"] * 10 * 4 > 0
    assert total - span["allocated_bytes"] in (0, 8)  # criterion's own list of one time


@functools.lru_cache(maxsize=None)
def googletest_program():
    folder = example("cmake")
    execute(need("cmake"), "-B", "build", f"-DCMAKE_PREFIX_PATH={PREFIX}",
            "-DCMAKE_EXE_LINKER_FLAGS=-Wl,--as-needed", "-DCMAKE_CXX_FLAGS=-Wall -Wextra -Werror",
            cwd=folder)
    execute("cmake", "--build", "build", cwd=folder, timeout=600)
    return folder / "build" / "budget_test"


def test_a_budget_passes_under_plain_ctest_and_fails_in_googletests_own_words():
    program = googletest_program()
    assert "100% tests passed" in execute("ctest", cwd=program.parent).stdout
    done = execute(program, "--gtest_also_run_disabled_tests", cwd=program.parent, status=1)
    # A vector doubles from 1 item to 1,024.
    assert "allocations: 11, but the limit is 1" in done.stdout and done.stderr == ""
    source = example("cmake") / "budget_test.cpp"
    assert f"{source.name}:{line_of(source, 'grows')}" in done.stdout
    assert not list(program.parent.rglob("*.sqlite*"))


def test_a_googletest_suite_gets_a_span_a_budget_and_a_leak_check_for_each_test(tmp_path):
    run, budgets = Run(tmp_path / "suite.sqlite"), tmp_path / "budgets.txt"
    execute(LAUNCHER, "--inspect", "-o", run.profile, googletest_program(),
            "--gtest_also_run_disabled_tests", "--gtest_filter=-*WithoutReserve")
    spans = run.spans()
    assert {path for path in spans if "/" not in path} == {
        "Squares.AllocatesOnce", "Squares.KeepsOnlyItsResult", "Squares.DISABLED_Leaks"}
    assert spans["Squares.AllocatesOnce/squares"]["allocated_bytes"] == 4000
    run.text("--write-budgets", "--headroom", "0", "-o", budgets)
    assert re.search(r"^Squares.AllocatesOnce: .*leaked <= 0", budgets.read_text(), re.MULTILINE)
    run.text("--budgets", budgets)
    verdict = analyze(run.profile, "--budget", "Squares.DISABLED_Leaks: leaked <= 0", status=1)
    assert f"({24 + 4000:,} B)" in verdict.stdout


def test_the_headers_target_links_nothing(tmp_path):
    googletest_program()
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.13)\nproject(demo C)\n"
        "find_package(heapprof 0.1 REQUIRED)\n"
        f'add_executable(demo "{ROOT}/examples/demo.c")\n'
        "target_link_libraries(demo heapprof::headers)\n")
    execute("cmake", "-B", "build", f"-DCMAKE_PREFIX_PATH={PREFIX}", cwd=tmp_path)
    execute("cmake", "--build", "build", cwd=tmp_path)
    assert "heapprof.so" not in execute("readelf", "-d", tmp_path / "build" / "demo").stdout


def test_meson_and_catch2(tmp_path):
    need("/usr/include/catch2")
    folder, run = example("meson"), Run(tmp_path / "suite.sqlite")
    execute(need("meson"), "setup", "build", cwd=folder, env=IN_PKG_CONFIG)
    execute("meson", "test", "-C", "build", cwd=folder, timeout=1200)
    done = execute(LAUNCHER, "-q", "-o", run.profile, folder / "build" / "words_test", "*",
                   status=1)
    said = " ".join(done.stdout.split())
    assert "(5,000 bytes), but the limit is 80 B" in said and "budget" not in done.stderr
    assert {path: span["allocated_bytes"] for path, span in run.spans().items() if "/" in path} == {
        "padding allocates once/padding": 80, "wide padding is small/padding": 5000}
