"""Where the profile goes, and what is never overwritten."""
import socket

from conftest import LIBRARY, Run, compile_program, execute, record, record_until_flushed


def command_in(profile):
    return Run(profile).json()["processes"][0]["command"]


def test_the_default_name_has_the_program_and_its_pid_and_is_said(tmp_path):
    done = execute("sh", "-c", "echo $$", env={"LD_PRELOAD": LIBRARY}, cwd=tmp_path)
    name = f"heapprof.sh.{done.stdout.strip()}.sqlite"
    assert [file.name for file in tmp_path.iterdir()] == [name]
    assert done.stderr == f"heapprof: writing {name}\n"


def test_percent_forms_expand_once_a_run(tmp_path):
    run = record(tmp_path, "sh", "-c", "echo $$; RANK=8 env true; :", env={"RANK": "7"},
                 name="%e.%p.%h.%q{RANK}.100%%")
    assert [file.name for file in tmp_path.iterdir()] == [
        f"sh.{run.stdout.strip()}.{socket.gethostname()}.7.100%"]
    assert run.stderr == ""


def test_an_earlier_profile_is_kept_as_old(tmp_path):
    for word in "one", "two", "three":
        run = record(tmp_path, "echo", word)
    assert (command_in(run.profile), run.stderr) == ("echo three", "")
    assert command_in(tmp_path / "profile.sqlite.old") == "echo two"


def test_an_empty_file_from_mktemp_is_used(tmp_path):
    (tmp_path / "profile.sqlite").touch(0o644)
    run = record(tmp_path, "echo", "it's", "")
    assert (command_in(run.profile), run.stderr) == (r"echo 'it'\''s' ''", "")
    assert run.profile.stat().st_mode & 0o777 == 0o600


def test_a_file_that_is_no_profile_is_never_touched(tmp_path):
    record(tmp_path, "true", name="other.sqlite")
    for precious, name in ("profile.sqlite", "profile"), ("other.sqlite.old", "other"):
        (tmp_path / precious).write_text("precious")
        run = record(tmp_path, "sh", "-c", "echo $$", name=f"{name}.sqlite")
        taken = tmp_path / f"{name}.{run.stdout.strip()}.sqlite"
        assert (tmp_path / precious).read_text() == "precious"
        assert str(taken) in run.stderr and command_in(taken) == "sh -c 'echo $$'"


def test_a_profile_that_another_run_is_writing_is_never_touched(tmp_path):
    with record_until_flushed(tmp_path, compile_program("faults.c"), "pause") as first:
        second = record(tmp_path, "sh", "-c", "echo $$")
    assert "another run" in second.stderr
    assert (tmp_path / f"profile.{second.stdout.strip()}.sqlite").exists()
    assert first.json()["state"] == "complete" and "faults" in command_in(first.profile)


def test_a_child_with_another_output_starts_its_own_run(tmp_path):
    run = record(tmp_path, "sh", "-c", "HEAPPROF_OUT=inner.sqlite /bin/echo inner; :")
    assert command_in(tmp_path / "inner.sqlite") == "/bin/echo inner"
    report = run.json()
    [warning] = report["warnings"]
    assert "/bin/echo" in warning and "a run of its own" in warning
    assert not any("/bin/echo" == row["command"].split()[0] for row in report["processes"])
