"""heapprof ./app"""
import os
import re
import select
import shutil
import signal
import subprocess

import pytest

from conftest import (BUILD, LAUNCHER, ROOT, Run, compile_program, environment, execute, need,
                      wait_until)


def launch(folder, *words, **options):
    done = execute(LAUNCHER, "-o", "p.sqlite", *words, cwd=folder, **options)
    return Run(folder / "p.sqlite", done.stdout, done.stderr, done.returncode)


def test_it_passes_input_and_output_through_and_sums_up_on_stderr(tmp_path):
    done = execute(LAUNCHER, "cat", input="text", cwd=tmp_path)
    [profile] = tmp_path.iterdir()
    assert done.stdout == "text" and profile.name.startswith("heapprof.cat.")
    assert "Peak heap" in done.stderr and profile.name in done.stderr


@pytest.mark.parametrize("script, status, ending", [("exit 3", 3, ("exit", 3)),
                                                    ("kill -9 $$", -9, ("signal", 9))])
def test_it_ends_as_the_program_ended_with_the_file_finished(tmp_path, script, status, ending):
    run = launch(tmp_path, "-q", "--", "sh", "-c", script, status=status)
    assert (list(tmp_path.iterdir()), run.stderr) == ([run.profile], "")
    assert run.sql("SELECT ending, status FROM processes") == [ending]


def test_its_flags_set_the_variables(tmp_path):
    run = launch(tmp_path, "--no-copies", "--no-children", "--stopped", "--sample=4KiB", "--mmap",
                 "--max-size", "64MiB", "env")
    assert {"HEAPPROF_COPIES=0", "HEAPPROF_CHILDREN=0", "HEAPPROF_START=0", "HEAPPROF_SAMPLE=4KiB",
            "HEAPPROF_MMAP=1", "HEAPPROF_MAX_SIZE=64MiB"} <= set(run.stdout.splitlines())
    report = run.json()
    assert report["sampled"] and report["totals"]["allocations"] == 0
    assert "never called heapprof_start()" in " ".join(run.stderr.split())


def test_a_signal_sent_to_it_reaches_the_program(tmp_path):
    command = [LAUNCHER, "-q", "-o", "p.sqlite", compile_program("faults.c"), "pause"]
    with subprocess.Popen(command, cwd=tmp_path, env=environment(), stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as child:
        assert child.stdout.readline() == b"flushed\n"
        child.send_signal(signal.SIGTERM)
        assert child.wait(120) == -signal.SIGTERM
    assert Run(tmp_path / "p.sqlite").json()["state"] == "complete"


@pytest.mark.parametrize("name", ["SEGV", "BUS", "TRAP", "SYS"])
def test_so_does_the_signal_of_a_fault(tmp_path, name):
    script = f'trap "exit 7" {name}; echo ready; while :; do sleep 0.05; done'
    with subprocess.Popen([LAUNCHER, "-q", "sh", "-c", script], cwd=tmp_path, env=environment(),
                          stdout=subprocess.PIPE) as child:
        child.stdout.readline()
        child.send_signal(signal.Signals[f"SIG{name}"])
        assert child.wait(120) == 7


def test_it_returns_while_a_daemon_goes_on(tmp_path):
    os.mkfifo(tmp_path / "gate")
    run = launch(tmp_path, compile_program("process_trees.c"), "leave_daemon", "gate")
    (tmp_path / "gate").write_text("")
    assert "running" in run.stderr
    wait_until(lambda: run.json()["state"] == "complete")


@pytest.mark.parametrize("words, status, message", [
    ([], 2, "no program"), (["--no-copy", "true"], 2, "did you mean --no-copies?"),
    (["--sample", "lots", "true"], 2, "--sample"), (["--mmap=1", "true"], 2, "takes no value"),
    (["./absent"], 127, "No such file"), (["/dev/null"], 126, "Permission denied")])
def test_bad_usage_gets_one_line_and_no_file(tmp_path, words, status, message):
    [line] = launch(tmp_path, *words, status=status).stderr.splitlines()
    assert message in line and not list(tmp_path.iterdir())


@pytest.mark.parametrize("flags, message", [
    (["-static"], "linked statically"), (["-static-pie"], "linked statically"),
    (["-fsanitize=address"], "AddressSanitizer")])
def test_what_cannot_be_seen_is_explained_and_still_runs(tmp_path, flags, message):
    program = compile_program("process_trees.c", *flags)
    [line] = launch(tmp_path, program, "no_children").stderr.splitlines()
    assert message in line and not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["TERM", "RTMIN", "PROF"])
def test_a_signal_that_a_descendant_sends_to_the_group_arrives_once(tmp_path, name):
    script = f'trap "echo got" {name}; (trap "" {name}; kill -{name} 0; sleep 0.2); sleep 0.1'
    assert launch(tmp_path, "-q", "bash", "-c", script).stdout == "got\n"


def test_a_reader_sees_the_end_when_the_program_closes_its_output(tmp_path):
    command = [LAUNCHER, "-q", "sh", "-c", "exec >&-; read line"]
    with subprocess.Popen(command, cwd=tmp_path, env=environment(), stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as child:
        assert select.select([child.stdout], [], [], 60)[0] and child.stdout.read() == b""


def test_closed_streams_do_not_confuse_it(tmp_path):
    (tmp_path / "p.sqlite").write_text("precious")
    execute("sh", "-c", '"$0" -o p.sqlite true <&- 2>&-', LAUNCHER, cwd=tmp_path)
    assert len(list(tmp_path.iterdir())) == 2


def test_a_setuid_program_is_explained(tmp_path):
    if os.geteuid() != 0 or os.statvfs(tmp_path).f_flag & os.ST_NOSUID:
        pytest.skip("cannot make a program setuid to another user here")
    program = shutil.copy(need("true"), tmp_path)
    os.chown(program, 65534, 65534)
    os.chmod(program, 0o4755)
    assert "setuid" in launch(tmp_path, program).stderr


def test_it_works_from_a_folder_that_ld_preload_cannot_name(tmp_path):
    folder = tmp_path / "a b:c"
    folder.mkdir()
    for name in "heapprof", "heapprof-recorder", "libheapprof.so":
        shutil.copy(BUILD / name, folder)
    (tmp_path / "links").mkdir()
    execute(folder / "heapprof", "-o", "p.sqlite", "sh", "-c", "env true; :", cwd=tmp_path,
            env={"TMPDIR": tmp_path / "links"})
    assert Run(tmp_path / "p.sqlite").json()["processes"][-1]["command"] == "true"
    assert not list((tmp_path / "links").iterdir())


def test_completion_and_the_man_page_know_every_option():
    options = set(re.findall(r" (--[a-z-]+)", execute(LAUNCHER, "--help").stdout))
    script = ('. "$0"; COMP_WORDS=("$1" -o p.sqlite --); COMP_CWORD=3; _heapprof; '
              'echo "${COMPREPLY[@]}"')
    offered = execute("bash", "-c", script, ROOT / "scripts/completion/heapprof", LAUNCHER).stdout
    page = (ROOT / "docs/man/heapprof.1").read_text().replace("\\-", "-")
    assert set(offered.split()) == options and {"--output", "--pid", "--control"} <= options
    assert all(option in page for option in options)
