"""Works in threads, sockets and children until its input ends, and prints each distinct result."""
import hashlib
import json
import os
import select
import signal
import socket
import subprocess
import sys
import threading
import time
import zlib

results = set()
ending = threading.Event()


def compute():
    rows = [{"number": number, "text": "x" * (number % 700)} for number in range(1000)]
    text = zlib.decompress(zlib.compress(json.dumps(rows).encode()))
    return hashlib.sha256(text).hexdigest()


def stream():
    # subprocess blocks all signals around its vfork. A child that ends by then wakes another
    # thread, with or without a profiler, and would cut these calls short.
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
    near, far = socket.socketpair()
    with near, far:
        sent = []
        sender = threading.Thread(
            target=lambda: sent.append(os.writev(near.fileno(), [bytes(400_000)] * 2)))
        sender.start()
        received = far.recv(800_000, socket.MSG_WAITALL)
        sender.join()
    return f"{sent} {len(received)}"


def wait():
    with select.epoll() as events:
        start = time.monotonic()
        return f"{events.poll(0.01)} {time.monotonic() - start >= 0.01}"


def spawn():
    time.sleep(0.1)
    return repr(subprocess.run(["sh", "-c", "echo child; exit 3"], stdout=subprocess.PIPE))


def repeat(work):
    results.add(work())
    while not ending.wait(0.01):
        results.add(work())


threads = [threading.Thread(target=repeat, args=[work]) for work in (compute, stream, wait, spawn)]
for thread in threads:
    thread.start()
print("ready", flush=True)
sys.stdin.read()
ending.set()
for thread in threads:
    thread.join()
print(*sorted(results), sep="\n")
