"""Who the API server takes us for under a kubeconfig, held against real kubectl."""

import json
import subprocess
from datetime import UTC, datetime, timedelta
from urllib.parse import urlsplit

import pytest
from click.testing import CliRunner
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec

from sandbox.control_plane import ADMIN, POOL_ADMIN, ControlPlane
from sandbox.tools import tool
from tests.live.support.socks_proxy import socks_proxy
from webhook.cli import main
from webhook.cluster.client import Client, collection_path
from webhook.cluster.errors import ApiError, KubeconfigError
from webhook.model.resource import NODES
from webhook.pki.certificates import KeyPair, new_authority, pem

VERSION = "client.authentication.k8s.io/v1"
WHO_AM_I = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
EXPIRED = {"expirationTimestamp": "2000-01-01T00:00:00Z"}
AUTHORITY = new_authority(datetime.now(UTC))


@pytest.fixture(scope="module")
def plane(tmp_path_factory):
    trusted = tmp_path_factory.mktemp("clients") / "ca.crt"
    trusted.write_bytes(pem(AUTHORITY.certificate))
    flags = [f"--client-ca-file={trusted}"]
    with ControlPlane(scheduler=False, controller_manager=False, api_server_flags=flags) as plane:
        yield plane


@pytest.fixture
def configure(plane, tmp_path, monkeypatch):
    def write(user, cluster=None):
        config = json.loads(plane.kubeconfig().read_text())
        config["users"][0]["user"] = user
        config["clusters"][0]["cluster"] |= cluster or {}
        (tmp_path / "kubeconfig").write_text(json.dumps(config))

    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "kubeconfig"))
    return write


class Plugin:
    """An exec plugin that prints one file, and fails while there is none."""

    def __init__(self, folder):
        self.answer = folder / "answer.json"
        self.entry = {
            "apiVersion": VERSION,
            "command": "cat",
            "args": [str(self.answer)],
            "interactiveMode": "Never",
        }

    def gives(self, status):
        self.answer.write_text(
            json.dumps({"apiVersion": VERSION, "kind": "ExecCredential", "status": status})
        )


@pytest.fixture
def plugin(tmp_path):
    return Plugin(tmp_path)


def token(plane, user=ADMIN):
    return json.loads(plane.kubeconfig(user).read_text())["users"][0]["user"]


def certificate(user):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    signed = x509.CertificateBuilder(
        issuer_name=AUTHORITY.certificate.subject,
        subject_name=x509.Name.from_rfc4514_string(f"CN={user}"),
        public_key=key.public_key(),
        serial_number=x509.random_serial_number(),
        not_valid_before=now - timedelta(hours=1),
        not_valid_after=now + timedelta(hours=1),
    ).sign(AUTHORITY.key, hashes.SHA256())
    return {
        "clientCertificateData": pem(signed).decode(),
        "clientKeyData": KeyPair(signed, key).key_pem.decode(),
    }


def identity(client):
    review = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
    return client.request("POST", WHO_AM_I, body=review)["status"]["userInfo"]


def kubectls_identity(plane):
    command = [tool("kubectl"), "auth", "whoami", "-ojson", f"--cache-dir={plane.folder / 'kubectl-cache'}"]
    result = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL, timeout=60)
    return None if result.returncode else json.loads(result.stdout)["status"]["userInfo"]


def agreed_user(plane):
    ours = identity(Client.connect())
    assert ours == kubectls_identity(plane)
    return ours["username"]


def shared_refusal(plane):
    """Our one line, where kubectl fails too."""
    assert kubectls_identity(plane) is None
    result = CliRunner().invoke(main, ["status"], catch_exceptions=False)
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert "hunter2" not in result.stderr
    return result.stderr


