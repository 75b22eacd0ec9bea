"""Servers, language runtimes and a build run unchanged, and give sensible profiles."""
import contextlib
import os
import socket
import subprocess
import urllib.request

from conftest import (LAUNCHER, LIBRARY, ROOT, Run, environment, execute, finished, need, record,
                      wait_until)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def serve(folder, port, *command):
    """Profiles a server until the block ends, and then stops it with SIGTERM."""
    run = Run(folder / "profile.sqlite")
    env = environment({"LD_PRELOAD": LIBRARY, "HEAPPROF_OUT": run.profile})
    with subprocess.Popen([str(word) for word in command], env=env, cwd=folder,
                          stdout=subprocess.DEVNULL) as server:
        try:
            wait_until(lambda: is_listening(port))
            yield run
        finally:
            server.terminate()
    assert server.returncode == 0


def complete(run):
    report = finished(run)
    assert report["state"] == "complete"
    assert sum(site["peak_bytes"] for site in report["sites"]) == report["totals"]["peak_bytes"]
    return report


def test_redis_under_its_benchmark_agrees_with_its_own_count(tmp_path):
    port = free_port()
    with serve(tmp_path, port, need("redis-server"), "--bind", "127.0.0.1", "--port", port,
               "--save", "") as run:
        execute(need("redis-benchmark"), "-h", "127.0.0.1", "-p", port, "-q", "-n", 20000,
                "-r", 100000, "-d", 1000, "-P", 16, "-t", "set,get,lpush")
        info = execute(need("redis-cli"), "-h", "127.0.0.1", "-p", port, "info", "memory").stdout
    own_peak = int(info.split("used_memory_peak:")[1].split()[0])
    # Redis counts jemalloc's size classes, which are up to a quarter above what was requested.
    assert 0.75 * own_peak < complete(run)["totals"]["peak_bytes"] < 1.1 * own_peak


def test_nginx_has_a_row_for_each_worker(tmp_path):
    port = free_port()
    folders = "".join(f"{kind}_temp_path {kind}; "
                      for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (tmp_path / "nginx.conf").write_text(
        f"daemon off; worker_processes 2; pid pid; error_log stderr; events {{}} http {{ {folders}"
        f"access_log off; server {{ listen 127.0.0.1:{port}; return 200 hello; }} }}")
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with serve(tmp_path, port, need("nginx"), "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"
               ) as run:
        for _ in range(200):
            assert direct.open(f"http://127.0.0.1:{port}/").read() == b"hello"
    assert [row["parent"] for row in complete(run)["processes"]] == [None, 1, 1]
    assert run.sql("SELECT sum(allocations) FROM processes WHERE parent = 1")[0][0] >= 200


def test_node_charges_its_buffers(tmp_path):
    script = ("const kept = Array.from({length: 50}, () => Buffer.alloc(1 << 20));"
              "require('zlib').gzip(kept[0], () => console.log(kept.length))")
    run = record(tmp_path, need("node"), "-e", script)
    assert run.stdout == "50\n" and complete(run)["sites"][0]["peak_bytes"] >= 50 << 20


def test_java_charges_its_direct_buffers(tmp_path):
    (tmp_path / "Direct.java").write_text(
        "class Direct { public static void main(String[] a) {"
        "System.out.println(java.nio.ByteBuffer.allocateDirect(80 << 20).capacity()); } }")
    run = record(tmp_path, need("java"), "Direct.java")
    assert run.stdout == f"{80 << 20}\n" and complete(run)["sites"][0]["peak_bytes"] >= 80 << 20


def test_python_multiprocessing_workers_join(tmp_path):
    (tmp_path / "pool.py").write_text(
        "import multiprocessing\n"
        "def work(size):\n    return len(bytearray(size))\n"
        "if __name__ == '__main__':\n"
        "    for way in 'fork', 'spawn', 'forkserver':\n"
        "        with multiprocessing.get_context(way).Pool(1) as pool:\n"
        "            print(pool.apply(work, [30 << 20]))\n")
    run = record(tmp_path, "python3", "pool.py", env={"PATH": os.defpath})
    assert run.stdout == f"{30 << 20}\n" * 3
    assert sum(row["peak_bytes"] >= 30 << 20 for row in complete(run)["processes"]) == 3


def test_a_parallel_build_of_the_shim_is_one_profile(tmp_path):
    build = tmp_path / "build"
    execute(LAUNCHER, "-o", tmp_path / "p.sqlite", "make", "-j2", "-C", ROOT, "CC=gcc",
            f"BUILD={build}", build / "libheapprof.so", timeout=600)
    report = complete(Run(tmp_path / "p.sqlite"))
    compilers = [row for row in report["processes"] if "/cc1 " in row["command"]
                 and " -MMD " in row["command"]]
    assert len(compilers) == len(list(build.glob("obj/**/*.o")))
    assert report["totals"]["peak_bytes"] < sum(row["peak_bytes"] for row in compilers) / 2
    assert [row["id"] for row in report["processes"] if row["parent"] is None] == [1]
