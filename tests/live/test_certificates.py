"""Self-managed certificates, under the server's own account."""

import base64
import ssl
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509

from sandbox.process import free_port
from sandbox.waiting import wait_until
from tests.live.streams import replace_worker, steady_creates
from webhook.model import names
from webhook.pki.certificates import CA_LIFE, new_authority, new_leaf
from webhook.pki.folder import LOOPBACK
from webhook.pki.keyring import Keyring

pytestmark = pytest.mark.no_controller

SECRET = "podplacer-tls"
HOSTS = [*LOOPBACK, "podplacer.podplacer-system.svc"]
MUTATING = "MutatingWebhookConfiguration", names.MUTATING_CONFIGURATION
VALIDATING = "ValidatingWebhookConfiguration", names.VALIDATING_CONFIGURATION


class Install:
    def __init__(self, cluster, folder):
        self.cluster, self.folder = cluster, folder
        self.api = cluster.api.within(names.NAMESPACE)

    def replica(self, address=None):
        address = address or f"127.0.0.1:{free_port()}"
        flags = f"--bind={address}", f"--cert-dir={self.folder / address}", f"--cert-secret={SECRET}"
        server = self.cluster.podplacer.server(*flags)
        server.url = f"https://{address}"
        return server

    def start(self):
        server = self.replica(self.cluster.podplacer.address).start()
        self.cluster.podplacer.wait_until_called(server)
        return server

    def store(self, data):
        self.api.delete("Secret", SECRET)
        self.api.create(
            {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": SECRET}, "data": encoded(data)}
        )

    def overwrite(self, data):
        """And touch a configuration, so that the server looks now and not in half a minute."""
        self.api.patch("Secret", SECRET, [{"op": "add", "path": "/data", "value": encoded(data)}])
        self.api.patch(*MUTATING, {"metadata": {"annotations": {"touched": datetime.now(UTC).isoformat()}}})

    def ring(self):
        data = self.api.get("Secret", SECRET).get("data", {})
        return data and Keyring.from_data({key: base64.b64decode(value) for key, value in data.items()})

    def bundles(self):
        webhooks = [hook for each in (MUTATING, VALIDATING) for hook in self.api.get(*each)["webhooks"]]
        return {base64.b64decode(hook["clientConfig"].get("caBundle", "")) for hook in webhooks}


def encoded(data):
    return {key: base64.b64encode(value).decode() for key, value in data.items()}


def presented(server):
    port = int(server.url.rpartition(":")[2])
    return x509.load_pem_x509_certificate(ssl.get_server_certificate(("127.0.0.1", port)).encode())


@pytest.fixture
def install(cluster, tmp_path):
    """The Secret is there and empty, as the chart leaves it."""
    install = Install(cluster, tmp_path)
    cluster.server.kill()
    install.store({})
    yield install
    for daemon in cluster.podplacer.daemons:
        daemon.kill()
    install.api.delete("Secret", SECRET)
    for configuration in (MUTATING, VALIDATING):
        install.api.delete(*configuration)
    cluster.podplacer.register()


def test_replicas_that_start_together_agree_on_one_ca(install):
    replicas = [install.replica().launch() for _ in range(3)]
    certificates = {presented(replica.wait_ready()) for replica in replicas}
    ring = install.ring()
    assert certificates == {ring.leaf.certificate}
    assert (install.bundles(), ring.retired) == ({ring.bundle}, ())
    assert sum(replica.log().count("stored new certificates") for replica in replicas) == 1
    assert not list(install.folder.glob("*/ca.key"))


def test_a_wiped_bundle_is_put_back_and_nothing_else_is_touched(install):
    install.start()
    added = {"key": "managed-by-the-cloud", "operator": "DoesNotExist"}
    wipe = [
        {"op": "remove", "path": "/webhooks/1/clientConfig/caBundle"},
        {"op": "add", "path": "/webhooks/1/namespaceSelector/matchExpressions/-", "value": added},
    ]
    for configuration in (MUTATING, VALIDATING):
        expected = install.api.patch(*configuration, wipe)["webhooks"]
        expected[1]["clientConfig"]["caBundle"] = expected[0]["clientConfig"]["caBundle"]
        wait_until(lambda: install.bundles() == {install.ring().bundle}, timeout=20)
        assert install.api.get(*configuration)["webhooks"] == expected


def test_no_request_fails_across_a_rotation_of_the_certificate(install, api):
    now = datetime.now(UTC)
    first = Keyring.new(HOSTS, now - timedelta(days=200))
    install.store(first.data)
    server = install.start()
    assert presented(server) == first.leaf.certificate
    due = new_leaf(first.authority, HOSTS, now - timedelta(days=300))
    with steady_creates(api):
        install.overwrite(Keyring(first.authority, due).data)
        server.wait_for(lambda: presented(server).not_valid_after_utc > now + timedelta(days=360))
        replace_worker(server)
    assert install.bundles() == {first.bundle}


def test_no_request_fails_across_a_rotation_of_the_ca(install, api):
    now = datetime.now(UTC)
    ending = new_authority(now - CA_LIFE + timedelta(seconds=20))
    install.store(Keyring(ending, new_leaf(ending, HOSTS, now)).data)
    server, other = install.start(), install.replica().launch()
    with steady_creates(api):
        server.wait_for(lambda: not install.ring().retired and install.bundles() == {install.ring().bundle})
        replace_worker(server)
    ring = install.ring()
    assert ring.authority.certificate != ending.certificate
    assert presented(server) == presented(other.wait_ready()) == ring.leaf.certificate


def test_emptying_the_secret_brings_a_new_ca_and_keeps_the_old_one_trusted(install, api):
    server = install.start()
    old = install.ring()
    with steady_creates(api):
        install.overwrite({})
        server.wait_for(lambda: (ring := install.ring()) and install.bundles() == {ring.bundle})
        replace_worker(server)
    assert install.ring().retired == (old.authority.certificate,)


def test_a_secret_in_another_layout_is_never_overwritten(install):
    install.store({"version": b"2"})
    server = install.replica().launch()
    assert server.wait_exit() == 2
    assert f"cannot use the Secret {names.NAMESPACE}/{SECRET}" in server.log()
    assert install.api.get("Secret", SECRET)["data"] == encoded({"version": b"2"})
