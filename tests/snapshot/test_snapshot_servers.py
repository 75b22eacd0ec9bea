"""Servers get a snapshot under load. A planted cause comes first, and a remedy keeps its word."""
import contextlib
from pathlib import Path

import pytest

from conftest import compile_program, need
from running import started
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
