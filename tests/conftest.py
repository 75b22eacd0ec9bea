"""What the end-to-end tests share. The helpers are plain functions:

    from conftest import compile_program, record

    def test_a_block_never_freed_is_live(tmp_path):
        run = record(tmp_path, compile_program("leak.c"))
        assert run.json()["totals"]["live_bytes"] == 100

HEAPPROF_BUILD names the build folder, from the project's root; the default is build/.
"""
import collections
import contextlib
import dataclasses
import functools
import json
import os
import platform
import select
import shutil
import signal
import sqlite3
import subprocess
import tempfile
import threading
import time
from pathlib import Path

import pytest

import machine

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / os.environ.get("HEAPPROF_BUILD", "build")
LAUNCHER = BUILD / "heapprof"
ANALYZER = (ROOT / "build" if machine.FOLDER else BUILD) / "heapprof-analyze"
TOOLS = ROOT / ".tools"  # filled by scripts/test-tools
IS_AARCH64 = bool(machine.FOLDER) or platform.machine() == "aarch64"
SANITIZED = BUILD.name == "sanitize"  # the analyzer and the recorder are; the shim never is

# LeakSanitizer cannot work under a tracer, or where it may not trace. The other checks stay on.
WITHOUT_LEAK_CHECK = os.environ.get("ASAN_OPTIONS", "") + ":detect_leaks=0"

# Holds what a session compiles. Other users may read it, for tests that drop privileges.
SCRATCH = Path(tempfile.mkdtemp(prefix="heapprof-tests-", dir=machine.SHARED))
SCRATCH.chmod(0o755)

# The value for LD_PRELOAD, which the loader splits at spaces and colons.
LIBRARY = BUILD / "libheapprof.so"
if set(str(LIBRARY)) & set(" :"):
    (SCRATCH / "build").symlink_to(BUILD)
    LIBRARY = SCRATCH / "build" / LIBRARY.name

# The first makes builds of its own, which a sanitized run would only repeat. The second sets a
# limit on the address space, under which no sanitized program starts.
collect_ignore = ["packaging/test_install.py", "packaging/test_guides.py"] if SANITIZED else []


def pytest_configure(config):
    """Gives every program that a test starts the default signals, however pytest was started.

    nohup, a shell's & and service managers leave signals ignored or blocked, which exec hands on.
    A handler that does nothing protects pytest just as well, and exec resets it.
    """
    for number in signal.valid_signals() - {signal.SIGPIPE, signal.SIGXFSZ}:  # Popen resets these
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])


def pytest_unconfigure(config):
    shutil.rmtree(SCRATCH)
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter and not hasattr(config, "workerinput") and "skipped" in reporter.stats:
        print(explain_skips([report.longrepr[2] for report in reporter.stats["skipped"]]))


def explain_skips(reasons):
    """The last line of a test run: what was skipped, and how to run it."""
    counts = collections.Counter(reason.removeprefix("Skipped: ") for reason in reasons)
    causes = "; ".join(f"{count} as {reason}" for reason, count in counts.most_common())
    return f"Skipped {causes}. `make test-all` installs the tools that are missing."


def missing(what):
    """Skips the test for want of `what`. In CI, which installs everything, that is a failure."""
    if os.environ.get("CI") == "true":
        pytest.fail(f"{what} is missing, and CI may skip nothing")
    pytest.skip(f"{os.path.basename(what)} is missing")


def need(tool):
    """The path of a command, or of a file given by its absolute path; otherwise missing()."""
    if os.path.isabs(tool) and os.path.exists(tool):
        return str(tool)
    path = os.pathsep.join([str(TOOLS / "bin"), os.environ["PATH"], "/usr/sbin", "/sbin"])
    return shutil.which(tool, path=path) or missing(tool)


def environment(extra=None):
    """This process's environment, less what would steer heapprof or make, plus `extra`."""
    steering = ("HEAPPROF_", "LD_PRELOAD", "MAKEFLAGS", "MAKELEVEL", "MFLAGS", "DEBUGINFOD_",
                "COLUMNS")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(steering)}
    merged = {**kept, "DEBUGINFOD_CACHE_PATH": SCRATCH / "no-cache", **(extra or {})}
    return {name: str(value) for name, value in merged.items() if value is not None}


def run_here(words, env, cwd, input, timeout):
    if SANITIZED and any(str(word).endswith("/strace") for word in words):
        env = {**(env or {}), "ASAN_OPTIONS": WITHOUT_LEAK_CHECK}
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        child = subprocess.Popen(words, env=env, cwd=cwd, stdin=subprocess.PIPE,
                                 stdout=out, stderr=err, start_new_session=True)
        try:
            child.communicate(input.encode(), timeout=timeout)
        except BaseException:
            os.killpg(child.pid, signal.SIGKILL)
            child.wait()
            raise
        out.seek(0)
        err.seek(0)
        return subprocess.CompletedProcess(words, child.returncode,
                                           out.read().decode(errors="surrogateescape"),
                                           err.read().decode(errors="surrogateescape"))


def execute(*command, env=None, cwd=None, input="", status=0, timeout=120):
    """Runs a command in a session of its own, and returns its CompletedProcess, with text.

    `env` adds to environment(), where None unsets. The exit status must be `status`, unless that
    is None. Output goes through files, so a daemon that keeps them open holds nothing up.
    """
    words = [word if isinstance(word, bytes) else str(word) for word in command]
    env = environment(env)
    done = (machine.run(words, env, cwd, input) if machine.is_for_machine(words[0], env)
            else machine.run_on_host(words) if machine.is_for_host(words[0])
            else run_here(words, env, cwd, input, timeout))
    assert status in (None, done.returncode), (
        f"{words} ended with {done.returncode}, not {status}:\n"
        f"{done.stdout[-2000:]}{done.stderr[-4000:]}")
    return done


