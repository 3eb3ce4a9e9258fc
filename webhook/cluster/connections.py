"""The connections to one API server: their proxy, and the certificates on both ends."""

import ssl
import tempfile
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import urllib3
from kubernetes.client.rest import RESTClientObject
from urllib3.util import Url

from webhook.cluster.errors import KubeconfigError, one_line

# This allows for sixteen callers at once, and a connection for each watch.
_POOL_SIZE = 32


class Connections:
    """The connection pool. It reads key files once, since a forked worker removes temporary ones."""

    def __init__(self, configuration: Any, proxy: Url | None) -> None:
        self.pool = _pool(configuration, proxy)
        self._verifies: bool = configuration.verify_ssl
        self._presented = ""
        try:
            path = configuration.ssl_ca_cert
            self._authorities = Path(path).read_text("ascii", "ignore") if path else None
            self._use(configuration.cert_file, configuration.key_file)
        except (OSError, ValueError) as error:
            raise KubeconfigError(f"cannot read the kubeconfig's certificates: {one_line(error)}") from None

    def present(self, certificate: str) -> None:
        """Later requests go out with an exec plugin's certificate and key, or with none if it is empty."""
        if certificate == self._presented:
            return
        try:
            # The ssl module reads a key only from a file.
            with tempfile.NamedTemporaryFile("w") as file:
                file.write(certificate)
                file.flush()
                self._use(file.name if certificate else None)
        except OSError as error:
            raise KubeconfigError(
                f"cannot use the certificate that the kubeconfig's exec plugin gave: {one_line(error)}"
            ) from None
        self._presented = certificate

    def _use(self, certificate_file: str | None, key_file: str | None = None) -> None:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        if not self._verifies:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        elif self._authorities is None:
            context.load_default_certs()
        else:
            context.load_verify_locations(cadata=self._authorities)
        if certificate_file:
            context.load_cert_chain(certificate_file, key_file)
        self.pool.connection_pool_kw["ssl_context"] = context
        self.pool.clear()


def _pool(configuration: Any, proxy: Url | None) -> urllib3.PoolManager:
    configuration.retries = False
    configuration.keep_alive = True
    configuration.connection_pool_maxsize = _POOL_SIZE
    configuration.proxy = configuration.no_proxy = None
    if proxy and proxy.scheme in ("http", "https"):
        login = unquote(proxy.auth, "latin-1") if proxy.auth else None
        configuration.proxy = proxy._replace(auth=None).url
        configuration.proxy_headers = urllib3.make_headers(proxy_basic_auth=login)
    elif proxy:
        # kubectl leaves it to a SOCKS proxy to look up the server's name, which urllib3 calls socks5h.
        configuration.proxy = proxy._replace(scheme="socks5h").url
    pool: urllib3.PoolManager = RESTClientObject(configuration).pool_manager
    pool.connection_pool_kw.update(ca_certs=None, cert_file=None, key_file=None)
    return pool
