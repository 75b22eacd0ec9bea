"""What an inspection says of blocks: their waste, their cycles, and the paths to them."""
import re

import pytest
from conftest import compile_program, execute, inclusive, line_of, record

INSPECT = {"HEAPPROF_INSPECT": "1"}


def inspected(tmp_path_factory, source, *flags, **options):
    program = compile_program(source, *flags, **options)
    return record(tmp_path_factory.mktemp("inside"), program, env=INSPECT)


@pytest.fixture(scope="module")
def wasting(tmp_path_factory):
    return inspected(tmp_path_factory, "inner_waste.cpp")


@pytest.fixture(scope="module")
def rust(tmp_path_factory):
    return inspected(tmp_path_factory, "inner_waste.rs")


@pytest.fixture(scope="module", params=[("g++", "-O2"), ("clang++", "-O0")])
def losing(tmp_path_factory, request):
    compiler, level = request.param
    return inspected(tmp_path_factory, "lost_cycles.cpp", level, compiler=compiler)


def waste_at(found, source, label):
    line = line_of(source, label)
    return {row["kind"]: row["bytes"] for row in found["waste"]
            if row["line"] == line and row["file"].endswith(source)}


def test_each_kind_of_waste_has_its_line_and_its_bytes(wasting):
    [found] = wasting.json("--inspection", "full", "--top", "0")["inspections"]
    assert waste_at(found, "inner_waste.cpp", "zero")["zero"] == 100 * 3000
    assert waste_at(found, "inner_waste.cpp", "duplicate")["duplicate"] == (200 - 4) * 3000
    assert waste_at(found, "inner_waste.cpp", "capacity")["capacity"] == 100 * 900 * 4
    assert waste_at(found, "inner_waste.cpp", "capacity")["duplicate"] == 50 * 100 * 4
    assert waste_at(found, "inner_waste.cpp", "padding")["padding"] == 5000 * 8
    assert waste_at(found, "inner_waste.cpp", "shortened")["duplicate"] == 4 * 101 + 4 * 901
    assert waste_at(found, "inner_waste.cpp", "rounding") == {"rounding": 255 * (40 - 25)}
    # Only the page with the allocator's header is resident, or a huge page at each end.
    assert waste_at(found, "inner_waste.cpp", "untouched").get("zero", 0) <= 4 << 20


def test_rounding_is_that_of_the_program_s_allocator(tmp_path):
    run = record(tmp_path, compile_program("inner_waste.cpp", "-ljemalloc"), env=INSPECT)
    [found] = run.json("--inspection", "full", "--top", "0")["inspections"]
    assert waste_at(found, "inner_waste.cpp", "rounding") == {"rounding": 255 * (32 - 25)}


def test_the_report_names_the_fix_and_the_profile_has_no_contents(wasting):
    shown = wasting.text("--inspection", "full", "--show", "waste")
    assert re.search(r"574\.2 KiB +duplicates: share one copy +string +main", shown)
    assert b"a" * 40 not in wasting.profile.read_bytes()


def test_the_types_add_up_to_the_heap(wasting):
    [found] = wasting.json("--inspection", "full", "--top", "0")["inspections"]
    types = {row["name"]: (row["bytes"], row["blocks"]) for row in found["types"]}
    assert types["Cell"] == (5000 * 24, 1) and types["string"] == (200 * 3000 + 10010, 210)
    assert sum(size for size, _ in types.values()) == found["live_bytes"]
    shown = wasting.text("--inspection", "full", "--show", "types")
    assert re.search(r"117\.2 KiB +1 +Cell", shown)


def test_lost_cycles_are_one_row_with_their_whole_size(rust):
    found = rust.json()["inspections"][-1]
    [row] = [row for row in found["leaks"] if row["direct_blocks"] > 0]
    assert (row["cycles"], row["cycle"]) == (100, ["Session.subscriptions", "Subscription._owner"])
    assert row["direct_bytes"] + row["keeps_alive_bytes"] == found["leaked_bytes"] > 100 * 20000
    assert re.search(r" 1\.9 MiB +400 .*\s+100 cycles", rust.text("--show", "leaks"))


def test_rust_s_waste_is_what_the_fix_saves(rust, tmp_path):
    found = rust.json("--top", "0")["inspections"][-1]
    assert waste_at(found, "inner_waste.rs", "capacity")["capacity"] == 100 * 900 * 4
    assert waste_at(found, "inner_waste.rs", "duplicate")["duplicate"] == 99 * 26
    fixed = record(tmp_path, compile_program("inner_waste.rs"), "shrink", env=INSPECT)
    saved_bytes = found["live_bytes"] - fixed.json()["inspections"][-1]["live_bytes"]
    assert waste_at(found, "inner_waste.rs", "table")["capacity"] == saved_bytes > 0


