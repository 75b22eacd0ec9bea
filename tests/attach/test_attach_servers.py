"""Servers are attached to under load, and a planted cause of growth comes first."""
import sys
import time

from conftest import need
from running import attached, started
from servers import busy_nginx, connect, exchange, free_port, load


def plant(steps, step):
    """Spreads the steps over time, so that they look like growth."""
    for number in range(steps):
        step(number)
        time.sleep(0.002)


def assert_first(run, least_bytes, is_cause):
    """The first site holds what was planted, and so does the first stack, which is the cause."""
    report = run.json()
    assert (report["state"], report["warnings"]) == ("complete", [])
    assert least_bytes <= report["sites"][0]["live_bytes"] <= 1.5 * least_bytes
    [(stack, live_bytes)] = run.folded("live").most_common(1)
    assert live_bytes >= 0.9 * least_bytes and is_cause(stack), stack


def test_redis_grows_by_a_list_that_is_never_trimmed(tmp_path):
    port = free_port()
    with started(need("redis-server"), "--bind", "127.0.0.1", "--port", port, "--save", "",
                 "--logfile", "log", cwd=tmp_path) as server:
        with load(port, b"SET hot value\r\n", b"+OK\r\n"), connect(port) as client:
            with attached(server.pid, tmp_path) as run:
                plant(300, lambda _: exchange(client, b"RPUSH log " + b"x" * 20_000 + b"\r\n",
                                              b"\r\n"))
            exchange(client, b"LLEN log\r\n", b":300\r\n")
        server.terminate()
        assert server.wait(120) == 0
    assert_first(run, 300 * 20_000, lambda stack: "pushGenericCommand" in stack)


def test_an_nginx_worker_grows_by_requests_that_never_finish(tmp_path):
    with busy_nginx(tmp_path) as (worker, stall), attached(worker, tmp_path) as run:
        plant(200, stall)
    assert_first(run, 200 * 65536, lambda stack: "ngx_create_temp_buf" in stack)


PYTHON_SERVER = """
import socketserver, sys, zlib
forgotten = []
class Handler(socketserver.StreamRequestHandler):
    def handle(self):
        for line in self.rfile:
            if line == b"compress\\n":
                forgotten.append(zlib.compressobj())
            self.wfile.write(b"%d\\n" % len(line * 5000))
socketserver.ThreadingTCPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
"""


def test_python_grows_by_compressors_that_it_keeps(tmp_path):
    port = free_port()
    with started(sys.executable, "-c", PYTHON_SERVER, port) as server:
        with load(port, b"echo\n", b"25000\n"), connect(port) as client:
            with attached(server.pid, tmp_path) as run:
                plant(100, lambda _: exchange(client, b"compress\n", b"45000\n"))
        assert server.poll() is None
    # By zlib's own formula, a compressor takes 256 KiB.
    planted = sum(size for stack, size in run.folded("live").items() if "deflateInit2_" in stack)
    assert 100 << 18 <= planted <= 110 << 18
    assert run.json()["sites"][0]["live_bytes"] >= 100 << 16
    assert "deflateInit2_" in run.folded("live").most_common(1)[0][0]
