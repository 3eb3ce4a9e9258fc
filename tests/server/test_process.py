"""`podplacer serve -f` as a process, over TLS on loopback."""

import contextlib
import http.client
import json
import os
import signal
import socket
import ssl
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from sandbox.process import free_port
from sandbox.product import PODPLACER, Daemon
from sandbox.waiting import wait_until
from webhook.admission.review import MAX_REVIEW_BYTES
from webhook.pki import ensure_certificates
from webhook.pki.folder import read_certificate
from webhook.server.intake import MAX_UNFINISHED_BYTES, READ_SECONDS

HEADERS = {"Content-Type": "application/json"}


class Server(Daemon):
    def __init__(self, folder, manifests, *flags):
        self.port, self.certs = free_port(), folder / "certs"
        arguments = ["serve", f"--bind=127.0.0.1:{self.port}", f"--cert-dir={self.certs}", f"-f{manifests}"]
        url = f"https://127.0.0.1:{self.port}"
        super().__init__([*PODPLACER, *arguments, *flags], folder / "serve.log", {"TMPDIR": str(folder)}, url)

    def dial(self):
        return socket.create_connection(("127.0.0.1", self.port), timeout=20)

    def connect(self, dialled=None):
        context = ssl.create_default_context(cafile=self.certs / "ca.crt")
        connection = http.client.HTTPSConnection("127.0.0.1", self.port, context=context, timeout=20)
        connection.sock = context.wrap_socket(dialled or self.dial(), server_hostname="127.0.0.1")
        return contextlib.closing(connection)

    def presented(self):
        with self.connect() as connection:
            return int(connection.sock.getpeercert()["serialNumber"], 16)

    def workers(self, stage):
        lines = map(json.loads, self.log().splitlines())
        return [line["pid"] for line in lines if line["message"] == f"a worker is {stage}"]


def post(connection, body):
    connection.request("POST", "/mutate", body, HEADERS)
    response = connection.getresponse()
    return response.status, response.read()


def begin(connection, length):
    connection.putrequest("POST", "/mutate")
    for header in (HEADERS | {"Content-Length": length}).items():
        connection.putheader(*header)
    connection.endheaders()


@pytest.fixture(scope="module")
def server(tmp_path_factory, manifests):
    with Server(tmp_path_factory.mktemp("server"), manifests) as server:
        yield server


def test_stalled_clients_hold_up_nobody(server, review):
    with contextlib.ExitStack() as stalled:
        for _ in range(50):
            stalled.enter_context(server.dial())
            stalled.enter_context(server.dial()).send(b"\x16\x03")
            stalled.enter_context(server.connect()).send(b"POST /mutate HTTP/1.1\r\nContent-")
            begin(stalled.enter_context(server.connect()), 10 * MAX_REVIEW_BYTES)
        slow, body = stalled.enter_context(server.connect()), review().encode()
        begin(slow, len(body))
        slow.send(body[:10])
        with server.connect() as connection:
            assert post(connection, body)[0] == 200
        slow.send(body[10:])
        assert slow.getresponse().status == 200


def test_a_body_that_is_too_large_is_refused_before_it_is_sent(server):
    with server.connect() as connection:
        begin(connection, MAX_REVIEW_BYTES + 1)
        assert connection.getresponse().status == 413


@pytest.mark.parametrize("chunked", [False, True])
def test_a_sender_of_too_much_gets_its_refusal_and_keeps_its_connection(server, review, chunked):
    body = b" " * (MAX_REVIEW_BYTES + 500_000)
    with server.connect() as connection:
        sock = connection.sock
        assert post(connection, iter([body]) if chunked else body) == (413, b"a review is at most 20 MiB\n")
        assert post(connection, iter([review().encode()]))[0] == 200
        assert connection.sock is sock


def test_broken_requests_leave_the_worker_alive_and_the_log_clean(server, review):
    with server.dial() as plain:
        plain.send(b"GET /healthz HTTP/1.1\r\n\r\n")
    chunks = b"POST /mutate HTTP/1.1\r\nHost: a\r\nContent-Type: application/json\r\n"
    chunks += b"Transfer-Encoding: chunked\r\n"
    for request in (
        b"\x00 nonsense\r\n\r\n",
        chunks + b"\r\nzz\r\n",
        chunks + b"\r\n0\r\nbad trailer\r\n\r\n",
    ):
        with server.connect() as connection:
            connection.send(request)
            assert connection.sock.recv(12) == b"HTTP/1.1 400"
    with server.connect() as connection:
        begin(connection, 1000)
    with server.connect() as connection:
        assert post(connection, review())[0] == 200
    assert len(server.workers("ready")) == 1
    assert "Traceback" not in server.log()


def test_a_new_certificate_is_served_once_it_loads_and_open_connections_live_on(server, review):
    first, key = server.presented(), (server.certs / "tls.key").read_bytes()
    with server.connect() as connection:
        (server.certs / "tls.key").write_text("half written")
        server.wait_for(lambda: "kept the old certificate" in server.log())
        assert server.presented() == first
        (server.certs / "tls.key").write_bytes(key)
        ensure_certificates(server.certs, ["another.example"])
        renewed = read_certificate(server.certs / "tls.crt")
        server.wait_for(lambda: server.presented() == renewed.serial_number != first)
        assert post(connection, review())[0] == 200
    expiry = renewed.not_valid_after_utc.timestamp()
    server.wait_for(lambda: server.metric("podplacer_certificate_expiry_timestamp_seconds") == expiry)