@pytest.mark.parametrize(
    ("fields", "user"),
    [
        ({"as": "alice"}, "alice"),
        ({"as": "alice", "as-groups": ["readers", "a, b"]}, "alice"),
        ({"as": "alice", "as-uid": "1234"}, "alice"),
        ({"as": "alice", "as-user-extra": {"example.com/Scope 100%": ["a", "b"], "reason": ["x"]}}, "alice"),
        ({"as": "zoë 李", "as-groups": ["运维"]}, "zoë 李"),
        ({"as": "system:serviceaccount:default:default"}, "system:serviceaccount:default:default"),
        ({"as": "", "as-groups": None, "as-user-extra": {}}, ADMIN),
    ],
)
def test_we_impersonate_whom_kubectl_does(plane, configure, fields, user):
    configure(token(plane) | fields)
    assert agreed_user(plane) == user


@pytest.mark.parametrize(
    ("fields", "problem"),
    [
        ({"as-groups": ["readers"]}, "set `as` too"),
        ({"as-uid": "1234"}, "set `as` too"),
        ({"as-user-extra": {"reason": ["x"]}}, "set `as` too"),
        ({"as": "alice", "as-groups": "readers"}, "as-groups: expected array"),
        ({"as": "alice\nX-Other: 1"}, "control character"),
        ({"token": "hunter2\nhunter2"}, "control character"),
    ],
)
def test_an_identity_that_kubectl_refuses_is_an_error(plane, configure, fields, problem):
    configure(token(plane) | fields)
    assert problem in shared_refusal(plane)


def test_a_list_a_watch_and_a_write_have_only_the_impersonated_users_rights(plane, configure):
    configure(token(plane) | {"as": "alice"})
    client = Client.connect()
    watch = {"watch": "true", "timeoutSeconds": "1"}
    for call in (
        lambda: client.list(NODES),
        lambda: client.transport.send("GET", collection_path(NODES), watch, stream=True),
        lambda: client.delete(NODES, "absent"),
    ):
        with pytest.raises(ApiError, match='User "alice" cannot'):
            call()
    assert client.transport.target == f"the context sandbox at {plane.url} as alice"


@pytest.mark.parametrize(
    ("entry", "printed", "problem"),
    [
        ({"command": "false"}, "", "false exited with status 1"),
        ({"command": "no-such-plugin", "installHint": "Install it first."}, "", "Install it first."),
        ({}, "hunter2", "printed no ExecCredential"),
        ({}, json.dumps({"apiVersion": VERSION, "kind": "ExecCredential"}), "printed no ExecCredential"),
        ({}, {}, "neither a token nor"),
        ({}, {"token": ""}, "neither a token nor"),
        ({}, {"token": "hunter2", "expirationTimestamp": "soon"}, "expirationTimestamp"),
        ({}, {"clientKeyData": "hunter2"}, "without the other"),
        ({}, {"clientCertificateData": "hunter2", "clientKeyData": "hunter2"}, "certificate"),
        ({"apiVersion": f"{VERSION}beta1"}, {"token": "hunter2"}, "another apiVersion"),
        ({"interactiveMode": "Always"}, {"token": "hunter2"}, "needs a terminal"),
        ({"command": None}, "", "command"),
    ],
)
def test_a_plugin_that_fails_is_an_error(plane, configure, plugin, entry, printed, problem):
    if isinstance(printed, str):
        plugin.answer.write_text(printed)
    else:
        plugin.gives(printed)
    configure({"exec": plugin.entry | entry})
    assert problem in shared_refusal(plane)


def test_no_other_source_of_credentials_fails_silently(plane, configure, tmp_path):
    (tmp_path / "empty").touch()
    configure({"tokenFile": "empty"})
    assert "tokenFile gives no token" in shared_refusal(plane)
    configure({"auth-provider": {"name": "unknown"}})
    assert "auth-provider gives no token" in shared_refusal(plane)


def test_a_plugin_gives_a_token_or_a_certificate_and_may_be_used_to_impersonate(plane, configure, plugin):
    configure({"exec": plugin.entry})
    plugin.gives(certificate("carol"))
    assert agreed_user(plane) == "carol"
    plugin.gives(token(plane))
    assert agreed_user(plane) == ADMIN
    configure({"exec": plugin.entry, "as": "alice"})
    assert agreed_user(plane) == "alice"


