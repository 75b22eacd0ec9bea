"""A budget never passes over calls that were not seen. Each program holds 300,000 bytes, so a limit
of 100 KiB must fail: as unmeasured, or as broken where heapprof can follow the calls."""
import contextlib
import json
import sqlite3

import pytest

from conftest import LAUNCHER, ROOT, analyze, compile_program, execute, need, record

SMALL = "peak <= 100 KiB"


def library(name):
    return need(execute("gcc", f"-print-file-name={name}").stdout.strip())


def verdict(run, budget, *options):
    done = analyze(run.profile, "--format", "json", "--budget", budget, *options, status=None)
    [one] = json.loads(done.stdout)["budgets"]
    assert done.returncode == (one["status"] != "held")
    return one


def assert_never_small(run, reason):
    assert "small=0" in run.stdout
    for budget in (SMALL, f"work: {SMALL}"):
        one = verdict(run, budget)
        assert one["status"] == "broken" or reason in one["reason"]
        if one["status"] == "unmeasured":
            assert one["reason"] in run.json()["warnings"]
    if verdict(run, SMALL)["status"] == "unmeasured":
        assert reason in run.stderr
        analyze(run.profile, "--diff", run.profile, "--max-increase", "peak <= 5%", status=1)
        assert reason in analyze(run.profile, "--write-budgets", status=2).stderr


def edit(run, script):
    with contextlib.closing(sqlite3.connect(run.profile)) as database:
        database.executescript(script)


@pytest.mark.parametrize("flags, reason", [((), "comes before"),
                                           (("-Wl,--exclude-libs,ALL",), "jemalloc linked in")])
def test_an_allocator_in_a_stripped_program(flags, reason, tmp_path):
    program = compile_program("hidden_blocks.c", library("libjemalloc_pic.a"), "-lm", "-s", *flags)
    run = record(tmp_path, program)
    assert_never_small(run, reason)
    assert "few_copies=1 too_low=0" in run.stdout
    assert verdict(run, "work: copies <= 1000")["status"] == "held"


def test_the_interface_of_a_shared_allocator(tmp_path):
    program = compile_program("hidden_blocks.c", "-DALLOCATE=mi_malloc", library("libmimalloc.so"))
    assert_never_small(record(tmp_path, program), "uses mi_malloc")


def test_glibcs_other_name_for_malloc(tmp_path):
    program = compile_program("hidden_blocks.c", "-DALLOCATE=__libc_malloc")
    assert_never_small(record(tmp_path, program), "uses __libc_malloc")


def test_a_shared_allocator_that_is_called_as_malloc_is_measured(tmp_path):
    run = record(tmp_path, compile_program("hidden_blocks.c", library("libjemalloc.so")))
    assert verdict(run, "work: peak <= 300000")["status"] == "held"
    assert run.json()["warnings"] == []


@pytest.mark.parametrize("how, flags, reason", [
    ("deep", (), "RTLD_DEEPBIND"), ("namespace", (), "dlmopen"),
    ("plain", ("-DALLOCATE=mi_malloc", "-lmimalloc"), "uses mi_malloc")])
def test_a_plugin(how, flags, reason, tmp_path):
    library("libmimalloc.so")
    plugin = compile_program("hidden_blocks.c", "-shared", "-fPIC", *flags)
    assert_never_small(record(tmp_path, compile_program("plugin_host.c"), how, plugin), reason)


def test_only_the_process_with_the_blind_spot_is_unmeasured(tmp_path):
    plugin = compile_program("hidden_blocks.c", "-shared", "-fPIC")
    run = record(tmp_path, compile_program("plugin_host.c"), "fork", plugin)
    assert verdict(run, SMALL, "--process", "1")["status"] == "held"
    assert verdict(run, SMALL, "--process", "2")["status"] != "held"


@pytest.mark.parametrize("name", ["mimalloc", "tcmalloc_minimal"])
def test_operator_new_of_an_allocator_that_only_a_plugin_links(name, tmp_path):
    plugin = compile_program("hidden_blocks.c", "-shared", "-fPIC", "-DALLOCATE=_Znam",
                             library(f"lib{name}.so"))
    run = record(tmp_path, compile_program("plugin_host.c"), "plain", plugin)
    assert verdict(run, f"work: {SMALL}")["actual"] == 300000


def own_new(*flags):
    """A program exports its operator new if it is linked with the C++ library, as most are."""
    return compile_program("own_new.cpp", "-Wl,--no-as-needed", *flags)


@pytest.mark.parametrize("flags", [(), ("-s",)])
def test_an_operator_new_that_never_calls_malloc(flags, tmp_path):
    run = record(tmp_path, own_new("-fno-inline", *flags))
    assert verdict(run, f"work: {SMALL}")["actual"] == 300000
    assert verdict(run, "work: retained <= 0")["status"] == "held"
    assert run.json()["warnings"] == []


def test_such_an_operator_new_that_was_inlined(tmp_path):
    assert_never_small(record(tmp_path, own_new()), "is inlined into")


