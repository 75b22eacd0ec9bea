"""heapprof -p PID"""
import os
import pty
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from conftest import (BUILD, LAUNCHER, LIBRARY, SCRATCH, Run, analyze, compile_program, environment,
                      execute, need, recorder_of, unshare, wait_until)
from running import (as_nobody, attach, attached, awkward, control, figures, libc_code,
                     public_build, serving, started)


@pytest.mark.parametrize("flags", [(), ("-no-pie", "-fno-pie"), ("-Wl,-z,now", "-fno-plt")])
def test_each_attach_counts_exactly_its_own_period(tmp_path, flags):
    with serving(*flags) as program:
        for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            with attached(program.pid, tmp_path, ending=ending) as run:
                program.ask("fac")
            program.ask("ac")
            assert figures(run, "serve", "allocations", "live_bytes") == (1000, 300_000)
            assert figures(run, "copy", "copies", "copied_bytes") == (10, 50_000)
            report = run.json()
            assert report["attached"] and (report["state"], report["warnings"]) == ("complete", [])
            assert report["totals"]["live_bytes"] == 300_000


def test_the_report_says_that_it_covers_a_period(tmp_path):
    with serving() as program, attached(program.pid, tmp_path) as run:
        program.ask("a")
    for text in (run.text(), run.stderr):
        assert "detached after" in text and "only this period" in text


def test_the_older_heap_is_not_called_unexplained(tmp_path):
    script = "import sys; kept = b'x' * (64 << 20); print(flush=True); sys.stdin.read()"
    with started(sys.executable, "-c", script) as program:
        program.stdout.read(1)
        with attached(program.pid, tmp_path) as run:
            pass
    assert run.json()["totals"]["peak_rss_bytes"] > 64 << 20 and "--inspect" not in run.text()


def test_a_realloc_of_an_older_block_is_a_new_block(tmp_path):
    with serving() as program:
        program.ask("a")
        with attached(program.pid, tmp_path) as run:
            program.ask("r")
    assert figures(run, "grow", "allocations", "live_bytes") == (1000, 600_000)


def test_spans_start_to_work_and_one_may_outlast_a_run(tmp_path):
    with serving() as program:
        for letters in ("s(", "s)"):
            with attached(program.pid, tmp_path) as run:
                program.ask(letters)
            assert run.spans()["request"]["allocations"] == 1000
    assert run.json()["warnings"] == []


def test_children_are_followed_unless_told_otherwise(tmp_path):
    with serving() as program:
        for flags, allocations in ((), 3000), (("--no-children",), 0):
            with attached(program.pid, tmp_path, *flags) as run:
                program.ask("kep")
            assert figures(run, "serve", "allocations") == (allocations,)
        program.ask("kep")


def test_a_shell_that_is_not_followed_is_told_and_fails_a_budget(tmp_path):
    with serving() as program, attached(program.pid, tmp_path) as run:
        program.ask("h")
    warning, = run.json()["warnings"]
    assert "system or popen did not join" in warning
    analyze(run.profile, "--budget", "peak <= 1 GiB", status=1)


def test_so_does_a_library_that_had_a_libc_of_its_own_before_the_attach(tmp_path):
    if tuple(map(int, os.confstr("CS_GNU_LIBC_VERSION").split()[1].split("."))) < (2, 35):
        pytest.skip("this glibc does not list its namespaces")
    with serving() as program:
        program.ask("n")
        with attached(program.pid, tmp_path) as run:
            program.ask("a")
    warning, = run.json()["warnings"]
    assert "libz.so.1" in warning and "dlmopen" in warning
    analyze(run.profile, "--budget", "peak <= 1 GiB", status=1)


def test_a_sampled_run_and_an_exact_one_follow_each_other(tmp_path):
    with serving() as program:
        with attached(program.pid, tmp_path, "--sample", "1KiB") as run:
            program.ask("afafafa")
        allocated_bytes, live_bytes = figures(run, "serve", "allocated_bytes", "live_bytes")
        assert allocated_bytes == pytest.approx(1_200_000, rel=0.25)
        assert live_bytes == pytest.approx(300_000, rel=0.4)
        with attached(program.pid, tmp_path) as run:
            program.ask("a")
        assert figures(run, "serve", "allocations") == (1000,)


