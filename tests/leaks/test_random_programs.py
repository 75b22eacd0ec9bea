"""No verdict on leaks is wrong, in random programs whose leaks are known by construction.

LEAK_PROGRAMS=FIRST:COUNT chooses the seeds. A program's files stay if it fails.
"""
import os
import random
import shutil

import pytest
from conftest import LAUNCHER, ROOT, Run, compile_program, execute, need
from random_program import Program

FIRST, COUNT = map(int, os.environ.get("LEAK_PROGRAMS", "0:42").split(":"))
# Debian has no archive of mimalloc.
ALLOCATORS = [("glibc", []), ("jemalloc", ["-ljemalloc"]), ("mimalloc", ["-lmimalloc"]),
              ("tcmalloc", ["-ltcmalloc_minimal"]), ("jemalloc", ["-l:libjemalloc_pic.a", "-lm"]),
              ("tcmalloc", ["-l:libtcmalloc_minimal.a", "-lstdc++", "-lm"]), ("glibc", [])]
COMPILERS = ["gcc", "g++", "clang", "clang++"]
LEVELS = ["-O0", "-O1", "-O2", "-O3", "-Os", "-Og"]


def is_right(found, expected):
    """Whether an inspection's bytes and blocks are those of a Lost."""
    leaked_bytes, blocks = found
    if leaked_bytes is None or blocks != expected.blocks + expected.threads:
        return False
    return 200 * expected.threads <= leaked_bytes - expected.bytes <= 500 * expected.threads


@pytest.mark.parametrize("seed", range(FIRST, FIRST + COUNT))
def test_every_verdict_is_right(tmp_path, seed):
    choices = random.Random(-seed)
    allocator, libraries = ALLOCATORS[seed % len(ALLOCATORS)]
    compiler, level = choices.choice(COMPILERS), choices.choice(LEVELS)
    program = Program(seed, "++" in compiler, allocator)
    source = tmp_path / ("program.cpp" if program.is_cpp else "program.c")
    source.write_text(program.source)
    execute(need(compiler), level, "-pthread", "-I", ROOT / "include", "-I",
            ROOT / "tests/leaks/programs", source, compile_program("stage.c", "-c", "-g0"),
            "-Wl,--no-as-needed", *libraries, "-o", tmp_path / "program")
    run = Run(tmp_path / "profile.sqlite")
    done = execute(LAUNCHER, "-q", "-o", run.profile, "--budget", "leaked <= 0", "./program",
                   cwd=tmp_path, status=None)
    found = run.sql("select name, leaked_bytes, leaked_blocks, unmeasured from inspections "
                    "order by id")
    context = f"{compiler} {level} {libraries}: {found} for {program.inspections}\n{done.stderr}"
    assert done.stdout == program.output, context
    expected = program.inspections
    assert [row[0] for row in found] == [name for name, _ in expected], context
    assert all(is_right(row[1:3], lost) for row, (_, lost) in zip(found, expected)), context
    leaks = any(lost.blocks + lost.threads for name, lost in expected if name != "now")
    assert done.returncode == leaks, context
    shutil.rmtree(tmp_path)
