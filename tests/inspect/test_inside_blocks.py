"""What an inspection says of blocks: their waste, their cycles, and the paths to them."""
import re

import pytest
from conftest import compile_program, line_of, record

INSPECT = {"HEAPPROF_INSPECT": "1"}


def inspected(tmp_path_factory, source, *flags):
    return record(tmp_path_factory.mktemp("inside"), compile_program(source, *flags), env=INSPECT)


@pytest.fixture(scope="module")
def wasting(tmp_path_factory):
    return inspected(tmp_path_factory, "inner_waste.cpp")


@pytest.fixture(scope="module")
def rust(tmp_path_factory):
    return inspected(tmp_path_factory, "inner_waste.rs")


@pytest.fixture(scope="module")
def losing(tmp_path_factory):
    return inspected(tmp_path_factory, "lost_cycles.cpp")


def waste_at(found, source, label):
    line = line_of(source, label)
    return {row["kind"]: row["bytes"] for row in found["waste"]
            if row["line"] == line and row["file"].endswith(source)}


def test_each_kind_of_waste_has_its_line_and_its_bytes(wasting):
    [found] = wasting.json("--inspection", "full", "--top", "0")["inspections"]
    assert waste_at(found, "inner_waste.cpp", "zero")["zero"] == 100 * 3000
    assert waste_at(found, "inner_waste.cpp", "duplicate")["duplicate"] == (200 - 4) * 3000
    assert "duplicate" not in waste_at(found, "inner_waste.cpp", "rounding")
    # Only the page with the allocator's header is resident, or a huge page at each end.
    assert waste_at(found, "inner_waste.cpp", "untouched").get("zero", 0) <= 4 << 20


def test_the_report_names_the_fix_and_the_profile_has_no_contents(wasting):
    shown = wasting.text("--inspection", "full", "--show", "waste")
    assert re.search(r"574\.2 KiB +duplicates: share one copy +std::string +main", shown)
    assert b"a" * 40 not in wasting.profile.read_bytes()


def test_the_types_add_up_to_the_heap(wasting):
    [found] = wasting.json("--inspection", "full", "--top", "0")["inspections"]
    types = {row["name"]: (row["bytes"], row["blocks"]) for row in found["types"]}
    assert types["Cell"] == (5000 * 24, 1) and types["std::string"] == (200 * 3000, 200)
    assert sum(size for size, _ in types.values()) == found["live_bytes"]
    shown = wasting.text("--inspection", "full", "--show", "types")
    assert re.search(r"117\.2 KiB +1 +Cell", shown)


def test_lost_cycles_are_one_row_with_their_whole_size(rust):
    found = rust.json()["inspections"][-1]
    [row] = [row for row in found["leaks"] if row["direct_blocks"] > 0]
    assert row["cycles"] == 100
    assert row["direct_bytes"] + row["keeps_alive_bytes"] == found["leaked_bytes"] > 100 * 20000
    assert re.search(r" 1\.9 MiB +400 .*\s100 cycles", rust.text("--show", "leaks"))