def test_a_cycle_is_named_by_the_fields_that_close_it(losing):
    leaks = losing.json("--top", "0")["inspections"][-1]["leaks"]
    heads = {row["line"]: (row["cycles"], row["cycle"]) for row in leaks if row["direct_blocks"]}
    count, names = heads.pop(line_of("lost_cycles.cpp", "button"))
    assert count == 100 and names in ([], ["Button.on_click"])  # the lambda may have no type
    assert heads == {line_of("lost_cycles.cpp", label): expected for label, expected in {
        "session": (100, ["Session.subscriptions", "Subscription.owner"]),
        "timer": (100, ["Timer.self"]), "link": (100, ["Link.next"]), "index": (0, [])}.items()}
    shown = losing.text("--show", "leaks")
    assert "100 cycles: Session.subscriptions -> Subscription.owner" in shown


def test_a_site_has_the_paths_to_its_blocks(losing):
    def paths_of(label):
        [number] = {str(row["id"]) for row in losing.json("--top", "0")["sites"]
                    if row["line"] == line_of("lost_cycles.cpp", label)}
        rows = losing.json("--site", number)["site"]["paths"]
        return [(row["path"], row["blocks"]) for row in rows], losing.text("--site", number)

    rows, shown = paths_of("text")
    assert rows == [("cache->pages[]->text", 50), ("opaque (indirectly)", 5)]
    assert re.search(r"KEPT ALIVE BY.*\n +cache->pages\[\]->text +488\.3 KiB +50\n", shown)
    rows, shown = paths_of("timer")
    assert rows == [(None, 100)] and "nothing: leaked" in shown


@pytest.mark.parametrize("view", ["--show types", "--show waste", "--by type"])
def test_text_shortens_a_long_type_and_json_does_not(wasting, view):
    options = ["--inspection", "full", "--top", "0"]
    assert " Holder<Holder<Holder<Holder<...>>>>" in wasting.text(*options, *view.split())
    whole = wasting.json(*options, *view.split() * view.startswith("--by"))
    assert "long_named_library::Holder<" * 6 + "int" in str(whole)


@pytest.mark.parametrize("library", ["-ljemalloc", "-lmimalloc"])
def test_the_end_of_a_vector_does_not_join_lost_cycles(tmp_path, library):
    program = compile_program("vector_cycles.cpp", "-Wl,--no-as-needed", library)
    found = record(tmp_path, program, env=INSPECT).json()["inspections"][-1]
    cycles = sum(row["cycles"] for row in found["leaks"])
    assert cycles == found["leaked_blocks"] // 3 > 0  # a stale word may keep some alive


@pytest.mark.parametrize("function", ["malloc", "realloc"])
@pytest.mark.parametrize("env", [{}, INSPECT], ids=["plain", "inspected"])
def test_a_block_of_64_tib_has_its_size_and_its_pointers(tmp_path, function, env):
    program = compile_program("reserved.c", "-O0", "-Wl,--no-as-needed", "-lmimalloc")
    if execute(program, function, status=None).returncode == 3:
        pytest.skip("this system grants no such block")
    run = record(tmp_path, program, function, env=env)
    assert inclusive(run, "live", "main") == 2**46 + 8 + 2 * 1000
    for found in run.json("--top", "0")["inspections"] if env else []:
        if found["unmeasured"] and "too large to search" in found["unmeasured"]:
            pytest.skip("this kernel cannot pass over untouched pages")
        assert {row["name"]: row["blocks"] for row in found["types"]}["item"] == 2


def test_the_headline_names_the_inspection_that_found_the_leak(tmp_path):
    program = compile_program("vector_cycles.cpp")
    for command, moment in ("/bin/true", 'inspection "exec"'), (program, "several inspections"):
        run = record(tmp_path, program, command, env=INSPECT)
        assert re.search(rf"Leaked .* blocks, at {moment}\n", run.text())


@pytest.mark.parametrize("library, is_walked", [("-lmimalloc", False), ("-ljemalloc", True)])
def test_shares_of_a_sampled_heap_are_unknown_unless_it_is_walked(tmp_path, library, is_walked):
    program = compile_program("inner_waste.cpp", "-Wl,--no-as-needed", library)
    run = record(tmp_path, program, env={**INSPECT, "HEAPPROF_SAMPLE": "16KiB"})
    holders, types, inspections = (run.text("--inspection", "full", "--show", name)
                                   for name in ("holders", "types", "inspections"))
    assert bool(re.search(r"B +\d+% ", holders.partition("HELD BY")[2])) == is_walked
    assert ("unknown" not in inspections.partition("INSPECTIONS")[2]) == is_walked
    for text in holders, types:
        assert ("the rest of this heap is unknown" not in text) == is_walked
