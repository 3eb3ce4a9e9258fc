"""The proxy through which kubectl would reach an API server."""

import ipaddress
from collections.abc import Mapping

from kubernetes.client.rest import should_bypass_proxies
from urllib3.exceptions import LocationParseError
from urllib3.util import Url, parse_url

from webhook.cluster.errors import KubeconfigError

_SCHEMES = ("http", "https", "socks5", "socks5h")


def proxy_for(server: str, proxy_url: str, environment: Mapping[str, str]) -> Url | None:
    """Picks the kubeconfig's `proxy_url`, or else a proxy from `urllib.request.getproxies()`."""
    if proxy_url:
        return _checked(proxy_url, "the kubeconfig's proxy-url")
    scheme = server.partition("://")[0]
    url = environment.get(scheme)
    if not url or _is_loopback(server) or should_bypass_proxies(server, environment.get("no", "")):
        return None
    return _checked(url if "://" in url else f"http://{url}", f"{scheme.upper()}_PROXY")


def _is_loopback(server: str) -> bool:
    host = (parse_url(server).host or "").strip("[]")
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _checked(url: str, source: str) -> Url:
    """Parses a proxy's URL. The error does not quote the URL, which may hold a password."""
    try:
        parsed = parse_url(url)
    except LocationParseError:
        parsed = Url()
    if parsed.scheme not in _SCHEMES or not parsed.host:
        raise KubeconfigError(
            f"cannot use {source}: write http://, https:// or socks5://, and then HOST:PORT"
        )
    return parsed
