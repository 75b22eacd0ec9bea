"""heapprof --budget, on a program with other processes."""
import os
import signal
import subprocess
import time

import pytest

from conftest import BUILD, LAUNCHER, Run, environment, execute, finished

COMMAND = LAUNCHER, "-q", "-o", "run.sqlite", "--budget", "peak <= 1 GiB"


def test_it_waits_for_a_helper_that_outlives_the_program(tmp_path):
    assert execute(*COMMAND, "sh", "-c", "sleep 1 &", cwd=tmp_path).stderr == ""


@pytest.mark.parametrize("is_interrupted", [False, True])
def test_a_process_that_stays_is_named(tmp_path, is_interrupted):
    for name in "started", "gate":
        os.mkfifo(tmp_path / name)
    script = "trap '' INT; cat started gate >/dev/null 2>&1 & : >started; echo ready"
    with subprocess.Popen([*COMMAND, "sh", "-c", script], cwd=tmp_path, env=environment(),
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as launcher:
        assert launcher.stdout.readline() == "ready\n"
        while is_interrupted and launcher.poll() is None:
            launcher.send_signal(signal.SIGINT)
            time.sleep(0.05)
        launcher.wait(120)
        (tmp_path / "gate").write_text("")
        said = " ".join(launcher.stderr.read().split())
    assert launcher.returncode == 1
    assert "(cat started gate) is still running; have the program wait" in said
    finished(Run(tmp_path / "run.sqlite"))


def test_its_advice_on_choosing_processes_is_a_command_that_works(tmp_path):
    script = "HEAPPROF_OUT=own.sqlite /bin/true; :"
    said = execute(*COMMAND, "sh", "-c", script, cwd=tmp_path, status=1).stderr
    [advice] = [line for line in said.splitlines() if line.startswith("  heapprof-analyze ")]
    checked = execute("sh", "-c", advice, cwd=tmp_path,
                      env={"PATH": f"{BUILD}:{os.environ['PATH']}"})
    assert "1 held" in checked.stdout
