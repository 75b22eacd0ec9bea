"""Servers get a snapshot under load. A planted cause comes first, and a remedy keeps its word."""
import contextlib
import re
import signal
import struct
import tempfile
from pathlib import Path

import pytest

from conftest import compile_program, execute, missing, need
from running import as_nobody, started
from servers import busy_nginx, connect, exchange, free_port, load
from snapshots import inspection, snapshot


def anonymous_bytes(pid):
    rollup = Path(f"/proc/{pid}/smaps_rollup").read_text()
    return int(rollup.split("Anonymous:")[1].split()[0]) << 10


def assert_remedy(found, name, pid, apply):
    promised_bytes, before_bytes = found["allocator"]["releasable_bytes"], anonymous_bytes(pid)
    assert any(name in advice for advice in found["allocator"]["advice"])
    apply()
    assert before_bytes - anonymous_bytes(pid) == pytest.approx(promised_bytes, rel=0.1)


def test_a_threaded_service_keeps_requests_that_nobody_retries(tmp_path):
    port = free_port()
    with started(compile_program("service.cpp", "-pthread"), port) as server, \
            load(port, b"get\n", b"ok\n"), contextlib.ExitStack() as stack:
        clients = [stack.enter_context(connect(port)) for _ in range(3)]
        for request in [b"fail\n"] * 100 + [b"burst\n"]:
            for client in clients:
                exchange(client, request, b"ok\n")
        found = inspection(snapshot(tmp_path, server.pid))
        assert_remedy(found, "malloc_trim", server.pid,
                      lambda: exchange(clients[0], b"trim\n", b"ok\n"))
    first = found["fields"][0]
    assert (first["expression"], first["elements"]) == ("server->retry_queue", 303)
    assert first["held_bytes"] == pytest.approx(303 * 100_000, rel=0.01)


def after_bursts(folder, env=None):
    """The advice for a service in which four threads have each had a burst, and its memory."""
    port = free_port()
    with started(compile_program("service.cpp", "-pthread"), port, env=env) as server, \
            load(port, b"get\n", b"ok\n"), contextlib.ExitStack() as stack:
        for _ in range(4):
            exchange(stack.enter_context(connect(port)), b"burst\n", b"ok\n")
        advice = inspection(snapshot(folder, server.pid))["allocator"]["advice"]
        return "\n".join(advice), anonymous_bytes(server.pid)


def test_one_arena_saves_what_was_promised(tmp_path):
    advice, before_bytes = after_bursts(tmp_path)
    [promised_mebibytes] = re.findall(r"(\S+) MiB at most .* MALLOC_ARENA_MAX=1", advice)
    advice, after_bytes = after_bursts(tmp_path, {"MALLOC_ARENA_MAX": 1})
    assert before_bytes - after_bytes == pytest.approx(float(promised_mebibytes) * 2**20, rel=0.1)
    assert "MALLOC_ARENA_MAX" not in advice


def test_redis_keeps_a_list_that_is_never_trimmed(tmp_path):
    port = free_port()
    with started(need("redis-server"), "--bind", "127.0.0.1", "--port", port, "--save", "",
                 "--logfile", "log", cwd=tmp_path,
                 env={"MALLOC_CONF": "dirty_decay_ms:-1"}) as server, \
            load(port, b"SET hot value\r\n", b"+OK\r\n"), connect(port) as client:
        for key in [b"log"] * 500 + [b"gone"] * 1000:
            exchange(client, b"RPUSH %s %s\r\n" % (key, b"x" * 40_000), b"\r\n")
        exchange(client, b"DEL gone\r\n", b":1\r\n")
        found = inspection(snapshot(tmp_path, server.pid))
        assert_remedy(found, "purge", server.pid,
                      lambda: exchange(client, b"MEMORY PURGE\r\n", b"+OK\r\n"))
    assert found["holders"][0]["root"].startswith("server")
    assert 500 * 40_000 <= found["holders"][0]["held_bytes"] <= 600 * 40_000


def test_an_nginx_worker_keeps_requests_that_never_finish(tmp_path):
    with busy_nginx(tmp_path) as (worker, stall):
        for number in range(200):
            stall(number)
        found = inspection(snapshot(tmp_path, worker))
    assert 190 << 16 <= found["holders"][0]["held_bytes"] <= 250 << 16


@contextlib.contextmanager
def postgresql():
    """Gives the port of a new server, in which the user "test" needs no password."""
    tools = max(Path("/usr/lib/postgresql").glob("*/bin"), default=None) or missing("postgresql")
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o777)
        execute(*as_nobody(), tools / "initdb", "-N", "-A", "trust", "-U", "test", "--no-locale",
                "data", cwd=folder)
        with started(*as_nobody(), tools / "postgres", "-D", "data", "-F", "-h", "127.0.0.1",
                     "-p", port, "-k", "", cwd=folder) as server:
            assert any(b"ready to accept" in line for line in server.stderr)
            try:
                yield port
            finally:
                server.send_signal(signal.SIGINT)
                log = server.communicate(timeout=120)[1]
    assert server.returncode == 0 and not re.search(b"ERROR|WARNING", log), log


def test_a_postgresql_session_keeps_a_setting_and_statements(tmp_path):
    ready = b"Z\0\0\0\5I"

    def message(kind, body):
        return kind + struct.pack("!I", len(body) + 5) + body + b"\0"

    def plant(client):
        exchange(client, message(b"", b"\0\3\0\0user\0test\0database\0postgres\0"), ready)
        reply = exchange(client, message(b"Q", b"""
            do $$ begin
                perform set_config('application.cache', repeat('x', 30000000), false);
                for i in 1..200 loop
                    execute format('prepare p%s as select %L', i, repeat('x', 10000));
                end loop;
            end $$;
            select format('<%s %s>', pg_backend_pid(), sum(total_bytes))
            from pg_backend_memory_contexts"""), ready)
        return [int(number) for number in re.findall(rb"<(\d+) (\d+)>", reply)[0]]

    with postgresql() as port, \
            load(port, message(b"Q", b"select 1"), b"SELECT 1\0" + ready, plant) as (pid, pools):
        setting, contexts = inspection(snapshot(tmp_path, pid))["holders"][:2]
    # A free chunk of a pool may still point at the setting, and then the two are one shared holder.
    if setting["held_blocks"] > 1000:
        assert setting["held_bytes"] - 30_000_000 == pytest.approx(pools, rel=0.1)
    else:
        assert setting["held_bytes"] == pytest.approx(30_000_000, rel=0.01)
        assert contexts["held_bytes"] == pytest.approx(pools, rel=0.1)
