"""The recorder lets go of processes that have ended, and their figures stay whole."""
from conftest import SANITIZED, compile_program, line_of, record

STACKS = 8192


def run_children(folder, count, *mode):
    program = compile_program("many_children.c", "-O0")
    return record(folder, program, str(count), *mode, name=f"{count}.sqlite")


def test_ended_processes_keep_their_figures_and_take_little_memory(tmp_path):
    few, many = run_children(tmp_path, 4), run_children(tmp_path, 68)
    line = line_of("many_children.c", "leaf")
    assert many.sql(f"SELECT allocations, allocated_bytes FROM sites WHERE line = {line}"
                    " AND function = 'descend'") == [(68 * STACKS, 68 * STACKS * 24)]
    assert many.sql("SELECT allocations FROM processes WHERE id > 1") == [(STACKS,)] * 68
    assert many.json()["totals"]["allocations"] == 68 * STACKS + 1
    [(less,)], [(more,)] = (run.sql("SELECT recorder_bytes FROM run") for run in (few, many))
    # Buffers grow by up to 16 MiB in any run. A running process takes over 128 bytes a stack.
    assert SANITIZED or more - less < 64 * STACKS * 64


def test_a_budget_is_explained_across_processes_that_have_ended(tmp_path):
    run = run_children(tmp_path, 4, "budget")
    assert f"many_children.c:{line_of('many_children.c', 'over')}" in run.stderr