def test_credentials_in_the_kubeconfig_beat_its_plugin(plane, configure, plugin, tmp_path):
    plugin.gives(token(plane, POOL_ADMIN))
    configure(token(plane) | {"exec": plugin.entry})
    assert agreed_user(plane) == ADMIN
    (tmp_path / "carol.pem").write_text("".join(certificate("carol").values()))
    plugin.answer.unlink()
    configure({"client-certificate": "carol.pem", "client-key": "carol.pem", "exec": plugin.entry})
    assert agreed_user(plane) == "carol"


def test_a_plugin_is_told_what_kubectl_tells_it(plane, configure, plugin, tmp_path):
    plugin.gives(token(plane))
    told = '[$KUBERNETES_EXEC_INFO, \\"$TEAM\\", \\"$PWD\\"],'
    script = f'printf %s "{told}" >> {tmp_path}/told; cat {plugin.answer}'
    entry = {"command": "sh", "args": ["-c", script], "env": [{"name": "TEAM", "value": "ml"}]}
    extension = {"name": "client.authentication.k8s.io/exec", "extension": {"audience": "sandbox"}}
    configure(
        {"exec": plugin.entry | entry | {"provideClusterInfo": True}},
        {"tls-server-name": "kubernetes", "extensions": [extension]},
    )
    assert agreed_user(plane) == ADMIN
    ours, kubectls = json.loads(f"[{(tmp_path / 'told').read_text().removesuffix(',')}]")
    assert ours == kubectls


@pytest.mark.parametrize("sort", ["token", "certificate"])
def test_nothing_is_sent_while_a_renewal_fails_and_the_next_one_is_used(
    plane, configure, plugin, monkeypatch, sort
):
    monkeypatch.setattr("webhook.cluster.transport.CREDENTIALS_KEPT_FOR", 0)
    first, second = (
        token(plane, user) if sort == "token" else certificate(user) for user in (ADMIN, POOL_ADMIN)
    )
    plugin.gives(first | EXPIRED)
    configure({"exec": plugin.entry})
    client = Client.connect()
    assert identity(client)["username"] == ADMIN
    plugin.answer.unlink()
    with pytest.raises(KubeconfigError, match="cat exited with status 1"):
        identity(client)
    plugin.gives(second | EXPIRED)
    assert identity(client)["username"] == POOL_ADMIN


def test_a_plugin_runs_again_only_once_its_token_has_expired_or_is_refused(
    plane, configure, plugin, monkeypatch
):
    monkeypatch.setattr("webhook.cluster.transport.CREDENTIALS_KEPT_FOR", 0)
    soon = {"expirationTimestamp": (datetime.now(UTC) + timedelta(minutes=4)).isoformat()}
    plugin.gives({"token": "revoked"} | soon)
    configure({"exec": plugin.entry})
    client = Client.connect()
    plugin.gives(token(plane) | soon)
    with pytest.raises(ApiError, match="401"):
        identity(client)
    assert identity(client)["username"] == ADMIN
    plugin.answer.unlink()
    assert identity(client)["username"] == ADMIN


def test_a_socks_proxy_carries_the_requests_and_resolves_the_servers_name(plane, configure, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    port = urlsplit(plane.url).port
    with socks_proxy(port) as (url, asked):
        server = {"server": f"https://localhost:{port}", "tls-server-name": "kubernetes"}
        configure(token(plane), server | {"proxy-url": url})
        assert kubectls_identity(plane)["username"] == ADMIN
        kubectls = set(asked)
        asked.clear()
        assert identity(Client.connect())["username"] == ADMIN
        assert set(asked) == kubectls == {("localhost", port)}
    assert f"through the proxy {url}" in shared_refusal(plane)


@pytest.mark.parametrize("url", ["ftp://me:hunter2@127.0.0.1:1", "socks5://me:hunter2@127.0.0.1:port"])
def test_a_proxy_that_kubectl_refuses_is_an_error(plane, configure, url):
    configure(token(plane), {"proxy-url": url})
    assert "proxy-url" in shared_refusal(plane)
