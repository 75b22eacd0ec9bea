"""A borrowed thread loses nothing, and a process that could not bear an attach is refused."""
import contextlib
import shutil
import signal
from pathlib import Path

import pytest

from conftest import LAUNCHER, compile_program, execute, unshare
from running import attached, started

UNSUPPORTED = 77


@contextlib.contextmanager
def delicate(state, *flags, prefix=(), **options):
    built = compile_program("delicate.c", "-ldl", "-lm", "-Wl,-z,now", *flags)
    with started(*prefix, built, state, **options) as program:
        if program.stdout.read(1) == b"" and program.wait(120) == UNSUPPORTED:
            pytest.skip(f"this system has no {state}")
        yield program
        program.finish()


def refusal(program, folder):
    return execute(LAUNCHER, "-p", program.pid, "--duration", "1ms", cwd=folder, status=2).stderr


@pytest.mark.parametrize("state", ["pending-dlerror", "fetched-dlerror", "small-things", "fiber",
                                   "fiber-in-thread", "used-stack"])
def test_the_state_outlasts_two_attaches(tmp_path, state):
    with delicate(state) as program:
        for _ in range(2):
            with attached(program.pid, tmp_path):
                pass


def test_a_restartable_sequence_is_aborted(tmp_path):
    with delicate("rseq") as program:
        for _ in range(2):
            with attached(program.pid, tmp_path):
                pass
        program.send_signal(signal.SIGUSR1)


def test_a_signal_handler_without_unwind_data_is_not_borrowed(tmp_path):
    with delicate("handler", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables",
                  "-g0") as program:
        assert "no safe point came" in refusal(program, tmp_path)


def test_a_program_that_handles_its_own_system_calls_is_refused(tmp_path):
    with delicate("dispatch") as program:
        assert "handles its own system calls" in refusal(program, tmp_path)


def test_a_program_that_may_make_no_code_is_refused(tmp_path):
    with delicate("no-new-code") as program:
        assert "start it under heapprof" in refusal(program, tmp_path)


def test_a_program_on_musl_is_refused(tmp_path):
    with started(compile_program("needs_recorder.c", compiler="musl-gcc")) as program:
        program.stdout.read(1)
        assert "linked against musl" in refusal(program, tmp_path)
        program.finish()


def test_another_libc_at_the_path_of_the_loaded_one_is_not_believed(tmp_path):
    own = next(line.split()[-1] for line in Path("/proc/self/maps").read_text().splitlines()
               if "/libc.so.6" in line)
    loaded, other = shutil.copy(own, tmp_path), tmp_path / "other"
    image = bytearray(Path(own).read_bytes())
    build_id_note = b"\x03\0\0\0GNU\0"
    image[image.index(build_id_note) + len(build_id_note)] ^= 1
    other.write_bytes(image)
    script = '(read line <"$1.go"; mount --bind "$2" "$1"; echo) & shift 2; exec "$@"'
    execute("mkfifo", f"{loaded}.go")
    prefix = [*unshare("--mount"), "sh", "-c", script, "sh", loaded, other]
    with delicate("small-things", prefix=prefix, env={"LD_LIBRARY_PATH": tmp_path}) as program:
        Path(f"{loaded}.go").write_text("\n")
        program.stdout.read(1)
        assert "has loaded cannot be read" in refusal(program, tmp_path)
