"""--by type, from the stacks alone."""
import shutil

import pytest

from conftest import compile_program, record


def by_type(run, metric, *options):
    groups = run.json("--by", "type", "--metric", metric, *options)["groups"]
    return {group["name"]: group["total"] for group in groups}


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_cpp_blocks_have_their_types_once_the_program_is_gone(tmp_path, compiler, level):
    program = shutil.copy(compile_program("block_types.cpp", level, compiler=compiler), tmp_path)
    run = record(tmp_path, program)
    (tmp_path / "block_types").unlink()
    calls = by_type(run, "allocations")
    assert calls.pop("(unknown)") >= 20  # Padded does not fit, and no block is a Handle
    each = ("Shared", "Unique", "Listed", "Mapped", "Hashed", "Called", "Inlined")
    assert calls == {"app::Row": 1, "string": 10} | {f"app::{name}": 10 for name in each}
    sizes = by_type(run, "allocated")
    assert sizes["app::Row"] == 1000 * 40
    assert sizes["app::Listed"] == 10 * (64 + 16)  # with the node's two links


@pytest.mark.parametrize("level", ["0", "2"])
def test_rust_blocks_have_their_types(tmp_path, level):
    run = record(tmp_path, compile_program("block_types.rs", f"-Copt-level={level}"))
    calls = by_type(run, "allocations", "--function", "block_types::main")
    each = ("Row", "Shared", "Boxed", "Counted", "Mapped", "Hashed", "Queued", "Pushed", "Twin")
    assert calls == {"String": 1} | {f"block_types::{name}": 1 for name in each}


def test_types_survive_a_sum_and_a_diff(tmp_path):
    program = compile_program("block_types.cpp", "-O2", compiler="g++")
    ten, twenty = record(tmp_path, program), record(tmp_path, program, "twice", name="more.sqlite")
    assert by_type(ten, "allocations", twenty.profile)["app::Shared"] == 30
    changes = twenty.json("--by", "type", "--metric", "allocations", "--diff", ten.profile)
    [row] = [group for group in changes["groups"] if group["name"] == "app::Mapped"]
    assert (row["before"]["total"], row["after"]["total"]) == (10, 20)