def test_it_is_steered_and_detached_from_outside(tmp_path):
    run = Run(tmp_path / "p.sqlite")
    with serving() as program, attach(program.pid, run.profile, "--stopped") as profiler:
        program.ask("a")
        control(run, "start")
        program.ask("a")
        control(run, "detach")
        assert figures(run, "serve", "allocations") == (1000,)
        assert profiler.wait(120) == 0


def test_the_run_ends_with_the_program(tmp_path):
    run = Run(tmp_path / "p.sqlite")
    with serving() as program:
        profiler = attach(program.pid, run.profile)
        program.ask("a")
    profiler.communicate(timeout=120)
    assert (profiler.returncode, run.json()["state"]) == (0, "complete")
    assert figures(run, "serve", "allocations") == (1000,)
    analyze(run.profile, "--budget", "peak <= 1 GiB")


def test_a_duration_detaches_and_the_file_has_the_default_name(tmp_path):
    with serving() as program:
        execute(LAUNCHER, "--pid", program.pid, "--duration", "50ms", cwd=tmp_path)
        run = Run(tmp_path / f"heapprof.requests.{program.pid}.sqlite")
    assert run.json()["duration_ns"] >= 50_000_000


def test_a_terminal_shows_progress(tmp_path):
    screen, terminal = pty.openpty()
    with serving() as program, subprocess.Popen(
            [need("setsid"), "--ctty", LAUNCHER, "-p", str(program.pid)], cwd=tmp_path,
            env=environment(), stdin=terminal, stderr=terminal) as profiler:
        os.close(terminal)
        shown = b""
        while b"attached" not in shown:
            shown += os.read(screen, 1000)
        program.ask("a")
        while b"1,000 allocations, 293" not in shown:
            shown += os.read(screen, 1000)
        os.write(screen, b"\3")
        assert profiler.wait(120) == 0
    os.close(screen)


@pytest.mark.parametrize("victim", ["launcher", "recorder"])
def test_the_code_is_restored_after_a_kill(tmp_path, victim):
    run = Run(tmp_path / "p.sqlite")
    with serving() as program:
        before = libc_code(program.pid)
        with attach(program.pid, run.profile) as profiler:
            assert libc_code(program.pid) != before
            os.kill(profiler.pid if victim == "launcher" else recorder_of(run.profile), 9)
            said = profiler.communicate(timeout=120)[1]
        wait_until(lambda: program.ask("af") or libc_code(program.pid) == before)
        if victim == "launcher":
            wait_until(lambda: run.json()["state"] == "complete")
        else:
            assert profiler.returncode == 2 and "the recorder has died" in said
        wait_until(lambda: recorder_of(run.profile) is None)
        with attached(program.pid, tmp_path) as run:
            program.ask("a")
    assert figures(run, "serve", "allocations") == (1000,)


def test_a_preloaded_program_can_be_attached_to_once_its_run_is_over(tmp_path):
    first = Run(tmp_path / "first.sqlite")
    with serving(env={"LD_PRELOAD": LIBRARY, "HEAPPROF_OUT": first.profile}) as program:
        control(first, "detach")
        with attached(program.pid, tmp_path) as run:
            program.ask("a")
    assert figures(run, "serve", "allocations") == (1000,)


@pytest.mark.parametrize("library", ["-ljemalloc", "-l:libjemalloc_pic.a", "-lmimalloc"])
def test_another_allocator_is_followed(tmp_path, library):
    with serving("-Wl,--no-as-needed", library, "-lm") as program:
        for _ in range(2):
            with attached(program.pid, tmp_path) as run:
                program.ask("afa")
            assert figures(run, "serve", "allocations", "live_bytes") == (2000, 300_000)
            assert run.json()["warnings"] == []


def test_a_program_whose_first_thread_has_ended(tmp_path):
    with awkward("headless") as program:
        with attached(program.pid, tmp_path) as run:
            program.ask("xyz")
        program.finish()
    assert figures(run, "echo", "allocations") == (3,)


