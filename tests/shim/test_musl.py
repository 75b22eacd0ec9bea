"""A program on musl is not profiled. It runs as it does alone, and one line says why."""
import pytest

from conftest import LAUNCHER, analyze, compile_program, execute, record

OUTPUT, STATUS = "musl 0\n0\n1\n1\n", 7


def on_musl():
    return compile_program("on_musl.c", compiler="musl-gcc")


def assert_ran(done):
    [line] = done.stderr.splitlines()
    assert f"{on_musl()} is linked against musl" in line and done.stdout == OUTPUT


def test_it_runs_with_the_shim_preloaded(tmp_path):
    assert execute(on_musl(), status=STATUS).stdout == OUTPUT
    assert_ran(record(tmp_path, on_musl(), status=STATUS))
    assert list(tmp_path.iterdir()) == []


def test_it_runs_under_the_launcher(tmp_path):
    assert_ran(execute(LAUNCHER, on_musl(), cwd=tmp_path, status=STATUS))


@pytest.mark.parametrize("how", ["exec", "spawn", "raw"])
def test_it_runs_as_a_child(tmp_path, how):
    assert_ran(record(tmp_path, compile_program("on_musl.c"), how, on_musl(), status=STATUS))


def test_many_children_make_one_line(tmp_path):
    run = record(tmp_path, "sh", "-c", '"$0" >/dev/null; "$0"; true', on_musl())
    assert_ran(run)


@pytest.mark.parametrize("how", ["exec", "spawn"])
def test_its_own_child_on_glibc_is_profiled(tmp_path, how):
    run = record(tmp_path, on_musl(), how, compile_program("on_musl.c"), status=STATUS)
    analyze(run.profile, "--budget", "peak <= 99999", status=1)
    assert run.json()["totals"]["peak_bytes"] >= 100000
