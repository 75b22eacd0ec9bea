"""Clients for the servers that tests start on the loopback address."""
import contextlib
import socket
import threading
from pathlib import Path

from conftest import need, wait_until
from running import started

HTTP_REQUEST = b"GET / HTTP/1.1\r\nHost: test\r\n\r\n"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def connect(port):
    with contextlib.suppress(ConnectionRefusedError):
        return socket.create_connection(("127.0.0.1", port), timeout=120)
    return None


def exchange(client, request, ending):
    client.sendall(request)
    reply = b""
    while not reply.endswith(ending):
        reply += (part := client.recv(65536))
        assert part, "the server hung up"
    return reply


@contextlib.contextmanager
def load(port, request, ending, greet=lambda client: None):
    """Keeps one connection busy throughout the block. Every request must be answered. Gives what
    `greet` returns, which has the connection first."""
    over, answered = threading.Event(), []

    def repeat(client):
        while not over.wait(0.0005):
            exchange(client, request, ending)
        answered.append(True)

    with wait_until(lambda: connect(port)) as client:
        greeting = greet(client)
        exchange(client, request, ending)
        thread = threading.Thread(target=repeat, args=[client])
        thread.start()
        try:
            yield greeting
        finally:
            over.set()
            thread.join()
    assert answered


@contextlib.contextmanager
def busy_nginx(folder):
    """Gives the pid of a worker under load, and a function that leaves a request of 64 KiB open."""
    port = free_port()
    folders = "".join(f"{kind}_temp_path {kind}; "
                      for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (folder / "nginx.conf").write_text(
        f"daemon off; pid pid; error_log stderr; events {{}} http {{ {folders} access_log off;"
        "keepalive_requests 100000000; client_header_timeout 1h; client_header_buffer_size 64k;"
        f"server {{ listen 127.0.0.1:{port}; return 200 hello; }} }}")
    with started(need("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "stderr") as server:
        with load(port, HTTP_REQUEST, b"hello"), contextlib.ExitStack() as stalled:
            def stall(_):
                client = stalled.enter_context(connect(port))
                exchange(client, HTTP_REQUEST + HTTP_REQUEST[:-2], b"hello")

            yield Path(f"/proc/{server.pid}/task/{server.pid}/children").read_text().strip(), stall
        server.terminate()
        server.finish()
