"""A snapshot has no lines, so its waste goes by field."""
from conftest import compile_program
from running import started
from snapshots import snapshot


def test_waste_is_named_by_its_field(tmp_path):
    with started(compile_program("inner_waste.cpp"), "wait") as program:
        program.ask(".")
        run = snapshot(tmp_path, program.pid)
    [found] = run.json("--top", "0")["inspections"]
    waste = {(row["path"], row["kind"]): row["bytes"] for row in found["waste"]}
    assert waste["lists[]", "capacity"] == 100 * 900 * 4
    assert waste["masks[]", "zero"] == 100 * 3000
    assert waste["labels[]", "duplicate"] == (200 - 4) * 3000
    assert waste["cells", "padding"] == 5000 * 8
    # glibc adds 15 bytes to each of these strings.
    assert waste["names[]", "duplicate"] == 4 * (101 + 15) + 4 * (901 + 15)
    assert "labels[]" in run.text("--show", "waste")
