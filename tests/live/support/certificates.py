"""Servers that keep their own certificates in a Secret."""

import base64
import ssl
from contextlib import contextmanager
from datetime import UTC, datetime

from cryptography import x509

from sandbox.process import free_port
from webhook.model import names
from webhook.pki.folder import LOOPBACK
from webhook.pki.keyring import Keyring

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


@contextmanager
def with_an_empty_secret(cluster, folder):
    """The Secret is there and empty, as the chart leaves it."""
    install = Install(cluster, folder)
    cluster.server.kill()
    install.store({})
    yield install
    for daemon in cluster.podplacer.daemons:
        daemon.kill()
    install.api.delete("Secret", SECRET)
    for configuration in (MUTATING, VALIDATING):
        install.api.delete(*configuration)
    cluster.podplacer.register()