def memcheck(*arguments, **options):
    """Runs valgrind. Its heap is otherwise so low that the loader's timings pass for pointers."""
    return execute(need("valgrind"), "--aspace-minaddr=0x200000000", *arguments, **options)


def source_of(name):
    """The path of a test program, in whichever subject's programs/ it is. A full path stays."""
    if os.path.isabs(name):
        return Path(name)
    [path] = ROOT.glob(f"tests/*/programs/{name}")
    return path


@functools.lru_cache(maxsize=None)
def compile_program(source, *flags, compiler=None):
    """Compiles a C, C++ or Rust file, once a session, and returns the path of the result.

    `source` is as for source_of(). The default is optimized, with debug information
    and include/ on the path; `flags` come last, so they override that and may name libraries.
    """
    source = source_of(source)
    program = Path(tempfile.mkdtemp(dir=SCRATCH)) / source.stem
    program.parent.chmod(0o755)
    if source.suffix == ".rs":
        command = [need(compiler or "rustc"), "--edition=2021", "-O", "-g"]
    else:
        command = [need(compiler or ("gcc" if source.suffix == ".c" else "g++")),
                   "-O2", "-g", "-pthread", "-D_GNU_SOURCE", "-I", ROOT / "include"]
    execute(*command, source, "-o", program, *flags)
    return program


def line_of(source, label):
    """The number of the one line of a test program that has the comment "line: LABEL"."""
    lines = source_of(source).read_text().splitlines()
    [number] = [number for number, line in enumerate(lines, 1)
                if line.removesuffix(" */").endswith(f"line: {label}")]
    return number


def analyze(*arguments, **options):
    """Runs heapprof-analyze, with the options of execute(), and returns its CompletedProcess."""
    return execute(ANALYZER, *arguments, **options)


@dataclasses.dataclass
class Run:
    """A profile, and the output of its program. `options` are those of heapprof-analyze."""
    profile: Path
    stdout: str = ""
    stderr: str = ""
    returncode: int = 0

    def text(self, *options):
        return analyze(self.profile, *options).stdout

    def json(self, *options):
        return json.loads(self.text("--format", "json", *options))

    def spans(self, *options):
        """The JSON's spans, by path."""
        return {span["path"]: span for span in self.json(*options)["spans"]}

    def sql(self, query):
        """The rows of a query, as stock SQLite gives them."""
        uri = self.profile.as_uri() + "?mode=ro"
        with contextlib.closing(sqlite3.connect(uri, uri=True)) as database:
            return database.execute(query).fetchall()

    def folded(self, metric, *options):
        """The figure of each stack: a tuple of function names, root first."""
        stacks = collections.Counter()
        for line in self.text("--format", "folded", "--metric", metric, *options).splitlines():
            stack, figure = line.rsplit(" ", 1)
            stacks[tuple(stack.split(";"))] += int(figure)
        return stacks


def record(folder, *command, env=None, name="profile.sqlite", **options):
    """Runs a command in `folder` with the shim preloaded, and the options of execute()."""
    profile = Path(folder) / name
    done = execute(*command, env={"LD_PRELOAD": LIBRARY, "HEAPPROF_OUT": profile, **(env or {})},
                   **{"cwd": folder, **options})
    return Run(profile, done.stdout, done.stderr, done.returncode)


@contextlib.contextmanager
def record_until_flushed(folder, *command, env=None):
    """Gives the Run of a program that has printed "flushed" and waits for its input to end.

    After the block, the program has ended, and the Run holds its status and later output.
    """
    run = Run(Path(folder) / "profile.sqlite")
    env = environment({"LD_PRELOAD": LIBRARY, "HEAPPROF_OUT": run.profile, **(env or {})})
    with subprocess.Popen(command, env=env, cwd=folder, text=True, stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        try:
            assert select.select([child.stdout], [], [], 120)[0], "the flush did not return"
            assert child.stdout.readline() == "flushed\n"
            yield run
            run.stdout, run.stderr = child.communicate(timeout=120)
            run.returncode = child.returncode
        finally:
            child.kill()


def inclusive(run, metric, function):
    """The figure of all the stacks that hold a function."""
    return sum(figure for stack, figure in run.folded(metric).items() if function in stack)


def wait_until(condition):
    """Returns what `condition` gives once that is true. Fails after a minute."""
    for _ in range(3000):
        if result := condition():
            return result
        time.sleep(0.02)
    pytest.fail(f"{condition} never held")


def unshare(*flags):
    """The start of a command that runs as root in new namespaces; otherwise missing()."""
    command = [need("unshare"), *([] if os.geteuid() == 0 else ["--map-root-user"]), *flags]
    if execute(*command, "true", status=None).returncode != 0:
        missing("the right to make namespaces")
    return command


def finished(run):
    """The JSON of a run, once its last process has ended: a daemon may outlive the first."""
    return wait_until(lambda: (report := run.json())["state"] != "running" and report)


def recorder_of(profile):
    """The pid of the recorder that this test's program started, or None: it has the file open."""
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if (process / "comm").read_text().startswith("heapprof-record") and any(
                    link.readlink() == profile for link in (process / "fd").iterdir()):
                return int(process.name)
        except OSError:
            continue
    return None


def stall_recorder(run):
    """Stops the recorder of a running program for 0.3 s from now."""
    recorder = recorder_of(run.profile)
    os.kill(recorder, signal.SIGSTOP)
    threading.Timer(0.3, os.kill, [recorder, signal.SIGCONT]).start()
