"""Credentials and failures of the connection. The verbs are tested on a real API server."""

import base64
import json
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from webhook.cluster.client import Client
from webhook.cluster.errors import ApiError, KubeconfigError, UnreachableError
from webhook.cluster.proxy import proxy_for
from webhook.model.resource import NODES, PODS


@pytest.fixture
def configure(tmp_path, monkeypatch):
    path = tmp_path / "kubeconfig"
    monkeypatch.setenv("KUBECONFIG", str(path))

    def write(port=None, user=None, text=None, proxy=""):
        config = {
            "current-context": "a",
            "contexts": [
                {"name": "a", "context": {"cluster": "c", "user": "u"}},
                {"name": "b", "context": {"cluster": "c", "user": "u", "namespace": "shop"}},
            ],
            "clusters": [
                {"name": "c", "cluster": {"server": f"http://127.0.0.1:{port}", "proxy-url": proxy}}
            ],
            "users": [{"name": "u", "user": user or {"token": "t"}}],
        }
        path.write_text(json.dumps(config) if text is None else text)

    return write


@pytest.fixture
def stub():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.server.seen.append((self.path, self.headers["Authorization"]))
            self.server.proxy_login = self.headers["Proxy-Authorization"]
            status, headers, body = self.server.answer
            self.send_response(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.answer = [], (200, {}, b"{}")
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_no_kubeconfig_says_what_to_set(configure):
    with pytest.raises(KubeconfigError, match="set KUBECONFIG"):
        Client.connect()


@pytest.mark.parametrize("text", ["", "[]", "words", "a: 1", "contexts: 3", "token: 'hunter2\n{", "\0"])
def test_a_bad_kubeconfig_is_one_line_that_quotes_no_secret(configure, text):
    configure(text=text)
    with pytest.raises(KubeconfigError, match="cannot use the kubeconfig") as caught:
        Client.connect()
    assert "\n" not in str(caught.value)
    assert "hunter2" not in str(caught.value)


def test_the_context_is_chosen_by_name(configure, stub):
    configure(stub.server_port)
    assert (Client.connect().default_namespace, Client.connect("b").default_namespace) == ("default", "shop")
    with pytest.raises(KubeconfigError, match="nowhere"):
        Client.connect("nowhere")


def test_an_exec_plugin_runs_again_once_its_token_has_expired(configure, stub, monkeypatch):
    monkeypatch.setattr("webhook.cluster.transport.CREDENTIALS_KEPT_FOR", 0)
    version = "client.authentication.k8s.io/v1"
    status = {"token": "pid-%s", "expirationTimestamp": "2000-01-01T00:00:00Z"}
    credential = json.dumps({"apiVersion": version, "kind": "ExecCredential", "status": status})
    plugin = {"apiVersion": version, "command": "sh", "args": ["-c", f"printf '{credential}' $$"]}
    configure(stub.server_port, {"exec": plugin})
    client = Client.connect()
    client.get(NODES, "a")
    client.get(NODES, "a")
    first, second = (token for _, token in stub.seen)
    assert first.startswith("Bearer pid-")
    assert first != second


@pytest.mark.parametrize(
    ("server", "proxy_url", "environment", "chosen"),
    [
        ("https://api.invalid", "", {"https": "socks5://p.invalid:1"}, "socks5://p.invalid:1"),
        ("https://api.invalid", "", {"https": "p.invalid:1"}, "http://p.invalid:1"),
        ("https://api.invalid", "", {"http": "http://p.invalid", "all": "socks://p.invalid"}, None),
        ("https://api.invalid", "", {"https": "http://p.invalid", "no": ".invalid"}, None),
        ("https://localhost:6443", "", {"https": "http://p.invalid"}, None),
        ("https://[::1]:6443", "", {"https": "http://p.invalid"}, None),
        (
            "https://localhost",
            "http://q.invalid",
            {"https": "http://p.invalid", "no": "*"},
            "http://q.invalid",
        ),
    ],
)
def test_the_proxy_is_chosen_by_kubectls_rules(server, proxy_url, environment, chosen):
    proxy = proxy_for(server, proxy_url, environment)
    assert (proxy and proxy.url) == chosen


def test_an_http_proxy_gets_its_password_and_no_error_does(configure, stub):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        port = silent.getsockname()[1]
        configure(port, proxy=f"http://me:hunter2%40@127.0.0.1:{stub.server_port}")
        Client.connect().get(NODES, "a")
        assert stub.seen == [(f"http://127.0.0.1:{port}/api/v1/nodes/a", "Bearer t")]
        assert stub.proxy_login == f"Basic {base64.b64encode(b'me:hunter2@').decode()}"
        configure(stub.server_port, proxy=f"http://me:hunter2@127.0.0.1:{port}")
        with pytest.raises(UnreachableError, match="through the proxy") as caught:
            Client.connect(timeout=0.1).get(NODES, "a")
    assert "hunter2" not in str(caught.value)


def test_a_name_stays_one_segment_of_the_path(configure, stub):
    configure(stub.server_port)
    client = Client.connect()
    client.get(PODS, "a b?c#d", "shop")
    assert [client.get(PODS, name, "shop") for name in ("", ".", "..", "../secrets/a", "%2e")] == [None] * 5
    assert [path for path, _ in stub.seen] == ["/api/v1/namespaces/shop/pods/a%20b%3Fc%23d"]


@pytest.mark.parametrize("status", [302, 429, 503])
def test_a_refusal_is_never_retried_or_followed(configure, stub, status):
    configure(stub.server_port)
    stub.answer = status, {"Retry-After": "7", "Location": "/elsewhere"}, b'{"message": "slow\\ndown"}'
    with pytest.raises(ApiError, match="slow down") as caught:
        Client.connect().get(NODES, "a")
    assert (caught.value.status, caught.value.retry_after, len(stub.seen)) == (status, 7, 1)


def test_an_answer_that_is_not_json_is_no_api_server(configure, stub):
    configure(stub.server_port)
    stub.answer = 200, {}, b"<html>"
    with pytest.raises(UnreachableError, match="does not answer as an API server"):
        Client.connect().list(NODES)


def test_a_silent_server_times_out_and_a_closed_port_is_unreachable(configure):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        configure(silent.getsockname()[1])
        with pytest.raises(UnreachableError, match="timed out"):
            Client.connect(timeout=0.1).get(NODES, "a")
    with pytest.raises(UnreachableError, match="refused"):
        Client.connect().get(NODES, "a")


def test_the_generated_api_classes_are_never_loaded(configure, stub):
    configure(stub.server_port)
    script = (
        "import sys; from webhook.cluster.view import *; Client.connect().list(NODES);"
        "print([name for name in sys.modules if '.client.api.' in name or '.client.models.' in name])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
