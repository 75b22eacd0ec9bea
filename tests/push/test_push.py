"""--push, against mock servers. A round of programs/serving.c allocates ROUND and keeps KEPT."""
import base64
import contextlib
import socket
import subprocess

import pytest

from conftest import (ANALYZER, BUILD, LIBRARY, Run, analyze, compile_program, environment,
                      execute, need, record, wait_until)
from exports import pprof_total
from mock_servers import PATHS, serve

ROUND, KEPT = 100 * 1010, 100 * 10
DIRECT = {"no_proxy": "*"}
each_kind = pytest.mark.parametrize("kind", PATHS)


@contextlib.contextmanager
def started(*command, env):
    with subprocess.Popen(command, env=environment(env), text=True, stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        try:
            yield child
        finally:
            child.kill()


def service(profile, **settings):
    return started(compile_program("serving.c"),
                   env={"LD_PRELOAD": LIBRARY, "HEAPPROF_OUT": profile, **settings})


def pusher(profile, mock, **settings):
    return started(ANALYZER, profile, "--push", mock.url, "--every", "100ms", "--label",
                   "service=api", env={**DIRECT, **settings})


def serve_round(program):
    print(file=program.stdin, flush=True)
    assert program.stdout.readline() == "\n"


def finish(child, status=0):
    complaints = child.communicate(timeout=120)[1]
    assert child.returncode == status, complaints
    return complaints


def wait_for_rounds(mock, rounds):
    wait_until(lambda: sum(mock.figures("alloc_space")) == rounds * ROUND)


@pytest.fixture(scope="module")
def ended(tmp_path_factory):
    return record(tmp_path_factory.mktemp("push"), compile_program("serving.c"), input="\n\n")


def push(run, url, *options, status=0, **settings):
    return analyze(run.profile, "--push", url, *options, status=status,
                   env={**DIRECT, **settings}).stderr


@each_kind
def test_intervals_sum_to_the_run_and_pprof_reads_each(kind, tmp_path):
    profile = tmp_path / "api.sqlite"
    with serve(kind) as mock, pusher(profile, mock) as sender, service(profile) as program:
        for rounds in 1, 2, 3:
            serve_round(program)
            wait_for_rounds(mock, rounds)
            assert mock.figures("inuse_space", "request")[-1] == rounds * KEPT
        finish(program)
        finish(sender)
    assert mock.labels == {"service_name": "api", "service": "api"}
    assert sum(mock.figures("alloc_objects", "request")) == 3 * 200
    read = 0
    for profiles in mock.stored.values():
        for body, parsed in profiles:
            (tmp_path / "body.pb.gz").write_bytes(body)
            name = parsed.types[1][0]
            total = pprof_total(tmp_path / "body.pb.gz", f"-sample_index={name}")
            assert total == parsed.total(name)
            read += total * (name == "alloc_space")
    assert read == 3 * ROUND == Run(profile).json()["totals"]["allocated_bytes"]


def test_a_sampled_runs_intervals_sum_to_its_estimate(tmp_path):
    profile = tmp_path / "api.sqlite"
    with serve("pyroscope") as mock, pusher(profile, mock) as sender:
        with service(profile, HEAPPROF_SAMPLE="4KiB") as program:
            for _ in range(3):
                serve_round(program)
                seen = len(mock.stored)
                wait_until(lambda: len(mock.stored) > seen)
            finish(program)
        finish(sender)
    assert sum(mock.figures("alloc_space")) == Run(profile).json()["totals"]["allocated_bytes"] > 0


@each_kind
def test_a_troubled_server_holds_up_no_program_and_misses_no_byte(kind, tmp_path):
    profile = tmp_path / "api.sqlite"
    with serve(kind, "taken in silence", 429, 500, 200) as mock, service(profile) as program:
        mock.usual_answer = "nothing"
        serve_round(program)
        with pusher(profile, mock) as sender:
            wait_until(lambda: len(mock.requests) > 4)
            serve_round(program)
            finish(program)
            assert Run(profile).json()["state"] == "complete"
            mock.usual_answer = 200
            complaints = finish(sender)
    assert len({body for _, body in mock.requests[:4]}) == 1
    assert sum(mock.figures("alloc_space")) == 2 * ROUND
    assert all(words in complaints for words in ("did not answer", "over its limit", "500"))


def test_a_pusher_that_is_stopped_or_refused_goes_on_where_it_was(tmp_path):
    profile = tmp_path / "api.sqlite"
    with serve("pyroscope") as mock, service(profile) as program:
        serve_round(program)
        with pusher(profile, mock) as sender:
            wait_for_rounds(mock, 1)
            serve_round(program)
            sender.terminate()
            finish(sender)
        assert sum(mock.figures("alloc_space")) == 2 * ROUND
        serve_round(program)
        finish(program)
        mock.answers = [401]
        for status in 2, 0, 0:
            with pusher(profile, mock) as sender:
                finish(sender, status)
        assert sum(mock.figures("alloc_space")) == 3 * ROUND
        [receipt] = tmp_path.glob("*.pushed-*")
        receipt.write_bytes(receipt.read_bytes()[:-16])
        with pusher(profile, mock) as sender:
            assert "is damaged" in finish(sender, 2)


def test_the_end_of_a_run_that_another_replaced_is_sent(tmp_path):
    profile = tmp_path / "api.sqlite"
    with serve("parca") as mock:
        with service(profile) as program, pusher(profile, mock) as sender:
            serve_round(program)
            wait_for_rounds(mock, 1)
            sender.terminate()
            finish(sender)
            serve_round(program)
            finish(program)
        with service(profile) as program:
            serve_round(program)
            finish(program)
        with pusher(profile, mock) as sender:
            finish(sender)
    assert sum(mock.figures("alloc_space")) == 3 * ROUND


def test_a_run_that_came_and_went_between_two_pushers_is_sent_once(tmp_path):
    profile = tmp_path / "api.sqlite"
    with serve("pyroscope") as mock:
        for runs in [1], [2, 4], [], [8]:
            for rounds in runs:
                with service(profile) as program:
                    for _ in range(rounds):
                        serve_round(program)
                    finish(program)
            with pusher(profile, mock) as sender:
                assert finish(sender) == ""
    assert mock.figures("alloc_space") == [rounds * ROUND for rounds in (1, 2, 4, 8)]


@each_kind
def test_many_stacks_and_odd_labels_are_taken(kind, tmp_path):
    run = record(tmp_path, compile_program("crowded.c"))
    with serve(kind) as mock:
        push(run, mock.url, "--label", 'zone=é "&from#%')
    assert mock.figures("inuse_space") == mock.figures("alloc_space") == [3 << 15]
    assert mock.labels == {"service_name": "crowded", "zone": 'é "&from#%'}
    assert list(tmp_path.iterdir()) == [run.profile]


@pytest.mark.parametrize("status, words", [(401, "HEAPPROF_PUSH_TOKEN"), (404, "this path"),
                                           (413, "--top"), (302, "redirect")])
def test_a_refusal_is_explained_and_not_repeated(status, words, ended):
    with serve("parca", status) as mock:
        complaint = push(ended, mock.url, status=2, HEAPPROF_PUSH_TOKEN="hush")
    assert len(mock.requests) == 1 and words in complaint and "own words" in complaint
    assert "\x1b" not in complaint and "hush" not in complaint


@pytest.mark.parametrize("cause, requests, status", [
    ("unavailable", 2, 0), ("resource_exhausted", 2, 0), ("unknown", 2, 0),
    ("x" * 1000 + "\ninvalid_argument", 1, 2)], ids=lambda value: str(value)[-16:])
def test_only_a_422_about_the_profile_is_final(cause, requests, status, ended):
    with serve("pyroscope", (422, f"it was not pushed: {cause}: why")) as mock:
        push(ended, mock.url, "--every", "10ms", status=status)
    assert len(mock.requests) == requests
    assert sum(mock.figures("alloc_space")) == (0 if status else 2 * ROUND)


@each_kind
def test_a_web_page_is_no_receipt(kind, tmp_path):
    run = record(tmp_path, compile_program("serving.c"), input="\n")
    with serve(kind, "a web page") as mock:
        assert "this path" in push(run, mock.url, "--every", "10ms", status=2)
        assert list(tmp_path.glob("*.pushed-*")) == []
        push(run, mock.url, "--every", "10ms")
    assert mock.figures("alloc_space") == [ROUND]


def test_a_proxy_that_loses_its_server_is_an_outage(tmp_path):
    profile = tmp_path / "api.sqlite"
    with serve("parca", 200, 404, "a web page") as mock, service(profile) as program:
        with pusher(profile, mock) as sender:
            serve_round(program)
            wait_until(lambda: len(mock.requests) > 3)
            finish(program)
            finish(sender)
    assert sum(mock.figures("alloc_space")) == ROUND


@pytest.mark.parametrize("kind, answer", [
    ("parca", 413), ("pyroscope", 429), ("pyroscope", (422, "resource_exhausted: over the rate")),
    ("pyroscope", (422, "invalid_argument: the size limit (max_profile_size_byte, actual: 9)"))])
def test_a_server_with_lower_limits_gets_a_smaller_profile_with_the_same_totals(kind, answer,
                                                                                tmp_path):
    run = record(tmp_path, compile_program("crowded.c"))
    with serve(kind) as mock:
        mock.most_bytes, mock.answer_to_large = 200000, answer
        assert "half as much" in push(run, mock.url, "--every", "10ms")
    assert mock.figures("inuse_space") == mock.figures("alloc_space") == [3 << 15]


def test_parca_gets_the_largest_spans_apart_and_the_others_together(tmp_path):
    run = record(tmp_path, compile_program("many_names.c"))
    with serve("parca") as mock:
        push(run, mock.url)
    assert mock.figures("alloc_space", "span 300") == [300]
    assert mock.figures("alloc_space", "span 101") == [101]
    assert mock.figures("alloc_space", "[other spans]") == [sum(range(1, 101))]
    assert mock.figures("alloc_space") == [sum(range(1, 301)) + 7777]


def test_pyroscope_gets_the_inner_end_of_a_stack_that_it_would_cut(tmp_path):
    run = record(tmp_path, compile_program("many_names.c"))
    with serve("pyroscope") as mock:
        push(run, mock.url)
    [[(_, profile)]] = mock.stored.values()
    assert [len(stack) for stack, values, _ in profile.samples if values[1] == 7777] == [1000]
    assert "descend" in profile.strings


def test_each_tenant_has_a_receipt_of_its_own(tmp_path):
    run = record(tmp_path, compile_program("serving.c"), input="\n")
    with serve("pyroscope") as mock:
        for tenant in "red", "blue", "red":
            push(run, mock.url, "--every", "10ms", HEAPPROF_PUSH_TENANT=tenant)
    assert [sent["X-Scope-OrgID"] for sent, _ in mock.requests] == ["red", "blue"]


def test_an_absent_server_is_tried_a_few_times(ended, tmp_path):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        complaints = push(ended, f"http://127.0.0.1:{deaf.getsockname()[1]}/ingest", "--every",
                          "10ms", status=2)
    assert complaints.count("did not answer") == 5


def test_credentials_come_from_the_environment_or_a_file(ended, tmp_path):
    (tmp_path / "token").write_bytes(b"\xef\xbb\xbfhush \r\n")
    with serve("pyroscope") as mock:
        push(ended, mock.url, HEAPPROF_PUSH_TOKEN_FILE=tmp_path / "token")
        push(ended, mock.url, HEAPPROF_PUSH_USER="7", HEAPPROF_PUSH_PASSWORD="a:b",
             HEAPPROF_PUSH_TENANT="team")
        assert "one line" in push(ended, mock.url, HEAPPROF_PUSH_TENANT="a\r\nB: c", status=2)
        assert "go together" in push(ended, mock.url, HEAPPROF_PUSH_USER="7", status=2)
        complaint = push(ended, mock.url.replace("//", "//7:hush@"), status=2)
    assert "HEAPPROF_PUSH_PASSWORD" in complaint and "hush" not in complaint
    assert [(sent["Authorization"], sent["X-Scope-OrgID"]) for sent, _ in mock.requests] == [
        ("Bearer hush", None), ("Basic " + base64.b64encode(b"7:a:b").decode(), "team")]


def test_a_credential_may_have_a_byte_order_mark_or_come_down_a_pipe(ended, tmp_path):
    (tmp_path / "tenant").write_text("team\r\n", encoding="utf-8-sig")
    with serve("pyroscope") as mock:
        execute(ANALYZER, ended.profile, "--push", mock.url, input="hush\n",
                env={**DIRECT, "HEAPPROF_PUSH_TOKEN_FILE": "/dev/stdin",
                     "HEAPPROF_PUSH_TENANT_FILE": tmp_path / "tenant"})
    [(sent, _)] = mock.requests
    assert (sent["Authorization"], sent["X-Scope-OrgID"]) == ("Bearer hush", "team")


def test_a_certificate_is_verified(ended, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    execute(need("openssl"), "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=mock",
            "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate)
    key.write_text(key.read_text() + certificate.read_text())
    with serve("parca", certificate=key) as mock:
        assert "not trusted" in push(ended, mock.url, status=2)
        assert mock.requests == []
        push(ended, mock.url, HEAPPROF_PUSH_CA_FILE=certificate)
    assert mock.figures("alloc_space") == [2 * ROUND]


@pytest.mark.parametrize("options, words", [
    (["--label", "no key"], "KEY=VALUE"), (["--label", "a=1", "--label", "a=2"], "twice"),
    (["--label", "a=x,b"], "Pyroscope"), (["--label", "a=" + "x" * 2049], "2048"),
    (["--label", "span=x"], "reserved"), ([f"--label=a{n}=1" for n in range(21)], "limit is 20"),
    (["--every", "soon"], "15s"), (["--every", "1s", "--span", "request"], "filters"),
    (["--format", "json"], "--format"), (["--budget", "peak <= 1"], "budgets")])
def test_what_cannot_be_sent_is_refused_before_any_request(options, words, ended):
    with serve("pyroscope") as mock:
        assert words in push(ended, mock.url, *options, status=2)
        assert "/ingest" in push(ended, mock.url + "/more", status=2)
    assert mock.requests == []


def test_no_program_is_linked_with_libcurl():
    for program in "heapprof", "heapprof-analyze", "heapprof-recorder":
        needed = execute(need("readelf"), "--dynamic", BUILD / program).stdout
        assert "libc.so" in needed and "curl" not in needed