def test_replacing_workers_fails_no_review_and_loses_no_count(tmp_path, manifests, review):
    done = threading.Event()

    def stream():
        with server.connect() as connection:
            return [post(connection, review())[0] for _ in range(20_000) if not done.wait(0.005)]

    with Server(tmp_path, manifests, "--workers=2") as server, ThreadPoolExecutor(4) as pool:
        streams = [pool.submit(stream) for _ in range(4)]
        try:
            server.wait_for(lambda: len(server.workers("ready")) == 2)
            os.kill(server.pid, signal.SIGHUP)
            server.wait_for(lambda: len(server.workers("leaving")) == 2)
            os.kill(server.workers("ready")[-1], signal.SIGTERM)
            server.wait_for(lambda: len(server.workers("ready")) == 5)
        finally:
            done.set()
        statuses = [status for each in streams for status in each.result()]
        assert set(statuses) == {200}
        assert server.metric("podplacer_reviews_total") == len(statuses)
        assert server.metric("podplacer_review_seconds_count") == len(statuses)


def test_a_stop_finishes_reviews_and_handshakes_in_flight_and_leaves_nothing_behind(
    tmp_path, manifests, review
):
    with Server(tmp_path, manifests) as server, server.dial() as early, server.connect() as connection:
        body = review().encode()
        begin(connection, len(body))
        os.kill(server.pid, signal.SIGTERM)
        wait_until(lambda: server.workers("leaving"))
        with server.connect(early) as late:
            assert post(late, body)[0] == 200
        connection.send(body)
        assert connection.getresponse().status == 200
        assert server.wait_exit() == 0
    assert {json.loads(line)["level"] for line in server.log().splitlines()} == {"info"}
    assert not list(tmp_path.glob("podplacer-*"))


def test_ctrl_c_ends_it_with_a_clean_log(tmp_path, manifests):
    with Server(tmp_path, manifests) as server, server.connect():
        os.killpg(server.pid, signal.SIGINT)
        assert server.wait_exit() == 0
    assert {json.loads(line)["level"] for line in server.log().splitlines()} == {"info"}


def test_clients_that_stall_or_trickle_are_dropped_and_idle_ones_are_not(server, review):
    """In one test, so that the deadlines run side by side."""
    with contextlib.ExitStack() as stack:
        unused, idle, header, second_header, body, trickle = (
            stack.enter_context(server.connect()) for _ in range(6)
        )
        assert post(idle, review())[0] == post(second_header, review())[0] == 200
        silent = stack.enter_context(server.dial())
        for each in header, second_header, trickle:
            each.send(b"POST /mutate HTTP/1.1\r\nContent-")
        begin(body, 1000)

        def is_dropped_after_a_byte():
            with contextlib.suppress(OSError):
                trickle.send(b"a")
                return False
            return True

        wait_until(is_dropped_after_a_byte)
        assert silent.recv(1) == b""
        assert [each.sock.recv(1) for each in (header, second_header, body)] == [b""] * 3
        assert post(idle, review())[0] == post(unused, review())[0] == 200
    assert "Traceback" not in server.log()


def test_stalled_bodies_make_way_for_a_review_of_any_size(server, review):
    largest = review().encode().ljust(MAX_REVIEW_BYTES)
    with contextlib.ExitStack() as stack:
        idle = stack.enter_context(server.connect())
        assert post(idle, largest)[0] == 200
        count = MAX_UNFINISHED_BYTES // MAX_REVIEW_BYTES + 2
        stalled = [stack.enter_context(server.connect()) for _ in range(count)]
        for each in stalled:
            begin(each, len(largest))
            each.send(largest[:-1])
        assert post(idle, review())[0] == post(idle, largest)[0] == 200
        stalled[0].sock.settimeout(READ_SECONDS / 2)
        assert stalled[0].sock.recv(1) == b""
        stalled[-1].send(largest[-1:])
        assert stalled[-1].getresponse().status == 200
    server.wait_for(lambda: "dropped stalled requests" in server.log())
    assert "Traceback" not in server.log()


def test_a_client_that_expects_a_continue_gets_one_and_then_its_answer(server, review):
    body = review().encode()
    with server.connect() as connection:
        expected = post(connection, body)[1]
        connection.request(
            "POST", "/mutate", None, HEADERS | {"Content-Length": len(body), "Expect": "100-continue"}
        )
        assert connection.sock.recv(1 << 14).startswith(b"HTTP/1.1 100 ")
        connection.send(body)
        assert connection.getresponse().read() == expected


def test_a_large_header_is_answered_and_not_kept(server):
    with server.connect() as connection:
        connection.request("GET", "/healthz", headers={f"X-{n}": "a" * 8000 for n in range(3)})
        response = connection.getresponse()
        assert (response.status, response.will_close) == (200, True)


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        ([], "set KUBECONFIG"),
        (["--bind=8443"], "not HOST:PORT"),
        (["--bind=127.0.0.1:99999"], "not HOST:PORT"),
        (["-f{manifests}", "--cert-secret=a"], "needs a cluster"),
        (["-f{manifests}", "--bind=127.0.0.1:{taken}"], "already in use"),
        (["-f{manifests}.missing"], "missing"),
    ],
)
def test_a_start_that_cannot_work_says_why_and_exits_2(tmp_path, server, manifests, flags, reason):
    flags = [flag.format(manifests=manifests, taken=server.port) for flag in flags]
    command = [*PODPLACER, "serve", f"--cert-dir={tmp_path}", *flags]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert result.returncode == 2
    assert reason in result.stderr.splitlines()[-1]
    assert "Traceback" not in result.stderr
