"""Ways in which a recording, or a part of it, could go missing."""
import fcntl
import os
import signal

import pytest

from conftest import (ANALYZER, LAUNCHER, LIBRARY, Run, compile_program, execute, inclusive,
                      need, record, record_until_flushed, recorder_of, unshare, wait_until)

MIB = 1 << 20


def services():
    return compile_program("services.c")


def plugin():
    return compile_program("services.c", "-DPLUGIN", "-shared", "-fPIC")


def stand_in(name):
    return compile_program("stand_ins.c", f"-D{name}", "-shared", "-fPIC")


def kill_recorder_once_it_shows(folder, function, metric, figure, *scenario):
    with record_until_flushed(folder, services(), *scenario) as run:
        wait_until(lambda: inclusive(run, metric, function) >= figure)
        os.kill(recorder_of(run.profile), signal.SIGKILL)
    return run


def test_a_killed_recorder_keeps_what_it_committed_of_a_spike(tmp_path):
    run = kill_recorder_once_it_shows(tmp_path, "site_spike", "peak", 350 * MIB, "spike")
    report = run.json()
    assert report["state"] == "truncated" and report["totals"]["peak_bytes"] >= 350 * MIB


def test_a_log_with_no_index_is_read_in_a_read_only_folder(tmp_path):
    kill_recorder_once_it_shows(tmp_path, "site_plain", "allocations", 1000, "plain", "wait")
    (tmp_path / "profile.sqlite-shm").unlink()
    script = ('mount --bind . . && mount -o remount,ro,bind "$PWD" && cd "$PWD" && ! touch x &&'
              ' "$0" profile.sqlite --sql "SELECT allocations FROM totals"')
    done = execute(*unshare("--mount"), "sh", "-c", script, ANALYZER, cwd=tmp_path)
    assert done.stdout.split() == ["allocations", "1000"]


def test_a_run_is_seen_as_writing_and_takes_no_flock(tmp_path):
    """On NFS and SMB, a flock is a lock on every byte, and would shut SQLite out."""
    with record_until_flushed(tmp_path, services(), "plain", "wait") as run:
        with run.profile.open() as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        assert run.json()["state"] == "running"
        assert "another run" in record(tmp_path, "true").stderr
    assert (run.stderr, run.json()["state"]) == ("", "complete")


@pytest.mark.parametrize("write", [1, 2, 3, 10, 20])
def test_a_half_made_profile_does_not_block_its_name(tmp_path, write):
    execute(need("strace"), "-f", "-o", os.devnull, "-e", "trace=pwrite64", "-e",
            f"inject=pwrite64:signal=KILL:when={write}", LAUNCHER, "-q", "-o", "profile.sqlite",
            "true", cwd=tmp_path)
    run = record(tmp_path, "true")
    assert (run.stderr, run.json()["state"]) == ("", "complete")


def test_a_child_of_pidfd_spawn_is_waited_for_or_warned_of(tmp_path):
    newer_libc = {"LD_PRELOAD": f"{LIBRARY} {stand_in('PIDFD_SPAWN')}"}
    run = record(tmp_path, services(), "spawn_by_pidfd", services(), "plain", env=newer_libc)
    wait_until(lambda: run.json()["state"] == "complete")
    assert inclusive(run, "allocations", "site_plain") == 1000
    static = compile_program("process_trees.c", "-static")
    run = record(tmp_path, services(), "spawn_by_pidfd", static, "no_children", env=newer_libc)
    assert "could not join" in wait_until(lambda: run.json()["warnings"])[0]


def test_pidfd_spawn_is_there_only_if_libc_has_it(tmp_path):
    command = services(), "spawn_by_pidfd"
    assert record(tmp_path, *command).stdout == execute(*command).stdout


def test_threads_that_have_ended_use_up_no_span_slots(tmp_path):
    run = record(tmp_path, services(), "threads_in_turn", 2000)
    slots = {int(handle) % (1 << 20) for handle in run.stdout.split()}  # a handle's low bits
    assert run.spans()["request"]["calls"] == 2000 and len(slots) < 100


def mapped(folder, *scenario):
    run = record(folder, services(), *scenario, env={"HEAPPROF_MMAP": 1})
    [row] = run.sql("SELECT mappings, mapped_live_bytes, mapped_peak_bytes FROM totals")
    return row


def test_shared_memory_counts_as_mapped_and_a_file_does_not(tmp_path):
    # A segment of 1 MiB twice, less once; then 2 MiB of a memfd and 4 MiB of /dev/zero.
    assert mapped(tmp_path, "shared_memory", plugin()) == (4, 7 * MIB, 7 * MIB)


def test_mappings_are_found_in_any_order(tmp_path):
    assert mapped(tmp_path, "many_mappings") == (20000, 4096, 20000 * 4096)


def test_a_container_loses_nothing_with_the_launcher_as_its_first_process(tmp_path):
    execute(*unshare("--pid", "--fork", "--mount-proc"), LAUNCHER, "-q", "-o", "p.sqlite",
            "sh", "-c", '"$0" plain; kill -9 $$', services(), cwd=tmp_path,
            status=128 + signal.SIGKILL)
    run = Run(tmp_path / "p.sqlite")
    assert run.json()["state"] == "complete" and inclusive(run, "allocations", "site_plain") == 1000


def test_a_reader_in_another_pid_namespace_does_not_wait_for_the_end(tmp_path):
    with record_until_flushed(tmp_path, services(), "plain", "wait") as run:
        done = execute(*unshare("--pid", "--fork", "--mount-proc"), need("strace"), "-e",
                       "trace=clock_nanosleep", ANALYZER, run.profile, "--format", "json")
    assert '"running"' in done.stdout and "nanosleep" not in done.stderr


@pytest.mark.parametrize("setting, is_ignored", [
    ("HEAPPROF_SAMPLE=1MiB", True), ("HEAPPROF_MMAP=1", True), ("HEAPPROF_START=perhaps", True),
    ("HEAPPROF_COPIES=yes", False), ("HEAPPROF_SAMPLE=", False), ("HEAPPROF_OTHER=1", False)])
def test_a_childs_own_setting_is_not_ignored_in_silence(tmp_path, setting, is_ignored):
    warnings = record(tmp_path, "env", setting, "true").json()["warnings"]
    assert [setting in warning for warning in warnings] == [True] * is_ignored


def with_descriptors(folder, limit, *scenario):
    execute(need("prlimit"), f"--nofile={limit}", "env", f"LD_PRELOAD={LIBRARY}",
            f"HEAPPROF_OUT={limit}.sqlite", services(), *scenario, cwd=folder)
    return Run(folder / f"{limit}.sqlite")


def test_many_processes_leave_descriptors_for_symbols(tmp_path):
    run = with_descriptors(tmp_path, 40, "crowd", 60, plugin())
    assert run.json()["warnings"] == [] and inclusive(run, "allocations", "site_plugin") == 1


def test_too_few_descriptors_are_named_as_the_reason_for_missing_names(tmp_path):
    reports = [" ".join(run.text().split()) for limit in range(8, 14)
               if (run := with_descriptors(tmp_path, limit, "plain")).profile.exists()]
    nameless = [report for report in reports if "services+0x" in report]
    assert nameless and all("ran out of file descriptors" in report for report in nameless)
    assert not any("with -g" in report for report in reports)