def test_such_an_operator_new_in_a_library(tmp_path):
    arena = own_new("-fno-inline", "-shared", "-fPIC")
    run = record(tmp_path, compile_program("hidden_blocks.c", "-DALLOCATE=_Znwm", arena))
    assert verdict(run, f"work: {SMALL}")["actual"] == 300000


def compile_with_crate(source, folder, *flags):
    crate = folder / "libheapprof.rlib"
    execute(need("rustc"), "--edition=2021", "--crate-type=rlib", "--crate-name=heapprof", *flags,
            ROOT / "bindings" / "rust" / "src" / "lib.rs", "-o", crate)
    return compile_program(source, "--extern", f"heapprof={crate}", *flags)


@pytest.mark.parametrize("flags", [(), ("-Cpanic=abort", '--cfg=feature="alloc"')])
def test_a_rust_global_allocator(flags, tmp_path):
    program = compile_with_crate("arena.rs", tmp_path, *flags)
    assert_never_small(record(tmp_path, program), "global allocator")


@pytest.mark.parametrize("flags", [(), ("-Clto",), ("-Crelocation-model=static",)])
@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
def test_a_rust_program_with_no_global_allocator_links_and_is_measured(linker, flags, tmp_path):
    need(f"ld.{linker}")
    run = record(tmp_path, compile_with_crate("no_allocator.rs", tmp_path, "-Cpanic=abort",
                                              f"-Clink-arg=-fuse-ld={linker}", *flags))
    assert verdict(run, f"work: {SMALL}")["actual"] == 300000
    assert "over budget" in run.stderr


@pytest.mark.parametrize("program, argument, span, reason", [
    ("span_misuse.c", "too_deep", "afterwards", "256 deep"),
    ("span_misuse.c", "too_many_open", "afterwards", "too many are open"),
    ("many_tests.c", 10000, "parse", 'calls of span "parse" are pooled')])
def test_uncounted_calls_touch_spans_but_not_the_whole_run(program, argument, span, reason,
                                                           tmp_path):
    run = record(tmp_path, compile_program(program), argument)
    assert reason in verdict(run, f"{span}: peak <= 9000")["reason"]
    assert verdict(run, "peak <= 1 GiB")["status"] == "held"


@pytest.fixture
def absent_child(tmp_path):
    spans, hidden = compile_program("budgeted.c"), compile_program("hidden_blocks.c")
    return record(tmp_path, "sh", "-c", f"{spans} parse; env -i {hidden}; :")


def test_an_absent_child_touches_the_whole_run_but_no_span_or_chosen_process(absent_child):
    assert "did not join" in verdict(absent_child, "peak <= 1 GiB")["reason"]
    assert verdict(absent_child, "parse: peak <= 3000")["status"] == "held"
    assert verdict(absent_child, "peak <= 3000", "--process", "2")["status"] == "held"


@pytest.mark.parametrize("change, reason", [("-u HEAPPROF_RUN", "without LD_PRELOAD"),
                                            ("HEAPPROF_OUT=other.sqlite", "a run of its own")])
def test_a_child_that_leaves_the_run_is_absent(change, reason, tmp_path):
    run = record(tmp_path, "sh", "-c", f"env {change} true; :")
    assert reason in verdict(run, "peak <= 1 GiB")["reason"]


def test_a_sum_of_files_has_the_blind_spots_of_each(absent_child, tmp_path):
    seen = record(tmp_path, "true", name="seen.sqlite")
    assert verdict(seen, "peak <= 1 GiB", absent_child.profile)["status"] == "unmeasured"


def test_a_file_of_format_1_goes_by_its_warnings(absent_child):
    edit(absent_child, "DROP TABLE blind_spots; PRAGMA user_version = 1")
    assert "did not join" in verdict(absent_child, "peak <= 1 GiB")["reason"]


def test_the_launcher_warns_even_when_quiet(tmp_path):
    plugin = compile_program("hidden_blocks.c", "-shared", "-fPIC")
    done = execute(LAUNCHER, "-q", "-o", "run.sqlite", compile_program("plugin_host.c"),
                   "namespace", plugin, cwd=tmp_path)
    assert "heapprof: the calls of" in done.stderr


@pytest.mark.parametrize("which", ["1", "id = (SELECT min(id) FROM chunks)",
                                   "id = (SELECT max(id) FROM chunks)"])
def test_a_filter_refuses_a_file_whose_events_were_deleted(which, tmp_path):
    run = record(tmp_path, compile_program(ROOT / "examples" / "demo.c"))
    assert run.sql("SELECT count(*) FROM chunks")[0][0] > 1
    edit(run, f"DELETE FROM chunks WHERE {which}")
    assert verdict(run, "peak <= 1 GiB")["status"] == "held"
    assert "are gone" in analyze(run.profile, "--function", "main", "--budget", "peak <= 1 GiB",
                                 status=2).stderr
