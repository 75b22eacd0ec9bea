"""Stand-ins for Pyroscope and Parca on loopback, which refuse what those would."""
import base64
import contextlib
import http.server
import json
import math
import re
import ssl
import threading
import urllib.parse

from pprof_rules import Pprof

PATHS = {"pyroscope": "/ingest", "parca": "/api/profiles/writeraw"}


def read_pyroscope(query, body):
    [name], [start], [until] = (query[key] for key in ("name", "from", "until"))
    application, listed = re.fullmatch(r"([\w.-]+)\{([^{}]*)\}", name).groups()
    labels = dict(label.split("=") for label in listed.split(",") if label)
    assert query["format"] == ["pprof"] and int(start) < int(until)
    assert all(len(value.encode()) <= 2048 for value in labels.values())
    profile = Pprof(body)
    profile.check_for_pyroscope(len(labels) + 1)
    assert len(profile.types) == 4 and int(start) <= profile.time_ns / 1e9 <= int(until)
    return {"service_name": application, **labels}, [(body, profile)]


def read_parca(_, body):
    """Parca stores the labels of a series, and drops those of its samples."""
    stored, spans = [], []
    for series in json.loads(body)["series"]:
        labels = {label["name"]: label["value"] for label in series["labels"]["labels"]}
        assert labels.pop("__name__") and len(labels) == len(series["labels"]["labels"]) - 1
        spans.append(labels.pop("span", None))
        for sample in series["samples"]:
            packed = base64.b64decode(sample["raw_profile"], validate=True)
            profile = Pprof(packed)
            profile.check_for_parca()
            assert (profile.duration_ns > 0) == profile.types[0][0].startswith("alloc")
            profile.samples = [(stack, values, {"span": spans[-1]})
                               for stack, values, _ in profile.samples]
            stored.append((packed, profile))
    assert len(set(spans)) == len(spans)
    return labels, stored


class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        mock, body = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        mock.requests.append((self.headers, body))
        answer = mock.answers.pop(0) if mock.answers else mock.usual_answer
        url = urllib.parse.urlsplit(self.path)
        words, kind = "in its \x1b[1mown words\n", "text/plain"
        if answer in (200, "taken in silence"):
            try:
                assert url.path == PATHS[mock.kind]
                read = read_parca if mock.kind == "parca" else read_pyroscope
                mock.labels, profiles = read(urllib.parse.parse_qs(url.query), body)
                if sum(len(profile.unpacked) for _, profile in profiles) > mock.most_bytes:
                    answer = mock.answer_to_large
                else:
                    mock.stored[profiles[0][1].time_ns] = profiles  # a repeat replaces its original
            except (AssertionError, AttributeError, KeyError, ValueError):
                answer = (422, "invalid_argument")
        if answer == "a web page":
            answer, words, kind = 200, "<!doctype html><title>profiles</title>", "text/html"
        if isinstance(answer, str):
            self.rfile.read(1)  # until the client gives up
            return
        if isinstance(answer, tuple):
            answer, words = answer
        self.send_response(answer)
        self.send_header("Location", "/elsewhere")
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(words.encode())

    def log_message(self, *_):
        pass


class Mock(http.server.ThreadingHTTPServer):
    """Gives `answers` in turn and then `usual_answer`. Each is a status, a status and a message,
    "nothing", "taken in silence" or "a web page"."""

    def __init__(self, kind, answers, certificate):
        super().__init__(("127.0.0.1", 0), Handler)
        self.kind, self.answers, self.usual_answer = kind, list(answers), 200
        self.most_bytes, self.answer_to_large = math.inf, 413
        self.requests, self.stored, self.labels = [], {}, None
        self.url = f"http{'s' * bool(certificate)}://127.0.0.1:{self.server_port}{PATHS[kind]}"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)

    def figures(self, name, span=None):
        """A sample type's total in each interval."""
        return [sum(profile.total(name, span) for _, profile in profiles)
                for _, profiles in sorted(self.stored.items())]


@contextlib.contextmanager
def serve(kind, *answers, certificate=None):
    with Mock(kind, answers, certificate) as mock:
        threading.Thread(target=mock.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield mock
        finally:
            mock.shutdown()
