"""Leaks of real programs beside memcheck's, and redis's resident memory beside its own figures."""
import re
import subprocess

import pytest
from conftest import (LAUNCHER, LIBRARY, Run, compile_program, environment, execute, memcheck,
                      need, record, wait_until)

INSPECT = {"HEAPPROF_INSPECT": "1", "HEAPPROF_CHILDREN": "0"}
FIXED = {"PERL_HASH_SEED": "1", "PYTHONHASHSEED": "1", "LC_ALL": "C"}
TEXT = "".join(f"{number * 7919 % 1000} word\n" for number in range(3000))
PROGRAMS = {
    "sort": ["sort", "--parallel=2", "text"],
    "ls": ["ls", "-l", "/usr"],
    "sed": ["sed", "-E", "s/([0-9]+) (.*)/\\2 \\1/", "text"],
    "grep": ["grep", "-E", "1.*(w|x)ord", "text"],
    "tar": ["tar", "cf", "archive", "text"],
    "make": ["make", "-f", "/dev/null", "--eval", "all:;", "all"],
    "git": ["git", "diff", "--no-index", "--stat", "text", "text"],
    "xz": ["xz", "-T2", "-0", "--block-size=8KiB", "-kf", "text"],  # threads
    "sqlite3": ["sqlite3", ":memory:", "create table t(a); insert into t values(1); select 1"],
    "perl": ["perl", "-e", "my %h = map { $_ => [$_] } 1..2000; print scalar keys %h"],
    "python3": ["/usr/bin/python3", "-S", "-c", "print(len({str(i): [i] for i in range(2000)}))"],
    "as": ["as", "-o", "object", "/dev/null"],
    "gold": ["ld.gold", "--version"],  # C++
    "rust": ["loses.rs"],
    "c++": ["loses.cpp"],
}
# `new T[0]` gives a pointer to the end of its block, which memcheck takes for no pointer.
WRONGLY_LOST = {"c++": 8}
ALLOCATORS = {"glibc": "", "jemalloc": "libjemalloc.so.2", "tcmalloc": "libtcmalloc_minimal.so.4",
              "mimalloc": "libmimalloc.so"}


def lost_under_memcheck(folder, command):
    log = memcheck("--leak-check=summary", "--undef-value-errors=no",
                   "--run-libc-freeres=no", "--run-cxx-freeres=no", *command, cwd=folder,
                   env=FIXED).stderr
    assert "HEAP SUMMARY" in log
    return sum(int(figure.replace(",", ""))
               for figure in re.findall(r"(?:definitely|indirectly) lost: ([\d,]+) bytes", log))


@pytest.mark.parametrize("name", PROGRAMS)
def test_leaked_bytes_are_memchecks_definite_and_indirect(tmp_path, name):
    first, *arguments = PROGRAMS[name]
    command = [compile_program(first) if first.startswith("loses.") else need(first), *arguments]
    (tmp_path / "text").write_text(TEXT)
    expected = lost_under_memcheck(tmp_path, command) - WRONGLY_LOST.get(name, 0)
    found = {
        allocator: record(tmp_path, *command, name=f"{allocator}.sqlite",
                          env={**INSPECT, **FIXED, "LD_PRELOAD": f"{LIBRARY} {library}"}
                          ).sql("select leaked_bytes from inspections")[0][0]
        for allocator, library in ALLOCATORS.items()}
    assert found == dict.fromkeys(ALLOCATORS, expected)


@pytest.mark.parametrize("value_bytes", [380, 440])
def test_redis_after_a_mass_delete_agrees_with_its_own_figures(tmp_path, value_bytes):
    run, socket = Run(tmp_path / "profile.sqlite"), tmp_path / "socket"

    def ask(*words, status=0):
        return execute(need("redis-cli"), "-s", socket, *words, status=status).stdout

    env = environment({"LD_PRELOAD": LIBRARY, "HEAPPROF_OUT": run.profile, **INSPECT})
    command = [need("redis-server"), "--port", "0", "--unixsocket", socket, "--save", ""]
    with subprocess.Popen(command, env=env, cwd=tmp_path, stdout=subprocess.DEVNULL) as server:
        try:
            wait_until(lambda: "PONG" in ask("ping", status=None))
            ask("eval", "for i = 1, 200000 do redis.call('set', i, ARGV[1]) end "
                        "for i = 1, 200000 do if i % 10 > 0 then redis.call('del', i) end end",
                0, "x" * value_bytes)
            # redis gives back its table of 2 MiB a little later, in the background.
            wait_until(lambda: int(re.search(r"hashtable.main\s+(\d+)",
                                             ask("memory", "stats"))[1]) < 2 << 20)
            ask("memory", "purge")
            execute(LAUNCHER, "--control", run.profile, "inspect")
            info = dict(re.findall(r"(\w+):(\d+)\s", ask("info", "memory")))
            found = run.json()["inspections"][0]
        finally:
            server.terminate()
    resident = found["resident"]
    # redis counts whole size classes as used, and we count what was asked for. With its header and
    # its NUL, each value that is left asks for 6 more bytes, and gets jemalloc's class of 448.
    asked_bytes = int(info["used_memory"]) - 20000 * (448 - (value_bytes + 6))
    assert found["leaked_bytes"] == 0
    assert resident["total_bytes"] == pytest.approx(int(info["used_memory_rss"]), rel=0.1)
    assert resident["live_bytes"] == pytest.approx(asked_bytes, rel=0.1)
    assert resident["allocator_bytes"] == pytest.approx(
        int(info["allocator_resident"]) - asked_bytes, rel=0.1)
    assert found["pins"][0]["pinned_bytes"] > resident["allocator_bytes"] / 2