def test_a_program_in_other_namespaces_that_cannot_see_our_files(tmp_path):
    """The build is hidden by a mount that only the program has."""
    hide = ('mount -t tmpfs none "$1" && exec 3<&0 && { "$2" <&3 & wait $!; }')
    command = [*unshare("--mount", "--pid", "--ipc", "--fork", "--mount-proc"), "sh", "-c", hide,
               "sh", BUILD, compile_program("requests.c")]
    with started(*command) as outer:
        outer.ask(".")
        pid = outer.pid
        while children := open(f"/proc/{pid}/task/{pid}/children").read().split():
            pid = int(children[0])
        for _ in range(2):
            with attached(pid, tmp_path) as run:
                outer.ask("ak")
                control(run, "flush")
            assert figures(run, "serve", "allocations") == (2000,)
        assert sorted(os.listdir(f"/proc/{pid}/fd")) == ["0", "1", "2", "3"]
        outer.finish()
    assert any("main" in stack for stack in run.folded("allocations"))


def test_root_attaches_to_the_program_of_another_user(tmp_path):
    with serving(prefix=as_nobody()) as program, attached(program.pid, tmp_path) as run:
        program.ask("ak")
    assert figures(run, "serve", "allocations") == (2000,)
    assert run.profile.stat().st_uid == 0


def test_the_first_line_has_the_name_that_ps_gives(tmp_path):
    (tmp_path / "alias").symlink_to(compile_program("requests.c"))
    with started(tmp_path / "alias") as program:
        program.ask(".")
        said = execute(LAUNCHER, "-p", program.pid, "--duration", "1ms", cwd=tmp_path).stderr
    assert f"attached to alias ({program.pid})" in said


def test_a_user_attaches_to_their_own_program():
    launcher = [*as_nobody(), public_build() / "heapprof"]
    if os.path.exists(yama := "/proc/sys/kernel/yama/ptrace_scope") and int(open(yama).read()):
        launcher[1:1] = ["--inh-caps=+sys_ptrace", "--ambient-caps=+sys_ptrace"]
    folder = SCRATCH / "own-attach"
    folder.mkdir()
    folder.chmod(0o777)
    with serving(prefix=as_nobody()) as program:
        with attached(program.pid, folder, launcher=launcher) as run:
            program.ask("a")
    assert figures(run, "serve", "allocations") == (1000,)


@pytest.mark.parametrize("ending", ["signal", "control", "exit"])
def test_an_inspection_finds_new_leaks_and_older_ones(tmp_path, ending):
    """Each request drops the blocks of the one before. Older blocks have their usable size."""
    run, older_bytes = Run(tmp_path / "p.sqlite"), 2 * 1000 * 312
    with serving() as program:
        program.ask("aa")
        profiler = attach(program.pid, run.profile, "--inspect")
        program.ask("a")
        control(run, "inspect", "first")
        program.ask("a")
        if ending == "signal":
            profiler.send_signal(signal.SIGINT)
        if ending == "control":
            control(run, "detach")
        if ending != "exit":
            profiler.wait(120)
            program.ask("af")
    profiler.communicate(timeout=120)
    first, last = run.json()["inspections"]
    assert (first["name"], last["name"]) == ("first", "exit" if ending == "exit" else "detach")
    assert first["live_bytes"] == pytest.approx(older_bytes + 300_000, rel=0.01)
    assert 0.97 * older_bytes <= first["leaked_bytes"] <= older_bytes
    assert last["leaked_bytes"] == pytest.approx(older_bytes + 300_000, rel=0.03)


@pytest.mark.parametrize("linker", ["bfd", "mold"])
def test_spans_start_to_work_in_a_loop_that_is_already_running(tmp_path, linker):
    need(f"ld.{linker}")
    with started(compile_program("looping.c", f"-fuse-ld={linker}")) as program:
        program.ask(".")
        with attached(program.pid, tmp_path) as run:
            program.ask("xyz")
    assert run.spans()["turn"]["allocations"] == 3


def test_a_program_that_has_no_libunwind_is_given_one(tmp_path):
    library = Path(execute(need("gcc"), "-print-file-name=libunwind-generic.so").stdout.strip())
    (tmp_path / "layer").mkdir()
    hide = ('mount --bind "$1" "$2/layer" && mount -t tmpfs none "$1" && '
            'exec "$2"/layer/ld-linux*.so.? --library-path "$2/layer" "$3"')
    with started(*unshare("--mount"), "sh", "-c", hide, "sh", library.resolve().parent, tmp_path,
                 compile_program("requests.c")) as program:
        program.ask(".")
        with attached(program.pid, tmp_path) as run:
            program.ask("a")
        program.finish()
    assert run.json()["warnings"] == []
    assert [stack[-1] for stack in run.folded("allocations") if "main" in stack] == ["serve"]
